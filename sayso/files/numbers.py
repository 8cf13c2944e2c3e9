"""Turns a table's amounts from text into numbers, so that they can be compared and added up."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

from sayso.files.content import Table

_CURRENCY = r"(?:R\$|US\$|[$€£¥₹]|USD|EUR|BRL|GBP|CHF)"
_AMOUNT = re.compile(
    rf"(?P<minus>[-\u2212])? ?(?P<before>{_CURRENCY})? ?(?P<later_minus>[-\u2212])?"
    rf"(?P<digits>[0-9](?:[0-9.,' \u2019]{{0,30}}[0-9])?)"
    # Excel writes larger numbers in this way after it has dropped digits, as of a long id.
    r"(?P<exponent>[eE](?:\+0?[0-9]|-[0-9]{1,2}))?"
    rf" ?(?P<after>{_CURRENCY}|%)?"
)
# A leading zero marks a code.
_SHAPE = r"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{3}})+)(?:[{mark}][0-9]+)?"
_SHAPES = {mark: re.compile(_SHAPE.format(group=group, mark=mark)) for mark, group in (".,", ",.")}
_PLAIN = {
    mark: str.maketrans({mark: "."} | dict.fromkeys(f"{group} '\u2019")) for mark, group in (".,", ",.")
}
_EXACT_DIGITS = 15


@dataclass(frozen=True)
class _Column:
    place: int
    amounts: dict[str, re.Match[str]]
    """By the cell as it was written. Cells such as `n/a` are not among them."""
    marks: list[str]
    """The decimal marks with which all of them can be read."""


def read_numbers(table: Table, *, usual_mark: str | None = None) -> None:
    """Convert the columns of amounts. One cell such as `12,5` shows the decimal mark for the others."""
    columns = [column for place in range(len(table["columns"])) if (column := _amounts_in(table, place))]
    proven = {column.marks[0] for column in columns if len(column.marks) == 1}
    usual_mark = proven.pop() if len(proven) == 1 else usual_mark
    for column in columns:
        name = table["columns"][column.place]
        mark = column.marks[0] if len(column.marks) == 1 else usual_mark
        if mark is None and (marked := [cell for cell in column.amounts if "." in cell or "," in cell]):
            doubt = f"{min(marked)} may be a fraction or thousands. Ask which before using it"
            table["notes"].append(f"Column {name} is left as text: {doubt}.")
        elif numbers := _numbers(column, mark or "."):
            for row in table["rows"]:
                if isinstance(cell := row[column.place], str):
                    row[column.place] = numbers.get(cell, cell)
            if unit := _unit(next(iter(column.amounts.values()))):
                table["notes"].append(f"Column {name} is in {unit}.")


def _amounts_in(table: Table, place: int) -> _Column | None:
    """Return the column if at least half of its cells are amounts, all in one unit."""
    filled = [row[place] for row in table["rows"] if row[place] is not None]
    texts = Counter(cell for cell in filled if isinstance(cell, str))
    amounts, others = {}, 0
    for cell, count in texts.items():
        if amount := _AMOUNT.fullmatch(unicodedata.normalize("NFKC", cell)):
            amounts[cell] = amount
        elif (others := others + count) * 2 > len(filled):
            return None
    digits = [amount["digits"] for amount in amounts.values()]
    marks = [mark for mark, shape in _SHAPES.items() if all(map(shape.fullmatch, digits))]
    return _Column(place, amounts, marks) if marks and len(set(map(_unit, amounts.values()))) == 1 else None


def _unit(amount: re.Match[str]) -> str | None:
    return amount["before"] or amount["after"]


def _numbers(column: _Column, mark: str) -> dict[str, int | float]:
    """Return each amount's number, or nothing if a digit that matters would be lost."""
    numbers: dict[str, int | float] = {}
    for cell, amount in column.amounts.items():
        plain = amount["digits"].translate(_PLAIN[mark])
        # With both 1.1 and 1.10, these may be the numbers of items. As text they can still be added up.
        is_numbering = mark in cell and plain == cell and f"{cell}0" in column.amounts
        if is_numbering or len(plain.replace(".", "")) > _EXACT_DIGITS:
            return {}
        number = float(plain + power) if (power := amount["exponent"] or "") or "." in plain else int(plain)
        numbers[cell] = -number if amount["minus"] or amount["later_minus"] else number
    return numbers
