"""The options of an import. The command line loads this at start-up, so it imports little."""

from dataclasses import dataclass
from datetime import UTC, timedelta, tzinfo
from enum import StrEnum


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True)
class Options:
    format: Format | None = None
    source: str | None = None
    record: str | None = None
    observed_at: str | None = None
    valid_for: timedelta | None = None
    acl: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    zone: tzinfo = UTC
