"""The rows of a CSV file, by column."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

from sayso.errors import BadInput
from sayso_memory.import_export.columns import Columns, Row, is_header
from sayso_memory.import_export.formulas import restored
from sayso_memory.import_export.problems import BadFile, BadLine, Problems, quoted
from sayso_memory.import_export.text import TextFile

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)', re.IGNORECASE)
_MOST_LINES_ABOVE = 50
_END_OF_A_CODE_FENCE = ["```"]
_UNCLOSED = (
    "A quote opens in this row and is not closed. Close it, or double a quote that is part of the text."
)


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]


def table_rows(text: TextFile, columns: Columns, problems: Problems) -> Iterator[tuple[int, Row]]:
    header = _find_header(text)
    try:
        places = columns.of_header(header.names)
    except BadInput as error:
        raise BadLine(header.line, str(error)) from None
    unnamed = [place for place, name in enumerate(header.names) if not name.strip()]
    named_cells, most = itemgetter(*places.values()), len(header.names)
    least = max(place for place in range(most) if place not in unnamed) + 1
    for line, cells in _records(text, header, problems):
        joined = "".join(cells)
        if not joined.strip() or cells == _END_OF_A_CODE_FENCE:
            continue
        if cells[1:] == header.names[1:] and cells[0].strip('\ufeff"') == header.names[0]:
            continue  # files that were joined, or pages of a report
        if not least <= len(cells) <= most:
            hint = f" Put quotes around text that holds {header.separator!r}." if len(cells) > most else ""
            problems.add(line, f"The header has {most} columns, and this row has {len(cells)}.{hint}")
        elif unnamed and (stray := [at for at in unnamed if at < len(cells) and cells[at].strip()]):
            problems.add(line, f"Column {stray[0] + 1} holds {quoted(cells[stray[0]])}, but has no name.")
        else:
            named = named_cells(cells)
            yield line, dict(zip(places, map(restored, named) if "'" in joined else named, strict=True))


def _find_header(text: TextFile) -> _Header:
    """It is known by its names, which also shows the separator, whatever stands above it."""
    separators = _SEPARATORS
    for number, line in enumerate(islice(text.lines(), _MOST_LINES_ABOVE), 1):
        if number == 1 and (declared := _SEPARATOR_LINE.match(line)) and declared[1] not in ' "\r':
            separators = declared[1] + separators
        for separator in separators:
            names = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            if is_header(names):
                return _Header(number, separator, names)
    raise BadFile(
        f"There is no header in the first {_MOST_LINES_ABOVE} lines. A row must name the columns subject, "
        "attribute and value, with commas, semicolons or tabs between them."
    )


def _records(text: TextFile, header: _Header, problems: Problems) -> Iterator[tuple[int, list[str]]]:
    """Each with the line that it starts on, since a quoted cell may run over several."""
    below = islice(text.lines(), header.line, None)
    reader = csv.reader(below, delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num + 1
        try:
            yield line, next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "end of data" in str(error) or header.line + reader.line_num > line:
                raise BadLine(line, _UNCLOSED) from None
            if "field limit" in str(error):
                raise BadLine(line, f"A cell is longer than {csv.field_size_limit():,} characters.") from None
            problems.add(line, "Text follows a closing quote. Double a quote that is part of the text.")
