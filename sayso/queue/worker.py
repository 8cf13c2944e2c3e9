"""A Celery worker on threads, with the sweeper and the lease renewals that it needs."""

import secrets
import socket
import threading
from collections.abc import Callable, Mapping

import structlog
from celery.worker import WorkController, state

from sayso.ledger import work
from sayso.ledger.engines import DatabaseUnavailable, cause
from sayso.ledger.work import Task, WakeUp
from sayso.logs import fault
from sayso.queue.broker import Broker
from sayso.queue.leases import Handler, Leases
from sayso.runtime import Runtime

log = structlog.get_logger()

_SWEEP_INTERVAL = 0.25


class Worker:
    def __init__(
        self, runtime: Runtime, broker: Broker, handlers: Mapping[Task, Handler], threads: int
    ) -> None:
        self._ledger = runtime.ledger
        self._leases = Leases(runtime)
        self._queues = {task.queue for task in handlers}
        self._draining = threading.Event()
        self._stopped = threading.Event()
        self._busy = 0
        self._idle = threading.Condition()
        for task, handler in handlers.items():
            broker.app.task(name=task.value, shared=False, lazy=False)(self._celery_task(task, handler))
        self._celery = WorkController(
            app=broker.app,
            hostname=f"sayso-{secrets.token_hex(4)}@{socket.gethostname()}",
            pool_cls="threads",
            concurrency=threads,
            queues=sorted(queue.value for queue in self._queues),
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        self._consumer = threading.Thread(target=self._celery.start, name="celery", daemon=True)

    def start(self) -> None:
        state.should_stop = None
        self._consumer.start()
        self.repeat("sweeper", self._sweep, _SWEEP_INTERVAL)
        self.repeat("leases", self._leases.renew, self._leases.renewal_interval)

    @property
    def alive(self) -> bool:
        return self._consumer.is_alive()

    def stop(self, patience: float) -> bool:
        """Take no more work, and let what is under way finish. Return whether it all did."""
        with self._idle:
            log.info("draining", tasks=self._busy)
            self._draining.set()
            state.should_stop = 0
            drained = self._idle.wait_for(lambda: not self._busy, patience)
        self._stopped.set()
        return drained

    def _celery_task(self, task: Task, handler: Handler) -> Callable[[str, str], None]:
        def wake_up(tenant: str, subject: str) -> None:
            with self._idle:
                if self._draining.is_set():
                    return
                self._busy += 1
            try:
                self._leases.perform(WakeUp(tenant, task, subject), handler)
            finally:
                with self._idle:
                    self._busy -= 1
                    self._idle.notify_all()

        return wake_up

    def _sweep(self) -> None:
        with self._ledger.across_tenants() as connection:
            neglected = work.neglected_queues(connection)
        # Only our own queues, or one that nobody consumes would fill with copies.
        for tenant, queue in neglected:
            if queue in self._queues:
                with self._ledger.write(tenant) as tx:
                    work.reopen_window(tx, queue)

    def repeat(self, name: str, chore: Callable[[], None], interval: float) -> None:
        """Do the chore on a thread of its own, until the worker has stopped."""

        def loop() -> None:
            while not self._stopped.is_set():
                pause = interval
                try:
                    chore()
                except DatabaseUnavailable as error:
                    log.warning("database unavailable", chore=name, cause=cause(error))
                    pause = 1
                except Exception as error:  # noqa: BLE001 - the thread has to outlive any one round
                    log.error("chore failed", chore=name, fault=fault(error))
                self._stopped.wait(pause)

        threading.Thread(target=loop, name=name, daemon=True).start()
