"""Ends a run with one stop reason, and tells its asker, or the run that waits for it."""

from collections.abc import Sequence
from typing import Any

from sayso import webhooks
from sayso.config.model import Config
from sayso.db import Transaction, run_store, runs
from sayso.hooks import screen_answer
from sayso.jsondata import Json, clean_text
from sayso.messages import translator_for
from sayso.models import (
    Actor,
    Call,
    CallStatus,
    Done,
    EventType,
    HookResult,
    JobResult,
    Lease,
    Link,
    RunState,
    StopReason,
    Task,
    content_keys,
    first_with,
)
from sayso.policy.rules import hooks_for
from sayso.queue.run_job import RunJob
from sayso.redaction import scrub, scrub_json
from sayso.runtime import Runtime
from sayso.slack.blocks import visible
from sayso.slack.notices import tell_asker
from sayso_approvals import service
from sayso_orchestrator.runs import briefs, fallback
from sayso_orchestrator.runs.answers import Verified
from sayso_orchestrator.runs.creation import own_thread, store_run
from sayso_orchestrator.runs.history import with_linked_runs
from sayso_orchestrator.runs.memory import disputes_in_words, note_shown, unscreened
from sayso_orchestrator.runs.provenance import exposure_of
from sayso_orchestrator.runs.reports import CLEARED, in_words, report_of
from sayso_orchestrator.runs.slack_answer import post_answer
from sayso_orchestrator.runs.subruns import absorb, delegate_for
from sayso_orchestrator.runs.summary import explain_stop

_NOT_YET_APPROVED = (CallStatus.CHECKING, CallStatus.PENDING)
_NOT_YET_SENT = (*_NOT_YET_APPROVED, CallStatus.QUEUED, CallStatus.HELD, CallStatus.FOLLOWING)


def stop(job: RunJob, reason: StopReason, detail: str | None = None) -> JobResult:
    """End the run from its step, telling the asker what it had found if the hooks on answers allow that."""
    config, findings, from_hooks = job.config, "", None
    screen_report(job)
    if (asker := _asker_if_screened(job)) and (job.state.calls or job.run.link is Link.HANDOFF):
        with job.runtime.ledger.read(job.run.tenant) as tx:
            findings = explain_stop(config, with_linked_runs(tx, job.state), reason, detail)
        from_hooks = screen_answer(config, job.run, asker, job.state.question, findings)

    def transition(tx: Transaction, state: RunState) -> JobResult:
        state.resume(job.lease.claimed_at)
        # A late result may have changed the findings since the hooks saw them.
        is_current = from_hooks is not None and state.run.last_seq == job.run.last_seq
        cleared = is_current and _apply_hook_results(tx, state, config, findings, from_hooks or ()) is None
        stop_early(tx, state, config, reason, detail, cleared=cleared)
        return Done()

    return job.end(transition)


def leave_to_a_person(job: RunJob, asker: Actor) -> JobResult:
    """End the run with the brief that its planner has written for a person."""
    config, brief = job.config, job.state[content_keys.HANDOFF_TO_A_PERSON]
    text = briefs.for_person(
        translator_for(config, job.run.tenant), brief, named=brief["to"] in job.tenant.people
    )
    from_hooks = screen_answer(config, job.run, asker, job.state.question, text)

    def transition(tx: Transaction, state: RunState) -> JobResult:
        state.resume(job.lease.claimed_at)
        if objection := _apply_hook_results(tx, state, config, text, from_hooks):
            state.remove(content_keys.HANDOFF_TO_A_PERSON)
            _withhold(tx, state, config, objection)
        else:
            finish(tx, state, config, StopReason.HUMAN_DECISION_REQUIRED, text)
        return Done()

    return job.end(transition)


def conclude(
    tx: Transaction, state: RunState, config: Config, answer: Verified, from_hooks: Sequence[HookResult]
) -> None:
    """End the run with its planner's answer, unless a hook withholds that."""
    if objection := _apply_hook_results(tx, state, config, answer.text, from_hooks):
        return _withhold(tx, state, config, objection)
    if answer.value is not None or answer.citations:
        checked = content_keys.CheckedAnswer(value=scrub_json(answer.value), citations=list(answer.citations))
        state.keep(content_keys.VERIFIED, checked)
    return finish(tx, state, config, StopReason.ACCEPTED, answer.text)


def screen_report(job: RunJob) -> None:
    """Put what goes beside an answer to the hooks on answers: the report's details, and disputed facts.

    A model writes the arguments, so the report could otherwise carry what a hook keeps out of answers.
    """
    if (asker := _asker_if_screened(job)) is None:
        return
    config, run, say = job.config, job.run, translator_for(job.config, job.run.tenant)

    def passes(lines: Sequence[str]) -> bool:
        results = screen_answer(config, run, asker, job.state.question, "\n".join(lines))
        return all(result.decision == "flag" for result in results)

    with job.runtime.ledger.read(run.tenant) as tx:
        report = report_of(tx, config, run, unscreened=True)
    entries = [entry for entry in report.entries if entry.has_details]
    cleared = entries and passes([line for entry in entries for line in in_words(say, entry, whole=True)])
    facts = [fact.model_copy(update={"withheld": False}) for fact in unscreened(job.state) if fact.disputed]
    # The notice shortens long values, and the API does not.
    withhold = bool(facts) and not passes([*disputes_in_words(say, facts), *(fact.value for fact in facts)])

    def transition(_tx: Transaction, state: RunState) -> None:
        if cleared:
            state.keep(CLEARED, [entry.fingerprint for entry in entries])
        if facts:
            note_shown(state, facts, withhold=withhold)

    if cleared or facts:
        job.commit(transition)


def _asker_if_screened(job: RunJob) -> Actor | None:
    # A hook may be what keeps killing this step's workers.
    has_hooks = hooks_for(job.config, job.run.tenant, "answer") and not job.lease.keeps_being_lost
    return job.asker if has_hooks else None


def _withhold(tx: Transaction, state: RunState, config: Config, objection: HookResult) -> None:
    # The hook's reason stays out, as it may quote the answer.
    reason, wording = (StopReason.HUMAN_DECISION_REQUIRED, "answer_held")
    if objection.decision == "deny":
        reason, wording = StopReason.INVALID_ANSWER, "answer_denied"
    finish(tx, state, config, reason, translator_for(config, state.run.tenant)(wording, hook=objection.hook))


def _apply_hook_results(
    tx: Transaction, state: RunState, config: Config, answer: str, results: Sequence[HookResult]
) -> HookResult | None:
    """Store what hooks said of a text for the asker. Return the result that withholds it, if one does."""
    if not results:
        return None
    state.keep_hook_results(content_keys.HOOKS_ON_ANSWER, results)
    if denial := first_with(results, "deny"):
        return denial
    if ask := first_with(results, "ask"):
        state.keep(content_keys.WITHHELD_ANSWER, clean_text(answer))
        return ask
    say = translator_for(config, state.run.tenant)
    flags = [visible(say("hook_flag", hook=flag.hook, reason=flag.reason)) for flag in results]
    tell_asker(tx, state.run, f"flags:{state.run.id}", "\n".join(flags))
    return None


def stop_early(
    tx: Transaction,
    state: RunState,
    config: Config,
    reason: StopReason,
    detail: str | None = None,
    by: str | None = None,
    *,
    cleared: bool = False,
) -> None:
    """End the run without an answer. Unsent calls never will be sent, and one in flight is settled later.

    No hook can run in here, so where answers have one, findings are told only if it has `cleared` them.
    """
    delegated = [call for call in state.latest_calls if call.status is CallStatus.DELEGATED]
    for call in delegated:
        _stop_delegate(tx, state, config, call, by)
    for call in (*state.open_calls, *state.host_reads):
        if call.status in _NOT_YET_APPROVED:
            service.withdraw(tx, state, call)
        if call.status in _NOT_YET_SENT or (call.status is CallStatus.CLEARED and not call.attempts):
            state.close_call(call, CallStatus.CANCELLED, "The run stopped first.")
    # The findings quote results that no step has seen, and a follow-up will see the findings.
    state.expose(**vars(exposure_of(config.tenants.get(state.run.tenant), state.run, state.calls)))
    screened = hooks_for(config, state.run.tenant, "answer")
    whole = with_linked_runs(tx, state)
    with_findings = (cleared and not delegated) or not whole.calls or not screened
    text = explain_stop(config, whole, reason, detail, with_findings=with_findings)
    finish(tx, state, config, reason, text, by=by)


def _stop_delegate(tx: Transaction, state: RunState, config: Config, call: Call, by: str | None) -> None:
    """Stop the run that works for this call, in the same commit, so that it sends nothing afterwards."""
    with run_store.locked(tx, delegate_for(tx, state, call).id) as theirs:
        if not theirs.run.finished:
            stop_early(tx, theirs, config, StopReason.CANCELLED, by=by)
    absorb(state, theirs)
    state.close_call(call, CallStatus.CANCELLED, "The run stopped first.")


def cancel(runtime: Runtime, actor: Actor, run_id: str) -> None:
    """Stop whatever works on this run's question. The caller has checked that it is the actor's to see."""
    with runtime.ledger.write(actor.tenant_id) as tx:
        front = runs.get(tx, runs.get(tx, run_id).front_id, lock=True)
        # Its fallback may have taken over while the cancellation was on its way.
        linked = runs.linked_to(tx, [front.root])
        fallbacks = (run for run in linked if run.parent_id == front.id and run.link is Link.FALLBACK)
        with run_store.locked(tx, next(fallbacks, front).id) as state:
            if not state.run.finished:
                stop_early(tx, state, runtime.config, StopReason.CANCELLED, by=actor.person)


def cancel_for_erasure(tx: Transaction, state: RunState, config: Config) -> None:
    stop_early(tx, state, config, StopReason.CANCELLED)


def finish(
    tx: Transaction, state: RunState, config: Config, reason: StopReason, text: str, **details: Json
) -> None:
    """Record the stop, and tell the asker or the parent run. The text has passed the hooks."""
    run = state.run
    fallback.keep_score(tx, state, config, reason)
    successor = fallback.successor(state, config, reason)
    if successor:
        say = translator_for(config, run.tenant)
        text += "\n\n" + say("fallback_takes_over", workflow=successor.run.planner)
    text = scrub(clean_text(text))
    state.finish(reason)
    # A reply needs a thread. A delegate's writes would be missing from one that is begun only now.
    if run.thread is None and briefs.asks_back(run, text) and not any(call.delegates for call in state.calls):
        run.thread = own_thread(run.person, run.id)
    digest = state.keep_for_trail(content_keys.ANSWER, text)
    state.record(
        EventType.STOP, reason=reason, steps=run.steps, cost=run.cost, answer_digest=digest, **details
    )
    ending = {"stop_reason": reason, "parent_id": run.parent_id}
    webhooks.notify(tx, state, config.tenants.get(run.tenant), "run.finished", **ending)
    if run.mandate:
        # Its parent's row may not be locked after its own, so the parent hears in a commit of its own.
        state.schedule(Task.COLLECT, run.id)
    else:
        post_answer(tx, state, config, text)
    if successor:
        store_run(tx, config, successor)  # in this commit, so a crash leaves both or neither


_ADOPTED: Sequence[content_keys.Key[Any]] = (
    content_keys.VERIFIED,
    content_keys.WITHHELD_ANSWER,
    content_keys.HANDOFF_TO_A_PERSON,
    content_keys.HOOKS_ON_ANSWER,
)


def collect(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    delegate = run_store.load(tx, lease.subject)
    if delegate.run.parent_id and delegate.run.mandate:
        with run_store.locked(tx, delegate.run.parent_id) as state:
            call = state.call(delegate.run.mandate["call_id"])
            # Otherwise the parent was stopped, and has settled with its delegate.
            if call.status is CallStatus.DELEGATED:
                absorb(state, delegate)
                if delegate.run.link is Link.HANDOFF:
                    _adopt(tx, state, runtime.config, call, delegate)
                else:
                    _report_to_parent(state, call, delegate)
    return Done()


def _adopt(tx: Transaction, state: RunState, config: Config, call: Call, successor: RunState) -> None:
    """End the run as its successor did, since the asker follows the first run."""
    state.close_call(call, CallStatus.SUCCEEDED, "Handed over.", successor=successor.run.id)
    for key in _ADOPTED:
        if key in successor:
            state.keep(key, successor[key])
    # Follow-ups read what hooks said of the question from the first run alone.
    key = content_keys.HOOKS_ON_QUESTION
    own = state.hook_results(key)
    if added := [result for result in successor.hook_results(key) if result not in own]:
        state.keep_hook_results(key, [*own, *added])
    text = successor.get(content_keys.ANSWER) or translator_for(config, state.run.tenant)("erased")
    reason = successor.run.stop_reason if successor.contents else None
    finish(tx, state, config, reason or StopReason.CANCELLED, text, adopted_from=successor.run.id)


def _report_to_parent(state: RunState, call: Call, agent: RunState) -> None:
    if verified := agent.get(content_keys.VERIFIED):
        state.close_call(call, CallStatus.SUCCEEDED, verified["value"], successor=agent.run.id)
    else:
        sentence = f"The agent {agent.run.planner} stopped with no result ({agent.run.stop_reason})."
        state.close_call(call, CallStatus.FAILED, sentence, successor=agent.run.id)
