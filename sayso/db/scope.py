"""Tenant scope by construction.

A transaction belongs to one tenant, and runs only statements that were started here, which
already carry the tenant's condition. Forgetting it is an error on first use, not a leak.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, overload

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.base import Executable

from sayso.db import storage
from sayso.db.prepared import Prepared, Rows
from sayso.db.tables import NOW

if TYPE_CHECKING:
    from sayso.db.pipeline import Pipeline

Statement = TypeVar("Statement", bound=Executable)

_MARK = "sayso_scoped"
_TENANT = sa.bindparam("scope_tenant", type_=sa.Text)
_LOCK = sa.text("SELECT pg_advisory_xact_lock(hashtext(:tenant), hashtext(:name))")
_TRY_LOCK = sa.text("SELECT pg_try_advisory_xact_lock(hashtext(:tenant), hashtext(:name))")
_READ_CLOCK = Prepared(sa.select(NOW), sa.select(NOW))


def _marked(statement: Statement) -> Statement:
    return statement.execution_options(**{_MARK: True})


def select(table: sa.Table, *columns: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
    chosen = sa.select(*(columns or table.columns)).select_from(table)
    return _marked(chosen.where(table.c.tenant == _TENANT))


def insert(table: sa.Table) -> sa.Insert:
    return _marked(sa.insert(table).values(tenant=_TENANT))


def update(table: sa.Table) -> sa.Update:
    return _marked(sa.update(table).where(table.c.tenant == _TENANT))


def delete(table: sa.Table) -> sa.Delete:
    return _marked(sa.delete(table).where(table.c.tenant == _TENANT))


@lru_cache(maxsize=256)
def by_hand(sql: str) -> sa.TextClause:
    """For what only one dialect can say. It has to apply `:scope_tenant` itself."""
    if f":{_TENANT.key}" not in sql:
        raise TypeError(f"Hand-written SQL must stay within :{_TENANT.key}.")
    return _marked(sa.text(sql))


class Upsert:
    """An insert that changes the existing row instead. Each dialect has its own class for it."""

    def __init__(
        self, table: sa.Table, key: Sequence[str], new: Mapping[str, Any], existing: Mapping[str, Any]
    ) -> None:
        self.by_dialect: dict[str, Executable] = {}
        for name, start in (("postgresql", postgresql.insert), ("sqlite", sqlite.insert)):
            statement = start(table).values(tenant=_TENANT, **new)
            self.by_dialect[name] = _marked(
                statement.on_conflict_do_update(index_elements=["tenant", *key], set_=existing)
            )


def prepared(statement: Executable | Upsert, *, postgresql: Executable | None = None) -> Prepared:
    """For a module's constant that every run uses. `postgresql` is what to say there instead."""
    return Prepared(
        _checked(statement, "sqlite"), _checked(statement if postgresql is None else postgresql, "postgresql")
    )


def _checked(statement: Executable | Upsert, dialect: str) -> Executable:
    if isinstance(statement, Upsert):
        return statement.by_dialect[dialect]
    if not statement.get_execution_options().get(_MARK):
        raise TypeError("Build statements with sayso.db.scope, so that they stay within a tenant.")
    return statement


def _pipeline_on(connection: sa.Connection, writing: bool) -> "Pipeline":
    from sayso.db.pipeline import Pipeline  # its driver takes 10 MB, which the embedded set-up is spared

    return Pipeline(connection, writing=writing)


class Transaction:
    """One tenant's transaction. Its statements run in order, though a prepared one may be sent later."""

    def __init__(self, connection: sa.Connection, tenant_id: str, *, writing: bool = False) -> None:
        self._connection = connection
        self.dialect = connection.dialect.name
        self._pipeline = _pipeline_on(connection, writing) if self.dialect == "postgresql" else None
        self._writing = writing
        self._has_savepoint = False
        self.tenant_id = tenant_id
        self.stirred_queues: set[str] = set()
        """Queues that may have gained due work, or room for it."""
        self.after_commit: list[Callable[[], None]] = []
        """For telemetry only: a crash loses it."""

    def savepoint(self) -> sa.NestedTransaction:
        # From here on nothing waits to be sent, or it could land on the wrong side of a rollback.
        self._has_savepoint = True
        return self._caught_up().begin_nested()

    @overload
    def run(self, statement: Prepared, /, **values: Any) -> Rows: ...

    @overload
    def run(self, statement: Executable | Upsert, /, **values: Any) -> sa.CursorResult[*tuple[Any, ...]]: ...

    def run(self, statement: Prepared | Executable | Upsert, /, **values: Any) -> Any:
        values[_TENANT.key] = self.tenant_id
        if not isinstance(statement, Prepared):
            return self._caught_up().execute(_checked(statement, self.dialect), values)
        if statement.writes and not self._writing:
            raise TypeError("A change needs `Ledger.write`.")
        if self._pipeline is None:
            result = self._connection.execute(statement.for_sqlite, values)
            return Rows().fill(result.all() if result.returns_rows else (), result.rowcount)
        rows = self._pipeline.add(statement, values)
        if self._has_savepoint:
            self._pipeline.send()
        return rows

    def run_each(self, statement: Prepared | Executable | Upsert, rows: Sequence[Mapping[str, Any]]) -> None:
        if isinstance(statement, Prepared):
            for row in rows:
                self.run(statement, **row)
        elif rows:
            scoped_rows = [{**row, _TENANT.key: self.tenant_id} for row in rows]
            self._caught_up().execute(_checked(statement, self.dialect), scoped_rows)

    def now(self) -> int:
        return int(self.run(_READ_CLOCK).all()[0][0])

    def storage(self) -> str:
        """Return the name of the storage, which a restore changes."""
        return storage.identity(self._caught_up())

    def lock(self, name: str) -> None:
        """Hold one of the tenant's named locks until commit. SQLite has a single writer already."""
        if self.dialect == "postgresql":
            self._caught_up().execute(_LOCK, {"tenant": self.tenant_id, "name": name})

    def try_lock(self, name: str) -> bool:
        """As `lock`, but False instead of waiting."""
        if self.dialect != "postgresql":
            return True
        return bool(
            self._caught_up().execute(_TRY_LOCK, {"tenant": self.tenant_id, "name": name}).scalar_one()
        )

    @contextmanager
    def reading_indexes(self) -> Iterator[None]:
        """For a count that an index has in order. Over most of a table, PostgreSQL would scan and hash."""
        if self.dialect != "postgresql":
            yield
            return
        self._caught_up().exec_driver_sql("SET LOCAL enable_seqscan = off")
        yield
        self._caught_up().exec_driver_sql("SET LOCAL enable_seqscan TO DEFAULT")

    def commit(self) -> None:
        """Only `Ledger.write` calls this. Every commit of the ledger passes through here."""
        if self._pipeline:
            self._pipeline.send(commit=True)
        self._connection.commit()

    def _caught_up(self) -> sa.Connection:
        if self._pipeline:
            self._pipeline.send()
        return self._connection
