"""Ends a run with one stop reason, and tells the asker."""

from collections.abc import Sequence

from approvals import lifecycle
from orchestrator.loop.findings import explain_stop
from orchestrator.loop.history import History
from orchestrator.slack.answers import post_answer
from sayso.config.model import Config
from sayso.jsondata import Json, clean_text
from sayso.ledger import calls, contents
from sayso.ledger.calls import Call
from sayso.ledger.change import RunChange, changing_run
from sayso.ledger.events import EventType
from sayso.people import Actor
from sayso.runtime import Runtime
from sayso.states import CallStatus, StopReason

_NOT_YET_SENT = (CallStatus.QUEUED, CallStatus.HELD, CallStatus.PENDING, CallStatus.FOLLOWING)


def accept(change: RunChange, config: Config, made: Sequence[Call], answer: str) -> None:
    _finish(change, config, StopReason.ACCEPTED, made, answer)


def stop_early(
    change: RunChange, config: Config, reason: StopReason, detail: str | None = None, by: str | None = None
) -> None:
    """Calls that have not been sent never will be. A write in flight is still settled, later."""
    for call in calls.of_runs(change.tx, [change.run.id]):
        if call.status is CallStatus.PENDING:
            lifecycle.withdraw(change, call)
        if call.status in _NOT_YET_SENT:
            change.close_call(call, CallStatus.CANCELLED, "The run stopped first.")
    history = History.load(change.tx, change.run)
    explanation = explain_stop(config, history, reason, detail)
    _finish(change, config, reason, history.calls, explanation, by=by)


def cancel(runtime: Runtime, actor: Actor, run_id: str) -> None:
    """The caller has checked that the run is the actor's to see. A finished run is left as it is."""
    with runtime.ledger.write(actor.tenant) as tx, changing_run(tx, run_id) as change:
        if not change.run.finished:
            stop_early(change, runtime.config, StopReason.CANCELLED, by=actor.person)


def _finish(
    change: RunChange, config: Config, reason: StopReason, made: Sequence[Call], text: str, **details: Json
) -> None:
    run, text = change.run, clean_text(text)
    change.finish(reason)
    digest = change.keep(contents.ANSWER, text)
    change.record(
        EventType.STOP, reason=reason, steps=run.steps, cost=run.cost, answer_digest=digest, **details
    )
    post_answer(change, config, made, text)
