"""Why each open run has not finished, in a few words."""

from collections.abc import Sequence
from typing import NamedTuple

from sayso.db.transaction import Transaction
from sayso.models.states import CallStatus
from sayso_orchestrator.metrics.queues import Awaited, awaited_by
from sayso_orchestrator.runs.views import CallSummary, RunView

_BY_STATUS = {
    CallStatus.PENDING: "waits for approvers",
    CallStatus.FOLLOWING: "waits for the same write in another call",
    CallStatus.UNKNOWN: "may or may not have happened",
    CallStatus.DELEGATED: "waits for a linked run",
}
_BY_WORK = {
    Awaited.WORKER: "waits for a worker",
    Awaited.MODEL: "waits for its model",
    Awaited.TOOL: "waits for its source",
    Awaited.PAUSED: "is held by a pause",
    Awaited.HELD: "is held by a quota, a rate limit or a configuration change",
}


class Stall(NamedTuple):
    who: str
    """A tool, or else the planner."""
    why: str
    is_moving: bool
    """It goes on with nobody's help."""
    call: CallSummary | None = None
    is_paused: bool = False


def stalls_of(tx: Transaction, shown: Sequence[RunView]) -> dict[str, list[Stall]]:
    """By run. A finished one has a stall only while a write of its own is still in doubt."""
    holding = {run.id: _holding_up(run) for run in shown}
    subjects = [call.id for calls in holding.values() for call in calls]
    subjects += [run.id for run in shown if not run.finished_at]
    awaited = awaited_by(tx, subjects) if subjects else {}
    stalls = {}
    for run in shown:
        stalls[run.id] = [_of_call(call, awaited.get(call.id)) for call in holding[run.id]]
        if not stalls[run.id] and not run.finished_at:
            stalls[run.id] = [_of_step(run, awaited.get(run.id))]
    return stalls


def _holding_up(run: RunView) -> list[CallSummary]:
    """A linked run's open call says more than the call that waits for that run."""
    opened = [call for call in run.calls if call.status.is_open]
    return [call for call in opened if call.status is not CallStatus.DELEGATED] or opened[-1:]


def _of_call(call: CallSummary, awaited: Awaited | None) -> Stall:
    if why := _BY_STATUS.get(call.status):
        return Stall(call.tool, why, call.status is CallStatus.DELEGATED, call)
    return _of_work(call.tool, awaited, call)


def _of_step(run: RunView, awaited: Awaited | None) -> Stall:
    has_no_model = awaited is Awaited.MODEL and run.planner_kind != "agent"
    return _of_work(run.planner, None if has_no_model else awaited, None)


def _of_work(who: str, awaited: Awaited | None, call: CallSummary | None) -> Stall:
    why = _BY_WORK[awaited] if awaited else "is under way"
    return Stall(who, why, awaited not in (Awaited.PAUSED, Awaited.HELD), call, awaited is Awaited.PAUSED)
