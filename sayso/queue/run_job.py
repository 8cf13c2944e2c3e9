"""A claimed step or call: its lease, its run's state, and the one way in which it commits."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from sayso.config.model import Config, Tenant
from sayso.db import Transaction, pins
from sayso.db.pins import Pin
from sayso.db.run_store import Loaded, Transition
from sayso.errors import NotNow
from sayso.models import Actor, JobResult, Lease, Run, RunState, Task
from sayso.people import find_actor
from sayso.runtime import Runtime


@dataclass(eq=False)
class RunJob:
    runtime: Runtime
    config: Config
    lease: Lease
    loaded: Loaded
    write: Callable[["RunJob", Transition], JobResult | None]
    """The worker's part of `commit`. It stores the transition, updates `loaded` and starts what follows."""
    has_ended: bool = False
    """Whether a commit has ended the lease."""
    unsettled_cost: int = 0
    """What the latest model request cost beyond its reservation. The next commit charges it."""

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

        result = self.write(self, with_cost)
        self.unsettled_cost, self.has_ended = 0, result is not None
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
