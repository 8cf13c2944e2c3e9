"""A claimed step or call: its lease, its run's state, and the one way in which it commits."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial

from sayso.config.model import Tenant
from sayso.db import pins
from sayso.db.pins import Pin
from sayso.db.run_store import Loaded, Transition
from sayso.db.transaction import Transaction
from sayso.errors import NotNow
from sayso.models.job import JobResult, Lease, Task, WakeUp
from sayso.models.run import Actor, Run
from sayso.models.run_state import RunState
from sayso.people import find_actor
from sayso.runtime import Runtime


class FollowUpFailed(Exception):
    """An eager handler failed inside another commit. That commit is made again without it."""


class RunJob:
    def __init__(
        self,
        runtime: Runtime,
        lease: Lease,
        loaded: Loaded,
        choose: Callable[["RunJob", RunState, Sequence[WakeUp]], Sequence[WakeUp]],
        take_on: Callable[["RunJob", Sequence[Lease]], None],
        follow_up: Callable[[Transaction], None],
    ) -> None:
        """`choose` picks the jobs that a commit leases to this process, and `take_on` gets the leases.

        `follow_up` takes the other jobs that a commit under the run's lock has made due.
        """
        self.runtime = runtime
        self.config = runtime.config
        self.lease = lease
        self.loaded = loaded
        self.has_ended = False
        """Whether a commit has ended the lease."""
        self.unsettled_cost = 0
        """What the latest model request cost beyond its reservation. The next commit charges it."""
        self._choose = choose
        self._take_on = take_on
        self._follow_up = follow_up

    @property
    def state(self) -> RunState:
        """The run as of the claim or the latest commit. Other threads may share it, so only read it."""
        return self.loaded.state

    @property
    def run(self) -> Run:
        return self.loaded.state.run

    @property
    def tenant(self) -> Tenant:
        """The tenant's configuration, which is empty once the tenant has left the file."""
        return self.config.tenants.get(self.lease.tenant_id) or Tenant()

    @cached_property
    def asker(self) -> Actor | None:
        with self.runtime.ledger.read(self.lease.tenant_id) as tx:
            return find_actor(tx, self.tenant, self.run.person)

    @property
    def seconds_left(self) -> float:
        deadline_at = self.run.deadline_at or self.lease.claimed_at + self.run.time_left
        return (deadline_at - self.runtime.runs.now()) / 1000

    def is_paused(self, tool: str = "") -> bool:
        """Whether the tenant, or this one of its tools, was paused at the claim or the latest commit."""
        return not self.loaded.controls.paused.isdisjoint({"", tool})

    def pins(self, tools: Collection[str]) -> dict[str, Pin]:
        version = self.loaded.controls.pins_version
        return pins.of_tools_at(self.runtime.ledger, self.lease.tenant_id, version, self.tenant, tools)

    def commit(self, transition: Transition) -> JobResult | None:
        """Apply a transition to the run, and store it together with its result."""

        def with_cost(tx: Transaction, state: RunState) -> JobResult | None:
            if self.lease.task is Task.STEP and _has_moved_on(self.state, state):
                raise NotNow
            state.charge(self.unsettled_cost, self.lease.claimed_at)
            return transition(tx, state)

        # A run that makes room for another must wake it, and only the locking path is sure to see it wait.
        lock = self.tenant.quotas.concurrent_runs is not None
        commit = partial(
            self.runtime.runs.commit,
            self.state,
            self.lease,
            with_cost,
            partial(self._choose, self),
            lock=lock,
        )
        try:
            self.loaded, result, leases = commit(follow_up=self._follow_up)
        except FollowUpFailed:
            self.loaded, result, leases = commit()
        self.unsettled_cost, self.has_ended = 0, result is not None
        self._take_on(self, leases)
        return result

    def end(self, transition: Callable[[Transaction, RunState], JobResult]) -> JobResult:
        """Commit a transition that always ends the lease."""
        result = self.commit(transition)
        assert result is not None  # noqa: S101 - by the transition's type
        return result


def _has_moved_on(planned_on: RunState, current: RunState) -> bool:
    """Whether a step was planned on a state that has passed. A claim that waited for a lock can load one."""
    return current.run.version != planned_on.run.version and (
        current.run.finished
        or current.run.steps != planned_on.run.steps
        or current.has_overturned_call != planned_on.has_overturned_call
    )
