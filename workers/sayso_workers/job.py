"""One claimed call: what the worker read about it, and the few things that it can do with it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sayso.config.model import Config, Tenant
from sayso.config.tools import Tool
from sayso.db import calls, circuit_breaker, contents, jobs, pauses, pins, runs
from sayso.db.change import RunChange, changing_call
from sayso.db.circuit_breaker import Health
from sayso.db.idempotency import still_binding
from sayso.db.pins import Pin
from sayso.errors import SaysoError
from sayso.jsondata import JsonObject
from sayso.messages import Translator, translator_for
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.contract import Contract
from sayso.models.job import Lease
from sayso.models.run import Run
from sayso.people import find_actor
from sayso.policy.arguments import with_idempotency_key
from sayso.policy.gate import withheld
from sayso.runtime import Runtime
from sayso.tracing import spans
from sayso.tracing.runs import follow, tool_span
from sayso_workers.discovery import ask_source, store_offers
from sayso_workers.slots import Slots
from sayso_workers.sources.base import Failed, Invocation, Outcome, SourceUnavailable, Uncertain
from sayso_workers.sources.pool import SourcePool

_SPAN_ERRORS: dict[type, str] = {Failed: "tool_error", Uncertain: "outcome_unknown"}


class Withheld(SaysoError):
    """The tool's contract is not the pinned one."""


class Overtaken(SaysoError):
    """Something else has moved the call since this worker read it."""


@dataclass(frozen=True)
class Workshop:
    """What one process's tool tasks share."""

    runtime: Runtime
    pool: SourcePool
    slots: Slots


class Job:
    def __init__(self, workshop: Workshop, lease: Lease) -> None:
        self.workshop = workshop
        self.lease = lease
        self.config: Config = workshop.runtime.config
        self.say: Translator = translator_for(self.config, lease.tenant_id)
        self._pins: dict[str, Pin] = {}
        with workshop.runtime.ledger.read(lease.tenant_id) as tx:
            self.call: Call = calls.get(tx, lease.subject)
            run = runs.get_later(tx, self.call.run_id)
            paused = [pauses.is_paused_later(tx, tool) for tool in self.tools_needed]
            arguments = contents.get_later(tx, self.call.run_id, content_keys.arguments(self.call.id))
            its_health = circuit_breaker.of_source_later(tx, self.call.source or "")
            if self.is_configured:
                companions = [each.tool for each in (self.settings.lookup, self.settings.precheck) if each]
                self._pins = pins.of_tools(tx, self.tenant, [self.call.tool, *companions])
            self.run: Run = run()
            follow(self.run)
            self.arguments: JsonObject = arguments()
            self.paused = any(answer() for answer in paused)
            self.health: Health = its_health()
            self.shown_state: JsonObject | None = None
            if self.call.verdict == "ask":
                self.shown_state = contents.get(tx, self.run.id, content_keys.shown_state(self.call.id))
            self.storage: str | None = None
            self.possibly_done: list[Call] = []
            """Earlier calls that this one could duplicate."""
            if self.is_configured and self.call.write_key and not self.call.is_built_in:
                self.storage = tx.storage()
                if not self.call.attempts and (found := calls.possibly_done(tx, self.call.write_key)):
                    kin = [run.id for run in runs.kin(tx, self.run)]
                    self.possibly_done = still_binding(
                        found, self.settings, self.call.proposal_key, self.run.id, kin, self.call.created_at
                    )
            tenant = self.config.tenants.get(lease.tenant_id)
            self.asker = find_actor(tx, tenant, self.run.person) if tenant else None

    @property
    def is_configured(self) -> bool:
        tenant = self.config.tenants.get(self.lease.tenant_id)
        return tenant is not None and self.call.tool in tenant.tools

    @property
    def is_restored(self) -> bool:
        """Whether this write may have been sent after the backup from which the ledger was restored."""
        return self.storage is not None and self.storage not in (self.run.storage, self.call.storage)

    @property
    def tools_needed(self) -> list[str]:
        """The tools whose pause holds this call."""
        precheck = self.settings.precheck if self.is_configured and self.call.verdict == "ask" else None
        if precheck is None:
            return [self.call.tool]
        return [self.call.tool, precheck.tool] if self.call.has_leave else [precheck.tool]

    @property
    def tenant(self) -> Tenant:
        return self.config.tenants[self.lease.tenant_id]

    @property
    def settings(self) -> Tool:
        return self.tenant.tools[self.call.tool]

    def contract_of(self, tool: str) -> Contract:
        """The pinned contract, if the source still offers it. Raises `SourceUnavailable` or `Withheld`."""
        source = self.tenant.tools[tool].source
        offers = ask_source(self.config, self.workshop.pool, self.lease.tenant_id, source)
        if not isinstance(offer := offers[self.tenant.remote_name(tool)], Contract):
            raise SourceUnavailable(offer)
        pin = self._pins.get(tool)
        if pin is None or pin.offered or pin.contract is None or pin.contract.digest != offer.digest:
            with self.workshop.runtime.ledger.write(self.lease.tenant_id) as tx:
                store_offers(tx, source, offers)
                if pins.of_tools(tx, self.tenant, [tool])[tool].offered is None:
                    return offer
            raise Withheld(withheld(tool))
        return offer

    def invoke(
        self,
        tool: str,
        arguments: JsonObject,
        on_late: Callable[[Outcome], None] | None = None,
        key: str | None = None,
    ) -> Outcome:
        """Send one call, under this job's idempotency key unless another is given."""
        tenant_id, settings, slots = self.lease.tenant_id, self.tenant.tools[tool], self.workshop.slots
        key = key or self.call.idempotency_key or self.call.id
        keeps_a_thread = self.tenant.sources[settings.source].python is not None

        def ended_late(outcome: Outcome) -> None:
            try:
                if on_late:
                    on_late(outcome)
            finally:
                if keeps_a_thread:
                    slots.give_back(tenant_id, settings.source)

        with spans.timed(tool_span(tool, self.call.id)) as span:
            outcome = self.workshop.pool.get(self.config, tenant_id, settings.source).call(
                Invocation(
                    name=self.tenant.remote_name(tool),
                    arguments=with_idempotency_key(arguments, settings, key),
                    person=self.run.person,
                    run_id=self.run.id,
                    is_write=settings.effect != "read",
                    idempotency_key=key,
                    timeout=settings.timeout.total_seconds(),
                    on_late_outcome=ended_late if on_late or keeps_a_thread else None,
                )
            )
            span.error = _SPAN_ERRORS.get(type(outcome))
        if keeps_a_thread and isinstance(outcome, Uncertain) and not outcome.ended:
            slots.take_another(tenant_id, settings.source)
        return outcome

    @contextmanager
    def changing(self) -> Iterator[RunChange]:
        """Lock the run. Raises `Overtaken` unless the call is still as this job knows it."""
        ledger = self.workshop.runtime.ledger
        with ledger.write(self.lease.tenant_id) as tx, changing_call(tx, self.call) as (change, current):
            if current != self.call:
                raise Overtaken
            yield change

    @contextmanager
    def concluding(self) -> Iterator[RunChange]:
        with self.changing() as change:
            yield change
            jobs.finish(change.tx, self.lease)
