"""Stores what a planner proposed."""

from sayso import hooks
from sayso.config.values import milliseconds
from sayso.db import jobs
from sayso.errors import BadInput
from sayso.jsondata import clean_text, cut
from sayso.messages import translator_for
from sayso.models import content_keys
from sayso.models.event import EventType
from sayso.models.job import Lease, Task, WakeUp
from sayso.models.states import Link, StopReason
from sayso.policy.gate import PolicyContext
from sayso.policy.screening import screen_answer
from sayso_orchestrator.planners.base import Answer, Calls, Malformed, Proposal, Stop, TryLater
from sayso_orchestrator.runs.answers import MOST_REFUSED_ANSWERS, terms_for, verify
from sayso_orchestrator.runs.finish import conclude, heed, screen_report, stop_early
from sayso_orchestrator.runs.memory.shown import disputes_in_words, note_shown, unscreened
from sayso_orchestrator.runs.proposals import MALFORMED_IN_A_ROW, Admitted, admit_all, is_handoff, store_calls
from sayso_orchestrator.runs.step import Step
from sayso_orchestrator.runs.summary import explain_stop


def act_on(step: Step, context: PolicyContext, proposal: Proposal) -> list[Lease]:
    """Return the leases on inline calls, which the caller is to run."""
    if isinstance(proposal, Stop):
        stop(step, proposal)
    elif isinstance(proposal, TryLater):
        with step.committing() as change:
            jobs.retry(change.tx, step.lease, min(proposal.seconds, step.seconds_left))
    elif isinstance(proposal, Answer):
        _answer(step, context, proposal)
    elif isinstance(proposal, Malformed):
        _refuse(step, proposal)
    elif len(proposal.calls) > (most := step.config.limits.calls_per_step):
        feedback = f"At most {most} calls may be made in one step (limits.calls_per_step). None was made."
        _refuse(step, Malformed(feedback, proposal.memo))
    elif len(proposal.calls) > 1 and any(is_handoff(step.tenant, call.tool) for call in proposal.calls):
        _refuse(step, Malformed("A handoff must be the only call of its step. None was made.", proposal.memo))
    else:
        return _propose_calls(step, context, proposal)
    return []


def stop(step: Step, why: Stop) -> None:
    config, findings, said = step.config, "", None
    screen_report(step)
    _screen_disputes(step)
    # A hook may be what keeps killing this step's workers.
    screens = hooks.configured(config, step.run.tenant, "answer") and not step.keeps_losing_workers
    if screens and (step.history.calls or step.run.link is Link.HANDOFF) and step.asker:
        with step.runtime.ledger.read(step.run.tenant) as tx:
            findings = explain_stop(config, step.history.as_told(tx), why.reason, why.detail)
        said = screen_answer(config, step.run, step.asker, step.question, findings)
    with step.committing() as change:
        change.end_step(step.lease)
        # A late result may have changed the findings since the hooks saw them.
        current = said is not None and change.run.last_seq == step.run.last_seq
        cleared = current and heed(change, config, findings, said or ()) is None
        stop_early(change, config, why.reason, why.detail, cleared=cleared)


def _answer(step: Step, context: PolicyContext, answer: Answer) -> None:
    config = step.config
    try:
        verified = verify(
            answer.text, terms_for(step.tenant, step.run), step.history, config.limits.json_depth
        )
    except BadInput as fault:
        return _refuse_answer(step, answer, f"Your answer was not accepted. {fault}")
    said = screen_answer(config, step.run, context.asker, step.question, verified.text)
    screen_report(step)
    _screen_disputes(step)
    with step.taking_turn() as change:
        return conclude(change, config, step.history.calls, verified, said)


def _refuse_answer(step: Step, answer: Answer, feedback: str) -> None:
    with step.taking_turn() as change:
        text = cut(clean_text(answer.text), step.config.limits.result_bytes_shown)
        turn = {"memo": answer.memo, "feedback": feedback, "refused_answer": text}
        digest = change.keep(content_keys.turn(change.run.steps), turn)
        change.record(EventType.ANSWER_REFUSED, step=change.run.steps, cause_digest=digest)
        if step.history.refused_answers + 1 >= MOST_REFUSED_ANSWERS:
            stop_early(change, step.config, StopReason.INVALID_ANSWER)


def _propose_calls(step: Step, context: PolicyContext, proposal: Calls) -> list[Lease]:
    screened = admit_all(context, step.question, proposal.calls)
    outcomes = step.tracer.traced(context, [each.outcome for each in screened])
    admitted = list(map(Admitted, proposal.calls, outcomes))
    claims = []
    with step.taking_turn() as change:
        change.keep(content_keys.turn(change.run.steps), {"memo": proposal.memo})
        if change.now >= change.run.start_clock(change.now):
            stop_early(change, step.config, StopReason.DEADLINE_EXCEEDED)
        elif reason := store_calls(change, context, step.history, admitted):
            stop_early(change, step.config, reason)
        else:
            step.tracer.keep_origins(change, outcomes)
            inline = [call for call in change.queued if step.tenant.tools[call.tool].inline]
            length = milliseconds(step.runtime.settings.lease)
            claims = [
                jobs.claim(change.tx, WakeUp(call.tenant, Task.CALL, call.id), length) for call in inline
            ]
    return [lease for claimed in claims if (lease := claimed())]


def _refuse(step: Step, proposal: Malformed) -> None:
    with step.taking_turn() as change:
        turn = {"memo": proposal.memo, "feedback": proposal.feedback}
        digest = change.keep(content_keys.turn(change.run.steps), turn)
        change.record(EventType.PROPOSAL_REFUSED, step=change.run.steps, cause_digest=digest)
        if step.history.malformed_in_a_row + 1 >= MALFORMED_IN_A_ROW:
            stop_early(change, step.config, StopReason.SCHEMA_INVALID)


def _screen_disputes(step: Step) -> None:
    """Put the notice of disputed facts to the hooks on answers, and release its words if they pass it."""
    config, run = step.config, step.run
    if not (step.asker and hooks.configured(config, run.tenant, "answer")) or step.keeps_losing_workers:
        return
    with step.runtime.ledger.read(run.tenant) as tx:
        facts = [
            fact.model_copy(update={"withheld": False}) for fact in unscreened(tx, run.id) if fact.disputed
        ]
    if not facts:
        return
    # The notice shortens long values, and the API does not.
    text = "\n".join(
        [*disputes_in_words(translator_for(config, run.tenant), facts), *(fact.value for fact in facts)]
    )
    remarks = screen_answer(config, run, step.asker, step.question, text)
    with step.holding() as change:
        note_shown(change, facts, withhold=any(remark.decision != "flag" for remark in remarks))
