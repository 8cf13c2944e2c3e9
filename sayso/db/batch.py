"""Runs several statements as one on PostgreSQL, and one after another on SQLite.

On PostgreSQL they become the parts of a single `WITH` statement. The parts then share one snapshot, so
none sees another's changes, and no two may change the same row.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from sayso.db import scope
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject, compact

Rows = Sequence[JsonObject]
Results = dict[str, Rows]
Passed = sa.Select[*tuple[Any, ...]]
"""Selects the first column of the rows that a batch's guard has found."""
Parts = Callable[[str, Passed], Mapping[str, Any]]
"""Builds the statements, by name, for a dialect."""

_POSTGRESQL = postgresql.psycopg.dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class Batch:
    def __init__(self, guard: Callable[[str], Any], parts: Parts) -> None:
        """`guard` builds the statement that comes first. If that finds no row, no other has any effect."""
        first = guard("postgresql").cte("guard")
        found = json_rows("sqlite", "guard", {first.c[0].name: sa.Text()})
        self._sequence = {"guard": guard("sqlite"), **parts("sqlite", found.select())}
        others = parts("postgresql", sa.select(first.c[0]))
        ctes = [first, *(statement.cte(f"{name}_part") for name, statement in others.items())]
        results = {
            name: sa.select(sa.func.json_agg(sa.literal_column(cte.name))).select_from(cte).scalar_subquery()
            for name, cte in zip(["guard", *others], ctes, strict=True)
            if len(cte.c)
        }
        self._names = list(results)
        single = sa.select(sa.func.json_build_array(*results.values())).add_cte(*ctes)
        # SQLAlchemy would hash the whole of so large a statement at every use, to find it in its cache.
        compiled = single.compile(dialect=_POSTGRESQL)
        self._sql, self._order = compiled.string, compiled.positiontup or ()
        self._constants = {name: bind.value for bind, name in compiled.bind_names.items()}

    def run_single(
        self, execute: Callable[[str, tuple[Any, ...]], Any], tenant_id: str, values: JsonObject
    ) -> Results | None:
        """Run the PostgreSQL statement through a function that returns its one value."""
        given = {**self._constants, **values, scope.TENANT.key: tenant_id}
        row = execute(self._sql, tuple(map(given.__getitem__, self._order)))
        return {name: rows or () for name, rows in zip(self._names, row, strict=True)} if row[0] else None

    def run(self, tx: Transaction, **values: Any) -> Results | None:
        """Return each part's rows as they are stored, or None if the guard found none.

        The values go to the driver as they are, so they must be plain texts, numbers and booleans.
        """
        if tx.dialect == "postgresql":
            return self.run_single(tx.run_compiled, tx.tenant_id, values)
        results: Results = {}
        for name, statement in self._sequence.items():
            result = tx.run(statement, **values)
            results[name] = [dict(row) for row in result.mappings()] if result.returns_rows else ()
            if not results["guard"]:
                return None
            values.setdefault("guard", compact(results["guard"]))
        return results


def json_rows(dialect: str, parameter: str, columns: Mapping[str, sa.types.TypeEngine[Any]]) -> sa.FromClause:
    """Return a table whose rows are the objects in a parameter that holds a JSON array."""
    text = sa.bindparam(parameter, type_=sa.Text)
    if dialect == "postgresql":
        function = sa.func.json_to_recordset(sa.cast(text, postgresql.JSON))
        typed = [sa.column(name, kind) for name, kind in columns.items()]
        return function.table_valued(*typed).render_derived(f"{parameter}_rows", with_types=True)
    element = sa.func.json_each(text).table_valued("value").c.value
    fields = [sa.func.json_extract(element, sa.literal_column(f"'$.{name}'")).label(name) for name in columns]
    return sa.select(*fields).subquery(f"{parameter}_rows")
