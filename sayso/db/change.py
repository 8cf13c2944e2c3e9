"""The one way to change a run.

Every change locks the run's row, which holds the head of the event chain and the count of open
calls, so parallel calls neither fork the chain nor miss the last one.

An unfinished run always has one step row in `work`, and leaving a change decides when that is due:
now if no call is open, at the deadline while workers are busy, and never while only people are.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from sayso.db import calls, contents, events, jobs, runs
from sayso.db.contents import Content
from sayso.db.scope import Transaction
from sayso.errors import Conflict
from sayso.jsondata import Json
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.event import Event, EventType
from sayso.models.job import Lease, Task
from sayso.models.run import Run
from sayso.models.states import CallStatus, RunStatus, StopReason
from sayso.tracing.runs import report_end

GATE_LOCK = "gate"
"""Held while a tenant's runs judge calls by what its other runs have done."""
ROOM_FOR_A_RUN = "room for a run"
_PROGRESS_TICK_MS = 1000
_ERASED_OUTCOME: dict[str, Json] = {"note": "It was done earlier. Its result has been erased since."}


class RunChange:
    def __init__(self, tx: Transaction, run: Run, now: int) -> None:
        self.tx = tx
        self.run = run
        self.now = now
        self.queued: list[Call] = []
        """The calls that this change has added for workers."""
        self._events: list[Event] = []
        self._step_lease: Lease | None = None
        self._step_must_move = False
        self._was_at_work = run.deadline_at is not None
        self._has_news = False
        self._was_new = run.last_seq == 0

    def record(self, kind: EventType, /, **data: Json) -> None:
        """Add an event. Content never goes here: `keep` it, and record the digest."""
        present = {name: value for name, value in data.items() if value is not None}
        self._events.append(events.chain(self.run, kind, self.now, present))

    def keep(self, name: str, value: Json) -> str:
        """Store content beside the chain, and return its digest. An erased run stores none, however late."""
        content = Content.of(name, value)
        if self.run.erased_at is None:
            contents.insert(self.tx, self.run.id, [content])
        return content.digest

    def make_private(self) -> None:
        """Call this no later than the commit that lets the run see something that not everyone may."""
        self.run.private = True

    def add_call(self, call: Call) -> None:
        calls.insert(self.tx, call)
        self._count(call.status, +1)
        if call.status is CallStatus.QUEUED:
            self.queued.append(call)
        if call.status.is_working:
            jobs.schedule(self.tx, call.task, call.id)

    def move_call(self, call: Call, status: CallStatus, **changes: Any) -> Call:
        """Raises `Conflict` if the call has left the state in which it was read."""
        calls.update(self.tx, call, status=status, **changes)
        self._has_news = True
        self._count(call.status, -1)
        self._count(status, +1)
        if not self.run.finished and not (call.status.is_working and status.is_working):
            self._step_must_move = True
        if call.status is CallStatus.PENDING and status.is_working:
            jobs.schedule(self.tx, call.task, call.id)
        if call.has_facts and status is CallStatus.SUCCEEDED:
            jobs.schedule(self.tx, Task.LEARN, call.id)
        if call.verdict == "ask":
            jobs.schedule(self.tx, Task.TEND_APPROVAL, call.id)
        return replace(call, status=status, **changes)

    def close_call(
        self,
        call: Call,
        status: CallStatus,
        result: Json,
        *,
        note: str | None = None,
        possibly_done: bool = False,
        **details: Json,
    ) -> Call:
        """`result` is the tool's result, or a sentence for the planner on why there is none."""
        if call.write_key:
            # Another run may be about to follow this call. It must see it closed, or be seen below.
            self.tx.lock(GATE_LOCK)
            if not (status.has_result or call.is_built_in) and self.run.storage is not None:
                # Whatever stops it now, it may have been sent between a backup and its restore.
                possibly_done |= self.tx.storage() not in (self.run.storage, call.storage)
        kept_key = call.holds_key and status is CallStatus.SUCCEEDED
        closed = self.move_call(
            call, status, closed_at=self.now, holds_key=kept_key, possibly_done=possibly_done
        )
        digest = self.keep_outcome(call, result, note)
        kind = EventType.IDEMPOTENT_REPLAY if status is CallStatus.REPLAYED else EventType.TOOL_OBSERVATION
        details["possibly_done"] = possibly_done or None
        self.record(kind, call=call.id, tool=call.tool, status=status, result_digest=digest, **details)
        if call.write_key:
            for follower_id in calls.followers_of(self.tx, call):
                jobs.schedule(self.tx, Task.CALL, follower_id)
        return closed

    def replay(self, call: Call, leader: Call) -> None:
        """Close a call with the result of the one that it repeats."""
        first = contents.get(self.tx, leader.run_id, content_keys.outcome(leader.id)) or _ERASED_OUTCOME
        self.close_call(
            call, CallStatus.REPLAYED, first.get("result"), note=first.get("note"), of_call=leader.id
        )

    def overturn(self, call: Call, result: Json) -> None:
        """A write that was closed as failed has happened after all.

        It takes its key back from a second try that has not been sent, which then will not be.
        """
        self.tx.lock(GATE_LOCK)
        rival = calls.holder_of(self.tx, call.write_key or "")
        if rival is not None and not rival.attempts:
            with suppress(Conflict):
                calls.update(self.tx, rival, holds_key=False)
                rival = None
        self.move_call(
            call, CallStatus.SUCCEEDED, closed_at=self.now, holds_key=rival is None, possibly_done=False
        )
        if not self.run.finished:
            # The run rests on a false result, so its step is to stop it even while calls are open.
            self._step_must_move = False
            jobs.reset(self.tx, Task.STEP, self.run.id, at=self.now, now=self.now)
        contents.rename(self.tx, self.run.id, content_keys.outcome(call.id), content_keys.overturned(call.id))
        self.keep_outcome(call, result)

    def keep_outcome(self, call: Call, result: Json, note: str | None = None) -> str:
        return self.keep(content_keys.outcome(call.id), {"result": result, "note": note})

    def end_step(self, lease: Lease) -> None:
        """The change is stored only if this lease is still held."""
        self._step_lease = lease

    def park_step(self, lease: Lease, seconds: float, awaits: str | None) -> None:
        """The step cannot begin yet, through no fault of the run, so its deadline stands still."""
        self.run.stop_clock(self.now)
        self.run.status = RunStatus.WAITING
        self._has_news = True
        jobs.defer(self.tx, lease, seconds, awaits=awaits)

    def finish(self, reason: StopReason) -> None:
        self.run.stop_clock(self.now)
        self.run.status, self.run.stop_reason, self.run.finished_at = RunStatus.FINISHED, reason, self.now
        report_end(self.tx, self.run)
        self._step_must_move = True

    def store(self) -> None:
        if self._step_lease or self._step_must_move:
            self._move_step()
        events.insert(self.tx, self.run.id, self._events)
        runs.save(self.tx, self.run)
        if self._was_at_work and self.run.deadline_at is None:
            jobs.wake(self.tx, ROOM_FOR_A_RUN, only_oldest=True)
        # Intake and the stop write the progress message themselves.
        if self.run.reply_to and not self._was_new and not self.run.finished:
            self._refresh_progress()

    def _refresh_progress(self) -> None:
        """Slack limits edits, so the changes of a busy run share the next tick. A wait is shown at once."""
        at_work = self.run.deadline_at is not None
        if self._events or self._has_news or at_work != self._was_at_work:
            next_tick = self.now - self.now % _PROGRESS_TICK_MS + _PROGRESS_TICK_MS
            jobs.schedule(self.tx, Task.SHOW_PROGRESS, self.run.front_id, at=next_tick if at_work else None)

    def _count(self, status: CallStatus, change: int) -> None:
        self.run.working_calls += change * status.is_working
        self.run.waiting_calls += change * status.is_waiting

    def _move_step(self) -> None:
        run, lease = self.run, self._step_lease
        if run.finished:
            if lease:
                jobs.finish(self.tx, lease)
            else:
                jobs.remove(self.tx, Task.STEP, run.id)
            return
        if run.waiting_calls and not run.working_calls:
            run.stop_clock(self.now)
            run.status, due_at = RunStatus.WAITING, None
        else:
            deadline_at = run.start_clock(self.now)
            run.status, due_at = RunStatus.RUNNING, deadline_at if run.working_calls else self.now
        if lease:
            jobs.release(self.tx, lease, at=due_at, now=self.now)
        else:
            jobs.reset(self.tx, Task.STEP, run.id, at=due_at, now=self.now)


@contextmanager
def changing_run(tx: Transaction, run_id: str) -> Iterator[RunChange]:
    change = RunChange(tx, *runs.lock(tx, run_id))
    yield change
    change.store()


@contextmanager
def changing_call(tx: Transaction, call: Call) -> Iterator[tuple[RunChange, Call]]:
    """Its run's change, and the call as it stands once that run is locked."""
    locked, current = runs.lock_later(tx, call.run_id), calls.get_later(tx, call.id)
    change = RunChange(tx, *locked())
    yield change, current()
    change.store()
