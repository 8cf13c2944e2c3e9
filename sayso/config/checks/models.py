"""Each model has a provider that Sayso can call, and a price to charge its budgets with."""

from collections.abc import Iterator

from sayso.config.checks.common import check_url
from sayso.config.nodes import Node
from sayso.config.problems import Problem, closest, listed, quoted
from sayso.prices import known_price

PROVIDERS = ("anthropic", "openai", "openai-chat", "openai-responses", "ollama")


def check_models(root: Node) -> Iterator[Problem]:
    for model in root["models"].entries.values():
        yield from check_url(model["base_url"])
        if (name := model["name"].text) is not None:
            yield from _check_name(model, name)


def _check_name(model: Node, name: str) -> Iterator[Problem]:
    provider, _, remote_name = name.partition(":")
    if not remote_name.strip():
        fix = f"Write it as provider:model, where the provider is one of: {listed(PROVIDERS)}."
        yield model["name"].problem(f"{quoted(name)} does not name both a provider and a model", fix)
    elif provider not in PROVIDERS:
        fix = "For any OpenAI-compatible server, use openai-chat:MODEL with a `base_url`."
        if guess := closest(provider, PROVIDERS, likeness=0.8):
            fix = f"Did you mean {quoted(guess)}? {fix}"
        yield model["name"].problem(f"the provider {quoted(provider)} is not supported", fix)
    elif not model["price"].given and known_price(name) is None:
        yield model["price"].problem(
            f"the price of {quoted(name)} is not known, so no cost budget could be kept",
            "Add `price: {input: 3, output: 15}`, with its own USD per million tokens.",
        )
