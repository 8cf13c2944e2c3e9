"""Tenant scope by construction.

A transaction belongs to one tenant, and runs only statements that were started here, which
already carry the tenant's condition. Forgetting it is an error on first use, not a leak.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.base import Executable

from sayso.ledger.tables import NOW

Statement = TypeVar("Statement", bound=Executable)

_MARK = "sayso_scoped"
_TENANT = sa.bindparam("scope_tenant", type_=sa.Text)
_LOCK = sa.text("SELECT pg_advisory_xact_lock(hashtext(:tenant), hashtext(:name))")
_TRY_LOCK = sa.text("SELECT pg_try_advisory_xact_lock(hashtext(:tenant), hashtext(:name))")
_READ_CLOCK = sa.select(NOW)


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


class Tx:
    """One tenant's transaction."""

    def __init__(self, connection: sa.Connection, tenant: str) -> None:
        self._connection = connection
        self.tenant = tenant
        self.stirred_queues: set[str] = set()
        """Queues that may have gained due work, or room for it."""
        self.after_commit: list[Callable[[], None]] = []
        """For telemetry only: a crash loses it."""

    @property
    def dialect(self) -> str:
        return self._connection.dialect.name

    def savepoint(self) -> sa.NestedTransaction:
        return self._connection.begin_nested()

    def run(self, statement: Executable | Upsert, /, **values: Any) -> sa.CursorResult[*tuple[Any, ...]]:
        return self._connection.execute(self._checked(statement), {**values, _TENANT.key: self.tenant})

    def run_each(self, statement: Executable | Upsert, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            scoped_rows = [{**row, _TENANT.key: self.tenant} for row in rows]
            self._connection.execute(self._checked(statement), scoped_rows)

    def now(self) -> int:
        return int(self._connection.execute(_READ_CLOCK).scalar_one())

    def lock(self, name: str) -> None:
        """Hold one of the tenant's named locks until commit. SQLite has a single writer already."""
        if self._connection.dialect.name == "postgresql":
            self._connection.execute(_LOCK, {"tenant": self.tenant, "name": name})

    def try_lock(self, name: str) -> bool:
        """As `lock`, but False instead of waiting."""
        if self._connection.dialect.name != "postgresql":
            return True
        return bool(self._connection.execute(_TRY_LOCK, {"tenant": self.tenant, "name": name}).scalar_one())

    def _checked(self, statement: Executable | Upsert) -> Executable:
        if isinstance(statement, Upsert):
            return statement.by_dialect[self._connection.dialect.name]
        if not statement.get_execution_options().get(_MARK):
            raise TypeError("Build statements with sayso.ledger.scope, so that they stay within a tenant.")
        return statement
