"""Builds statements that stay within one tenant.

A transaction belongs to one tenant, and runs only statements that were started here, which already
carry the tenant's condition. Forgetting it is an error on first use, not a leak.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.base import Executable

Statement = TypeVar("Statement", bound=Executable)

TENANT = sa.bindparam("scope_tenant", type_=sa.Text)
_MARK = "sayso_scoped"
_INSERTS: dict[str, Any] = {"postgresql": postgresql.insert, "sqlite": sqlite.insert}


def mark(statement: Statement) -> Statement:
    """Declare that a statement reads no table, or is made of statements that were started here."""
    return statement.execution_options(**{_MARK: True})


def select(table: sa.Table, *columns: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
    chosen = sa.select(*(columns or table.columns)).select_from(table)
    return mark(chosen.where(table.c.tenant == TENANT))


def select_real(table: sa.Table, *columns: sa.ColumnElement[Any]) -> sa.Select[*tuple[Any, ...]]:
    """Select for a figure or a list, leaving out drills. The table's `info["real"]` tells them apart."""
    return select(table, *columns).where(table.info["real"])


def insert(table: sa.Table) -> sa.Insert:
    return mark(sa.insert(table).values(tenant=TENANT))


def insert_from(
    dialect: str, table: sa.Table, values: Mapping[str, Any], where: sa.ColumnElement[bool]
) -> Any:
    """Build the dialect's own `INSERT ... SELECT`, to which a conflict clause can be added."""
    rows = sa.select(TENANT, *values.values()).where(where)
    return mark(_INSERTS[dialect](table).from_select(["tenant", *values], rows))


def update(table: sa.Table) -> sa.Update:
    return mark(sa.update(table).where(table.c.tenant == TENANT))


def delete(table: sa.Table) -> sa.Delete:
    return mark(sa.delete(table).where(table.c.tenant == TENANT))


@lru_cache(maxsize=256)
def by_hand(sql: str) -> sa.TextClause:
    """Build a statement that only one dialect can say. It has to apply `:scope_tenant` itself."""
    if f":{TENANT.key}" not in sql:
        raise TypeError(f"Hand-written SQL must stay within :{TENANT.key}.")
    return mark(sa.text(sql))


class Upsert:
    """An insert that changes the existing row instead. Each dialect has its own class for it."""

    def __init__(
        self, table: sa.Table, key: Sequence[str], new: Mapping[str, Any], existing: Mapping[str, Any]
    ) -> None:
        self.by_dialect: dict[str, Executable] = {}
        for name, start in _INSERTS.items():
            statement = start(table).values(tenant=TENANT, **new)
            self.by_dialect[name] = mark(
                statement.on_conflict_do_update(index_elements=["tenant", *key], set_=existing)
            )


def checked(statement: Executable | Upsert, dialect: str) -> Executable:
    """Return the statement to run. Raises `TypeError` if it was not started here."""
    if isinstance(statement, Upsert):
        return statement.by_dialect[dialect]
    if not statement.get_execution_options().get(_MARK):
        raise TypeError("Build statements with sayso.db.scope, so that they stay within a tenant.")
    return statement
