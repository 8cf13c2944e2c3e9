"""Lists that run newest first, and stay steady while rows are added."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from sayso.db.transaction import Transaction
from sayso.errors import BadInput

T = TypeVar("T")
_Query = sa.Select[*tuple[Any, ...]]

_FOREIGN_CURSOR = "The cursor is not one that this list gave out."
_CURSOR = re.compile(r"([0-9]{1,15})\.([a-z0-9_]{1,64})")


@dataclass(frozen=True)
class Window:
    limit: int
    cursor: str | None = None


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next: str | None


def position_of(window: Window) -> int:
    """Read the cursor of a list that is paged by position: the number of items before the page."""
    cursor = window.cursor or "0"
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
        raise BadInput(_FOREIGN_CURSOR)
    return int(cursor)


def page_of(items: Sequence[T], window: Window) -> Page[T]:
    """Page a list that is in memory already."""
    start = position_of(window)
    end = start + window.limit
    return Page(list(items[start:end]), str(end) if end < len(items) else None)


def after_cursor(table: sa.Table, query: _Query, window: Window) -> _Query:
    """Narrow a query to the rows after the cursor, newest first, with no limit."""
    if window.cursor is not None:
        if not (position := _CURSOR.fullmatch(window.cursor)):
            raise BadInput(_FOREIGN_CURSOR)
        after = sa.tuple_(sa.literal(int(position[1]), sa.BigInteger), sa.literal(position[2]))
        query = query.where(sa.tuple_(table.c.created_at, table.c.id) < after)
    # The condition is always true. It lets PostgreSQL use a `listing_index`.
    return query.where(table.c.created_at >= 0).order_by(table.c.created_at.desc(), table.c.id.desc())


def newest_first(
    tx: Transaction, table: sa.Table, query: _Query, window: Window, build: Callable[..., T]
) -> Page[T]:
    rows = tx.run(after_cursor(table, query, window).limit(window.limit + 1)).all()
    shown = rows[: window.limit]
    following = f"{shown[-1].created_at}.{shown[-1].id}" if len(rows) > window.limit else None
    return Page([build(**row._mapping) for row in shown], following)
