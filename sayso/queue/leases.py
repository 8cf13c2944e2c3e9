"""Runs handlers under leases, hands follow-on jobs over within this process, and keeps its leases alive.

A handler returns a `JobResult`, and never ends its own lease. When a commit makes a job due that this
process serves, the same commit leases it here, and it runs with no trip through the broker.

The handler of an **eager** task starts inside the commit that leases its job, and so needs no commit of
its own. That commit holds other locks, so the handler only tries for a lock that comes earlier in the order.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

import structlog
from structlog.contextvars import bind_contextvars

from sayso.config.values import milliseconds
from sayso.db import Transaction, jobs
from sayso.db.engine import DatabaseUnavailable, cause, retry_in_outage
from sayso.db.run_store import Loaded, Transition
from sayso.errors import FencedOut, NotNow
from sayso.models import Done, JobResult, Lease, Queue, RunState, Task, WaitFor, WakeUp
from sayso.queue.fairness import ThreadShares
from sayso.queue.run_job import RunJob
from sayso.redaction import fault
from sayso.runtime import Runtime
from sayso.times import backoff
from sayso.tracing.spans import follow

log = structlog.get_logger()

Handler = Callable[[Lease, Transaction], "JobResult | Handler"]
"""Its transaction begins at the first statement, and commits together with the result.

It may return another handler instead. Then the transaction commits, whoever holds the lease by now, and
that handler goes on in a new one.
"""
RunHandler = Callable[[RunJob], JobResult]
_Claimed = tuple[Lease, Loaded | Handler]
"""A lease, with its run if it is a step or a call, or else with the handler to call next."""

# A run goes back to the broker at every step with such a number, so that other work gets its turn.
_YIELD_EVERY_STEPS = 8
_MOST_FOLLOW_UPS = 4
_NOT_NOW_SECONDS = 0.1


@dataclass(frozen=True)
class RetriedInOutage:
    """A handler that is called again while the database is away. It must be harmless to commit twice."""

    handler: Handler

    def __call__(self, lease: Lease, tx: Transaction) -> JobResult | Handler:
        return self.handler(lease, tx)


class _EagerFailed(Exception):
    """An eager handler failed, and undid the commit that it ran in. That is made again without it."""

    def __init__(self, reason: Exception) -> None:
        self.reason = reason


class Leases:
    def __init__(
        self,
        runtime: Runtime,
        handlers: Mapping[Task, Handler],
        run_handlers: Mapping[Task, RunHandler],
        queues: Collection[Queue],
        threads: int,
        eager: Collection[Task] = (),
    ) -> None:
        """The `eager` tasks are given in the order in which one commit starts them."""
        self.tasks = [task for task in (*handlers, *run_handlers) if task.queue in queues]
        """The tasks that this process takes from the broker."""
        self.shares = ThreadShares(threads, self.perform)
        self._runtime = runtime
        self._handlers = handlers
        self._run_handlers = run_handlers
        self._eager = list(eager)
        self._length = milliseconds(runtime.settings.lease)
        self._held: set[Lease] = set()
        self._awaited: dict[Lease, Future[RunState]] = {}
        self._lock = threading.Lock()

    @property
    def renewal_interval(self) -> float:
        return self._length / 3000

    def perform(self, wake_up: WakeUp) -> None:
        """Claim a job and run it. A repeated message finds nothing to claim."""
        try:
            if claimed := self._claim(wake_up):
                self._run_chain(claimed)
        except DatabaseUnavailable as error:
            _report_outage(wake_up, error)

    def has_room_for(self, job: WakeUp) -> bool:
        return job.task in self.tasks and self.shares.spare(job.tenant_id) > 0

    def take(self, lease: Lease, loaded: Loaded, ended: Future[RunState]) -> None:
        """Start a call that a front door has leased as it stored it."""
        self._awaited[lease] = ended
        self._start((lease, loaded))

    def renew(self) -> None:
        holders = defaultdict(list)
        with self._lock:
            for lease in self._held:
                holders[lease.tenant_id].append(lease.holder)
        for tenant_id, held in holders.items():
            with self._runtime.ledger.write(tenant_id, queueing=False) as tx:
                jobs.renew(tx, held, self._length)

    def _claim(self, wake_up: WakeUp) -> _Claimed | None:
        if wake_up.task in self._eager:
            with suppress(_EagerFailed), self._runtime.ledger.write(wake_up.tenant_id) as tx:
                tx.stirred_queues.add(wake_up.task.queue)
                claimed = self._lease_in(tx, wake_up)
                self._take_follow_ups(tx)
                return claimed
        if (found := self._runtime.runs.claim_and_load(wake_up)) is None:
            return None
        lease, loaded = found
        # A step or a call whose run does not exist has nothing to do.
        return lease, loaded or self._handlers.get(lease.task, lambda *_: Done())

    def _run_chain(self, first: _Claimed) -> None:
        """Run a job on this thread, and then each that its last commit hands over."""
        chain = [first]
        while chain:
            lease, work = chain.pop()
            with self._lock:
                self._held.add(lease)
            try:
                # What a task says of itself, for logs and traces, must not pass to the thread's next.
                copy_context().run(self._run, lease, work, chain)
            except DatabaseUnavailable as error:
                _report_outage(lease, error)
            finally:
                with self._lock:
                    self._held.discard(lease)

    def _run(self, lease: Lease, work: Loaded | Handler, chain: list[_Claimed]) -> None:
        bind_contextvars(**_about(lease))
        try:
            try:
                if isinstance(work, Loaded):
                    self._run_on_state(lease, work, chain)
                else:
                    self._run_handler(lease, work)
            except NotNow:
                self._run_handler(lease, lambda *_: WaitFor(_NOT_NOW_SECONDS))
        except FencedOut:
            log.info("lease lost; this worker's result was dropped")
        except Exception as raised:  # noqa: BLE001 - whatever went wrong, the work must come due again
            error = raised.reason if isinstance(raised, _EagerFailed) else raised
            if isinstance(error, DatabaseUnavailable):
                log.warning("database unavailable in mid-task", cause=cause(error), losses=lease.losses)
            else:
                log.error("task failed", fault=fault(error), losses=lease.losses)
            with self._lock:
                self._held.discard(lease)  # or a renewal would undo what follows
            with self._runtime.ledger.write(lease.tenant_id) as tx:
                jobs.abandon(tx, lease, backoff(lease.losses + 1, first=0.5, longest=60))

    def _run_on_state(self, lease: Lease, loaded: Loaded, chain: list[_Claimed]) -> None:
        ended = self._awaited.pop(lease, None)
        job = RunJob(self._runtime, self._runtime.config, lease, loaded, partial(self._commit, chain))
        follow(job.run)
        result = self._run_handlers[lease.task](job)
        if not job.has_ended:
            job.commit(lambda *_: result)
        if ended:
            ended.set_result(job.state)

    def _commit(self, chain: list[_Claimed], job: RunJob, transition: Transition) -> JobResult | None:
        """Store a step's or a call's transition, and start the jobs that this commit has leased."""
        # A run that makes room for another must wake it, and only the locking path is sure to see it wait.
        lock, choose = job.tenant.quotas.concurrent_runs is not None, partial(self._choose, job)
        commit = partial(self._runtime.runs.commit, job.state, job.lease, transition, choose, lock=lock)
        try:
            job.loaded, result, leases = commit(follow_up=self._take_follow_ups)
        except _EagerFailed:
            job.loaded, result, leases = commit()
        if leases and result is not None:  # this thread is about to be free
            chain.append((leases.pop(0), job.loaded))
        for lease in leases:
            self._start((lease, job.loaded))
        return result

    def _run_handler(self, lease: Lease, handler: Handler) -> None:
        """Call a handler, and each that it returns, in a transaction apiece. The last ends the lease."""
        result: JobResult | Handler = handler
        while callable(result):
            commit = (
                self._commit_with_retries if isinstance(result, RetriedInOutage) else self._commit_handler
            )
            result = commit(lease, result)

    def _commit_with_retries(self, lease: Lease, handler: Handler) -> JobResult | Handler:
        with suppress(_EagerFailed):
            return retry_in_outage(partial(self._commit_handler, lease, handler))
        return retry_in_outage(partial(self._commit_handler, lease, handler, alone=True))

    def _commit_handler(self, lease: Lease, handler: Handler, *, alone: bool = False) -> JobResult | Handler:
        with self._runtime.ledger.write(lease.tenant_id) as tx:
            if not callable(result := handler(lease, tx)):
                jobs.end(tx, lease, result)
                if not (alone or lease.losses):  # a follow-up may be what made the last holder fail
                    self._take_follow_ups(tx)
        return result

    def _choose(self, job: RunJob, state: RunState, due: Sequence[WakeUp]) -> list[WakeUp]:
        """Choose the run's inline calls, or else one next job. Further parallel calls go to the broker."""
        if self.shares.closed:
            return []
        tools = job.tenant.tools
        latest = (*state.latest_calls, *state.host_reads)
        inline_calls = {call.id for call in latest if call.tool in tools and tools[call.tool].inline}
        own = [wake_up for wake_up in due if wake_up.run_id == job.run.id]
        inline = [wake_up for wake_up in own if wake_up.subject in inline_calls]
        served = [wake_up for wake_up in own if wake_up.task in self.tasks and wake_up.task.needs_run]
        if state.run.steps % _YIELD_EVERY_STEPS == 0:
            served = [wake_up for wake_up in served if wake_up.task is not Task.STEP]
        return inline or served[:1]

    def _take_follow_ups(self, tx: Transaction) -> None:
        """Lease the other jobs that a commit makes due, such as deliveries, while there are spare threads."""
        room = min(_MOST_FOLLOW_UPS, self.shares.spare(tx.tenant_id))
        order = [*self._eager, *self._handlers]
        while room and (due := [job for job in tx.due_jobs if job.task in self.tasks and job.task in order]):
            wake_up = min(due, key=lambda job: order.index(job.task))
            tx.due_jobs = [job for job in tx.due_jobs if job != wake_up]
            if claimed := self._lease_in(tx, wake_up):
                tx.after_commit.append(partial(self._start, claimed))
                room -= 1

    def _lease_in(self, tx: Transaction, wake_up: WakeUp) -> _Claimed | None:
        """Lease a job, and start it if it is eager. Return None if nothing is left to do after the commit."""
        if (lease := jobs.claim(tx, wake_up, self._length)) is None:
            return None
        if lease.task not in self._eager:
            return lease, self._handlers[lease.task]
        try:
            result = copy_context().run(self._handlers[lease.task], lease, tx)
        except Exception as error:
            log.info("eager task failed; it will run by itself", **_about(lease), fault=fault(error))
            raise _EagerFailed(error) from error
        if callable(result):
            return lease, result
        jobs.end(tx, lease, result)
        return None

    def _start(self, claimed: _Claimed) -> None:
        self.shares.start(claimed[0].tenant_id, partial(self._run_chain, claimed))


def _about(wake_up: WakeUp) -> dict[str, str]:
    return {"tenant": wake_up.tenant_id, "task": wake_up.task.value, "subject": wake_up.subject}


def _report_outage(wake_up: WakeUp, error: Exception) -> None:
    log.warning("database unavailable; the work will be due again", **_about(wake_up), cause=cause(error))
