"""Runs a handler under a lease, and keeps this process's leases alive."""

import threading
from collections import defaultdict
from collections.abc import Callable
from contextvars import copy_context

import structlog
from structlog.contextvars import bind_contextvars

from sayso.config.values import milliseconds
from sayso.db import jobs
from sayso.db.engine import DatabaseUnavailable, cause
from sayso.errors import FencedOut
from sayso.logs import fault
from sayso.models.job import Lease, WakeUp
from sayso.queue.claims import Claims
from sayso.runtime import Runtime
from sayso.times import backoff

log = structlog.get_logger()

Handler = Callable[[Lease], None]
"""It ends by finishing, releasing or deferring the lease, in the transaction that stores its result."""


class Leases:
    def __init__(self, runtime: Runtime) -> None:
        self._ledger = runtime.ledger
        self._length = milliseconds(runtime.settings.lease)
        self._held: set[Lease] = set()
        self._lock = threading.Lock()
        self._claims = Claims(self._ledger, self._length)

    @property
    def renewal_interval(self) -> float:
        return self._length / 3000

    def perform(self, wake_up: WakeUp, handler: Handler) -> None:
        try:
            lease = self._claims.claim(wake_up)
        except DatabaseUnavailable as error:
            _report_outage(wake_up, error)
        else:
            if lease:
                self.carry_out(lease, handler)

    def carry_out(self, lease: Lease, handler: Handler) -> None:
        """For a lease that has just been claimed."""
        try:
            # What a task says of itself, for logs and traces, must not pass to the thread's next.
            copy_context().run(self._handle, lease, handler)
        except DatabaseUnavailable as error:
            _report_outage(lease, error)

    def renew(self) -> None:
        holders = defaultdict(list)
        with self._lock:
            for lease in self._held:
                holders[lease.tenant_id].append(lease.holder)
        for tenant_id, held in holders.items():
            with self._ledger.write(tenant_id, queueing=False) as tx:
                jobs.renew(tx, held, self._length)

    def _handle(self, lease: Lease, handler: Handler) -> None:
        bind_contextvars(**_about(lease))
        try:
            with self._lock:
                self._held.add(lease)
            try:
                handler(lease)
            finally:
                with self._lock:
                    self._held.discard(lease)
        except FencedOut:
            log.info("lease lost; this worker's result was dropped")
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the work must come due again
            if isinstance(error, DatabaseUnavailable):
                log.warning("database unavailable in mid-task", cause=cause(error), losses=lease.losses)
            else:
                log.error("task failed", fault=fault(error), losses=lease.losses)
            with self._ledger.write(lease.tenant_id) as tx:
                jobs.abandon(tx, lease, backoff(lease.losses + 1, first=0.5, longest=60))


def _about(wake_up: WakeUp) -> dict[str, str]:
    return {"tenant": wake_up.tenant_id, "task": wake_up.task.value, "subject": wake_up.subject}


def _report_outage(wake_up: WakeUp, error: Exception) -> None:
    log.warning("database unavailable; the work will be due again", **_about(wake_up), cause=cause(error))
