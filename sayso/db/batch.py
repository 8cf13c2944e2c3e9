"""Runs several statements as one on PostgreSQL, and one after another on SQLite.

On PostgreSQL they become the parts of a single `WITH` statement. The parts then share one snapshot, so
none sees another's changes, and no two may change the same row.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from sayso.db import scope
from sayso.db.engine import COMMIT_DURABLY, DriverRows, Execute
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject, compact

Rows = Sequence[JsonObject]
Results = dict[str, Rows]
Passed = sa.Select[*tuple[Any, ...]]
"""Selects the first column of the rows that a batch's guard has found."""
Parts = Callable[[str, Passed], Mapping[str, Any]]
"""Builds the statements, by name, for a dialect."""

_POSTGRESQL = postgresql.psycopg.dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
_SQLITE = sqlite.dialect(paramstyle="qmark")


class _Compiled:
    """A statement's SQL. SQLAlchemy would hash the whole statement at every use, to find it in its cache."""

    def __init__(self, statement: Any, dialect: sa.Dialect) -> None:
        compiled = statement.compile(dialect=dialect)
        self._sql: str = compiled.string
        self._order = compiled.positiontup or ()
        self._constants = {name: bind.value for bind, name in compiled.bind_names.items()}
        self._names = list(statement.exported_columns.keys())
        self._decoders = {
            name: decode
            for name, column in statement.exported_columns.items()
            if (decode := column.type.dialect_impl(dialect).result_processor(dialect, None))
        }

    def run(self, execute: Execute, values: JsonObject) -> DriverRows:
        return execute(self._sql, tuple(map((self._constants | values).__getitem__, self._order)))

    def rows(self, execute: Execute, values: JsonObject) -> Rows:
        rows = [dict(zip(self._names, row, strict=True)) for row in self.run(execute, values)]
        for row in rows:
            for name, decode in self._decoders.items():
                row[name] = decode(row[name])
        return rows


class Batch:
    def __init__(self, guard: Callable[[str], Any], parts: Parts = lambda *_: {}) -> None:
        """`guard` builds the statement that comes first. If that finds no row, no other has any effect."""
        self._guard, self._parts = guard, parts

    @cached_property
    def _sequence(self) -> dict[str, _Compiled]:
        first = self._guard("sqlite")
        found = json_rows("sqlite", "guard", {first.exported_columns[0].name: sa.Text()})
        statements = {"guard": first, **self._parts("sqlite", found.select())}
        return {name: _Compiled(scope.checked(part, "sqlite"), _SQLITE) for name, part in statements.items()}

    @cached_property
    def _single(self) -> tuple[_Compiled, list[str]]:
        """The one statement, and the names of the parts that return rows."""
        first = self._guard("postgresql").cte("guard")
        others = self._parts("postgresql", sa.select(first.c[0]))
        ctes = [first, *(statement.cte(f"{name}_part") for name, statement in others.items())]
        results = {
            name: sa.select(sa.func.json_agg(sa.literal_column(cte.name))).select_from(cte).scalar_subquery()
            for name, cte in zip(["guard", *others], ctes, strict=True)
            if len(cte.c)
        }
        durably = sa.literal_column(COMMIT_DURABLY, sa.Text)  # it may commit with no BEGIN
        single = sa.select(sa.func.json_build_array(*results.values()), durably).add_cte(*ctes)
        return _Compiled(single, _POSTGRESQL), list(results)

    def run(self, tx: Transaction, **values: Any) -> Results | None:
        return self.run_by(tx.run_compiled, tx.dialect, tx.tenant_id, values)

    def run_by(self, execute: Execute, dialect: str, tenant_id: str, values: JsonObject) -> Results | None:
        """Return each part's rows as they are stored, or None if the guard found none.

        The values go to the driver as they are, so they must be plain texts, numbers and booleans.
        """
        values = {**values, scope.TENANT.key: tenant_id}
        if dialect == "postgresql":
            single, names = self._single
            ((parts, _),) = single.run(execute, values)
            return {name: rows or () for name, rows in zip(names, parts, strict=True)} if parts[0] else None
        results: Results = {}
        for name, statement in self._sequence.items():
            results[name] = statement.rows(execute, values)
            if not results["guard"]:
                return None
            if name == "guard":
                values["guard"] = compact(results["guard"])
        return results


def only_row(results: Results | None) -> JsonObject:
    """Return the row of a batch whose guard is an aggregate, and so always finds one."""
    (row,) = results["guard"] if results else ()
    return row


def json_rows(dialect: str, parameter: str, columns: Mapping[str, sa.types.TypeEngine[Any]]) -> sa.FromClause:
    """Return a table whose rows are the objects in a parameter that holds a JSON array."""
    text = sa.bindparam(parameter, type_=sa.Text)
    if dialect == "postgresql":
        function = sa.func.json_to_recordset(sa.cast(text, postgresql.JSON))
        typed = [sa.column(name, kind) for name, kind in columns.items()]
        return function.table_valued(*typed).render_derived(f"{parameter}_rows", with_types=True)
    # Without the OFFSET, SQLite would merge this into its caller, and spell out the object for each field.
    element = sa.func.json_each(text).table_valued("value").select().offset(0).subquery().c.value
    fields = [sa.func.json_extract(element, sa.literal_column(f"'$.{name}'")).label(name) for name in columns]
    return sa.select(*fields).subquery(f"{parameter}_rows")
