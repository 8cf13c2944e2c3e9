"""Opens transactions on the ledger, commits them, and publishes the wake-ups that follow."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Literal

import sqlalchemy as sa

from sayso.db import jobs
from sayso.db.engine import POOL_SIZE
from sayso.db.transaction import Transaction
from sayso.models import WakeUp

CommitHook = Callable[[Literal["before", "after"]], None]


class Ledger:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.publish: Callable[[Sequence[WakeUp]], None] | None = None
        """Unset in a process with no broker. Its work waits for a worker's sweep."""
        self.commit_hook: CommitHook = lambda _moment: None
        """Called on both sides of every commit, so that a test can crash or freeze a worker there."""
        self._dialect = engine.dialect.name
        self._shares: dict[str, threading.Semaphore] = {}
        sqlite = self._dialect == "sqlite"
        # On PostgreSQL, a statement with no BEGIN commits by itself.
        self._reading = engine.execution_options(sayso_begin="BEGIN" if sqlite else None)
        self._one_statement = engine if sqlite else self._reading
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
    def write(
        self, tenant_id: str, *, queueing: bool = True, one_batch: bool = False
    ) -> Iterator[Transaction]:
        """Commit, and only then publish. A wake-up lost between the two is sent again by a sweep.

        One thread renews leases for every tenant, so it must not be `queueing` behind any one tenant's work.
        A transaction of `one_batch` is a single statement on PostgreSQL, with no BEGIN or COMMIT.
        """
        commits_itself = one_batch and self._one_statement is not self.engine
        with ExitStack() as held:

            def connect() -> sa.Connection:
                if queueing:
                    held.enter_context(self._share_of(tenant_id))
                held.enter_context(self._writer)
                if commits_itself:
                    self.commit_hook("before")
                return held.enter_context((self._one_statement if one_batch else self.engine).connect())

            tx = Transaction(tenant_id, self._dialect, connect)
            yield tx
            if tx.connection is None:
                return
            if self.publish:
                jobs.fill_windows(tx)
            if not commits_itself:
                self.commit_hook("before")
                tx.connection.commit()
        self.commit_hook("after")
        if self.publish and tx.published:
            self.publish(tx.published)
        for report in tx.after_commit:
            report()

    @contextmanager
    def across_tenants(self) -> Iterator[sa.Connection]:
        """Connect for the few reads that come before any tenant is known, such as a token's owner."""
        with self._reading.begin() as connection:
            yield connection

    @contextmanager
    def _read(self, tenant_id: str, engine: sa.Engine) -> Iterator[Transaction]:
        with ExitStack() as held:

            def connect() -> sa.Connection:
                held.enter_context(self._share_of(tenant_id))
                # It ends in a commit, since a rollback makes psycopg forget its prepared statements.
                return held.enter_context(engine.begin())

            yield Transaction(tenant_id, self._dialect, connect, writing=False)

    def _share_of(self, tenant_id: str) -> threading.Semaphore:
        """A busy tenant's threads queue here, so that one connection is always left for the others."""
        share = self._shares.get(tenant_id)
        return share or self._shares.setdefault(tenant_id, threading.Semaphore(POOL_SIZE - 1))
