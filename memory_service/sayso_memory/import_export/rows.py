"""Reads a CSV or JSON Lines file as rows of named columns, and collects its problems by line."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from operator import itemgetter

from sayso import jsondata, redaction
from sayso.errors import BadInput
from sayso.files.content import Unread
from sayso.files.tables import MOST_LINES_ABOVE, SEPARATORS, csv_table, declared_separator
from sayso.files.text import BadFile, BadLine, TextFile
from sayso.jsondata import Json, JsonObject, shorten
from sayso_memory.validation import holds_credential
from sayso_memory.words import fold

_MOST_SHOWN = 50
_MOST_ALIKE = 5
_LONGEST_QUOTE = 40
_MOST_LISTED = 30
_LONGEST_HEADER = 20_000
_MOST_HEADER_LINES = 20


class Problems:
    """Counts every bad row, and keeps a few of each kind, so that a common fault cannot hide rare ones."""

    def __init__(self) -> None:
        self.count = 0
        self._shown: list[tuple[int, str]] = []
        self._alike: Counter[str] = Counter()

    def add(self, line: int, what: str) -> None:
        self.count += 1
        if len(self._shown) < _MOST_SHOWN:
            kind = "".join(what.split('"')[::2])  # the message, less the values that it quotes
            self._alike[kind] += 1
            if self._alike[kind] <= _MOST_ALIKE or self.count <= _MOST_SHOWN // 2:
                self._shown.append((line, what))

    def add_last(self, fault: BadLine) -> None:
        self.count += 1
        self._shown.append((fault.line, fault.what))

    def raise_any(self) -> None:
        if not self.count:
            return
        lines = [f"Line {line}: {what}" for line, what in sorted(self._shown, key=lambda shown: shown[0])]
        if hidden := self.count - len(lines):
            lines.append(f"And {hidden:,} more.")
        raise BadFile("\n".join(lines))


def quoted(text: str) -> str:
    if holds_credential(text) or redaction.scrub(text) != text:
        return "A credential"
    short = shorten(text, _LONGEST_QUOTE, mark="...", keep=_LONGEST_QUOTE)
    return '"{}"'.format(short.replace("\n", r"\n"))


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(quoted, names[:_MOST_LISTED])) + more


Row = dict[str, Json]

_CORE = ("subject", "attribute", "value")
DATE_COLUMNS = ("observed_at", "valid_until", "retain_until")
_DETAILS = ("kind", "acl", "purpose", "untrusted", "origin", "confidence", "decimal")
COLUMNS = (*_CORE, "source", "record", *DATE_COLUMNS, *_DETAILS)
NO_SOURCE = "source is missing. Add it, or give --source."

_ALIASES = {
    "system": "source",
    "source_system": "source",
    "source_record": "record",
    "source_observed_at": "observed_at",
    "observed": "observed_at",
    "roles": "acl",
}
_NOT_A_LETTER = re.compile(r"[\W_]+")


@lru_cache(maxsize=256)
def column_key(name: str) -> str:
    """Return a text that is equal for all spellings of a column's name. A name such as `#` stays itself."""
    return _NOT_A_LETTER.sub("", fold(name)) or name.strip()


_BY_KEY = {column_key(name): _ALIASES.get(name, name) for name in (*COLUMNS, *_ALIASES)}


class Columns:
    """The columns of a file that has a row for each fact."""

    def __init__(self, ignored: Collection[str], *, has_source: bool) -> None:
        self._ignored = set(map(column_key, ignored))
        self._has_source = has_source

    def is_header(self, names: list[str]) -> bool:
        # One core column is not enough: it could be a title, as in "Subject: pumps".
        return len(set(map(column_key, names)).intersection(_CORE)) > 1

    def explain_no_header(self, found: list[str]) -> str:
        return (
            f"There is no header in the first {MOST_LINES_ABOVE} lines. A row must name the columns subject, "
            f"attribute and value, with commas, semicolons or tabs between them. {_key_advice(found)}"
        ).strip()

    def facts_in(self, row: Row) -> Iterable[Row]:
        return (row,)

    def notes(self) -> Iterable[str]:
        return ()

    def of_header(self, names: list[str]) -> dict[str, int]:
        return self._named((name, place) for place, name in enumerate(names) if name.strip())

    def of_object(self, fact: JsonObject) -> Row:
        """Return a JSON object as a row. Its `source` may be an object, as it is in the API."""
        pairs: list[tuple[str, Json]] = []
        for name, item in fact.items():
            if isinstance(item, dict) and column_key(name) == "source":
                pairs += [(f"source.{inner}", part) for inner, part in item.items()]
            else:
                pairs.append((name, item))
        return self._named(pairs)

    def _named(self, pairs: Iterable[tuple[str, Json]]) -> Row:
        row: Row = {}
        faults = []
        pairs = list(pairs)
        for name, item in pairs:
            if (key := column_key(name)) in self._ignored:
                continue
            if (column := _BY_KEY.get(key)) is None:
                faults.append(_unknown(name.strip()))
            elif column in row:
                faults.append(f"{column} is given twice.")
            else:
                row[column] = item
        if faults and "attribute" not in row and "value" not in row:
            raise BadInput(f"attribute and value are missing. {_key_advice([name for name, _ in pairs])}")
        faults += [f"{column} is missing." for column in _CORE if column not in row]
        if "source" not in row and not self._has_source:
            faults.append(NO_SOURCE)
        if faults:
            raise BadInput(" ".join(faults[:8]))
        return row


def _key_advice(names: list[str]) -> str:
    if not names:
        return ""
    return (
        f"The columns found are {listed(names)}. If each row is about one subject, name the column "
        f"that identifies it, as in --key {quoted(names[0])}."
    )


@lru_cache(maxsize=256)
def _unknown(name: str) -> str:
    close = get_close_matches(column_key(name), _BY_KEY, 1, 0.75)
    rename = f"Rename it to {_BY_KEY[close[0]]}" if close else "Remove it"
    return f"{quoted(name)} is not a field of a fact. {rename}, or pass over it with --ignore {quoted(name)}."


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
    header = _find_header(text, columns)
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


def _find_header(text: TextFile, columns: Columns) -> _Header:
    """Find the header by its column names, which also shows the separator. Lines above it are skipped."""
    separators = SEPARATORS
    lines: list[str] = []
    with suppress(BadLine):  # if it is below the header, it is reported with the other bad rows
        lines.extend(line[:_LONGEST_HEADER] for line in islice(text.lines(), MOST_LINES_ABOVE))
    for start, line in enumerate(lines):
        if start == 0:
            separators = declared_separator(line) + separators
        for separator in separators:
            # A spreadsheet's heading may be wrapped, and then runs over several lines.
            wrapped = lines[start : start + _MOST_HEADER_LINES]
            reader = csv.reader(wrapped, delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                if columns.is_header(names := next(reader, [])):
                    return _Header(start + reader.line_num, separator, names)
    raise BadFile(columns.explain_no_header(_columns_found(text)))


def _columns_found(text: TextFile) -> list[str]:
    sample = "".join(line[:_LONGEST_HEADER] for line in islice(text.lines(), MOST_LINES_ABOVE))
    try:
        return csv_table(sample)["columns"]
    except (csv.Error, Unread):
        return []


def _records(text: TextFile, header: _Header, problems: Problems) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with the line that it starts on, since a quoted cell may run over several."""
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


# An export puts an apostrophe before whatever could start a formula, so that no spreadsheet runs it. A cell
# that has apostrophes there already gains one more, so taking one away always gives the original.

_TRIGGER = "=+\\-@\uff1d\uff0b\uff0d\uff20\ufe66\ufe62\ufe63\ufe6b"
_LOOKED_PAST = "['\"\\s\x00-\x1f\u200b-\u200f\u2060\ufeff]*"
_FIRST = f"(?={_LOOKED_PAST}[{_TRIGGER}\t\r])"
# Where the list separator is a semicolon, a spreadsheet splits cells there, whatever their quotes say.
_BREAK = "(?<=[;\t\r\n])"
_LATER = f"(?={_LOOKED_PAST}[{_TRIGGER}])"

_UNGUARDED = re.compile(f"^{_FIRST}|{_BREAK}{_LATER}")
_GUARD = re.compile(f"^'{_FIRST}|{_BREAK}'{_LATER}")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]+)?")


def neutralised(cell: str) -> str:
    return cell if _NEGATIVE_NUMBER.fullmatch(cell) else _UNGUARDED.sub("'", cell)


def restored(cell: str) -> str:
    return _GUARD.sub("", cell) if "'" in cell else cell


_NUMBER = re.compile(r'"\s*:\s*-?[0-9]')
_POSITION = re.compile(r": line 1 (column \d+) \(char \d+\)")
_ONE_A_LINE = "JSON Lines has one whole object on each line"


class JsonNumber(str):
    """A JSON number as the file spells it, so that 1.10 keeps its zero and a long number its digits."""


def json_rows(text: TextFile, columns: Columns, problems: Problems, depth: int) -> Iterator[tuple[int, Row]]:
    for line, written in enumerate(text.lines(), 1):
        if not (written := written.lstrip("\ufeff").strip()):  # files that were joined keep their BOMs
            continue
        if written.startswith("["):
            raise BadLine(line, f"This is a JSON array. {_ONE_A_LINE}: convert it with jq -c '.[]'.")
        if written == "{":
            raise BadLine(line, f"This object runs over several lines. {_ONE_A_LINE}: convert it with jq -c.")
        try:
            if not written.startswith("{"):
                raise BadInput(f"This is not a JSON object. {_ONE_A_LINE}, and nothing else.")
            row = columns.of_object(_with_numbers_as_written(written, depth))
        except BadInput as error:
            problems.add(line, str(error))
        else:
            yield line, row


def _with_numbers_as_written(written: str, depth: int) -> JsonObject:
    try:
        fact: JsonObject = jsondata.parse(written, depth)
    except BadInput as error:
        raise BadInput(_POSITION.sub(r" at \1", str(error))) from None
    if _NUMBER.search(written):
        fact = json.loads(written, parse_float=JsonNumber, parse_int=JsonNumber)
    return fact
