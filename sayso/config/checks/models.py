"""Checks the configuration's `models`."""

from collections.abc import Iterator

from sayso.config.checks.tools import check_headers
from sayso.config.nodes import Node, check_url
from sayso.config.planners import known_price
from sayso.config.problems import Problem, closest, listed, quoted, suggest
from sayso.config.providers import PROVIDERS

_ALSO_KNOWN_AS = {
    "aws": "bedrock",
    "azure-openai": "azure",
    "gemini": "google",
    "google-gla": "google",
    "google-vertex": "google-cloud",
    "vertex": "google-cloud",
    "vertexai": "google-cloud",
}


def check_models(models: Node) -> Iterator[Problem]:
    for name, model in models.entries.items():
        yield from check_url(model["base_url"])
        yield from check_headers(model["headers"])
        yield from _check_provider(model)
        others = [other for other in models.entries if other != name]
        if (fallback := model["fallback"].text) is not None and fallback not in others:
            yield model["fallback"].problem(
                f"there is no other model named {quoted(fallback)}", suggest(fallback, others)
            )


def _check_provider(model: Node) -> Iterator[Problem]:
    """Check that a model has a provider that Sayso can call, and a price to charge budgets with."""
    if (name := model["name"].text) is None:
        return
    prefix, _, remote_name = name.partition(":")
    if not remote_name.strip():
        fix = f"Write it as provider:model, where the provider is one of: {listed(PROVIDERS)}."
        yield model["name"].problem(f"{quoted(name)} does not name both a provider and a model", fix)
        return
    if (provider := PROVIDERS.get(prefix)) is None:
        fix = "For any OpenAI-compatible server, use openai-chat:MODEL with a `base_url`."
        if guess := _ALSO_KNOWN_AS.get(prefix) or closest(prefix, PROVIDERS, likeness=0.8):
            fix = f"Did you mean {quoted(guess)}? {fix}"
        yield model["name"].problem(f"the provider {quoted(prefix)} is not supported", fix)
        return
    if command := provider.install_command:
        yield model["name"].problem(
            f"the SDK for {quoted(prefix)} is not installed", f"In Sayso's folder, run: {command}"
        )
    if not model["price"].given and known_price(name) is None:
        yield model["price"].problem(
            f"the price of {quoted(name)} is not known, so no cost budget could be kept",
            "Add `price: {input: 3, output: 15}`, with its own USD per million tokens.",
        )
    for key in ("project", "region"):
        if model[key].given and key not in provider.cloud_keys:
            yield model[key].problem(f"the provider {quoted(prefix)} takes no {key}", "Remove it.")
    if (
        prefix == "azure"
        and model["base_url"].given
        and not (model["api_key"].given or model["headers"].given)
    ):
        yield model["api_key"].problem(
            "a model with a `base_url` is sent only its own key", 'Add `api_key: "${AZURE_OPENAI_API_KEY}"`.'
        )
