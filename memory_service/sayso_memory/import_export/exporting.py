"""Exports the live facts that one person may read, to a file that an import reads back."""

import csv
from collections.abc import Iterator
from typing import TextIO

from sayso.db import Transaction, scope
from sayso.jsondata import readable, spelled
from sayso.times import moment
from sayso_memory import store
from sayso_memory.import_export.rows import COLUMNS, DATE_COLUMNS, Row, neutralised
from sayso_memory.import_export.values import MARKS, Format, is_ambiguous
from sayso_memory.models import Fact, Reader, Rules

_FETCHED_AT_ONCE = 1000


def export_facts(tx: Transaction, reader: Reader, form: Format, out: TextIO) -> int:
    """Write the facts, and return how many. `out` must not be a pipe, since the transaction stays open."""
    table, count = csv.writer(out), 0
    if form is Format.CSV:
        table.writerow(COLUMNS)
    for fact in _live_facts(tx, reader):
        row = _row(fact, reader.rules)
        if form is Format.CSV:
            table.writerow(_cells(row))
        else:
            out.write(_json_line(row))
        count += 1
    return count


def _live_facts(tx: Transaction, reader: Reader) -> Iterator[Fact]:
    """Yield the live facts from one statement, so that all are from the same instant."""
    sql = f"SELECT {store.COLUMNS} FROM facts WHERE {store.is_live(tx.dialect)} ORDER BY facts.position"
    with tx.run(
        scope.by_hand(sql).execution_options(yield_per=_FETCHED_AT_ONCE), **reader.parameters
    ) as rows:
        yield from (store.fact_from(**row) for row in rows.mappings())


def _row(fact: Fact, rules: Rules) -> Row:
    derived = {name: _time(getattr(fact, name)) for name in DATE_COLUMNS} | {
        "source": fact.system,
        "acl": fact.readers,
        "confidence": rules.confidence(fact),
        "decimal": MARKS[rules.decimal_mark] if is_ambiguous(fact.value) else None,
    }
    return {name: derived[name] if name in derived else getattr(fact, name) for name in COLUMNS}


def _time(at: int | None) -> str | None:
    if at is None:
        return None
    return moment(at).isoformat(timespec="milliseconds" if at % 1000 else "seconds").replace("+00:00", "Z")


def _cells(row: Row) -> list[str]:
    row["acl"] = " & ".join(map(" ".join, row["acl"]))
    return ["" if row[name] is None else neutralised(readable(row[name])) for name in COLUMNS]


def _json_line(row: Row) -> str:
    """Spell a row in the API's shape."""
    row["source"] = {"system": row["source"], **{key: row.pop(key) for key in ("record", "observed_at")}}
    row["acl"] = row["acl"][0] if len(row["acl"]) == 1 else row["acl"]
    return spelled({name: item for name, item in row.items() if item is not None}) + "\n"
