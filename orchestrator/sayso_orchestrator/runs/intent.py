"""Finds a run's intent when a write first needs it, and holds each of the run's writes to it.

Whether a write needs the intent is known only under the gate's locks, where no model or tool may be called.
So `IntentGuard.check` raises for what it lacks. The step gets that, and puts its calls to the gate again.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import structlog

from sayso.config.model import Tenant
from sayso.config.planners import with_fallback
from sayso.db import Transaction, calls, contents, runs
from sayso.errors import BadInput
from sayso.jsondata import JsonObject
from sayso.models import Call, CallStatus, EventType, Run, RunState, content_keys
from sayso.policy.arguments import offered, read_arguments
from sayso.policy.gate import Candidate, PolicyContext, permitted_tools
from sayso.policy.rules import hooks_for
from sayso.provenance.intent import From, Intent, read_intent
from sayso.provenance.intent_check import EarlierWrite, IntentCheck, Observed, Write, is_same
from sayso.queue.run_job import RunJob
from sayso_orchestrator.planners.base import ProposedCall
from sayso_orchestrator.runs.budget import BudgetMeter, DailySpendReached
from sayso_orchestrator.runs.history import typed_earlier
from sayso_orchestrator.runs.provenance import Tracer, is_traced

log = structlog.get_logger()


class IntentMissing(Exception):
    """The run has yet to ask a model for its intent."""


class ReadsMissing(Exception):
    """The host has yet to make some of the reads that the intent names."""

    def __init__(self, reads: Mapping[int, ProposedCall]) -> None:
        self.reads = reads
        """By their place in `Intent.reads`, which becomes the call's position."""


def give_intent(state: RunState, tenant: Tenant, intent: Intent | None) -> None:
    """Store a ready-made intent in a new run, unless its level of provenance needs none."""
    if intent and tenant.provenance_of(*state.run.agents) != "targets":
        _keep(state, intent, since=0)


def _keep(state: RunState, intent: Intent | None, since: int) -> None:
    writes = None if intent is None else [entry.model_dump() for entry in intent.writes]
    digest = state.keep_for_trail(content_keys.INTENT, content_keys.StoredIntent(writes=writes, since=since))
    entries = None if writes is None else len(writes)
    state.record(EventType.INTENT_RECORDED, usable=writes is not None, entries=entries, intent_digest=digest)


def find_intent(job: RunJob, context: PolicyContext) -> None:
    """Ask the model for the run's intent, and store it. After a failure, every write asks."""
    from sayso_orchestrator.planners.intent import intent_prompt, request_intent

    run, tenant, config = job.run, job.tenant, job.config
    with job.runtime.ledger.snapshot(run.tenant) as tx:
        earlier = typed_earlier(tx, run, hooked=bool(hooks_for(config, run.tenant, "question")))
        since = earlier[0][0].position if earlier else runs.get(tx, run.front_id).position
    # The first agent's, so that a planner cannot choose the tools or the model by choosing whom it hands to.
    agent = _first_model_agent(tenant, run) or run.planner
    as_first = replace(run, planner=agent, planner_kind="agent", mandate=None)
    tools = {
        name: offered(pin.usable, settings)
        for name, pin in job.pins(permitted_tools(tenant, as_first, context.asker)).items()
        if pin.usable and not (settings := tenant.tools[name]).is_built_in
        if not (settings.secret and settings.effect == "read")
    }
    prompt = intent_prompt(tenant, tools, [*(text for _, text in earlier), job.state.question])
    models = with_fallback(config.models, tenant.intent_model or tenant.agents[agent].model or "")
    intent = None
    with suppress(DailySpendReached, BadInput):
        if (reply := request_intent(models, prompt, BudgetMeter(job), job.seconds_left)) is not None:
            intent = read_intent(read_arguments(reply, config.limits))
    if intent is None:
        log.warning("intent_unusable", tenant=run.tenant, run=run.id, model=models[0].name)
    job.commit(lambda _tx, state: _keep(state, intent, since))


def _first_model_agent(tenant: Tenant, run: Run) -> str | None:
    return next((name for name in run.agents if name in tenant.agents and tenant.agents[name].model), None)


class IntentGuard:
    """Checks the writes of one step, inside the transaction that stores them."""

    def __init__(self, tx: Transaction, state: RunState, context: PolicyContext, tracer: Tracer) -> None:
        self._tx, self._state, self._context, self._tracer = tx, state, context, tracer
        self._of_this_step: list[EarlierWrite] = []
        self._check: IntentCheck | None = None

    def binds(self, candidate: Candidate) -> bool:
        """Whether this call is held to an intent. A workflow's or a script's is, if a model sent the work."""
        run, tenant = self._state.run, self._context.tenant
        if (
            not is_traced(tenant, candidate)
            or not (exposure := self._tracer.exposure).untrusted
            or exposure.secret
        ):
            return False
        needs_one = _first_model_agent(tenant, run) and tenant.provenance_of(*run.agents) != "targets"
        return bool(needs_one) or content_keys.INTENT in self._state

    def check(self, candidate: Candidate) -> Candidate:
        """Return the candidate with its trace under the intent. Raises `IntentMissing` or `ReadsMissing`."""
        self._check = check = self._check or self._load()
        intent = check.intent
        check.earlier += self._of_this_step
        self._of_this_step = []
        contract = self._context.contracts[candidate.tool]
        write = Write(candidate.tool, candidate.arguments, candidate.chosen, contract)
        traced = check.hold(write, candidate.trace)
        if intent and traced.mismatch:
            unread = {field.key for field in check.reads_needed(write)} - check.observed.keys()
            reads = {
                place: ProposedCall(field.tool, field.arguments)
                for place, field in enumerate(intent.reads)
                if field.key in unread
            }
            if reads:
                raise ReadsMissing(reads)
        return replace(candidate, trace=traced)

    def count(self, candidate: Candidate) -> None:
        """Note a call that was let through, so that the step's later ones cannot spend the same entry."""
        self._of_this_step.append(EarlierWrite(candidate.tool, candidate.arguments))

    def _load(self) -> IntentCheck:
        if (stored := self._state.get(content_keys.INTENT)) is None:
            raise IntentMissing
        intent = None if stored["writes"] is None else read_intent({"writes": stored["writes"]})
        observed = dict(self._observed(intent)) if intent else {}
        return IntentCheck(
            self._tracer.evidence, intent, observed, list(self._writes_in_thread(stored["since"]))
        )

    def _observed(self, intent: Intent) -> Iterator[tuple[str, list[Observed]]]:
        """Yield what is known of each call that the intent names. A read yet to be made is left out."""
        state, tools = self._state, self._context.tenant.tools
        made = {call.position: call for call in state.host_reads}
        for place, field in enumerate(intent.reads):
            if field.tool not in tools or tools[field.tool].effect != "read":
                found = self._writes_named_by(field, intent)
            elif place in made:
                found = [made[place]]
            else:
                continue
            succeeded = (call for call in found if call.status is CallStatus.SUCCEEDED and call.tool in tools)
            yield field.key, [Observed(state.arguments(call), state.result(call)) for call in succeeded]

    def _writes_named_by(self, field: From, intent: Intent) -> list[Call]:
        # With several such writes to come, the planner would choose among them by choosing its moment.
        if (
            not field.arguments
            and sum(entry.times for entry in intent.writes if entry.tool == field.tool) > 1
        ):
            return []
        return [
            call
            for call in self._state.calls
            if call.tool == field.tool
            and call.status is CallStatus.SUCCEEDED
            and all(
                is_same(value, self._state.arguments(call).get(name))
                for name, value in field.arguments.items()
            )
        ]

    def _writes_in_thread(self, since: int) -> Iterator[EarlierWrite]:
        """Yield the writes that use up entries, whoever's run made them. The thread's lock is held."""
        tx, run = self._tx, self._state.run
        others = runs.in_thread(tx, run.thread, since) if run.thread is not None else runs.kin(tx, run)
        ids = [other.id for other in others if other.id != run.id]
        made = [*(calls.of_runs(tx, ids) if ids else ()), *self._state.calls]
        known = {call.id for call in made}
        # A replay counts only in place of a write that was made elsewhere.
        writes = [
            call for call in made if call.write_key and _uses_an_entry(call) and call.leader_id not in known
        ]
        writes.sort(key=lambda call: call.created_at)
        judged = contents.judged_arguments(tx, [(call.run_id, call.id) for call in writes])
        for call, arguments in zip(writes, judged, strict=True):
            yield EarlierWrite(
                call.tool, arguments, call.status is CallStatus.REJECTED, self._before_edits(call)
            )

    def _before_edits(self, call: Call) -> JsonObject | None:
        key = content_keys.superseded(content_keys.arguments(call.id), 0)
        return contents.get(self._tx, call.run_id, key) if call.original_key else None


def _uses_an_entry(call: Call) -> bool:
    return (
        call.status.is_open
        or call.status.has_result
        or call.possibly_done
        or call.status is CallStatus.REJECTED
    )
