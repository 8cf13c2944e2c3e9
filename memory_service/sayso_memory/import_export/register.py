"""Reads a register, which has a row for each subject and a column for each attribute."""

from collections.abc import Collection, Iterable, Iterator

from sayso.errors import BadInput
from sayso.files.tables import is_total
from sayso.jsondata import Json
from sayso_memory.import_export.rows import DATE_COLUMNS, NO_SOURCE, Columns, Row, column_key, listed, quoted
from sayso_memory.words import attribute_key

# Not `kind`, `origin`, `system` or `value`: in a register, those say something about the asset.
_ABOUT_THE_ROW = {column_key(name): name for name in ("source", "record", *DATE_COLUMNS, "acl", "untrusted")}
_ATTRIBUTE = "attribute:"
_MOST_NOTED = 100


class RegisterColumns(Columns):
    def __init__(self, key: str, ignored: Collection[str], *, has_source: bool) -> None:
        super().__init__(ignored, has_source=has_source)
        self._key = key
        self._seen: dict[str, None] = {}
        self._has_totals = False

    def is_header(self, names: list[str]) -> bool:
        filled = [name for name in names if name.strip()]
        return len(filled) > 1 and column_key(self._key) in map(column_key, filled)

    def explain_no_header(self, found: list[str]) -> str:
        columns = f" The columns found are {listed(found)}." if found else ""
        return f"There is no header with the column {quoted(self._key)} and another beside it.{columns}"

    def facts_in(self, row: Row) -> Iterator[Row]:
        """Yield a fact for each cell that is filled. An empty cell says nothing, and ends no earlier fact."""
        shared = {name: item for name, item in row.items() if not name.startswith(_ATTRIBUTE)}
        cells = {name: item for name, item in row.items() if name not in shared and _is_filled(item)}
        if _is_filled(row["subject"]) and is_total([str(row["subject"]).strip(), *map(str, cells.values())]):
            self._has_totals = True
            return
        if cells and not _is_filled(row["subject"]):
            raise BadInput(
                f"{quoted(self._key)} is empty. If the row holds units, move them into the header."
            )
        for name, item in cells.items():
            yield shared | {"attribute": name.removeprefix(_ATTRIBUTE), "value": item}

    def notes(self) -> Iterator[str]:
        attributes = [name.removeprefix(_ATTRIBUTE) for name in self._seen if name.startswith(_ATTRIBUTE)]
        yield f"Each row is about its {quoted(self._key)}. The attributes are {listed(attributes)}."
        if details := [name for name in self._seen if name in _ABOUT_THE_ROW.values()]:
            yield f"These apply to all facts of their row, and are not attributes: {listed(details)}."
        if self._has_totals:
            yield "Rows of totals were passed over."

    def _named(self, pairs: Iterable[tuple[str, Json]]) -> Row:
        row: Row = {}
        taken: set[str] = set()
        for name, item in pairs:
            if (key := column_key(name)) == column_key(self._key):
                column = "subject"
            elif key in self._ignored:
                continue
            else:
                column = _ABOUT_THE_ROW.get(key) or _ATTRIBUTE + " ".join(name.split())
            if (same := attribute_key(column)) in taken:
                raise BadInput(f"The column {quoted(name)} is given twice. Rename one.")
            taken.add(same)
            row[column] = item
        if "subject" not in row:
            raise BadInput(f"{quoted(self._key)} is missing.")
        if "source" not in row and not self._has_source:
            raise BadInput(NO_SOURCE)
        if not any(name.startswith(_ATTRIBUTE) for name in row):
            raise BadInput(f"There is no attribute beside {quoted(self._key)}.")
        if len(self._seen) < _MOST_NOTED:
            self._seen |= dict.fromkeys(row)
        return row


def _is_filled(item: Json) -> bool:
    return bool(item.strip()) if isinstance(item, str) else item is not None
