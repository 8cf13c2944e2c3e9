"""One claimed step: what the worker read about its run, and the ways in which it may commit.

Every commit is fenced by the lease, so however often the message is delivered, a step is charged once.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from sayso import hooks
from sayso.config.model import Quotas, Tenant
from sayso.db import calls, contents, hook_results, jobs, pauses, pins, runs
from sayso.db.change import RunChange, changing_run
from sayso.db.pins import Pin
from sayso.errors import FencedOut
from sayso.models import content_keys
from sayso.models.event import EventType
from sayso.models.job import Lease
from sayso.models.states import RunStatus
from sayso.people import find_actor
from sayso.policy.gate import permitted_tools
from sayso.runtime import Runtime
from sayso.tracing.runs import follow
from sayso_approvals.fatigue.requester_throttle import slowed_until
from sayso_orchestrator.runs.budget import LedgerMeter
from sayso_orchestrator.runs.history import Earlier, History, earlier_in_thread
from sayso_orchestrator.runs.provenance import Tracer


class Step:
    def __init__(self, runtime: Runtime, lease: Lease) -> None:
        self.runtime = runtime
        self.config = runtime.config
        self.lease = lease
        self.pins: Mapping[str, Pin] = {}
        self.tools: Sequence[str] = ()
        self.earlier = Earlier()
        self.hooked = bool(hooks.configured(self.config, lease.tenant_id, "question"))
        with runtime.ledger.read(lease.tenant_id) as tx:
            its_run, paused = runs.get_later(tx, lease.subject), pauses.is_paused_later(tx)
            made, stored = calls.of_run_later(tx, lease.subject), contents.of_run_later(tx, lease.subject)
            self.run = run = its_run()
            follow(run)
            self.history = History(run, made(), stored())
            if content_keys.QUESTION not in self.history.stored:
                raise FencedOut("The run has been erased.")
            self.paused = paused()
            tenant = self.config.tenants.get(run.tenant)
            self.slowed = tenant is not None and slowed_until(tx, tenant, run.person) is not None
            self.quotas = tenant.quotas if tenant else Quotas()
            self.asker = find_actor(tx, tenant, run.person) if tenant else None
            if tenant and self.asker:
                self.tools = permitted_tools(tenant, run, self.asker)
                self.pins = pins.of_tools(tx, tenant, self.tools)
            if not run.steps and run.planner_kind != "workflow" and not run.mandate:
                self.earlier = earlier_in_thread(tx, run, hooked=self.hooked)
        self.needs_room = run.deadline_at is None and self.quotas.concurrent_runs is not None
        self.seconds_left = (run.start_clock(lease.claimed_at) - lease.claimed_at) / 1000
        self.meter = LedgerMeter(runtime.ledger, run, lease, self.quotas.daily_spend)

    @property
    def tenant(self) -> Tenant:
        return self.config.tenants[self.run.tenant]

    @property
    def question(self) -> str:
        return str(self.history.stored[content_keys.QUESTION]["text"])

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.runtime.ledger, self.config, self.history, self.earlier)

    @property
    def keeps_losing_workers(self) -> bool:
        return self.lease.keeps_being_lost

    @contextmanager
    def holding(self) -> Iterator[RunChange]:
        """Lock the run, whatever has become of it."""
        with self.runtime.ledger.write(self.run.tenant) as tx, changing_run(tx, self.run.id) as change:
            jobs.hold(tx, self.lease)
            yield change

    @contextmanager
    def committing(self) -> Iterator[RunChange]:
        """Lock the run, which must still be at this step."""
        with self.runtime.ledger.write(self.run.tenant) as tx, changing_run(tx, self.run.id) as change:
            if change.run.finished or change.run.steps != self.run.steps:
                raise FencedOut("The run moved on while this step was being planned.")
            change.run.start_clock(self.lease.claimed_at)
            change.run.status = RunStatus.RUNNING
            self.meter.apply(change)
            yield change

    @contextmanager
    def taking_turn(self) -> Iterator[RunChange]:
        """Commit, and charge the step."""
        tracer = self.tracer  # it examines results, which is best done before the run is locked
        with self.committing() as change:
            change.end_step(self.lease)
            change.run.steps += 1
            change.run.config_version = self.config.fingerprint
            if change.run.steps == 1:
                self._record_context(change)
            tracer.store(change)
            yield change

    def _record_context(self, change: RunChange) -> None:
        change.record(
            EventType.CONTEXT_COMPOSED,
            tools=[tool for tool, pin in self.pins.items() if not pin.offered],
            withheld=[tool for tool, pin in self.pins.items() if pin.offered] or None,
            earlier=len(self.earlier.exchanges),
        )
        if self.earlier.private:
            change.make_private()
        if self.earlier.remarks:
            hook_results.keep(change, content_keys.HOOKS_ON_THREAD, self.earlier.remarks, earlier=True)
