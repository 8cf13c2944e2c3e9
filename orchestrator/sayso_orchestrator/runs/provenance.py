"""Gathers a step's evidence from the ledger, traces its writes, and stores what later steps need.

A result is examined once, by the first step that sees it: what it vouches for, whether it exposes
the run, and whether it looks like an injection.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property

from sayso.config.model import Config, Tenant
from sayso.db import Ledger, contents, runs
from sayso.jsondata import Json, JsonObject
from sayso.models import READ_RESULT, Call, CallStatus, EventType, Link, Run, RunState, content_keys
from sayso.policy.gate import Candidate, PolicyContext, Verdict
from sayso.provenance.injection import signs_of_injection
from sayso.provenance.links import spelling
from sayso.provenance.taint import Evidence, Exposure, TrustedResult
from sayso.provenance.tracing import ValueOrigin, trace
from sayso.provenance.trusted_values import occurs_whole, searchable, trusted_values_of, values_as_lines
from sayso.results.shortening import excerpt_of
from sayso_orchestrator.runs.history import ThreadHistory
from sayso_orchestrator.runs.plain_text import without_formatting
from sayso_orchestrator.runs.summary import in_brief, result_for_models

_MOST_EARLIER_RUNS = 200
_MOST_ORIGINS = 20
_MOST_SIGHTINGS = 3


def exposure_of(tenant: Tenant | None, run: Run, closed_calls: Iterable[Call]) -> Exposure:
    """Return whether the run has read untrusted or secret text, counting these calls.

    An error's text comes from the tool too. A tool that is no longer configured counts as untrusted.
    """
    exposure = Exposure(run.untrusted, run.secret)
    for call in closed_calls:
        if call.status.has_result or call.status is CallStatus.FAILED:
            tool = tenant.tools.get(call.tool) if tenant else None
            exposure |= Exposure(tool.untrusted_text, tool.secret) if tool else Exposure(untrusted=True)
    return exposure


def is_traced(tenant: Tenant, candidate: Candidate) -> bool:
    return candidate.write_key is not None and not tenant.tools[candidate.tool].is_built_in


class Tracer:
    def __init__(
        self,
        ledger: Ledger,
        config: Config,
        state: RunState,
        earlier: ThreadHistory,
        fresh: Sequence[Call] | None = None,
    ) -> None:
        """`fresh` are the closed calls that nothing has examined yet. By default, the latest step's."""
        self._ledger = ledger
        self._config = config
        self._state = state
        self._earlier = earlier
        self._run = state.run
        self._tenant = config.tenants[state.run.tenant]
        self._fresh = state.latest_calls if fresh is None else fresh
        self._trusted = {call.id: found for call in self._fresh if (found := self._trusted_result(call))}
        self._signs = [
            (about, signs) for about, text in self._new_texts() if (signs := signs_of_injection(text))
        ]

    @property
    def exposure(self) -> Exposure:
        return exposure_of(self._tenant, self._run, self._fresh) | self._earlier.exposure

    def traced(
        self, context: PolicyContext, outcomes: Sequence[Candidate | Verdict]
    ) -> list[Candidate | Verdict]:
        return [
            replace(
                outcome,
                trace=trace(self.evidence, outcome.tool, context.contracts[outcome.tool], outcome.arguments),
            )
            if isinstance(outcome, Candidate) and is_traced(self._tenant, outcome)
            else outcome
            for outcome in outcomes
        ]

    def store(self, state: RunState) -> None:
        state.expose(**vars(self.exposure))
        for call_id, trusted in self._trusted.items():
            state.keep(content_keys.vouchers(call_id), asdict(trusted))
        for about, signs in self._signs:
            state.record(EventType.INJECTION_FLAGGED, **about, signs=signs)

    def keep_origins(self, state: RunState, outcomes: Sequence[Candidate | Verdict]) -> None:
        """Store where each target of this step's calls came from, for approvers. The doubtful come first."""
        traces = {at: item.trace for at, item in enumerate(outcomes) if isinstance(item, Candidate)}
        if not any(item.origins for item in traces.values()):
            return
        for call in state.latest_calls:
            if call.verdict == "ask":
                origins = sorted(traces[call.position].origins, key=lambda origin: origin.vouched)
                shown = [self._described(origin, len(origins)) for origin in origins[:_MOST_ORIGINS]]
                state.keep(content_keys.origins(call.id), shown)

    def _described(self, origin: ValueOrigin, total: int) -> JsonObject:
        places = self.sightings(origin)
        more = len(places[_MOST_SIGHTINGS:])
        return {**asdict(origin), "seen_in": places[:_MOST_SIGHTINGS], "seen_in_more": more, "total": total}

    def _trusted_result(self, call: Call) -> TrustedResult | None:
        settings = self._tenant.tools.get(call.tool)
        if call.status is not CallStatus.SUCCEEDED or settings is None or not settings.trusted:
            return None
        arguments, result = self._state.arguments(call), self._state.result(call)
        found = trusted_values_of(self._tenant, call.tool, arguments, result)
        return TrustedResult(call.tool, found) if found else None

    def _new_texts(self) -> Iterator[tuple[JsonObject, str]]:
        if not self._run.steps and self._run.link in (None, Link.REPLY):
            yield {"where": "question"}, self._state.question
            if attached := self._state.get(content_keys.ATTACHMENTS):
                most = self._config.limits.result_bytes_shown
                yield {"where": "attachment"}, "\n".join(searchable(item)[:most] for item in attached)
        for call in self._fresh:
            if call.status.has_result:
                result = result_for_models(self._tenant.tools, self._state, call)
                shown = searchable(excerpt_of(result, self._config.limits.result_bytes_shown).value)
                yield {"where": "result", "call": call.id, "tool": call.tool}, shown

    @cached_property
    def evidence(self) -> Evidence:
        """Gather what can vouch for a value: from this run, and its asker's in the thread or linked to it."""
        stored = [
            (name, content.value)
            for name, content in self._state.contents.items()
            if name == content_keys.QUESTION or name.startswith(content_keys.vouchers.prefix)
        ]
        run = self._run
        is_linked = run.root_id is not None or any(call.delegates for call in self._state.calls)
        if run.thread is not None or is_linked:
            with self._ledger.read(run.tenant) as tx:
                others = runs.earlier_in_thread(tx, run, _MOST_EARLIER_RUNS)
                others += runs.family(tx, run) if is_linked else []
                stored += contents.evidence(
                    tx, {other.id for other in others if other.person == run.person and other.id != run.id}
                )
        questions = [body for name, body in stored if name == content_keys.QUESTION]
        if run.is_external:  # its question is only a title, which nobody typed
            questions = []
        trusted = [TrustedResult(**body) for name, body in stored if name != content_keys.QUESTION]
        texts = [question["text"] for question in questions]
        return Evidence(
            self._tenant,
            self.exposure,
            typed=[words for text in texts for words in dict.fromkeys([text, without_formatting(text)])],
            captured={spelling(value) for question in questions for value in question["arguments"].values()},
            trusted_results=[*trusted, *self._trusted.values()],
            is_strict=self._tenant.provenance_of(*run.agents) == "strict",
        )

    def sightings(self, origin: ValueOrigin) -> list[Json]:
        """List the results in which a target appears, if nothing vouches for it."""
        if origin.how is not None:
            return []
        wanted = values_as_lines(spelling(origin.value))
        return [place for place, text in self._searchable if occurs_whole(wanted, text)]

    @cached_property
    def _searchable(self) -> list[tuple[JsonObject, str]]:
        places = []
        for call in self._state.calls:
            # Its source's call is listed, and its filter may quote a result that approvers may not see.
            if call.is_built_in and call.tool == READ_RESULT:
                continue
            if call.status.has_result and (tool := self._tenant.tools.get(call.tool)):
                # Approvers need not be allowed to know what a restricted tool was asked.
                arguments = self._state.arguments(call)
                hidden = arguments if self._tenant.is_confidential(call.tool) else tool.fixed
                asked = {name: value for name, value in arguments.items() if name not in hidden}
                place = {"tool": call.tool, "arguments": in_brief(asked, 80)}
                places.append((place, values_as_lines(self._state.result(call))))
        return places
