"""Statements that every run repeats. Each is compiled once, and on PostgreSQL it is sent by `pipeline`."""

import itertools
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import psycopg

T = TypeVar("T")
Later = Callable[[], T]
"""A value that has been asked for. All that are asked for before the first is needed share a round trip."""

_DIALECT = psycopg.dialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
_numbers = itertools.count(1)


class Rows:
    """A prepared statement's result. The statement is sent when this is first read, or with the commit."""

    def __init__(self, fetch: Callable[[], None] | None = None) -> None:
        self._fetch = fetch
        self._rows: Sequence[Any] | None = None
        self._count = 0

    def fill(self, rows: Sequence[Any], count: int) -> "Rows":
        self._rows, self._count, self._fetch = rows, count, None
        return self

    def all(self) -> Sequence[Any]:
        """Named tuples."""
        if self._fetch:
            self._fetch()
        if self._rows is None:
            raise RuntimeError("The transaction failed before this statement ran.")
        return self._rows

    def __iter__(self) -> Iterator[Any]:
        return iter(self.all())

    def first(self) -> Any | None:
        return next(iter(self), None)

    @property
    def rowcount(self) -> int:
        self.all()
        return self._count


class Compiled:
    """A statement in PostgreSQL's words, with the conversions that its types ask for."""

    def __init__(self, statement: Any, given: Sequence[str]) -> None:
        compiled = statement.compile(dialect=_DIALECT, column_keys=list(given))
        if compiled.post_compile_params:
            raise TypeError("A prepared statement's text cannot depend on its values. Use = ANY, not IN.")
        self.name = f"sayso_{next(_numbers)}".encode()
        self.sql = str(compiled)
        constants = compiled.construct_params(dict.fromkeys(given))
        self._parameters = [
            (name, constants[name], _for_postgresql(compiled.binds[name]).bind_processor(_DIALECT))
            for name in compiled.positiontup
        ]
        columns = list(statement.exported_columns)
        self._row: Any = _row_type([str(each.key) for each in columns])
        readers = (_for_postgresql(each).result_processor(_DIALECT, None) for each in columns)
        self._readers = [(position, read) for position, read in enumerate(readers) if read]

    def parameters(self, values: Mapping[str, Any]) -> list[Any]:
        return [
            write(values.get(name, constant)) if write else values.get(name, constant)
            for name, constant, write in self._parameters
        ]

    def row(self, fields: Sequence[Any]) -> Any:
        if self._readers:
            fields = list(fields)
            for position, read in self._readers:
                fields[position] = read(fields[position])
        return self._row._make(fields)


class Prepared:
    """Make one with `scope.prepared`."""

    def __init__(self, sqlite: sa.Executable, postgresql: sa.Executable) -> None:
        self.for_sqlite = sqlite
        self.writes = sqlite.is_dml
        self._for_postgresql = postgresql
        # An insert or update names the columns that it is given values for.
        self._compiled: dict[tuple[str, ...], Compiled] = {}

    def compiled_for(self, values: Mapping[str, Any]) -> Compiled:
        if (compiled := self._compiled.get(given := tuple(values))) is None:
            compiled = self._compiled.setdefault(given, Compiled(self._for_postgresql, given))
        return compiled


def _row_type(names: Sequence[str]) -> type:
    return namedtuple("Row", names, rename=True)


def _for_postgresql(element: sa.ColumnElement[Any]) -> sa.types.TypeEngine[Any]:
    return element.type.dialect_impl(_DIALECT)
