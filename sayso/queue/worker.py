"""A Celery worker on threads, with the sweeper and the lease renewals that it needs."""

import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable

import structlog
from celery.worker import WorkController, state

from sayso.db import jobs
from sayso.db.engine import DatabaseUnavailable, cause
from sayso.db.ledger import Ledger
from sayso.logs import fault
from sayso.models.job import Task, WakeUp
from sayso.queue.broker import Broker
from sayso.queue.consumer import PromptConsumer
from sayso.queue.heartbeat import Heartbeat
from sayso.queue.leases import Leases

log = structlog.get_logger()

_SWEEP_INTERVAL = 0.25
_CHORE_PATIENCE = 5
_CONSUMER = "celery"


class Worker:
    def __init__(self, ledger: Ledger, broker: Broker, leases: Leases, threads: int) -> None:
        self.failed = False
        self._ledger = ledger
        self._leases = leases
        self._queues = {task.queue for task in leases.tasks}
        self._shares = leases.shares
        self._stopped = threading.Event()
        self._chores: list[threading.Thread] = []
        name = f"sayso-{secrets.token_hex(4)}@{socket.gethostname()}"
        self._heartbeat = Heartbeat(ledger, name, self._queues, threads, leases.renewal_interval)
        for task in leases.tasks:
            broker.app.task(name=task.value, shared=False, lazy=False)(self._celery_task(task))
        self._celery = WorkController(
            app=broker.app,
            hostname=name,
            pool_cls="threads",
            consumer_cls=PromptConsumer,
            concurrency=threads,
            queues=sorted(queue.value for queue in self._queues),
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
        self.repeat("sweeper", self._sweep, _SWEEP_INTERVAL)
        self.repeat("leases", self._leases.renew, self._leases.renewal_interval)
        self.repeat("heartbeat", lambda: self._heartbeat.beat(self._shares.busy), self._heartbeat.interval)

    def stop(self, patience: float) -> None:
        """Take no more work, and give what is under way this long to finish."""
        log.info("draining")
        self._shares.close()
        state.should_stop = 0
        self._heartbeat.end()
        self._shares.wait_until_idle(patience)
        self._stopped.set()
        # One that is mid-round would otherwise open a connection after the ledger has been closed.
        for chore in self._chores:
            chore.join(_CHORE_PATIENCE)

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

    def repeat(self, name: str, chore: Callable[[], bool | None], interval: float) -> None:
        """Do the chore on a thread of its own, until the worker has stopped. True asks for no pause."""

        def loop() -> None:
            while not self._stopped.is_set():
                pause = interval
                try:
                    if chore():
                        pause = 0
                except DatabaseUnavailable as error:
                    log.warning("database unavailable", chore=name, cause=cause(error))
                    pause = 1
                except Exception as error:  # noqa: BLE001 - the thread has to outlive any one round
                    log.error("chore failed", chore=name, fault=fault(error))
                self._stopped.wait(pause)

        self._chores.append(thread := threading.Thread(target=loop, name=name, daemon=True))
        thread.start()
