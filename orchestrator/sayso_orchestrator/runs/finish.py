"""Ends a run with one stop reason, and tells the asker."""

from collections.abc import Sequence

from sayso import hooks
from sayso.config.model import Config
from sayso.db import calls, contents, hook_results, jobs, runs
from sayso.db.change import RunChange, changing_run
from sayso.jsondata import Json, clean_text
from sayso.messages import translator_for
from sayso.models import content_keys
from sayso.models.actor import Actor
from sayso.models.call import Call
from sayso.models.event import EventType
from sayso.models.hook_result import HookResult, first_with
from sayso.models.job import Task
from sayso.models.states import CallStatus, Link, StopReason
from sayso.policy.screening import screen_answer
from sayso.redaction import scrub, scrub_json
from sayso.runtime import Runtime
from sayso.slack.blocks import visible
from sayso.slack.notices import tell_asker
from sayso_approvals import lifecycle
from sayso_orchestrator.runs import fallback
from sayso_orchestrator.runs.answers import Verified
from sayso_orchestrator.runs.history import History
from sayso_orchestrator.runs.provenance import expose, exposure_of
from sayso_orchestrator.runs.reports import CLEARED, in_words, report_of
from sayso_orchestrator.runs.slack_answer import post_answer
from sayso_orchestrator.runs.step import Step
from sayso_orchestrator.runs.subruns import absorb, delegate_for
from sayso_orchestrator.runs.summary import explain_stop

_NOT_YET_APPROVED = (CallStatus.CHECKING, CallStatus.PENDING)
_NOT_YET_SENT = (*_NOT_YET_APPROVED, CallStatus.QUEUED, CallStatus.HELD, CallStatus.FOLLOWING)


def screen_report(step: Step) -> None:
    """Put the report's values and reasons to the hooks on answers, and store which entries they passed.

    A model writes the arguments, so the report could otherwise carry what a hook keeps out of answers.
    """
    config, run = step.config, step.run
    if not (step.asker and hooks.configured(config, run.tenant, "answer")) or step.keeps_losing_workers:
        return
    with step.runtime.ledger.read(run.tenant) as tx:
        report = report_of(tx, config, run, unscreened=True)
    if not (entries := [entry for entry in report.entries if entry.has_details]):
        return
    say = translator_for(config, run.tenant)
    text = "\n".join(line for entry in entries for line in in_words(say, entry, whole=True))
    if all(
        remark.decision == "flag" for remark in screen_answer(config, run, step.asker, step.question, text)
    ):
        with step.holding() as change:
            contents.remove(change.tx, run.id, CLEARED)  # a step that was lost may have stored it
            change.keep(CLEARED, [entry.fingerprint for entry in entries])


def conclude(
    change: RunChange, config: Config, made: Sequence[Call], answer: Verified, said: Sequence[HookResult]
) -> None:
    """`said` is what hooks said of the answer."""
    if (objection := heed(change, config, answer.text, said)) is None:
        if answer.value is not None or answer.citations:
            change.keep(
                content_keys.VERIFIED, {"value": scrub_json(answer.value), "citations": answer.citations}
            )
        return finish(change, config, StopReason.ACCEPTED, made, answer.text)
    return withhold(change, config, made, objection)


def withhold(change: RunChange, config: Config, made: Sequence[Call], objection: HookResult) -> None:
    # The hook's reason stays out, as it may quote the answer.
    say = translator_for(config, change.run.tenant)
    if objection.decision == "deny":
        return finish(
            change, config, StopReason.INVALID_ANSWER, made, say("answer_denied", hook=objection.hook)
        )
    held = say("answer_held", hook=objection.hook)
    return finish(change, config, StopReason.HUMAN_DECISION_REQUIRED, made, held)


def heed(change: RunChange, config: Config, answer: str, said: Sequence[HookResult]) -> HookResult | None:
    """Store what hooks said of a text for the asker. Return the remark that withholds it, if one does."""
    if not said:
        return None
    hook_results.keep(change, content_keys.HOOKS_ON_ANSWER, said)
    if denial := first_with(said, "deny"):
        return denial
    if ask := first_with(said, "ask"):
        change.keep(content_keys.WITHHELD_ANSWER, clean_text(answer))
        return ask
    say = translator_for(config, change.run.tenant)
    flags = [visible(say("hook_flag", hook=each.hook, reason=each.reason)) for each in said]
    tell_asker(change, f"flags:{change.run.id}", "\n".join(flags))
    return None


def stop_early(
    change: RunChange,
    config: Config,
    reason: StopReason,
    detail: str | None = None,
    by: str | None = None,
    *,
    cleared: bool = False,
) -> None:
    """Calls that have not been sent never will be. A write in flight is still settled, later.

    No hook can run in here, so where answers have one, findings are told only if it has `cleared` them.
    """
    made = calls.of_runs(change.tx, [change.run.id])
    recalled = [_recall(change, config, call, by) for call in made if call.status is CallStatus.DELEGATED]
    for call in made:
        if call.status in _NOT_YET_APPROVED:
            lifecycle.withdraw(change, call)
        if call.status in _NOT_YET_SENT:
            change.close_call(call, CallStatus.CANCELLED, "The run stopped first.")
    history = History.load(change.tx, change.run)
    # The findings quote results that no step has seen, and a follow-up will see the findings.
    expose(change, exposure_of(config.tenants.get(change.run.tenant), change.run, history.calls))
    screened = hooks.configured(config, change.run.tenant, "answer")
    told = history.as_told(change.tx)
    tellable = (cleared and not recalled) or not told.calls or not screened
    explanation = explain_stop(config, told, reason, detail, with_findings=tellable)
    finish(change, config, reason, history.calls, explanation, by=by)


def _recall(change: RunChange, config: Config, call: Call, by: str | None) -> Call:
    """Stop the run that works for this call, in the same commit, so that it sends nothing afterwards."""
    with changing_run(change.tx, delegate_for(change, call).id) as theirs:
        if not theirs.run.finished:
            stop_early(theirs, config, StopReason.CANCELLED, by=by)
    absorb(change, theirs.run)
    return change.close_call(call, CallStatus.CANCELLED, "The run stopped first.")


def cancel(runtime: Runtime, actor: Actor, run_id: str) -> None:
    """Stop whatever works on this run's question. The caller has checked that it is the actor's to see."""
    with runtime.ledger.write(actor.tenant_id) as tx:
        front, _ = runs.lock(tx, runs.get(tx, run_id).front_id)
        # Its fallback may have taken over while the cancellation was on its way.
        linked = runs.linked_to(tx, [front.root])
        fell_to = (each for each in linked if each.parent_id == front.id and each.link is Link.FALLBACK)
        with changing_run(tx, next(fell_to, front).id) as change:
            if not change.run.finished:
                stop_early(change, runtime.config, StopReason.CANCELLED, by=actor.person)


def cancel_for_erasure(change: RunChange, config: Config) -> None:
    stop_early(change, config, StopReason.CANCELLED)


def finish(
    change: RunChange, config: Config, reason: StopReason, made: Sequence[Call], text: str, **details: Json
) -> None:
    """`made` is the run's own calls, and `text` has passed the hooks."""
    run = change.run
    fallback.keep_score(change, config, reason, made)
    successor = fallback.plan(change, config, reason)
    if successor:
        text += "\n\n" + translator_for(config, run.tenant)(
            "fallback_takes_over", workflow=successor.run.planner
        )
    text = scrub(clean_text(text))
    change.finish(reason)
    digest = change.keep(content_keys.ANSWER, text)
    change.record(
        EventType.STOP, reason=reason, steps=run.steps, cost=run.cost, answer_digest=digest, **details
    )
    if run.mandate:
        # Its parent's row may not be locked after its own, so the parent hears in a commit of its own.
        jobs.schedule(change.tx, Task.COLLECT, run.id)
    else:
        post_answer(change, config, text)
    if successor:
        fallback.start(change, config, successor, reason)
