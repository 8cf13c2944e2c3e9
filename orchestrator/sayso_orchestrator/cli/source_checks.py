"""The part of `sayso check` that contacts the sources, and compares their tools with the configuration."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import wait
from contextlib import closing, suppress
from dataclasses import dataclass, field

from sayso.config.checks import affecting
from sayso.config.model import Config, Tenant
from sayso.config.nodes import Node
from sayso.config.problems import Problem, closest, quoted, suggest
from sayso.config.tools import Companion, SourceConfig, Tool
from sayso.errors import BadInput
from sayso.models import Contract
from sayso.paths import EVERY, join_path, split_path
from sayso.policy.arguments import FROM_KEY, reading_schema, schema_of
from sayso.policy.explain import forms_at, misfits
from sayso.policy.json_schema import Form, Schema, ValueShape
from sayso.provenance.tracing import only_fixed_targets
from sayso.times import on_own_thread
from sayso_orchestrator.cli.session import runtime_for_sign_ins
from sayso_workers.sources.base import SourceUnavailable
from sayso_workers.sources.openapi.source import OpenApiSource
from sayso_workers.sources.pool import SourcePool, longest_timeout

SECONDS = 30.0
"""The least time that the sources are given, all together."""
_AT_ONCE = 8
_FREE_KINDS = {
    "command": {"command", "commands", "cmd", "cmdline", "shell", "script", "argv"},
    "query": {"query", "queries", "sql", "graphql", "cypher", "jql", "soql"},
    "URL": {"url", "urls", "uri", "uris", "iri", "endpoint", "href", "webhook"},
}
_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+")
_DEEPEST_ARGUMENT = 4


@dataclass(frozen=True)
class SourceTools:
    offers: Mapping[str, Contract | str]
    """Each configured tool's contract or problem, by its name at the source."""
    methods: Mapping[str, str] = field(default_factory=dict)
    """The HTTP method of each OpenAPI operation."""


@dataclass
class _SourceRequest:
    """A request to describe one source. Tenants with identical sources share it."""

    tenant_id: str
    source: str
    seconds: float = 0
    names: set[str] = field(default_factory=set)
    answer: SourceTools | str = ""


def survey(config: Config) -> dict[tuple[str, str], SourceTools | str]:
    """Describe the sources in parallel. Return each one's tools or its failure, by tenant and source."""
    alike: dict[str, _SourceRequest] = {}
    requests = {}
    for tenant_id, tenant in config.tenants.items():
        for source, declared in tenant.sources.items():
            request = alike.setdefault(_likeness(tenant_id, declared), _SourceRequest(tenant_id, source))
            if (seconds := longest_timeout(tenant, source)) > request.seconds:
                request.tenant_id, request.source, request.seconds = tenant_id, source, seconds
            request.names |= {
                tenant.remote_name(name) for name, tool in tenant.tools.items() if tool.source == source
            }
            requests[tenant_id, source] = request
    waiting = deque(sorted(alike.values(), key=lambda request: -request.seconds))
    seconds = max([SECONDS, *(request.seconds for request in waiting)])
    with runtime_for_sign_ins(config) as runtime, closing(SourcePool(runtime)) as pool:
        threads = [
            on_own_thread(lambda: _describe_waiting(config, pool, waiting), "check") for _ in range(_AT_ONCE)
        ]
        for finished in wait(threads, seconds).done:
            finished.result()
        waiting.clear()
        late = f"It was not described within {seconds:g}s."
        return {origin: request.answer or late for origin, request in requests.items()}


def _likeness(tenant_id: str, declared: SourceConfig) -> str:
    if declared.sign_in:
        return f"{tenant_id} {declared.model_dump_json()}"
    if declared.openapi:
        return repr((declared.openapi, sorted(declared.headers), declared.idempotency_header))
    return declared.model_dump_json()


def _describe_waiting(config: Config, pool: SourcePool, waiting: deque[_SourceRequest]) -> None:
    while True:
        try:
            request = waiting.popleft()
        except IndexError:
            return
        try:
            request.answer = _describe(config, pool, request)
        except SourceUnavailable as error:
            request.answer = str(error)


def _describe(config: Config, pool: SourcePool, request: _SourceRequest) -> SourceTools:
    declared = config.tenants[request.tenant_id].sources[request.source]
    if declared.openapi:
        # The file says it all, so a machine with no credentials can check it too.
        found = OpenApiSource(declared, folder=config.folder, limits=config.limits).operations(request.names)
        return SourceTools(
            {name: entry if isinstance(entry, str) else entry.contract for name, entry in found.items()},
            {name: entry.route.method for name, entry in found.items() if not isinstance(entry, str)},
        )
    with closing(pool.get(config, request.tenant_id, request.source)) as source:
        offers = dict(source.describe(request.names))
        if lacking := [name for name, offer in offers.items() if isinstance(offer, str)]:
            with suppress(SourceUnavailable):
                known = [offer.name for offer in source.discover()]
                for name in lacking:
                    if name not in known and (guess := closest(name, known)):
                        offers[name] = f"{offers[name]} Did you mean {quoted(guess)}?"
    return SourceTools(offers)


def check_tools_at_sources(config: Config, root: Node) -> tuple[list[Problem], list[Problem]]:
    """Return errors and warnings. A source that cannot start here is a warning, as it may on a worker."""
    errors: list[Problem] = []
    warnings: list[Problem] = []
    answers = survey(config)
    for tenant_id, tenant in config.tenants.items():
        node = root["tenants"][tenant_id]
        found = {}
        for source in tenant.sources:
            if isinstance(answer := answers[tenant_id, source], str):
                fix = "Its tools were not checked. It must start where the tool workers run."
                warnings += affecting(tenant_id, [node["sources"][source].problem(answer.rstrip(". "), fix)])
            else:
                found[source] = answer
        check = _TenantCheck(config, tenant_id, node["tools"], found)
        errors += affecting(tenant_id, check.errors)
        warnings += affecting(tenant_id, check.warnings)
    return errors, warnings


class _TenantCheck:
    def __init__(self, config: Config, tenant_id: str, nodes: Node, found: Mapping[str, SourceTools]) -> None:
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self._config = config
        self._tenant: Tenant = config.tenants[tenant_id]
        self._schemas: dict[str, Schema] = {}
        for tool, settings in self._tenant.tools.items():
            if findings := found.get(settings.source):
                remote = self._tenant.remote_name(tool)
                self._check_offer(tenant_id, tool, nodes[tool], findings.offers[remote])
                self.warnings += _doubt_method(nodes[tool], settings, findings.methods.get(remote))
        for tool in self._schemas:
            try:
                with reading_schema():
                    self._check_arguments(tool, nodes[tool])
            except BadInput as error:
                self.errors.append(_as_problem(nodes[tool], str(error), "Correct it at the source."))

    def _check_offer(self, tenant_id: str, tool: str, node: Node, offer: Contract | str) -> None:
        if isinstance(offer, str):
            self.errors.append(_as_problem(node, offer, "`sayso tools discover` lists the source's tools."))
            return
        for misfit in misfits(self._config, tenant_id, tool, offer):
            self.errors.append(_as_problem(node, misfit, "Make the configuration and the tool agree."))
        # A schema that cannot be read is among the misfits.
        with suppress(BadInput), reading_schema():
            self._schemas[tool] = schema_of(offer)

    def _check_arguments(self, tool: str, node: Node) -> None:
        settings, schema = self._tenant.tools[tool], self._schemas[tool]
        for path in settings.key:
            self.errors += _check_path(node["key"], path, tool, settings, schema)
        if settings.lookup and settings.lookup.tool in self._schemas:
            self.errors += self._check_companion(tool, node["lookup"], settings.lookup)
        required = [name for name in schema.names if all(name in form.required for form in schema.root.forms)]
        if names := ", ".join(only_fixed_targets(settings, required)):
            what = (
                f"this {settings.effect}'s only target, {names}, is `fixed` and not listed in `args`, so it"
                " asks once a run has read untrusted text"
            )
            fix = "If that names what is bought or deleted, give it a kind in `args`."
            self.warnings.append(node["fixed"].problem(what, fix))
        rules = (
            rule for rule in (*self._config.rules, *self._tenant.rules) if rule.covers(tool, settings.effect)
        )
        watched = {measure.path for rule in rules if rule.when for measure in rule.when.measures()}
        for path, kind in _free_arguments(schema.root, (), set()):
            if path.partition(".")[0] not in settings.fixed and path not in watched:
                what = f"the argument {quoted(path)} takes any {kind} that a model writes"
                fix = "Prefer a narrower tool, set it in `fixed`, or give it a rule with a condition."
                self.warnings.append(node.problem(what, fix))

    def _check_companion(self, tool: str, node: Node, companion: Companion) -> Iterator[Problem]:
        settings, schema = self._tenant.tools[tool], self._schemas[tool]
        fixed, companion_schema = self._tenant.tools[companion.tool].fixed, self._schemas[companion.tool]
        takes = [name for name in companion_schema.names if name not in fixed]
        if companion.args is None:
            given = {name for name in takes if schema.declares(name) and settings.fixed.get(name) != FROM_KEY}
        else:
            given = set(companion.args)
            for name, path in companion.args.items():
                yield from _check_path(node["args"], path, tool, settings, schema)
                if name in fixed or not companion_schema.declares(name):
                    what = f"{companion.tool} does not take {quoted(name)}"
                    yield node["args"].problem(what, suggest(name, takes))
        for name in takes:
            if name not in given and all(name in form.required for form in companion_schema.root.forms):
                what = f"{companion.tool} needs {quoted(name)}, which a call to {tool} does not supply"
                yield node.problem(
                    what, f"Say where it comes from, in `args`, or set it in {companion.tool}'s `fixed`."
                )


def _check_path(node: Node, path: str, tool: str, settings: Tool, schema: Schema) -> Iterator[Problem]:
    first = split_path(path)[0]
    if settings.fixed.get(first) == FROM_KEY:
        what = f"{quoted(path)} is the idempotency key, which is set only as the call is sent"
        yield node.problem(what, "Use another argument.")
    elif (first != EVERY and not schema.declares(first)) or forms_at(schema, path) == []:
        yield node.problem(f"the arguments of {tool} have no {quoted(path)}", suggest(path, schema.names))


def _doubt_method(node: Node, settings: Tool, method: str | None) -> Iterator[Problem]:
    if method in ("GET", "HEAD") and settings.effect != "read":
        what = (
            f"this {settings.effect} is sent by {method}, which a proxy may repeat or answer from its cache"
        )
        yield node["effect"].problem(what, "Check the operation, and the effect.")
    elif method in ("DELETE", "PUT", "PATCH") and settings.effect == "read":
        what = f"this read is sent by {method}, and reads are allowed by default and retried"
        yield node["effect"].problem(what, "Give it the effect that it has.")


def _free_arguments(
    shape: ValueShape, steps: tuple[str, ...], within: set[ValueShape]
) -> Iterator[tuple[str, str]]:
    """Yield the path and kind of each free-text argument that looks like a command, a query or a URL."""
    if len(steps) > _DEEPEST_ARGUMENT or shape in within:
        return
    within.add(shape)
    for form in shape.forms:
        if steps and (kind := _free_kind(form, join_path(steps))):
            yield join_path(steps), kind
        for name, member in form.properties.items():
            yield from _free_arguments(member, (*steps, name), within)
        if steps and any("items" in part for part in form.parts):
            yield from _free_arguments(form.item(0), (*steps, EVERY), within)


def _free_kind(form: Form, path: str) -> str | None:
    if "string" not in form.types or any(part.keys() & {"enum", "const", "pattern"} for part in form.parts):
        return None
    signs = {word.lower() for word in _WORD.findall(path)[-1:]} | {part.get("format") for part in form.parts}
    return next((kind for kind, words in _FREE_KINDS.items() if signs & words), None)


def _as_problem(node: Node, sentences: str, usual_fix: str) -> Problem:
    what, _, fix = sentences.partition(". ")
    return node.problem(what.rstrip("."), fix or usual_fix)
