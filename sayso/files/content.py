"""What a file turned out to hold: text, tables or a picture, or the reason why it is unread."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias, TypedDict

from sayso.jsondata import Json, JsonObject

Cell: TypeAlias = str | int | float | bool | None


class Reason(StrEnum):
    """Why a file is unread. These names are stored, and each has a message `unread_<name>`."""

    TOO_LARGE = "file_too_large"
    TOO_COSTLY = "file_too_costly"
    """Its bytes are within the limit, but what they unpack to, or the time that it takes, is not."""
    OTHER_TYPE = "file_other_type"
    DAMAGED = "file_damaged"
    LOCKED = "file_locked"
    ENCODING = "file_encoding"
    EMPTY = "file_empty"
    NO_TEXT = "file_no_text"


class Unread(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Table(TypedDict):
    name: str
    """The sheet's name. A CSV file has none."""
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str]
    """Lines that are no rows, such as a title or a total, and what is unclear about a column."""


@dataclass(frozen=True)
class Reading:
    """One of `text`, `tables`, `picture` and `unread` is set."""

    text: str | None = None
    tables: list[Table] = field(default_factory=list)
    picture: str | None = None
    """A JPEG in base64, scaled down for a model."""
    unread: Reason | None = None

    def value(self, most_rows: int | None = None) -> Json:
        """Return the text, or the tables with each row as an object, as a tool might return them.

        After `most_rows`, a row is None. That saves building them for an excerpt, and keeps their count.
        """
        if not self.tables:
            return self.text
        if len(self.tables) == 1:
            return _as_object(self.tables[0], most_rows)
        return {f"sheet{number}": _as_object(table, most_rows) for number, table in enumerate(self.tables, 1)}


def _as_object(table: Table, most_rows: int | None) -> JsonObject:
    about = {"name": table["name"], "notes": table["notes"], "columns": table["columns"]}
    rows: list[Json] = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"][:most_rows]]
    rows += [None] * (len(table["rows"]) - len(rows))
    return {key: item for key, item in about.items() if item} | {"row_count": len(rows), "rows": rows}
