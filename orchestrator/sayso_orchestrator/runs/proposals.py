"""Takes one step's calls through the gate, and stores each with its verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import takewhile

from sayso.config.model import Config, Tenant
from sayso.db import Transaction, contents, totals
from sayso.db.idempotency import PrecedentFinder
from sayso.grants import StepGrants
from sayso.hooks import screen_calls
from sayso.jsondata import clean_text, cut
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models import (
    HANDOFF,
    HOST_STEP,
    UNLISTED_TOOL,
    Call,
    CallStatus,
    EventType,
    RunState,
    StopReason,
    content_keys,
)
from sayso.policy import gate
from sayso.policy.gate import Candidate, PolicyContext, Verdict
from sayso.policy.rules import Ruling
from sayso.policy.totals import Totals
from sayso.slack.notices import tell_asker
from sayso_approvals import service
from sayso_orchestrator.planners.base import ProposedCall
from sayso_orchestrator.runs.intent import IntentGuard
from sayso_orchestrator.runs.readers import readers_of_tool, restrict

MALFORMED_IN_A_ROW = 3
_DENIALS_IN_A_ROW = 3
_DENIALS_IN_ALL = 20
_REFUSED_ARGUMENT_BYTES = 4096
_LET_THROUGH = (CallStatus.QUEUED, CallStatus.PENDING, CallStatus.CHECKING)


def fault_of_step(config: Config, tenant: Tenant, proposed: Sequence[ProposedCall]) -> str | None:
    """Return why none of a step's calls can be made, whatever the gate would say of each."""
    if len(proposed) > (most := config.limits.calls_per_step):
        return f"At most {most} calls may be made in one step (limits.calls_per_step). None was made."
    if len(proposed) > 1 and any(is_handoff(tenant, call.tool) for call in proposed):
        return "A handoff must be the only call of its step. None was made."
    return None


def has_write(tenant: Tenant, proposed: Sequence[ProposedCall]) -> bool:
    return any(call.tool in tenant.tools and tenant.tools[call.tool].effect != "read" for call in proposed)


def admit_all(
    context: PolicyContext, question: str, proposed: Sequence[ProposedCall]
) -> list[Candidate | Verdict]:
    """Check each call by itself, and put it to the hooks. No transaction may be open meanwhile."""
    return screen_calls(context, question, [_admit(context, call) for call in proposed])


def is_handoff(tenant: Tenant, tool: str) -> bool:
    return tool == HANDOFF and tool in tenant.tools and tenant.tools[tool].is_built_in


def _admit(context: PolicyContext, proposed: ProposedCall) -> Candidate | Verdict:
    outcome = gate.admit(context, proposed.tool, proposed.arguments)
    if isinstance(outcome, Candidate) or outcome.status is not CallStatus.INVALID:
        return outcome
    if is_handoff(context.tenant, proposed.tool):
        return Verdict(CallStatus.INVALID, outcome.message, stop=StopReason.INVALID_HANDOFF)
    return outcome


def store_calls(
    tx: Transaction,
    state: RunState,
    context: PolicyContext,
    before: RunState,
    proposed: Sequence[ProposedCall],
    admitted: Sequence[Candidate | Verdict],
    intent: IntentGuard,
) -> StopReason | None:
    """Judge a step's calls, and add them to the state, which was `before` when the step was planned.

    If any call gives a reason to stop, none of the step's calls runs, and nobody gets a card.
    """
    finder, outcomes = PrecedentFinder(tx, state, context, state.calls, admitted), list(admitted)
    judged: list[tuple[Call, Verdict, Totals]] = []
    stop: StopReason | None = None
    grants = StepGrants(tx, state, context)
    for position, proposal in enumerate(proposed):
        outcomes[position], verdict, seen = _judge(context, finder, outcomes[position], intent, grants)
        call = _as_call(state, context, position, proposal.tool, outcomes[position], verdict)
        judged.append((finder.take_key(call) if call.holds_key else call, verdict, seen))
        stop = stop or verdict.stop or too_many_refusals(before, [past.status for _, past, _ in judged])
    asked: list[tuple[Call, Ruling]] = []
    for proposal, outcome, (call, verdict, seen) in zip(proposed, outcomes, judged, strict=True):
        if stop and verdict.status.is_open:
            verdict = Verdict(CallStatus.CANCELLED, "Another call of the same step stopped the run.")
            call = _as_call(state, context, call.position, proposal.tool, outcome, verdict)
        if ruling := _add_call(tx, state, context, grants, proposal, outcome, (call, verdict, seen)):
            asked.append((call, ruling))
    # Only now that the step has all of its calls can approvals tell which of them share a card.
    for call, ruling in asked:
        service.request_approval(tx, state, context.config, call, ruling)
    return stop


def store_outside_call(
    tx: Transaction,
    state: RunState,
    context: PolicyContext,
    earlier: Sequence[Call],
    proposal: ProposedCall,
    outcome: Candidate | Verdict,
    request_digest: str | None,
) -> Call:
    """Judge one call of an outside agent by its token's `earlier` calls, and add it to the state.

    No refusal stops the run. The agent's person gets no report from Sayso, so a denial gives its reason.
    """
    finder, grants = PrecedentFinder(tx, state, context, earlier, [outcome]), StepGrants(tx, state, context)
    outcome, verdict, seen = _judge(context, finder, outcome, grants=grants)
    if verdict.status is CallStatus.DENIED and (ruling := verdict.ruling):
        rule = f" (rule {ruling.rule})" if ruling.rule else ""
        verdict = replace(verdict, message=f"{verdict.message} Reason: {ruling.reason}{rule}")
    call = replace(
        _as_call(state, context, 0, proposal.tool, outcome, verdict),
        token_id=state.run.token_id,
        request_key=context.request_key,
        request_digest=request_digest,
    )
    call = finder.take_key(call) if call.holds_key else call
    if asking := _add_call(tx, state, context, grants, proposal, outcome, (call, verdict, seen)):
        service.request_approval(tx, state, context.config, call, asking)
    return call


def _add_call(
    tx: Transaction,
    state: RunState,
    context: PolicyContext,
    grants: StepGrants,
    proposal: ProposedCall,
    outcome: Candidate | Verdict,
    judged: tuple[Call, Verdict, Totals],
) -> Ruling | None:
    """Add a judged call to the state. Return its ruling if it has yet to be put to approvers."""
    call, verdict, seen = judged
    candidate = outcome if isinstance(outcome, Candidate) else None
    _record_proposal(state, context, call, proposal, candidate)
    if candidate and verdict.ruling and candidate.hook_results:
        key = content_keys.hooks_on_call(call.id)
        state.keep_hook_results(key, candidate.hook_results, call=call.id, tool=call.tool)
    if verdict.grant_id:
        grants.use(call, verdict.grant_id)
    asking = verdict.ruling if verdict.status in (CallStatus.PENDING, CallStatus.CHECKING) else None
    if asking is None:
        _apply_verdict(tx, state, context, call, verdict)
    if candidate and call.status in _LET_THROUGH:
        totals.reserve(tx, state, call, candidate.arguments, seen)
    return asking


def store_host_reads(
    tx: Transaction,
    state: RunState,
    context: PolicyContext,
    reads: Mapping[int, ProposedCall],
    outcomes: Sequence[Candidate | Verdict],
) -> None:
    """Judge the reads that an intent names, as the asker's own. One that is not simply allowed is denied."""
    finder = PrecedentFinder(tx, state, context, state.calls, outcomes)
    for (position, proposal), outcome in zip(reads.items(), outcomes, strict=True):
        settings = context.tenant.tools[proposal.tool]
        if settings.secret or settings.is_built_in:
            outcome = Verdict(CallStatus.DENIED, "The host never reads this tool for an intent.")
        _, verdict, seen = _judge(context, finder, outcome)
        if verdict.status.is_open and verdict.status is not CallStatus.QUEUED:
            verdict = Verdict(CallStatus.DENIED, "Nobody is asked about a read that the host makes.")
        call = _as_call(state, context, position, proposal.tool, outcome, verdict)
        call = replace(call, step=HOST_STEP, has_facts=False)
        candidate = outcome if isinstance(outcome, Candidate) else None
        _record_proposal(state, context, call, proposal, candidate)
        _apply_verdict(tx, state, context, call, verdict)
        if candidate and call.status is CallStatus.QUEUED:
            totals.reserve(tx, state, call, candidate.arguments, seen)


def _judge(
    context: PolicyContext,
    finder: PrecedentFinder,
    outcome: Candidate | Verdict,
    intent: IntentGuard | None = None,
    grants: StepGrants | None = None,
) -> tuple[Candidate | Verdict, Verdict, Totals]:
    if isinstance(outcome, Verdict):
        return outcome, outcome, {}
    precedents = finder.bearing_on(outcome)
    verdict = gate.judge(context, outcome, precedents)
    grant = grants.covering(outcome, verdict, precedents) if grants else None
    if intent and (verdict.is_allowed_by_rules or grant) and intent.binds(outcome):
        outcome = intent.check(outcome)
        verdict = gate.judge(context, outcome, precedents)
    if grants and grant and not outcome.trace.doubt:
        verdict = grants.choose(grant, verdict)
    if verdict.status in _LET_THROUGH:
        finder.totals.count(precedents.totals, outcome.arguments)
        if intent:
            intent.count(outcome)
    return outcome, verdict, precedents.totals


def too_many_refusals(before: RunState, statuses: Sequence[CallStatus]) -> StopReason | None:
    """Return why the run stops, if the last of a step's `statuses` is one refusal too many."""
    if statuses[-1] is CallStatus.INVALID and before.malformed_in_a_row + 1 >= MALFORMED_IN_A_ROW:
        return StopReason.SCHEMA_INVALID
    if statuses[-1] is not CallStatus.DENIED:
        return None
    earlier = (call.status for call in before.calls)
    ruled_on = [status for status in (*earlier, *statuses) if status is not CallStatus.INVALID]
    in_a_row = len(list(takewhile(lambda status: status is CallStatus.DENIED, reversed(ruled_on))))
    if in_a_row >= _DENIALS_IN_A_ROW or ruled_on.count(CallStatus.DENIED) >= _DENIALS_IN_ALL:
        return StopReason.TOO_MANY_DENIALS
    return None


def _as_call(
    state: RunState,
    context: PolicyContext,
    position: int,
    tool: str,
    outcome: Candidate | Verdict,
    verdict: Verdict,
) -> Call:
    settings = context.tenant.tools.get(tool)
    candidate = outcome if isinstance(outcome, Candidate) else None
    ruling = verdict.ruling
    write_key = candidate.write_key if candidate else None
    status = CallStatus.FOLLOWING if verdict.leader else verdict.status
    return Call(
        tenant=state.run.tenant,
        id=new_id("call"),
        run_id=state.run.id,
        step=state.run.steps,
        position=position,
        # A name that the model made up is content, so it is kept with the arguments, out of the trail.
        tool=tool if settings else UNLISTED_TOOL,
        status=status,
        created_at=state.now,
        closed_at=None if verdict.leader or verdict.status.is_open else state.now,
        source=settings.source if settings else None,
        effect=settings.effect if settings else None,
        has_facts=bool(settings and settings.facts),
        verdict=ruling.decision if ruling else None,
        rule=ruling.rule if ruling else None,
        approvers=ruling.approvers if ruling else None,
        doubt=candidate.trace.doubt.cause if candidate and candidate.trace.doubt else None,
        proposal_key=candidate.proposal_key if candidate else None,
        digest=candidate.digest if candidate else None,
        write_key=write_key,
        holds_key=write_key is not None and verdict.status in _LET_THROUGH,
        leader_id=verdict.leader.id if verdict.leader else None,
        grant_id=verdict.grant_id if status is CallStatus.QUEUED else None,
    )


def _record_proposal(
    state: RunState, context: PolicyContext, call: Call, proposal: ProposedCall, candidate: Candidate | None
) -> None:
    state.add_call(call)
    if call.status.is_open and context.tenant.is_confidential(call.tool):
        restrict(state, readers_of_tool(context.tenant, call.tool), step=call.step)
    digest = state.keep_for_trail(
        content_keys.arguments(call.id), candidate.sent if candidate else _excerpt(proposal)
    )
    if candidate and candidate.arguments != candidate.sent:
        state.keep(content_keys.with_defaults(call.id), candidate.arguments)
    if candidate and candidate.trace.mismatch:
        state.keep(content_keys.mismatch(call.id), asdict(candidate.trace.mismatch))
    state.record(
        EventType.CALL_PROPOSED,
        call=call.id,
        tool=call.tool,
        step=call.step,
        verdict=call.verdict,
        rule=call.rule,
        doubt=call.doubt,
        config=context.config.fingerprint,
        arguments_digest=digest,
    )


def _apply_verdict(
    tx: Transaction, state: RunState, context: PolicyContext, call: Call, verdict: Verdict
) -> None:
    about = {"call": call.id, "tool": call.tool}
    if (leader := verdict.leader) and verdict.status is CallStatus.REPLAYED:
        state.replay(call, leader, contents.get(tx, leader.run_id, content_keys.outcome(leader.id)))
        if leader.run_id != call.run_id:
            say = translator_for(context.config, call.tenant)
            tell_asker(tx, state.run, f"replayed:{call.id}", say("already_done", tool=call.tool))
    elif verdict.status is CallStatus.DENIED:
        state.keep_outcome(call, verdict.message)
        reason = verdict.ruling.reason if verdict.ruling else verdict.message
        hook = verdict.ruling.hook if verdict.ruling else None
        check = verdict.stop or ("hooks" if hook else "rules")
        state.record(EventType.POLICY_DENIED, **about, check=check, rule=call.rule, hook=hook, reason=reason)
    elif not verdict.status.is_open:
        digest = state.keep_outcome(call, verdict.message)
        state.record(EventType.PROPOSAL_REFUSED, **about, cause_digest=digest)


def _excerpt(refused: ProposedCall) -> str:
    """Refused arguments may be of any size or shape. Their start is enough for an investigation."""
    try:
        return cut(clean_text(f"{refused.tool} {refused.arguments}"), _REFUSED_ARGUMENT_BYTES)
    except (RecursionError, ValueError):
        return "(unprintable)"
