"""One claimed call: what the executor knows about it, and how it reaches its source."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial

from sayso.config.builtins import BUILT_INS
from sayso.config.tools import Tool
from sayso.db import Ledger, Transaction, calls, files, jobs, pins, runs
from sayso.db.circuit_breaker import Health
from sayso.db.idempotency import still_binding
from sayso.db.run_store import Transition
from sayso.errors import NotNow, SaysoError
from sayso.jsondata import Json, JsonObject
from sayso.messages import translator_for
from sayso.models import Actor, Call, Contract, Done, JobResult, RunState, WaitFor, content_keys
from sayso.policy.arguments import with_idempotency_key
from sayso.policy.gate import withheld
from sayso.policy.uploads import handles_of
from sayso.queue.run_job import RunJob
from sayso.tracing import spans
from sayso_workers.discovery import ask_source, store_offers
from sayso_workers.sources.base import Failed, Invocation, Outcome, SourceUnavailable, Uncertain
from sayso_workers.sources.pool import SourcePool

# A freed slot wakes the next call. This covers slots in other processes, and a wake-up lost to a race.
_RECHECK_SECONDS = 5


class Slots:
    """Caps the calls that one tenant's source has running in this process, in case it hangs."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._taken: Counter[tuple[str, str]] = Counter()
        self._contended: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def run(self, job: RunJob, source: str, most: int, action: Callable[[], JobResult]) -> JobResult:
        """Run the action in one of the source's slots. If none is free, the job waits in its row."""
        key = (job.lease.tenant_id, source)
        with self._lock:
            is_free = self._taken[key] < most
            self._taken[key] += is_free
        if is_free:
            try:
                return action()
            finally:
                self.give_back(*key)
        result = job.end(lambda *_: WaitFor(_RECHECK_SECONDS, _awaited(source)))
        with self._lock:
            self._contended.add(key)
            freed_meanwhile = self._taken[key] < most
        if freed_meanwhile:
            self._wake_next(*key)
        return result

    def take_another(self, tenant_id: str, source: str) -> None:
        """Take a slot for an abandoned call, which counts until it returns."""
        with self._lock:
            self._taken[tenant_id, source] += 1

    def give_back(self, tenant_id: str, source: str) -> None:
        with self._lock:
            self._taken[tenant_id, source] -= 1
        self._wake_next(tenant_id, source)

    def _wake_next(self, tenant_id: str, source: str) -> None:
        with self._lock:
            if (tenant_id, source) not in self._contended:
                return
            self._contended.discard((tenant_id, source))
        with self._ledger.write(tenant_id) as tx:
            if jobs.wake(tx, _awaited(source), only_oldest=True):
                with self._lock:
                    self._contended.add((tenant_id, source))


def _awaited(source: str) -> str:
    return f"slot:{source}"


_SPAN_ERRORS: dict[type, str] = {Failed: "tool_error", Uncertain: "outcome_unknown"}

InCommit = Callable[["CallJob", Transaction, RunState, Actor], Json]
"""Returns the result, or raises `ToolError` before it has changed anything. Its events stay either way.

A handler that moves or closes the call itself has its return value ignored.
"""


@dataclass(frozen=True)
class BeforeCommit:
    """A built-in that does its slow work while no lock is held, and returns what is left for the commit."""

    prepare: Callable[["CallJob", Actor], InCommit]


BuiltInHandler = InCommit | BeforeCommit


class Withheld(SaysoError):
    """The tool's contract is not the pinned one."""


@dataclass(frozen=True)
class Sources:
    """What one process's calls share."""

    pool: SourcePool
    slots: Slots
    built_ins: Mapping[str, BuiltInHandler]


class CallJob:
    def __init__(self, run_job: RunJob, sources: Sources) -> None:
        self.run_job = run_job
        self.sources = sources
        self.runtime, self.config, self.tenant = run_job.runtime, run_job.config, run_job.tenant
        self.lease, self.run = run_job.lease, run_job.run
        self.say = translator_for(self.config, self.lease.tenant_id)
        self.call = run_job.state.call(self.lease.subject)
        self.arguments: JsonObject = run_job.state.arguments(self.call)
        self.shown_state = run_job.state.get(content_keys.shown_state(self.call.id))
        self.health = Health(*run_job.loaded.controls.failures.get(self.call.source or "", ()))

    @property
    def is_configured(self) -> bool:
        return self.call.tool in self.tenant.tools and self.settings.is_built_in == self.call.is_built_in

    @property
    def settings(self) -> Tool:
        return self.tenant.tools[self.call.tool]

    @property
    def tools_needed(self) -> list[str]:
        """The tools whose pause holds this call."""
        precheck = self.settings.precheck if self.is_configured and self.call.verdict == "ask" else None
        if precheck is None:
            return [self.call.tool]
        return [self.call.tool, precheck.tool] if self.call.has_leave else [precheck.tool]

    @cached_property
    def storage(self) -> str:
        with self.runtime.ledger.read(self.lease.tenant_id) as tx:
            return tx.storage()

    @property
    def is_restored(self) -> bool:
        """Whether this write may have been sent after the backup from which the ledger was restored."""
        return self.call.is_write and self.storage not in (self.run.storage, self.call.storage)

    @cached_property
    def possibly_done(self) -> list[Call]:
        """The earlier calls that this one could duplicate."""
        call = self.call
        with self.runtime.ledger.read(call.tenant) as tx:
            if not call.write_key or call.attempts or not (found := calls.possibly_done(tx, call.write_key)):
                return []
            kin = [run.id for run in runs.kin(tx, self.run)]
        return still_binding(found, self.settings, call.proposal_key, [self.run.id, *kin], call.created_at)

    def commit(self, transition: Transition) -> JobResult | None:
        """Commit a transition. If anything else has moved the call, the job starts again instead."""

        def if_unmoved(tx: Transaction, state: RunState) -> JobResult | None:
            if state.call(self.call.id) != self.call:
                raise NotNow
            return transition(tx, state)

        result = self.run_job.commit(if_unmoved)
        self.call = self.run_job.state.call(self.call.id)
        return result

    def end(
        self, transition: Callable[[Transaction, RunState], object], result: JobResult | None = None
    ) -> JobResult:
        """Commit a change, and end the job with this result, which is `Done` by default."""
        ending = result or Done()

        def with_result(tx: Transaction, state: RunState) -> JobResult:
            transition(tx, state)
            return ending

        self.commit(with_result)
        return ending

    def contract_of(self, tool: str) -> Contract:
        """Return the pinned contract, if it is still offered. Raises `SourceUnavailable` or `Withheld`."""
        if self.tenant.tools[tool].is_built_in:
            return BUILT_INS[tool].contract
        source = self.tenant.tools[tool].source
        ask = partial(
            ask_source, self.config, self.sources.pool, self.lease.tenant_id, source, self.run.person
        )
        asked = ask(only=tool)
        if not isinstance(offer := asked[self.tenant.remote_name(tool)], Contract):
            raise SourceUnavailable(offer)
        pin = self.run_job.pins([tool]).get(tool)
        if pin is None or pin.usable is None or pin.usable.digest != offer.digest:
            offers = {**ask(), **asked}  # its other tools may have changed too
            with self.runtime.ledger.write(self.lease.tenant_id) as tx:
                store_offers(tx, source, offers)
                if pins.of_tools(tx, self.tenant, [tool])[tool].offered is None:
                    return offer
            raise Withheld(withheld(tool))
        return offer

    def _files_named_in(self, arguments: JsonObject) -> dict[str, bytes]:
        """Load the run's own files whose handles are among the arguments."""
        values = [
            item for value in arguments.values() for item in (value if isinstance(value, list) else [value])
        ]
        named = {
            file_id: handle for file_id, handle in handles_of(self.run_job.state).items() if handle in values
        }
        if not named:
            return {}
        with self.runtime.ledger.read(self.lease.tenant_id) as tx:
            found = {handle: files.original(tx, self.run, file_id) for file_id, handle in named.items()}
        return {handle: data for handle, data in found.items() if data is not None}

    def invoke(
        self,
        tool: str,
        arguments: JsonObject,
        on_late: Callable[[Outcome], None] | None = None,
        key: str | None = None,
        most_seconds: float | None = None,
    ) -> Outcome:
        """Send one call, under this job's idempotency key unless another is given."""
        tenant_id, settings, slots = self.lease.tenant_id, self.tenant.tools[tool], self.sources.slots
        key = key or self.call.idempotency_key or self.call.id
        keeps_a_thread = self.tenant.sources[settings.source].python is not None

        def ended_late(outcome: Outcome) -> None:
            try:
                if on_late:
                    on_late(outcome)
            finally:
                if keeps_a_thread:
                    slots.give_back(tenant_id, settings.source)

        with spans.timed(spans.tool_span(tool, self.call.id)) as span:
            outcome = self.sources.pool.get(self.config, tenant_id, settings.source, self.run.person).call(
                Invocation(
                    name=self.tenant.remote_name(tool),
                    # A Python tool may change what it is given, and the run's state is shared.
                    arguments=deepcopy(with_idempotency_key(arguments, settings, key)),
                    person=self.run.person,
                    run_id=self.run.id,
                    is_write=settings.effect != "read",
                    idempotency_key=key,
                    timeout=min(settings.timeout.total_seconds(), most_seconds or math.inf),
                    files=self._files_named_in(arguments),
                    on_late_outcome=ended_late if on_late or keeps_a_thread else None,
                )
            )
            span.error = _SPAN_ERRORS.get(type(outcome))
        if keeps_a_thread and isinstance(outcome, Uncertain) and not outcome.ended:
            slots.take_another(tenant_id, settings.source)
        return outcome
