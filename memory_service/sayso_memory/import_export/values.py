"""An import's options, and dates and numbers as people write them. What has two readings is refused."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import StrEnum
from functools import cached_property, lru_cache

from sayso.errors import BadInput
from sayso.times import instant
from sayso_memory.import_export.rows import quoted

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
)
_MONTHS = {"sept": 9, "marco": 3} | {
    spelling: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3])
}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun|seg|ter|qua|qui|sex|s[aá]b|dom)[a-zç-]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|º|°)?"
_NAME = r"(?P<name>[a-zç]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_GAP = r"(?: de |,? |[-/.] ?)"
_TIME = (
    r"(?:(?:t|,? (?:at |[aà]s |- )?)(?P<hour>\d\d?)"
    r"(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?|h|(?= ?[ap]\.?m))"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt)?(?: ?(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?)?"
)
_EITHER_ORDER, *_OTHERS = (
    re.compile(_WEEKDAY + date + _TIME, re.ASCII)
    for date in (
        rf"(?P<first>\d\d?)(?P<gap>[-/.]) ?(?P<next>\d\d?)(?P=gap) ?{_YEAR}",
        r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        f"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        f"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
    )
)
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,6})?(?:Z|[-+]\d\d:[03]0)?")
_SERIAL = re.compile(r"\d{5}(?:[.,]\d+)?")
_ASK_FOR_ORDER = "Say --date-order day-first or --date-order month-first."

Parts = dict[str, str]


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
    key: str | None = None
    """The column that names each row's subject, if the file is a register."""
    source: str | None = None
    record: str | None = None
    observed_at: str | None = None
    valid_for: timedelta | None = None
    acl: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    zone: tzinfo = UTC


class DateReader:
    def __init__(
        self, order: DateOrder | None, zone: tzinfo, all_dates: Callable[[], Iterable[tuple[int, str]]]
    ) -> None:
        """`all_dates` gives the file's dates by line. It is called only if one of them is in doubt."""
        self._order = order
        self._zone = zone
        self._all_dates = all_dates
        self.settled: tuple[DateOrder, int] | None = None
        """The order that the file itself showed, and on which line, if a date depended on it."""
        self.read = lru_cache(maxsize=1024)(self._read)

    def _read(self, written: str) -> int:
        if _PLAIN_ISO.fullmatch(written):  # most files, and much quicker
            with suppress(ValueError, OverflowError):
                local = datetime.fromisoformat(written)
                if local.tzinfo or self._zone is UTC:
                    return instant(local if local.tzinfo else local.replace(tzinfo=UTC))
        parts = _parts(written)
        try:
            month, day = self._month_and_day(parts, written)
            local = datetime(self._year(parts, written), month, day, *_time(parts), tzinfo=self._zone)
            if "zone" in parts or "sign" in parts:
                shift = timedelta(hours=int(parts.get("hours", 0)), minutes=int(parts.get("minutes", 0)))
                local = local.replace(tzinfo=timezone(-shift if parts.get("sign") == "-" else shift))
            elif "hour" in parts and local.utcoffset() != local.replace(fold=1).utcoffset():
                raise BadInput(
                    f"{quoted(written)} was skipped or repeated when the clocks changed. Add its offset."
                )
            return instant(local)
        except (ValueError, OverflowError):
            order = f" with --date-order {self._order}" if self._order and "first" in parts else ""
            raise BadInput(f"{quoted(written)} is not a real date or time{order}.") from None

    def _year(self, parts: Parts, written: str) -> int:
        if len(parts["year"]) == 4:
            return int(parts["year"])
        if self._order is None:
            raise BadInput(
                f"{quoted(written)} has a two-digit year. Write all four, or read the last number as 20xx "
                "by saying --date-order day-first or --date-order month-first."
            )
        return 2000 + int(parts["year"])

    def _month_and_day(self, parts: Parts, written: str) -> tuple[int, int]:
        if "first" not in parts:
            return _MONTHS[parts["name"]] if "name" in parts else int(parts["month"]), int(parts["day"])
        first, second = int(parts["first"]), int(parts["next"])
        order = self._order or _evident_order(parts)
        if order is None and first != second and max(first, second) <= 12 and len(parts["year"]) == 4:
            order = self._order_of_the_file(written)
        return (second, first) if order is DateOrder.DAY_FIRST else (first, second)

    def _order_of_the_file(self, written: str) -> DateOrder:
        if len(self._evidence) == 1:
            self.settled = next(iter(self._evidence.items()))
            return self.settled[0]
        doubt = f"{quoted(written)} could have the day or the month first"
        if not self._evidence:
            raise BadInput(f"{doubt}. {_ASK_FOR_ORDER}")
        both = " and ".join(f"line {line} is {order}" for order, line in self._evidence.items())
        raise BadInput(f"{doubt}: {both}. Write the dates in one order, which --date-order can name.")

    @cached_property
    def _evidence(self) -> dict[DateOrder, int]:
        lines: dict[DateOrder, int] = {}
        for line, written in self._all_dates():
            found = _EITHER_ORDER.fullmatch(_tidied(written))
            if found and len(found["year"]) == 4 and (order := _evident_order(found.groupdict())):
                lines.setdefault(order, line)
        return lines


def _tidied(written: str) -> str:
    return " ".join(written.lower().split())


def _parts(written: str) -> Parts:
    text = _tidied(written)
    for spelling in (*_OTHERS, _EITHER_ORDER):
        if found := spelling.fullmatch(text):
            parts = {name: part for name, part in found.groupdict().items() if part}
            if "name" not in parts or parts["name"] in _MONTHS:
                return parts
    if _SERIAL.fullmatch(text):
        raise BadInput(f"{quoted(written)} looks like a spreadsheet's day number. Save the column as dates.")
    raise BadInput(f"{quoted(written)} is not a date. Write it like 2026-03-14 or 2026-03-14 09:30 -03:00.")


def _evident_order(parts: Parts) -> DateOrder | None:
    first, second = int(parts["first"]), int(parts["next"])
    if 1 <= second <= 12 < first <= 31:
        return DateOrder.DAY_FIRST
    return DateOrder.MONTH_FIRST if 1 <= first <= 12 < second <= 31 else None


def _time(parts: Parts) -> tuple[int, int, int, int]:
    hour = int(parts.get("hour", 0))
    if "half" in parts:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    microseconds = int(parts.get("fraction", "").ljust(6, "0")[:6])
    return hour, int(parts.get("minute", 0)), int(parts.get("second", 0)), microseconds


# Numbers are kept as written. Only one like 1.234 needs more: memory must know which mark is the decimal.

MARKS = {".": DecimalMark.POINT, ",": DecimalMark.COMMA}

_AMBIGUOUS = re.compile(r"[-+\u2212]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_OTHER_MARK = str.maketrans(".,", ",.")


def is_ambiguous(value: str) -> bool:
    return _AMBIGUOUS.fullmatch(value) is not None


def settled(value: str, in_file: DecimalMark | None, in_tenant: DecimalMark) -> str:
    """Respell a number like 1.234, so that the tenant's decimal mark gives what the file meant."""
    if (found := _AMBIGUOUS.fullmatch(value)) is None or in_file is in_tenant:
        return value
    if in_file is None:
        raise BadInput(
            f"value {quoted(value)} could have a decimal mark or a thousands mark. Say which is the file's "
            f"decimal mark: --decimal point or --decimal comma. With {in_tenant}, it is kept as written."
        )
    return value.translate(_OTHER_MARK) if MARKS[found[1]] is in_file else value.replace(found[1], "")
