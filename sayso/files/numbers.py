"""Reads a column of a CSV file as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Collection

# A leading zero or a plus marks a code or a telephone number.
_SHAPE = (
    r"[-\u2212]?(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '\u2019\xa0\u202f][0-9]{{3}})+)"
    r"(?:[{mark}][0-9]+)?"
)
_SHAPES = {mark: re.compile(_SHAPE.format(group=group, mark=mark)) for mark, group in (".,", ",.")}
_PLAIN = {
    mark: str.maketrans({"\u2212": "-", mark: "."} | dict.fromkeys(f"{group} '\u2019\xa0\u202f"))
    for mark, group in (".,", ",.")
}
_EXACT_DIGITS = 15


class Ambiguous(Exception):
    """The whole column can be read in two ways. The argument is one such cell."""


def as_numbers(cells: Collection[str], *, point_is_decimal: bool) -> dict[str, int | float]:
    """Return each cell's number, or nothing unless all are numbers.

    One cell such as `12,5` settles the mark for its column. With none, `point_is_decimal` may.
    """
    marks = [mark for mark, shape in _SHAPES.items() if all(map(shape.fullmatch, cells))]
    if len(marks) > 1 and not point_is_decimal and (marked := [c for c in cells if "." in c or "," in c]):
        raise Ambiguous(min(marked))
    numbers: dict[str, int | float] = {}
    for cell in cells if marks else ():
        plain = cell.translate(_PLAIN[marks[0]])
        if len(plain.lstrip("-").replace(".", "")) > _EXACT_DIGITS:
            return {}
        # With both 1.1 and 1.10, these may be the numbers of items.
        if "." in plain and f"{cell}0" in cells:
            return {}
        numbers[cell] = float(plain) if "." in plain else int(plain)
    return numbers
