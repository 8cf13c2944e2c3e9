"""Opens transactions on the ledger, commits them, and publishes the wake-ups that follow."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, Literal

import sqlalchemy as sa

from sayso.db import jobs, runs
from sayso.db.batch import Batch, Results
from sayso.db.changes import Changes
from sayso.db.engine import POOL_SIZE, committing_on_driver, run_on_driver
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject
from sayso.models import WakeUp

CommitHook = Callable[[Literal["before", "after"]], None]


class Ledger:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.publish: Callable[[Sequence[WakeUp]], None] | None = None
        """Unset in a process with no broker. Its work waits for a worker's sweep."""
        self.commit_hook: CommitHook = lambda _moment: None
        """Called on both sides of every commit, so that a test can crash or freeze a worker there."""
        self.changes = Changes(self._versions)
        self._dialect = engine.dialect.name
        self._on_driver = partial(run_on_driver, engine)
        # A busy tenant's threads queue here, so that one connection is always left for the others.
        self._shares: dict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(POOL_SIZE - 1))
        sqlite = self._dialect == "sqlite"
        # On PostgreSQL, a statement with no BEGIN commits by itself.
        self._reading = engine.execution_options(sayso_begin="BEGIN" if sqlite else None)
        self._snapshots = (
            self._reading
            if sqlite
            else engine.execution_options(sayso_begin="BEGIN ISOLATION LEVEL REPEATABLE READ")
        )
        # SQLite's own busy handler polls, so threads of one process queue here instead.
        self._writer: AbstractContextManager[object] = threading.Lock() if sqlite else nullcontext()

    def read(self, tenant_id: str) -> AbstractContextManager[Transaction]:
        return self._read(tenant_id, self._reading)

    def snapshot(self, tenant_id: str) -> AbstractContextManager[Transaction]:
        """Open a read whose statements all see one moment, as any read does on SQLite."""
        return self._read(tenant_id, self._snapshots)

    @contextmanager
    def write(self, tenant_id: str, *, queueing: bool = True) -> Iterator[Transaction]:
        """Commit, and only then publish. A wake-up lost between the two is sent again by a sweep.

        One thread renews leases for every tenant, so it must not be `queueing` behind any one tenant's work.
        """
        with ExitStack() as held:

            def connect() -> sa.Connection:
                if queueing:
                    held.enter_context(self._shares[tenant_id])
                held.enter_context(self._writer)
                (connection := held.enter_context(self.engine.connect())).begin()
                return connection

            tx = Transaction(tenant_id, self._dialect, connect)
            yield tx
            if tx.connection is None:
                return
            wake_ups = jobs.fill_windows(tx) if self.publish else []
            self.commit_hook("before")
            tx.connection.commit()
        self.commit_hook("after")
        self.changes.announce(tx.changed_names)
        self.announce(wake_ups)
        for report in tx.after_commit:
            report()

    def write_batch(self, tenant_id: str, batch: Batch, values: JsonObject) -> Results | None:
        """Commit one batch by itself. On PostgreSQL that is a single statement, with no BEGIN or COMMIT."""
        with self._shares[tenant_id], self._writer:
            self.commit_hook("before")
            with committing_on_driver(self.engine) as execute:
                results = batch.run_by(execute, self._dialect, tenant_id, values)
        self.commit_hook("after")
        return results

    def read_batch(self, tenant_id: str, batch: Batch, **values: Any) -> Results | None:
        """Run a batch that only reads, with no transaction. It is for the reads of every request."""
        with self._shares[tenant_id]:
            return batch.run_by(self._on_driver, self._dialect, tenant_id, values)

    def announce(self, wake_ups: Sequence[WakeUp]) -> None:
        """Send the wake-ups of jobs that a commit has marked as published."""
        if self.publish and wake_ups:
            self.publish(wake_ups)

    @contextmanager
    def across_tenants(self) -> Iterator[sa.Connection]:
        """Connect for the few reads that come before any tenant is known, such as the due work of all."""
        with self._reading.begin() as connection:
            yield connection

    def _versions(self, tenant_id: str, run_ids: Collection[str]) -> dict[str, int]:
        with self.read(tenant_id) as tx:
            return runs.versions(tx, run_ids)

    @contextmanager
    def _read(self, tenant_id: str, engine: sa.Engine) -> Iterator[Transaction]:
        with ExitStack() as held:

            def connect() -> sa.Connection:
                held.enter_context(self._shares[tenant_id])
                # It ends in a commit, since a rollback makes psycopg forget its prepared statements.
                return held.enter_context(engine.begin())

            yield Transaction(tenant_id, self._dialect, connect, writing=False)
