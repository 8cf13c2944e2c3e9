"""Finds the table in a CSV file or a sheet: its separator, its header, and which lines are rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from sayso.files.content import Cell, Reason, Table, Unread
from sayso.files.numbers import read_numbers

SEPARATORS = ",;\t|"
MOST_LINES_ABOVE = 50
MOST_CELLS = 5_000_000

_SEPARATOR_LINE = re.compile(r'"?sep=([^ "\r\n])', re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|totais|sum|soma)( geral| general)?:?", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_UNIT = re.compile(r"\D{1,8}")
_FENCE = "```"
_PERIOD = re.compile(r"(19|20)\d\d(-\d\d)?")


def declared_separator(first_line: str) -> str:
    """Return the separator that a line such as Excel's `sep=;` names, or an empty string."""
    return declared[1] if (declared := _SEPARATOR_LINE.match(first_line)) else ""


def csv_table(text: str) -> Table:
    """Raises `csv.Error` if a quote is never closed, as the rows after it cannot be told apart."""
    if text.startswith(_FENCE):  # as copied from a chat
        text = text.partition("\n")[2].rstrip().removesuffix(_FENCE)
    if separator := declared_separator(text):
        text = "".join(islice(io.StringIO(text, newline=""), 1, None))
    separator = separator or max(SEPARATORS, key=lambda each: _fit(text[:100_000], each))
    try:
        lines = _filled(_records(text, separator, strict=True))
    except csv.Error as error:
        if "expected after" not in str(error):
            raise
        # As in `"Big" pump`. That is harmless, unless the quote has swallowed the lines before it.
        lines = _filled(_records(text, separator, strict=False))
        if any("\n" in str(cell) and separator in str(cell) for line in lines for cell in line):
            raise
    table = _table_in("", lines)
    read_numbers(table, usual_mark="." if separator == "," else None)
    return table


def sheet_table(name: str, lines: Iterable[Sequence[Cell]]) -> Table:
    table = _table_in(name, _filled(lines))
    read_numbers(table)
    return table


def _records(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )


def _fit(sample: str, separator: str) -> tuple[float, bool, int]:
    """Rate a separator by the share of lines that it splits alike. Commas also stand in text and amounts."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        records = islice(_records(sample, separator, strict=False), 4 * MOST_LINES_ABOVE)
        widths.update(len(record) for record in records if record)
    count, width = max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))
    if separator != "," and count * 2 < widths.total():
        return 0, False, 0
    return count / max(widths.total(), 1), separator != "," and count > 0, width


def _filled(lines: Iterable[Sequence[Cell]]) -> list[list[Cell]]:
    """Drop empty lines and each line's empty end. An empty cell becomes None."""
    kept, cells = [], 0
    for line in lines:
        row = [(cell.strip() or None) if isinstance(cell, str) else cell for cell in line]
        while row and row[-1] is None:
            row.pop()
        if row:
            kept.append(row)
        if (cells := cells + len(row)) > MOST_CELLS:
            raise Unread(Reason.TOO_COSTLY)
    return kept


def _table_in(name: str, lines: list[list[Cell]]) -> Table:
    if not lines:
        return Table(name=name, columns=[], rows=[], notes=[])
    start = _first_full_line(lines)
    start += _is_second_header(lines[start + 1 : start + MOST_LINES_ABOVE])
    header = lines[start] if _is_header(lines[start : start + 2]) else []
    body = [line for line in lines[start + bool(header) :] if line != header]  # a report's pages repeat it
    end = len(body)
    while end > 1 and _is_footer(body[end - 1], body[0], len(header)):
        end -= 1
    rows, notes = [], [f"Above the table: {_in_words(line)}" for line in lines[:start]]
    for place, line in enumerate(body):
        if place >= end or is_total(line) or (place == 0 and _is_units(body[:2])):
            notes.append(f"Not counted as a row: {_in_words(line)}")
        else:
            rows.append(line)
    width = max(map(len, [header, *rows]))
    if width * len(rows) > MOST_CELLS:
        raise Unread(Reason.TOO_COSTLY)
    for line in (header, *rows):
        line += [None] * (width - len(line))
    used = [at for at in range(width) if header[at] is not None or any(row[at] is not None for row in rows)]
    if len(used) < width:
        header, *rows = ([line[at] for at in used] for line in (header, *rows))
    return Table(name=name, columns=_column_names(header), rows=rows, notes=notes)


def _count(line: list[Cell]) -> int:
    return len(line) - line.count(None)


def _first_full_line(lines: list[list[Cell]]) -> int:
    """Return where the table starts. A title, or a line such as `Printed, 3 May`, fills fewer cells."""
    counts = [_count(line) for line in lines[:MOST_LINES_ABOVE]]
    usual = max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]
    least = usual if usual < 4 else max(3, usual * 2 // 3)
    return next(place for place, count in enumerate(counts) if count >= least)


def _is_header(first_two: list[list[Cell]]) -> bool:
    """Tell a header from a first row, which has an id or a number of the same shape as the next row's."""
    for above, below in zip(first_two[0], first_two[-1] if len(first_two) > 1 else (), strict=False):
        shape = _DIGITS.sub("0", str(above))
        if "0" in shape and shape == _DIGITS.sub("0", str(below)) and not _PERIOD.fullmatch(str(above)):
            return False
    return True


def _is_second_header(lines: list[list[Cell]]) -> bool:
    """Whether the first line names the columns, under a line that groups them: it alone has no digits."""
    if len(lines) < 3 or None in (names := lines[0]) or len(set(names)) < len(names):
        return False
    digits = [[bool(_DIGITS.search(str(cell))) for cell in line] for line in lines]
    return not any(digits[0]) and all(sum(line) > 1 and len(line) <= len(names) for line in digits[1:])


def is_total(line: list[Cell]) -> bool:
    """Return True if the line is a total.

    A supplier may be called Total, so the line must also hold no other words.
    """
    label, *others = (cell for cell in line if cell is not None)
    is_labelled = isinstance(label, str) and _TOTAL.fullmatch(label)
    return bool(is_labelled and others) and not any(re.search(r"[^\W\d]{4}", str(cell)) for cell in others)


def _is_units(first_two: list[list[Cell]]) -> bool:
    """Such as `, , kg, $` under the header: a short word over each of some numbers, and nothing else."""
    units, row = first_two[0], first_two[-1]
    return units[0] is None and all(
        at < len(row) and _UNIT.fullmatch(str(unit)) and _DIGITS.search(str(row[at]))
        for at, unit in enumerate(units)
        if unit is not None
    )


def _is_footer(line: list[Cell], first_row: list[Cell], width: int) -> bool:
    """Such as `Printed by Ana on 3 May`: a lone sentence, under a column that holds none."""
    is_sentence = len(line) == 1 and " " in str(line[0]) and " " not in str(first_row[0])
    return width > 1 and is_sentence


def _in_words(line: list[Cell]) -> str:
    return " | ".join(str(cell) for cell in line if cell is not None)


def _column_names(header: list[Cell]) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = f"column {place}" if cell is None else " ".join(str(cell).split())
        while name in names:
            name = f"{name} ({place})"
        names[name] = None
    return list(names)
