"""The columns of a file of facts, and the other names that they go by."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import lru_cache

from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso_memory.import_export.problems import quoted

Row = dict[str, Json]

COLUMNS = (
    "subject",
    "attribute",
    "value",
    "source",
    "record",
    "observed_at",
    "valid_until",
    "retain_until",
    "kind",
    "acl",
    "purpose",
    "untrusted",
    "origin",
    "confidence",
    "decimal",
)
DATE_COLUMNS = ("observed_at", "valid_until", "retain_until")
NO_SOURCE = "source is missing. Add it, or give --source."

_CORE = ("subject", "attribute", "value")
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
def _key(name: str) -> str:
    return _NOT_A_LETTER.sub("", name).casefold()


_BY_KEY = {_key(name): _ALIASES.get(name, name) for name in (*COLUMNS, *_ALIASES)}


def is_header(names: Iterable[str]) -> bool:
    """One such name could be a title's, as in "Subject: pumps"."""
    return len(set(map(_key, names)).intersection(_CORE)) > 1


class Columns:
    def __init__(self, ignored: Collection[str], *, has_source: bool) -> None:
        self._ignored = set(map(_key, ignored))
        self._has_source = has_source

    def of_header(self, names: list[str]) -> dict[str, int]:
        return self._named((name, place) for place, name in enumerate(names) if name.strip())

    def of_object(self, fact: JsonObject) -> Row:
        """`source` may be an object, as it is in the API."""
        pairs: list[tuple[str, Json]] = []
        for name, item in fact.items():
            if isinstance(item, dict) and _key(name) == "source":
                pairs += [(f"source.{inner}", part) for inner, part in item.items()]
            else:
                pairs.append((name, item))
        return self._named(pairs)

    def _named(self, pairs: Iterable[tuple[str, Json]]) -> Row:
        row: Row = {}
        faults = []
        for name, item in pairs:
            if (key := _key(name)) in self._ignored:
                continue
            if (column := _BY_KEY.get(key)) is None:
                faults.append(_unknown(name.strip()))
            elif column in row:
                faults.append(f"{column} is given twice.")
            else:
                row[column] = item
        faults += [f"{column} is missing." for column in _CORE if column not in row]
        if "source" not in row and not self._has_source:
            faults.append(NO_SOURCE)
        if faults:
            raise BadInput(" ".join(faults[:8]))
        return row


@lru_cache(maxsize=256)
def _unknown(name: str) -> str:
    close = get_close_matches(_key(name), _BY_KEY, 1, 0.75)
    rename = f"Rename it to {_BY_KEY[close[0]]}" if close else "Remove it"
    return f"{quoted(name)} is not a field of a fact. {rename}, or pass over it with --ignore {quoted(name)}."
