"""Describes the sources for `sayso check`: several at once, alike ones once, and within a time limit."""

from collections import deque
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import closing, suppress
from dataclasses import dataclass, field

from sayso.config.model import Config
from sayso.config.problems import closest, quoted
from sayso.config.tools import SourceConfig
from sayso.models.contract import Contract
from sayso.times import on_own_thread
from sayso_workers.sources.base import SourceUnavailable
from sayso_workers.sources.openapi.source import OpenApiSource
from sayso_workers.sources.pool import SourcePool

SECONDS = 30.0
_AT_ONCE = 8


@dataclass(frozen=True)
class Findings:
    offers: Mapping[str, Contract | str]
    """By the source's name for each configured tool."""
    methods: Mapping[str, str] = field(default_factory=dict)
    """The HTTP method of each OpenAPI operation."""


@dataclass
class _Question:
    """What is asked of one tenant's source, on behalf of all that are like it."""

    tenant_id: str
    source: str
    names: set[str] = field(default_factory=set)
    answer: Findings | str = ""


def survey(config: Config) -> dict[tuple[str, str], Findings | str]:
    """By tenant and source: what it offers, or why it could not be described here."""
    alike: dict[str, _Question] = {}
    questions = {}
    for tenant_id, tenant in config.tenants.items():
        for source, declared in tenant.sources.items():
            question = alike.setdefault(_likeness(declared), _Question(tenant_id, source))
            question.names |= {
                tenant.remote_name(name) for name, each in tenant.tools.items() if each.source == source
            }
            questions[tenant_id, source] = question
    waiting = deque(alike.values())
    with closing(SourcePool()) as pool:
        askers = [on_own_thread(lambda: _ask_each(config, pool, waiting), "check") for _ in range(_AT_ONCE)]
        for finished in wait(askers, SECONDS).done:
            finished.result()
        waiting.clear()
        late = f"It was not described within {SECONDS:g}s."
        return {origin: question.answer or late for origin, question in questions.items()}


def _likeness(declared: SourceConfig) -> str:
    if declared.openapi:
        return repr((declared.openapi, sorted(declared.headers), declared.idempotency_header))
    return declared.model_dump_json()


def _ask_each(config: Config, pool: SourcePool, waiting: deque[_Question]) -> None:
    while True:
        try:
            question = waiting.popleft()
        except IndexError:
            return
        try:
            question.answer = _ask(config, pool, question)
        except SourceUnavailable as error:
            question.answer = str(error)


def _ask(config: Config, pool: SourcePool, question: _Question) -> Findings:
    declared = config.tenants[question.tenant_id].sources[question.source]
    if declared.openapi:
        # The file says it all, so a machine with no credentials can check it too.
        found = OpenApiSource(declared, folder=config.folder, limits=config.limits).operations(question.names)
        return Findings(
            {name: each if isinstance(each, str) else each.contract for name, each in found.items()},
            {name: each.route.method for name, each in found.items() if not isinstance(each, str)},
        )
    with closing(pool.get(config, question.tenant_id, question.source)) as source:
        offers = dict(source.describe(question.names))
        if lacking := [name for name, offer in offers.items() if isinstance(offer, str)]:
            with suppress(SourceUnavailable):
                known = [offer.name for offer in source.discover()]
                for name in lacking:
                    if name not in known and (guess := closest(name, known)):
                        offers[name] = f"{offers[name]} Did you mean {quoted(guess)}?"
    return Findings(offers)
