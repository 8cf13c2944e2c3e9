"""A Celery worker on threads, with its sweeper, its lease renewals and its heartbeat."""

import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import structlog
from celery.worker import WorkController, state

from sayso.db import Ledger, heartbeats, jobs
from sayso.db.engine import DatabaseUnavailable
from sayso.models import Task, WakeUp
from sayso.queue.broker import Broker, PromptConsumer
from sayso.queue.leases import Leases
from sayso.queue.scheduler import Scheduler

log = structlog.get_logger()

_SWEEP_INTERVAL = 0.25
_CHORE_PATIENCE = 5
_BEATS_BEFORE_LAPSING = 3
_CONSUMER = "celery"


class Worker:
    def __init__(self, ledger: Ledger, broker: Broker, leases: Leases, threads: int) -> None:
        self.failed = False
        self.broker = broker
        self._ledger = ledger
        self._leases = leases
        self._queues = sorted({task.queue for task in leases.tasks})
        self._shares = leases.shares
        self.scheduler = Scheduler()
        self._name = f"sayso-{secrets.token_hex(4)}@{socket.gethostname()}"
        self._threads = threads
        self._beating, self._has_beaten = threading.Lock(), False
        for task in leases.tasks:
            broker.app.task(name=task.value, shared=False, lazy=False)(self._celery_task(task))
        self._celery = WorkController(
            app=broker.app,
            hostname=self._name,
            pool_cls="threads",
            consumer_cls=PromptConsumer,
            concurrency=threads,
            queues=[queue.value for queue in self._queues],
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )

    def start(self) -> None:
        """One worker at a time in a process: Celery's stop flag and default app are global."""
        # An earlier consumer sees the flag only between polls. Lower it sooner, and that one stays.
        for thread in threading.enumerate():
            if thread.name == _CONSUMER:
                thread.join(_CHORE_PATIENCE)
        state.should_stop = None
        threading.Thread(target=self._consume, name=_CONSUMER, daemon=True).start()
        self.scheduler.repeat("sweeper", self._sweep, _SWEEP_INTERVAL)
        self.scheduler.repeat("leases", self._leases.renew, self._leases.renewal_interval)
        self.scheduler.repeat("heartbeat", self._beat, self._leases.renewal_interval)

    def stop(self, patience: float) -> None:
        """Take no more work, and give what is under way this long to finish."""
        log.info("draining")
        self._shares.close()
        state.should_stop = 0
        with self._beating, suppress(*DatabaseUnavailable):  # without the database, the row lapses by itself
            heartbeats.leave(self._ledger, self._name)
        self._shares.wait_until_idle(patience)
        self.scheduler.stop(_CHORE_PATIENCE)

    def _consume(self) -> None:
        try:
            self._celery.start()
        finally:
            if not self._shares.closed:
                # Staying up would mean accepting runs that nobody works on.
                log.error("the Celery consumer ended by itself")
                self.failed = True
                os.kill(os.getpid(), signal.SIGTERM)

    def _celery_task(self, task: Task) -> Callable[..., None]:
        def wake_up(tenant_id: str, subject: str, run_id: str | None = None) -> None:
            self._shares.run(WakeUp(tenant_id, task, subject, run_id=run_id))

        return wake_up

    def _sweep(self) -> None:
        with self._ledger.across_tenants() as connection:
            neglected = jobs.neglected_queues(connection)
        # Only our own queues, or one that nobody consumes would fill with copies.
        for tenant_id, queue in neglected:
            if queue in self._queues:
                with self._ledger.write(tenant_id, queueing=False) as tx:
                    jobs.reopen_window(tx, queue)

    def _beat(self) -> None:
        """Tell the ledger that this worker is taking work, so that a queue with no worker can be named."""
        good_for_ms = int(self._leases.renewal_interval * _BEATS_BEFORE_LAPSING * 1000)
        with self._beating:
            if self._shares.closed:
                return
            if not self._has_beaten:
                # A killed worker leaves its row, and whichever replaces it clears that away.
                heartbeats.forget_lapsed(self._ledger)
                self._has_beaten = True
            busy = self._shares.busy
            heartbeats.beat(self._ledger, self._name, self._queues, self._threads, busy, good_for_ms)
