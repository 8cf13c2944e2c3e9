"""A run in memory: its row, its calls and its content, with the transitions that change them.

A transition touches no database. It changes this object, and notes in `pending` what `RunStore` has to
write. An unfinished run always has one step job, and `settle` decides when that is due: now if no call
is open, at the deadline while workers are busy, and never while only people are.
"""

import copy
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby, takewhile
from typing import Any, TypeVar

from sayso.errors import NotFound
from sayso.jsondata import Json, canonical, compact
from sayso.keys import new_token
from sayso.models import content_keys
from sayso.models.call import DRILL, HOST_STEP, Call, Observation, Turn
from sayso.models.content_keys import Key, OutcomeContent
from sayso.models.event import Event, EventType, HookResult, link
from sayso.models.job import Task
from sayso.models.run import Run
from sayso.models.states import CallStatus, RunStatus, StopReason
from sayso.times import moment

T = TypeVar("T")

_PROGRESS_TICK_MS = 1000
_POSSIBLY_DONE = "The call may take effect, or have done so, all the same."
_ERASED_OUTCOME = OutcomeContent(
    result=None, note="It was done earlier. Its result has been erased or archived since."
)


@dataclass(frozen=True)
class Content:
    salt: str
    body: str

    @cached_property
    def value(self) -> Json:
        """The decoded body. Copies of a state share it, so nobody may change it."""
        return json.loads(self.body)

    @property
    def digest(self) -> str:
        """Once the salt is erased, even a short value cannot be guessed from this."""
        return hashlib.sha256(f"{self.salt}{self.body}".encode()).hexdigest()


@dataclass
class Pending:
    """The rows that transitions have changed since the state was last written."""

    events: list[Event] = field(default_factory=list)
    calls: dict[str, Call] = field(default_factory=dict)
    contents: dict[str, Content | None] = field(default_factory=dict)
    """By name. None deletes."""
    jobs: dict[tuple[Task, str], int | None] = field(default_factory=dict)
    """The run's own jobs, with their due times. None parks one. Any holder is fenced out."""
    ends_run: bool = False
    """Whether the run's step job is to be removed."""
    scheduled: dict[tuple[Task, str], int | None] = field(default_factory=dict)
    """Jobs that may be under way already, and then run once more. None is now."""
    closed_writes: list[str] = field(default_factory=list)
    """The ids of the writes that have closed, and whose followers must be woken."""
    spend: tuple[int, int] | None = None
    """A time, and the amount to add to its day's spend."""


class RunState:
    def __init__(
        self, run: Run, now: int, calls: Iterable[Call] = (), contents: dict[str, Content] | None = None
    ) -> None:
        self.run = run
        self.now = now
        self.contents = contents or {}
        self.size = sum(len(content.body) for content in self.contents.values())
        """Roughly how many bytes of content it holds."""
        self.cache: dict[object, Any] = {}
        """For what a planner derives from the turns. Copies share it, and it may be lost at any time."""
        self.restored_to: str | None = None
        """Under the run's lock: the name of the storage, if it is not the one that the run began on."""
        self._calls: dict[str, Call] = {}
        self._open_calls: dict[str, Call] = {}
        self._host_reads: dict[str, Call] = {}
        for call in calls:
            self._put(call)
        self._turns: tuple[Turn, ...] = ()
        self._begin()

    def _begin(self) -> None:
        self.pending = Pending()
        self._step_must_move = self._step_must_run = self._has_news = False
        self._was_at_work = self.run.deadline_at is not None
        self._was_new, self._was_finished = self.run.last_seq == 0, self.run.finished

    def copy(self, now: int) -> "RunState":
        """Return a state that can be changed, and thrown away, without changing this one."""
        draft = copy.copy(self)
        draft.run, draft.now = copy.copy(self.run), now
        draft.contents, draft._calls = dict(self.contents), dict(self._calls)
        draft._open_calls, draft._host_reads = dict(self._open_calls), dict(self._host_reads)
        draft._begin()
        return draft

    def updated(self, run: Run, now: int, calls: Sequence[Call], contents: dict[str, Content]) -> "RunState":
        """Return a copy with the rows that others have written since."""
        state = self.copy(now)
        state.run = run
        state.contents |= contents
        state.size += sum(len(content.body) for content in contents.values())
        for call in calls:
            state._put(call)
        if steps := [call.step for call in calls if call.step != HOST_STEP]:
            state._turns = self._turns[: min(steps) - 1]
        state._begin()
        return state

    # Reading

    @property
    def calls(self) -> list[Call]:
        """The planner's calls, in the order proposed."""
        return list(self._calls.values())

    @property
    def latest_calls(self) -> list[Call]:
        """The calls of the latest step."""
        return self._calls_after(self.run.steps - 1)

    @property
    def open_calls(self) -> list[Call]:
        """The planner's calls that have not closed. Only an outside agent goes on while it has some."""
        return list(self._open_calls.values())

    @property
    def host_reads(self) -> list[Call]:
        return list(self._host_reads.values())

    def call(self, call_id: str) -> Call:
        if (call := self._calls.get(call_id) or self._host_reads.get(call_id)) is None:
            raise NotFound("There is no such call.")
        return call

    def __contains__(self, key: Key[Any]) -> bool:
        return key in self.contents

    def __getitem__(self, key: Key[T]) -> T:
        value: T = self.contents[key].value
        return value

    def get(self, key: Key[T]) -> T | None:
        return self[key] if key in self.contents else None

    @property
    def question(self) -> str:
        return self[content_keys.QUESTION]["text"]

    def arguments(self, call: Call) -> Json:
        return self.get(content_keys.arguments(call.id))

    def result(self, call: Call) -> Json:
        return self[content_keys.outcome(call.id)]["result"]

    def hook_results(self, *keys: Key[Any]) -> list[HookResult]:
        return [HookResult(**fields) for key in keys for fields in self.get(key) or ()]

    @property
    def turns(self) -> Sequence[Turn]:
        """One turn for each step, each built once. Every call must have closed."""
        if (known := len(self._turns)) < self.run.steps:
            by_step = groupby(self._calls_after(known), lambda call: call.step)
            observed = {step: [self._observation(call) for call in calls] for step, calls in by_step}
            self._turns += tuple(
                Turn(observations=observed.get(step, []), **self[content_keys.turn(step)])
                for step in range(known + 1, self.run.steps + 1)
            )
        return self._turns

    @property
    def malformed_in_a_row(self) -> int:
        return len(list(takewhile(lambda turn: turn.is_malformed, reversed(self.turns))))

    @property
    def refused_answers(self) -> int:
        return sum(turn.refused_answer is not None for turn in self.turns)

    @property
    def has_overturned_call(self) -> bool:
        """Whether a write that the planner was told had failed has turned out to have happened."""
        writes = (call for call in self._calls.values() if call.write_key)
        return any(content_keys.overturned(call.id) in self.contents for call in writes)

    @property
    def is_looping(self) -> bool:
        """Whether one call has given one result in `max_repeats` steps, with nothing changed in between."""
        # A loop that the latest step is no part of has stopped the run already.
        latest = {call.proposal_key for call in self.latest_calls if call.proposal_key}
        repeats = [call for call in self._calls.values() if call.proposal_key in latest]
        if len(repeats) < self.run.max_repeats:
            return False
        # After a change, reading again is checking, not repeating.
        writes = (call for call in reversed(self._calls.values()) if call.is_write)
        change = next((call for call in writes if call.status is CallStatus.SUCCEEDED), None)
        changed_at = (change.step, change.position) if change else (0, 0)
        steps_by_repeat: dict[str, set[int]] = {}
        for call in repeats:
            if call.is_write or (call.step, call.position) > changed_at:
                repeat = canonical([call.proposal_key, self.result(call)])
                steps_by_repeat.setdefault(repeat, set()).add(call.step)
        return any(len(steps) >= self.run.max_repeats for steps in steps_by_repeat.values())

    def _calls_after(self, step: int) -> list[Call]:
        return list(takewhile(lambda call: call.step > step, reversed(self._calls.values())))[::-1]

    def _observation(self, call: Call) -> Observation:
        outcome = self[content_keys.outcome(call.id)]
        note = "\n".join(filter(None, [outcome["note"], self.get(content_keys.edit_note(call.id))])) or None
        at = moment(call.closed_at or call.created_at)
        return Observation(
            call.id, call.tool, call.source, call.status, outcome["result"], at, note, self.arguments(call)
        )

    # Events and content

    def record(self, kind: EventType, /, **data: Json) -> None:
        """Add an event to the chain. Content never goes here, only the digest from `keep_for_trail`."""
        run, present = self.run, {name: value for name, value in data.items() if value is not None}
        run.last_seq += 1
        run.last_hash = link(run.tenant, run.id, run.last_hash, run.last_seq, kind, self.now, present)
        self.pending.events.append(Event(run.last_seq, kind.value, self.now, present, run.last_hash))
        self._has_news = True

    def keep(self, key: Key[T], value: T) -> None:
        """Store content beside the chain. An erased run stores none, however late."""
        self._store(key, value)

    def keep_for_trail(self, key: Key[T], value: T) -> str:
        """Store content as `keep` does, and return its digest for an event.

        What the key held stays under another name, since an earlier event may have its digest.
        """
        if earlier := self.contents.get(key):
            self.rename(key, Key(f"replaced:{earlier.digest}"))
        return self._store(key, value).digest

    def keep_outcome(self, call: Call, result: Json, note: str | None = None) -> str:
        return self.keep_for_trail(content_keys.outcome(call.id), OutcomeContent(result=result, note=note))

    def keep_hook_results(self, key: Key[Any], results: Sequence[HookResult], **about: Json) -> None:
        """Store what hooks said. A reason may quote content, so the trail gets only its digest."""
        digest = self.keep_for_trail(key, [asdict(result) for result in results])
        for result in results:
            verdict = {"hook": result.hook, "on": result.on, "decision": result.decision}
            failed = result.failed or None
            self.record(EventType.HOOK_REMARKED, **about, **verdict, failed=failed, reason_digest=digest)

    def inherit(self, parent: "RunState", *keys: Key[Any]) -> None:
        """Copy those of these contents that the parent has."""
        for key in keys:
            if key in parent:
                self.keep(key, parent[key])

    def rename(self, key: Key[T], new_key: Key[T]) -> None:
        if content := self.contents.get(key):
            self.contents[new_key] = self.pending.contents[new_key] = content
            self.remove(key)

    def remove(self, name: str) -> None:
        if self.contents.pop(name, None):
            self.pending.contents[name] = None

    def erase(self, reason: str) -> None:
        """Remove all of a finished run's content, and leave its trail."""
        self.run.erased_at = self.now
        self.record(EventType.CONTENT_ERASED, reason=reason)
        for name in list(self.contents):
            self.remove(name)
        self._turns, self.cache = (), {}
        if self.run.drill_of:  # its approval may still be open, and is then withdrawn
            self.schedule(Task.TEND_APPROVAL, self.calls[0].id)
        if mandate := self.run.mandate:
            # A workflow may have built it from what it read, as a list of choices.
            self.run.mandate = {**mandate, "answer_schema": None}

    # Calls

    def add_call(self, call: Call) -> None:
        self.pending.calls[call.id] = self._put(call)
        self._count(call.status, +1)
        if call.status.is_working:
            self.pending.jobs[call.task, call.id] = self.now

    def move_call(self, call: Call, status: CallStatus, **changes: Any) -> Call:
        call = self.call(call.id)
        self.pending.calls[call.id] = moved = self._put(replace(call, status=status, **changes))
        self._has_news = True
        self._count(call.status, -1)
        self._count(status, +1)
        still_working = call.status.is_working and status.is_working
        if not self.run.finished and call.status.is_open and not still_working:
            self._step_must_move = True
        if call.status is CallStatus.PENDING and status.is_working:
            self.schedule(call.task, call.id)
        if call.has_facts and status is CallStatus.SUCCEEDED:
            self.schedule(Task.LEARN, call.id)
        # A card reads the same for a call that is queued and one that is being sent.
        is_shown = call.verdict in ("ask", DRILL)
        if is_shown and (call.status, status) != (CallStatus.QUEUED, CallStatus.SENDING):
            self.schedule(Task.TEND_APPROVAL, call.id)
        return moved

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
        """End a call. `result` is the tool's result, or a sentence for the planner on why there is none."""
        if call.write_key:
            self.pending.closed_writes.append(call.id)
            # Whatever stops it now, it may have been sent between a backup and its restore.
            possibly_done |= not status.has_result and self.may_predate_restore(call)
        holds_key = self.call(call.id).holds_key and status is CallStatus.SUCCEEDED
        closed = self.move_call(
            call, status, closed_at=self.now, holds_key=holds_key, possibly_done=possibly_done
        )
        digest = self.keep_outcome(call, result, _POSSIBLY_DONE if possibly_done else note)
        kind = EventType.IDEMPOTENT_REPLAY if status is CallStatus.REPLAYED else EventType.TOOL_OBSERVATION
        details["possibly_done"] = possibly_done or None
        self.record(kind, call=call.id, tool=call.tool, status=status, result_digest=digest, **details)
        return closed

    def may_predate_restore(self, call: Call) -> bool:
        """Whether this write may have been sent after the backup from which the ledger was restored."""
        return self.restored_to not in (None, call.storage) and not call.is_built_in

    def replay(self, call: Call, leader: Call, outcome: OutcomeContent | None) -> None:
        """Close a call with the outcome of the one that it repeats."""
        first = outcome or _ERASED_OUTCOME
        self.close_call(call, CallStatus.REPLAYED, first["result"], note=first["note"], of_call=leader.id)

    def overturn(self, call: Call, result: Json, *, holds_key: bool) -> None:
        """Record that a write which was closed as failed has happened after all."""
        self.move_call(
            call, CallStatus.SUCCEEDED, closed_at=self.now, holds_key=holds_key, possibly_done=False
        )
        self.rename(content_keys.outcome(call.id), content_keys.overturned(call.id))
        self.keep_outcome(call, result)
        self._turns = self._turns[: call.step - 1]
        # The run rests on a false result, so its step is to stop it even while calls are open.
        self._step_must_run = not self.run.finished

    def _store(self, key: Key[T], value: T) -> Content:
        content = Content(new_token(), compact(value))
        if self.run.erased_at is None:
            self.contents[key] = self.pending.contents[key] = content
            self.size += len(content.body)
        return content

    def _put(self, call: Call) -> Call:
        (self._host_reads if call.step == HOST_STEP else self._calls)[call.id] = call
        if call.step != HOST_STEP and call.status.is_open:
            self._open_calls[call.id] = call
        else:
            self._open_calls.pop(call.id, None)
        return call

    def _count(self, status: CallStatus, change: int) -> None:
        self.run.working_calls += change * status.is_working
        self.run.waiting_calls += change * status.is_waiting

    # The run

    def schedule(self, task: Task, subject: str, at: int | None = None) -> None:
        self.pending.scheduled[task, subject] = at

    def charge(self, amount: int, at: int) -> None:
        """Add to the run's cost, and to what its tenant has spent on the day of `at`."""
        if amount:
            self.run.cost += amount
            self.pending.spend = at, amount + (self.pending.spend[1] if self.pending.spend else 0)

    def expose(self, *, untrusted: bool = False, secret: bool = False) -> None:
        """Mark what the run has seen, no later than the commit that lets it see that. Marks stay."""
        self.run.untrusted |= untrusted
        self.run.secret |= secret

    def resume(self, at: int) -> None:
        self.run.start_clock(at)
        self.run.status = RunStatus.RUNNING

    def park(self) -> None:
        """Stop the deadline's clock, because the step cannot begin through no fault of the run."""
        self.run.stop_clock(self.now)
        self.run.status = RunStatus.WAITING
        self._has_news = True

    def end_step(self) -> None:
        self._step_must_move = True

    def finish(self, reason: StopReason) -> None:
        self.run.stop_clock(self.now)
        self.run.status, self.run.stop_reason, self.run.finished_at = RunStatus.FINISHED, reason, self.now
        self._step_must_move = True

    @property
    def has_just_finished(self) -> bool:
        return self.run.finished and not self._was_finished

    @property
    def has_left_work(self) -> bool:
        """Whether these transitions have made room for another of the tenant's runs."""
        return self._was_at_work and self.run.deadline_at is None and not self.run.is_external

    def settle(self) -> None:
        """Decide what comes next for the run, once a commit's transitions have all been applied."""
        run, step = self.run, (Task.STEP, self.run.id)
        if run.finished:
            self.pending.ends_run = self._step_must_move
            if self._step_must_move and run.reply_to and not run.mandate:
                self.schedule(Task.SHOW_PROGRESS, run.id)
            return
        if run.is_external:
            self._settle_session()
        elif self._step_must_run or self._was_new:
            self.pending.jobs[step] = self.now
        elif self._step_must_move and run.waiting_calls and not run.working_calls:
            self.park()
            self.pending.jobs[step] = None
        elif self._step_must_move:
            self.resume(self.now)
            self.pending.jobs[step] = run.deadline_at if run.working_calls else self.now
        at_work = run.deadline_at is not None
        # The start puts the progress message itself, so that it comes first in its thread.
        if run.reply_to and not self._was_new and (self._has_news or at_work != self._was_at_work):
            # Slack limits edits, so the changes of a busy run share the next tick. A wait is shown at once.
            next_tick = self.now - self.now % _PROGRESS_TICK_MS + _PROGRESS_TICK_MS
            self.schedule(Task.SHOW_PROGRESS, run.front_id, next_tick if at_work else None)

    def _settle_session(self) -> None:
        """Set the step job of an outside agent's run, which is only the timer that ends the run.

        The whole deadline begins again whenever a call arrives or moves on. It stands still while the open
        calls only wait, and the run counts as at work only while a worker has a call of it.
        """
        if not (self._step_must_move or self._was_new):
            return
        run, step = self.run, (Task.STEP, self.run.id)
        timer = self.now + run.time_left
        run.status, run.deadline_at = RunStatus.RUNNING, None
        if run.working_calls:
            self.pending.jobs[step] = run.deadline_at = timer
        elif run.waiting_calls:
            run.status, self.pending.jobs[step] = RunStatus.WAITING, None
        else:
            self.pending.jobs[step] = timer if run.steps_left > 0 else self.now
