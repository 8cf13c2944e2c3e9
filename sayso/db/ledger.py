"""Transactions on the ledger, and the wake-ups that follow a commit."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import sqlalchemy as sa

from sayso.db import jobs
from sayso.db.engine import POOL_SIZE
from sayso.db.scope import Transaction
from sayso.models.job import WakeUp


class Ledger:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.publish: Callable[[Sequence[WakeUp]], None] | None = None
        """Unset in a process with no broker. Its work waits for a worker's sweep."""
        self._shares: dict[str, threading.Semaphore] = {}
        self._reading = engine.execution_options(sayso_reading=True)
        # SQLite's own busy handler polls, so threads of one process queue here instead.
        self._writer: AbstractContextManager[object] = (
            threading.Lock() if engine.dialect.name == "sqlite" else nullcontext()
        )

    @contextmanager
    def read(self, tenant_id: str) -> Iterator[Transaction]:
        with self._share_of(tenant_id), self._reading.connect() as connection:
            yield Transaction(connection, tenant_id)

    @contextmanager
    def snapshot(self, tenant_id: str) -> Iterator[Transaction]:
        """A read whose statements all see one moment, as any read does on SQLite."""
        with self._share_of(tenant_id), self._reading.connect() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield Transaction(connection, tenant_id)

    @contextmanager
    def write(self, tenant_id: str, *, queueing: bool = True) -> Iterator[Transaction]:
        """Commit, and only then publish. A wake-up lost between the two is sent again by a sweep.

        One thread renews leases for every tenant, so it must not queue behind any one tenant's work.
        """
        publish = self.publish
        with (
            self._share_of(tenant_id) if queueing else nullcontext(),
            self._writer,
            self.engine.begin() as connection,
        ):
            tx = Transaction(connection, tenant_id, writing=True)
            yield tx
            published = jobs.fill_windows(tx) if publish else list
            tx.commit()
        if publish and (wake_ups := published()):
            publish(wake_ups)
        for report in tx.after_commit:
            report()

    @contextmanager
    def across_tenants(self) -> Iterator[sa.Connection]:
        """For the few reads that come before any tenant is known: a token's owner, and who has due work."""
        with self._reading.connect() as connection:
            yield connection

    def _share_of(self, tenant_id: str) -> threading.Semaphore:
        """A busy tenant's threads queue here, so that one connection is always left for the others."""
        return self._shares.get(tenant_id) or self._shares.setdefault(
            tenant_id, threading.Semaphore(POOL_SIZE - 1)
        )
