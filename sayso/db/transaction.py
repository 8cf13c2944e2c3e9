"""One tenant's transaction."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.base import Executable

from sayso.db import scope, storage
from sayso.db.engine import DriverRows, run_in_transaction, send_begin
from sayso.db.tables import NOW
from sayso.models import Queue, WakeUp

_LOCK = sa.text("SELECT pg_advisory_xact_lock(hashtext(:tenant), hashtext(:name))")
_SHARE_LOCK = sa.text("SELECT pg_advisory_xact_lock_shared(hashtext(:tenant), hashtext(:name))")
_LOCK_PARTS = sa.text(
    "SELECT CASE WHEN is_part THEN pg_advisory_xact_lock(hashtext(:tenant), key) "
    "ELSE pg_advisory_xact_lock_shared(hashtext(:tenant), key) END "
    "FROM (SELECT false AS is_part, hashtext(:name) AS key UNION ALL "
    "SELECT true, hashtext(part) FROM unnest(CAST(:parts AS text[])) AS part ORDER BY 1, 2) AS in_order"
)
# By default, PostgreSQL has room for 64 locks for each connection that it allows, and pools that room.
_MOST_PARTS = 128
_TRY_LOCK = sa.text("SELECT pg_try_advisory_xact_lock(hashtext(:tenant), hashtext(:name))")
_READ_CLOCK = sa.select(NOW)


class Transaction:
    """It takes a connection only at its first statement, so a task can do its slow work before that."""

    def __init__(
        self, tenant_id: str, dialect: str, connect: Callable[[], sa.Connection], *, writing: bool = True
    ) -> None:
        self.tenant_id = tenant_id
        self.dialect = dialect
        self.connection: sa.Connection | None = None
        self.flushes: list[Callable[[], None]] = []
        """Each writes a locked run's pending rows. They run before any statement, which must see those."""
        self.due_jobs: list[WakeUp] = []
        """The jobs that it has made due now, which the committing worker may take for itself."""
        self.stirred_queues: set[Queue] = set()
        """Queues that may have gained due work, or room for it."""
        self.changed_names: set[str] = set()
        """What is announced to runs' watchers after the commit. See `changes.names_of`."""
        self.after_commit: list[Callable[[], None]] = []
        """A crash loses it, so it is only for telemetry, caches and starting leased jobs."""
        self._connect = connect
        self._writing = writing

    def run(
        self, statement: Executable | scope.Upsert, /, **values: Any
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        values[scope.TENANT.key] = self.tenant_id
        statement = self._checked(statement)
        streams = "yield_per" in statement.get_execution_options()
        return (self._begun() if streams else self._connected()).execute(statement, values)

    def run_compiled(self, sql: str, parameters: tuple[Any, ...]) -> DriverRows:
        """Run a statement that a `Batch` has compiled."""
        return run_in_transaction(self._connected(), sql, parameters)

    def run_each(self, statement: Executable | scope.Upsert, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            scoped_rows = [{**row, scope.TENANT.key: self.tenant_id} for row in rows]
            self._connected().execute(self._checked(statement), scoped_rows)

    def for_tenant(self, tenant_id: str) -> "Transaction":
        """Return the same database transaction in another scope. It is for rows that all tenants share."""
        return Transaction(tenant_id, self.dialect, self._connected, writing=self._writing)

    def savepoint(self) -> sa.NestedTransaction:
        return self._connected().begin_nested()

    def now(self) -> int:
        return int(self._connected().execute(_READ_CLOCK).scalar_one())

    def storage(self) -> str:
        """Return the name of the storage, which a restore changes."""
        return storage.identity(self._connected())

    def lock(self, name: str, *, shared: bool = False) -> None:
        """Hold one of the tenant's named locks until commit. SQLite has a single writer already."""
        connection = self._connected()
        if self.dialect == "postgresql":
            connection.execute(_SHARE_LOCK if shared else _LOCK, {"tenant": self.tenant_id, "name": name})

    def lock_parts(self, name: str, parts: Collection[str]) -> None:
        """Share the lock `name`, and take its `parts` in a fixed order. For too many, take `name` whole."""
        if self.dialect != "postgresql" or len(parts) > _MOST_PARTS:
            self.lock(name)
        else:
            self._connected().execute(
                _LOCK_PARTS, {"tenant": self.tenant_id, "name": name, "parts": [*parts]}
            )

    def try_lock(self, name: str) -> bool:
        """Take a lock as `lock` does, but return False instead of waiting."""
        connection = self._connected()
        if self.dialect != "postgresql":
            return True
        return bool(connection.execute(_TRY_LOCK, {"tenant": self.tenant_id, "name": name}).scalar_one())

    @contextmanager
    def reading_indexes(self) -> Iterator[None]:
        """Keep PostgreSQL to an index that has a count in order."""
        if self.dialect != "postgresql":
            yield
            return
        self._begun().exec_driver_sql("SET LOCAL enable_seqscan = off")
        yield
        self._connected().exec_driver_sql("SET LOCAL enable_seqscan TO DEFAULT")

    def _checked(self, statement: Executable | scope.Upsert) -> Executable:
        statement = scope.checked(statement, self.dialect)
        if statement.is_dml and not self._writing:
            raise TypeError("A change needs `Ledger.write`.")
        return statement

    def _begun(self) -> sa.Connection:
        """Return the connection inside a transaction block, which a plain read on PostgreSQL does without."""
        connection = self._connected()
        if connection.get_execution_options().get("sayso_begin", "") is None:
            send_begin(connection.execution_options(sayso_begin="BEGIN"), "BEGIN")
        return connection

    def _connected(self) -> sa.Connection:
        if self.connection is None:
            self.connection = self._connect()
        if flushes := self.flushes:
            self.flushes = []  # their own statements come this way too
            try:
                for flush in flushes:
                    flush()
            finally:
                self.flushes = flushes
        return self.connection
