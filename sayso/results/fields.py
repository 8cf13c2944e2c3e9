"""Reads and compares the fields of a list's items, for a model's query."""

import operator
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal

from sayso.errors import ToolError
from sayso.jsondata import Json, as_decimal, readable
from sayso.paths import EVERY, position

_NUMBER = re.compile(r"[-+]?[0-9]{1,60}(?:\.[0-9]{1,60})?")
# As in 31/01/2026, 31 jan 2026, jan 31, 2026 and 2026/1/31.
_OTHER_DATE = re.compile(
    r"(\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d{2,4}|[^\W\d]{3,9} \d\d?, \d{4}|\d{4}[/.]\d\d?[/.]\d\d?)\b"
)
_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
OPERATORS = ("eq", "ne", "contains", *_ORDERINGS)


def values_of(item: Json, path: str) -> list[Json]:
    """Return the values at a path. Unlike in the configuration, a key may hold dots, as a column's can."""
    if not path:
        return [item]
    if isinstance(item, dict) and path in item:
        return [item[path]]
    step, _, rest = path.partition(".")
    if step == EVERY and isinstance(item, dict | list):
        members = item.values() if isinstance(item, dict) else item
        return [value for member in members for value in values_of(member, rest)]
    if isinstance(item, list):
        index = position(step)
        return values_of(item[index], rest) if index is not None and index < len(item) else []
    if not isinstance(item, dict):
        return []
    while step not in item and rest:
        more, _, rest = rest.partition(".")
        step = f"{step}.{more}"
    return values_of(item[step], rest) if step in item else []


def number_in(value: Json) -> Decimal | None:
    """Return a number as it was written. Amounts often come as text, such as "12.50"."""
    if isinstance(value, str):
        return Decimal(text) if _NUMBER.fullmatch(text := value.strip()) else None
    return as_decimal(value)


def condition(field: str, name: str, wanted: Json) -> Callable[[Json], bool]:
    """Build the test of one item. It passes if any value of the field does. A missing field is null."""
    test = _comparison("eq" if name == "ne" else name, wanted)
    return lambda item: any(map(test, values_of(item, field) or [None])) != (name == "ne")


def _comparison(name: str, wanted: Json) -> Callable[[Json], bool]:
    if isinstance(wanted, list):
        options = [_comparison(name, option) for option in wanted]
        return lambda value: any(option(value) for option in options)
    text, number = _folded(wanted), number_in(wanted)

    def is_equal(value: Json) -> bool:
        # As texts, the ids "007" and "7" differ.
        if number is None or (isinstance(value, str) and isinstance(wanted, str)):
            return _folded(value) == text
        return number_in(value) == number

    def is_in_order(value: Json) -> bool:
        if number is None:
            if not isinstance(value, str) or value == "":
                return False
            return bool(_ORDERINGS[name](_sortable(_folded(value)), _sortable(text)))
        return (found := number_in(value)) is not None and _ORDERINGS[name](found, number)

    if name == "contains":
        return lambda value: value is not None and text in _folded(value)
    return is_equal if name == "eq" else is_in_order


def _sortable(text: str) -> str:
    """ISO dates sort as texts. Any other would give a wrong count that looks like an answer."""
    if _OTHER_DATE.match(text):
        raise ToolError(
            "Only dates written as 2026-01-31 can be put in order. "
            "Use `group_by` on that field, or `contains`, and compare the dates yourself."
        )
    return text


def _folded(value: Json) -> str:
    return " ".join(unicodedata.normalize("NFC", readable(value).casefold()).split())
