"""Loads a run once, and writes each change to it in one commit.

A change is a **transition**: a function that is given a transaction and a `RunState`, and changes the
state. `RunStore.commit` first tries it on the state in hand, with no database, and then writes the pending
rows in one statement, guarded by the run's version and the job's holder. If the guard fails, or the
transition uses its transaction, the run is locked and loaded, and the transition is applied again. So a
transition must have no other effect: it never calls a model or a tool. The writes of a tenant's runs
that arrive together share that one statement, in which each passes or fails its own guard.

Code that holds no lease, such as an approver's click, changes a run inside `locked`.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NoReturn, Protocol

from cachetools import TTLCache
from pydantic_core import to_json

from sayso.db import calls, gate_locks, jobs, run_statements
from sayso.db.batch import Batch, Results
from sayso.db.changes import names_of
from sayso.db.engine import had_no_effect
from sayso.db.group_commit import GroupCommit
from sayso.db.ledger import Ledger
from sayso.db.run_statements import Controls, Guard, call_from_row, run_from_row, run_to_row
from sayso.db.tables import DAY_MS
from sayso.db.transaction import Transaction
from sayso.errors import FencedOut, NotFound
from sayso.jsondata import JsonObject, compact
from sayso.keys import new_token
from sayso.models import Call, Content, Done, JobResult, Lease, Link, Pending, Run, RunState, Task, WakeUp
from sayso.tracing.spans import report_end

ROOM_FOR_A_RUN = "room for a run"

Transition = Callable[[Transaction, RunState], JobResult | None]
"""Returns what becomes of the job, or None to keep its lease."""
HandOver = Callable[[RunState, Sequence[WakeUp]], Sequence[WakeUp]]
"""Chooses, from the jobs that a commit makes due, those that this process will run itself."""

# A shorter run loads quickly anyway. Erased content stays in this memory for a minute at most.
_CACHED_FROM_STEP, _CACHED_FROM_CALLS = 4, 8
_CACHE_BYTES = 64 * 2**20
_CACHE_SECONDS = 60
_CLAIMS_AT_ONCE = 4
# A larger write commits alone, so that no group is slow to send or too large for one statement.
_GROUPED_BYTES = 2**17


class _NeedsLock(BaseException):
    """The change cannot be made without the run's lock. No handler's `except Exception` may catch this."""


@dataclass(frozen=True)
class Loaded:
    """A run as of a claim or a commit."""

    state: RunState
    controls: Controls


@dataclass(frozen=True)
class _NewLeases:
    """The jobs that a write leases to this process, with the holder of each."""

    holders: Mapping[WakeUp, str]
    length_ms: int

    def as_written(self, results: Results) -> list[Lease]:
        now = results["clock"][0]["now"]
        return [
            Lease(job.tenant_id, job.task, job.subject, holder, now) for job, holder in self.holders.items()
        ]


_NO_LEASES = _NewLeases({}, 0)


class LocalWorker(Protocol):
    """This process's own worker, which can run a call with no trip through the broker."""

    def has_room_for(self, job: WakeUp) -> bool: ...

    def take(self, lease: Lease, loaded: Loaded, ended: Future[RunState]) -> None:
        """Start a leased job, and give `ended` the run's state if the job ends without a fault."""


@dataclass(frozen=True, eq=False)
class _Write:
    run: Run
    rows: dict[str, list[JsonObject]]
    """The pending rows, by kind."""


class RunStore:
    def __init__(self, ledger: Ledger, lease_ms: int) -> None:
        self.worker: LocalWorker | None = None
        """Unset in a process that is only a front door."""
        self._ledger = ledger
        self._lease_ms = lease_ms
        self._clock = 0, time.monotonic()
        self._states: TTLCache[tuple[str, str | None], RunState] = TTLCache(
            _CACHE_BYTES, _CACHE_SECONDS, getsizeof=lambda state: state.size
        )
        self._states_lock = threading.Lock()
        self._groups: dict[str, GroupCommit[_Write, tuple[Results, list[_Write]]]] = defaultdict(
            lambda: GroupCommit(partial(self._write_group, "leased"))
        )
        # Each claim lets another message in, so unlimited claims would crowd out the jobs under way.
        self._claiming: dict[str, threading.Semaphore] = defaultdict(
            lambda: threading.Semaphore(_CLAIMS_AT_ONCE)
        )

    def now(self) -> int:
        """Estimate the database's time, from when it was last read."""
        read, read_at = self._clock
        return read + int((time.monotonic() - read_at) * 1000)

    def create(self, tenant_id: str, start: Callable[[Transaction, int], RunState]) -> RunState:
        """Store the run that `start` builds from a transaction and the time, together with its first step."""
        with suppress(_NeedsLock):
            state = start(self._without_database(tenant_id), self.now())
            state.settle()
            if results := self._write_group("new", [_take_pending(state)])[0]:
                self._note_time(results)
                return state
        with self._ledger.write(tenant_id) as tx:
            self._clock = (now := tx.now()), time.monotonic()
            state = start(tx, now)
            if not state.run.version:
                insert(tx, state)
        return state

    def claim_and_load(self, wake_up: WakeUp) -> tuple[Lease, Loaded | None] | None:
        """Lease a job, and load its run if it is a step or a call. None if there is nothing to claim."""
        task, holder = wake_up.task, new_token()
        known = self._cached(wake_up.tenant_id, wake_up.run_id)
        values = {
            **jobs.identify(wake_up, holder),
            "ms": self._lease_ms,
            "this_queue": task.queue.value,
            "window": self._window,
            "this_run": wake_up.run_id,
            "since": _version(known),
        }
        with self._claiming[wake_up.tenant_id]:
            with self._groups[wake_up.tenant_id].turn():
                pass  # the jobs under way commit first
            if not (
                results := self._ledger.write_batch(wake_up.tenant_id, run_statements.claim(task), values)
            ):
                return None
            self._ledger.announce(
                [jobs.wake_up_for(wake_up.tenant_id, **row) for row in results["published"]]
            )
        lease = Lease(wake_up.tenant_id, task, wake_up.subject, holder, **results["guard"][0])
        if not results.get("run"):
            return lease, None
        self._note_time(results)
        if (state := _state_from(results["run"][0], lease.claimed_at, results, known)) is None:
            with self._ledger.read(wake_up.tenant_id) as tx:
                state = load(tx, results["run"][0]["id"])
        return lease, Loaded(state, Controls.read(results))

    def add_call(
        self, tx: Transaction, run_id: str, add: Callable[[RunState], Call]
    ) -> tuple[RunState, Call, Future[RunState] | None]:
        """Lock a run, and store the call that `add` gives it. Return the new state, and the call.

        The same write leases a read to this process's worker, if that has room. Then the state at the end of
        that job is returned too. A write that was leased as its process died would wait out the lease.
        """
        known = _lock(tx, run_id, self._cached(tx.tenant_id, run_id))
        with _flushing(tx, state := known.copy(known.now)):
            call = add(state)
        tx.after_commit.append(partial(self._remember, state))
        job, worker = WakeUp(tx.tenant_id, Task.CALL, call.id, run_id=run_id), self.worker
        if call.is_write or not (worker and job in _due_now(state) and worker.has_room_for(job)):
            _settle(tx, state)
            return state, call, None
        leasing, ended = self._leasing([job]), Future[RunState]()
        results = _settle(tx, state, leasing=leasing)
        self._note_time(results)
        (lease,) = leasing.as_written(results)
        # Started any sooner, the worker's checks could read totals that lack this call.
        tx.after_commit.append(partial(worker.take, lease, Loaded(state, Controls.read(results)), ended))
        return state, call, ended

    def commit(
        self,
        state: RunState,
        lease: Lease,
        transition: Transition,
        hand_over: HandOver,
        *,
        lock: bool = False,
        follow_up: Callable[[Transaction], None] = lambda _tx: None,
    ) -> tuple[Loaded, JobResult | None, list[Lease]]:
        """Apply a transition and write it. Return the new state, its result, and the jobs handed over.

        Raises `FencedOut`, having written nothing, if the lease has passed to another worker.
        """
        committed = None
        if not lock:
            with suppress(_NeedsLock):
                committed = self._commit_in_one_statement(state, lease, transition, hand_over)
        state, results, result, leases = committed or self._commit_under_lock(
            state, lease, transition, hand_over, follow_up
        )
        self._note_time(results)
        self._remember(state)
        return Loaded(state, Controls.read(results)), result, leases

    @contextmanager
    def locked(self, tx: Transaction, run_id: str) -> Iterator[RunState]:
        """Do as the function `locked` does, but of a long run load only what has changed since last time."""
        with locked(tx, run_id, self._cached(tx.tenant_id, run_id)) as state:
            yield state
        tx.after_commit.append(partial(self._remember, state))

    def _commit_in_one_statement(
        self, known: RunState, lease: Lease, transition: Transition, hand_over: HandOver
    ) -> tuple[RunState, Results, JobResult | None, list[Lease]]:
        state = known.copy(max(self.now(), known.now))
        result = transition(self._without_database(lease.tenant_id), state)
        if result == Done() and lease.task is Task.STEP:
            state.end_step()
        state.settle()
        pending = state.pending
        has_writes = any(call.write_key for call in pending.calls.values())
        if has_writes or None in pending.scheduled.values() or result not in (None, Done()):
            raise _NeedsLock
        leasing = self._leasing(hand_over(state, _due_now(state)))
        write = _take_pending(state, lease, leasing)
        if result is not None and lease.task is not Task.STEP:  # `settle` has moved a step's row
            write.rows["ended"] += write.rows["guards"]
        if sum(len(content["body"]) for content in write.rows["contents"]) > _GROUPED_BYTES:
            results, passed = self._write_group("leased", [write])
        else:
            results, passed = self._groups[lease.tenant_id].submit(write)
        if write not in passed:
            raise _NeedsLock
        if state.has_just_finished:
            report_end(state.run)
        return state, results, result, leasing.as_written(results)

    def _leasing(self, chosen: Sequence[WakeUp]) -> _NewLeases:
        return _NewLeases({job: new_token() for job in chosen}, self._lease_ms)

    def _write_group(self, guard: Guard, writes: list[_Write]) -> tuple[Results, list[_Write]]:
        """Commit writes to one tenant's runs. Return the results, and the writes that passed the guard."""
        # Two writes to one run were made on the same version, so only the first can pass.
        tenant_id, by_run = writes[0].run.tenant, {write.run.id: write for write in reversed(writes)}
        try:
            results = self._ledger.write_batch(tenant_id, *_batch(guard, by_run.values(), self._window)) or {}
        except Exception as error:
            if len(writes) == 1 or not had_no_effect(error):
                raise
            return {}, []  # each is made again under its run's lock, where only the faulty one fails
        passed = [by_run[row["run_id"]] for row in results.get("guard", ())]
        if guard != "new":
            self._ledger.changes.announce([name for write in passed for name in names_of(write.run)])
        run_of = {job["subject"]: write.run.id for write in passed for job in write.rows["jobs"]}
        published = (job for job in results.get("jobs", ()) if job["published_at"])
        self._ledger.announce(
            [
                jobs.wake_up_for(tenant_id, job["task"], job["subject"], run_of[job["subject"]])
                for job in published
            ]
        )
        return results, passed

    def _commit_under_lock(
        self,
        known: RunState,
        lease: Lease,
        transition: Transition,
        hand_over: HandOver,
        follow_up: Callable[[Transaction], None],
    ) -> tuple[RunState, Results, JobResult | None, list[Lease]]:
        with self._ledger.write(lease.tenant_id) as tx:
            state = _lock(tx, known.run.id, known)
            with _flushing(tx, state):
                result = transition(tx, state)
            if result == Done() and lease.task is Task.STEP:
                state.end_step()
                results = _settle(tx, state, lease)
            elif result is None:
                results = _settle(tx, state, lease)
            else:
                jobs.end(tx, lease, result)
                results = _settle(tx, state)
            chosen = hand_over(state, list(dict.fromkeys(tx.due_jobs)))
            leases = [taken for job in chosen if (taken := jobs.claim(tx, job, self._lease_ms))]
            follow_up(tx)
            return state, results, result, leases

    @property
    def _window(self) -> int:
        return jobs.WINDOW if self._ledger.publish else 0

    def _without_database(self, tenant_id: str) -> Transaction:
        return Transaction(tenant_id, self._ledger.engine.dialect.name, _need_lock)

    def _note_time(self, results: Results) -> None:
        self._clock = results["clock"][0]["now"], time.monotonic()

    def _cached(self, tenant_id: str, run_id: str | None) -> RunState | None:
        with self._states_lock:
            return self._states.get((tenant_id, run_id))

    def _remember(self, state: RunState) -> None:
        """Keep a long run's state, so that its next job here loads only what has changed."""
        if state.run.steps >= _CACHED_FROM_STEP or len(state.calls) >= _CACHED_FROM_CALLS:
            with self._states_lock:
                self._states.pop(key := (state.run.tenant, state.run.id), None)
                if not state.run.finished and state.size <= _CACHE_BYTES:
                    self._states[key] = state


def load(tx: Transaction, run_id: str, known: RunState | None = None) -> RunState:
    """Read a run without locking it. Given a state that is `known`, read only what has changed."""
    if (results := run_statements.load().run(tx, this_run=run_id, since=_version(known))) is None:
        raise NotFound("There is no such run.")
    (row,) = results["guard"]
    return _state_from(row, row["now"], results, known) or load(tx, run_id)


@contextmanager
def locked(tx: Transaction, run_id: str, cached: RunState | None = None) -> Iterator[RunState]:
    """Lock and load a run, and write what the block does to its state."""
    known = _lock(tx, run_id, cached)
    with _flushing(tx, state := known.copy(known.now)):
        yield state
    if state.pending != Pending() or state.run != known.run:
        _settle(tx, state)


def insert(tx: Transaction, state: RunState) -> None:
    """Store a new run and its first step."""
    _settle(tx, state)


def _lock(tx: Transaction, run_id: str, known: RunState | None) -> RunState:
    if (found := run_statements.LOCK.run(tx, this_run=run_id)) is None:
        raise NotFound("There is no such run.")
    (row,) = found["guard"]
    # The rest is read afterwards, since a statement's snapshot is taken before it waits for a lock.
    is_current = known and known.run.version == row["version"] and not _has_open_write(known)
    state = known.copy(row["now"]) if known and is_current else load(tx, run_id, known)
    storage = tx.storage() if state.run.storage and _has_open_write(state) else None
    state.restored_to = None if storage == state.run.storage else storage
    return state


def _has_open_write(state: RunState) -> bool:
    return any(call.write_key for call in state.open_calls)


@contextmanager
def _flushing(tx: Transaction, state: RunState) -> Iterator[None]:
    """Write the state's pending rows before each statement that the block runs."""

    def take_gate() -> None:
        # Another run may be about to follow a closed write. It must see it closed, or be seen as a follower.
        gate_locks.for_closing(tx, state, [state.call(call_id) for call_id in state.pending.closed_writes])

    def flush() -> None:
        if state.pending != Pending():
            take_gate()
            _write_under_lock(tx, state)

    tx.flushes.append(flush)
    try:
        yield
    finally:
        tx.flushes.remove(flush)
    take_gate()  # now, since a named lock comes before any job's row


def _settle(
    tx: Transaction, state: RunState, lease: Lease | None = None, leasing: _NewLeases = _NO_LEASES
) -> Results:
    """Make a commit's last write to a locked run. With a lease, that must still be held."""
    state.settle()
    results = _write_under_lock(tx, state, lease, leasing)
    if state.has_just_finished:
        tx.after_commit.append(partial(report_end, state.run))
    if state.has_left_work:
        jobs.wake(tx, ROOM_FOR_A_RUN, only_oldest=True)
    return results


def _write_under_lock(
    tx: Transaction, state: RunState, lease: Lease | None = None, leasing: _NewLeases = _NO_LEASES
) -> Results:
    closed, due = state.pending.closed_writes, [job for job in _due_now(state) if job not in leasing.holders]
    for (task, subject), at in state.pending.scheduled.items():
        if at is None:
            due.append(WakeUp(tx.tenant_id, task, subject, run_id=state.run.id if task.needs_run else None))
    write = _take_pending(state, lease, leasing)
    batch, values = _batch("held" if lease else "locked", [write], window=0)
    if not (results := batch.run(tx, **values)):
        raise FencedOut("The lease has passed to another worker.")
    tx.changed_names.update(names_of(state.run))
    for job in due:
        jobs.note_due(tx, job)
    for follower_id in calls.followers_of(tx, closed) if closed else ():
        jobs.schedule(tx, Task.CALL, follower_id)
    return results


def _take_pending(state: RunState, lease: Lease | None = None, leasing: _NewLeases = _NO_LEASES) -> _Write:
    """Take the pending rows out of a state. The jobs in `leasing` are written as leased."""
    run, pending, state.pending = state.run, state.pending, Pending()
    guard = {"version": run.version, "planner": run.planner, "now": state.now}
    if lease:
        guard |= {"task": lease.task, "subject": lease.subject, "holder": lease.holder}
    is_new = not run.version
    run.version, run.unsealed = run.version + 1, run.finished
    rows: dict[str, list[JsonObject]] = {
        "guards": [guard],
        "start" if is_new else "run": [run_to_row(run)],
        "events": [vars(event) | {"data": compact(event.data)} for event in pending.events],
        "calls": [vars(call) | {"version": run.version} for call in pending.calls.values()],
        "contents": [
            {"name": name, "salt": content.salt, "body": content.body, "version": run.version}
            for name, content in pending.contents.items()
            if content
        ],
        "deletions": [{"name": name} for name, content in pending.contents.items() if not content],
        "spend": [{"day": pending.spend[0] // DAY_MS, "cost": pending.spend[1]}] if pending.spend else [],
        "jobs": _job_rows(state, pending, leasing, is_new=is_new),
        "scheduled": [_job_row(*job, at) for job, at in pending.scheduled.items()],
        "ended": [{"task": Task.STEP, "subject": run.id}] if pending.ends_run else [],
    }
    for row in chain.from_iterable(rows.values()):
        row["tenant"], row["run_id"] = run.tenant, run.id
    return _Write(run, rows)


def _batch(guard: Guard, writes: Collection[_Write], window: int) -> tuple[Batch, JsonObject]:
    rows: dict[str, list[JsonObject]] = defaultdict(list)
    for write in writes:
        for kind, given in write.rows.items():
            rows[kind] += given
    places: Counter[str] = Counter()
    for job in rows["jobs"]:
        if job["ms"] == 0:
            job["place"] = places[job["queue"]]
            places[job["queue"]] += 1
    kinds = frozenset(kind for kind, given in rows.items() if given)
    values = {f"new_{kind}": to_json(rows[kind]).decode() for kind in kinds}
    return run_statements.write(guard, kinds), {**values, "window": window}


def _job_rows(state: RunState, pending: Pending, leasing: _NewLeases, *, is_new: bool) -> list[JsonObject]:
    # A run that another run started is work under way, and goes ahead of new questions.
    priority = jobs.NEW if is_new and state.run.link in (None, Link.REPLY) else jobs.UNDER_WAY
    rows: list[JsonObject] = []
    for (task, subject), at in pending.jobs.items():
        if holder := leasing.holders.get(WakeUp(state.run.tenant, task, subject)):
            timing: JsonObject = {"holder": holder, "ms": leasing.length_ms}
        elif at is not None and at <= state.now:
            timing = {"ms": 0}
        else:
            timing = {"ms": None, "at": at}
        rows.append(_job_row(task, subject, at) | {"priority": priority} | timing)
    return rows


def _job_row(task: Task, subject: str, at: int | None) -> JsonObject:
    timing = {"ms": 0} if at is None else {"at": at}
    return {"task": task, "subject": subject, "queue": task.queue, "priority": jobs.UNDER_WAY, **timing}


def _due_now(state: RunState) -> list[WakeUp]:
    due = (job for job, at in state.pending.jobs.items() if at is not None and at <= state.now)
    return [WakeUp(state.run.tenant, *job, run_id=state.run.id) for job in due]


def _state_from(row: JsonObject, now: int, results: Results, known: RunState | None) -> RunState | None:
    """Build a state from loaded rows. None if those since `known` are not enough, as after an erasure."""
    run = run_from_row(row)
    new_calls = sorted(map(call_from_row, results["calls"]), key=lambda call: (call.step, call.position))
    contents = {row["name"]: Content(row["salt"], row["body"]) for row in results["contents"]}
    if known is None:
        return RunState(run, now, new_calls, contents)
    state = known.updated(run, now, new_calls, contents)
    is_whole = run.version >= known.run.version and len(state.contents) == results["stored"][0]["contents"]
    return state if is_whole else None


def _version(known: RunState | None) -> int:
    return known.run.version if known else -1


def _need_lock() -> NoReturn:
    raise _NeedsLock
