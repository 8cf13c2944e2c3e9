"""The trail as JSON Lines. Each seal follows what it covers, so a tenant's last line is its latest seal."""

import json
from collections.abc import Iterable, Iterator
from typing import get_type_hints

from sayso.audit.seals import ACTION, RUN, Seal
from sayso.audit.trail import Sealed
from sayso.errors import BadInput
from sayso.jsondata import JsonObject, canonical

_EVENT, _SEAL = "event", "seal"
_SHAPES: dict[str, dict[str, type]] = {
    _SEAL: get_type_hints(Seal),
    _EVENT: {"tenant": str, "run": str, "seq": int, "type": str, "at": int, "data": object, "hash": str},
    ACTION: {"tenant": str, "id": str, "type": str, "at": int, "person": str, "data": object},
}


def lines_of(sealed: Sealed) -> Iterator[str]:
    seal = sealed.seal
    for entry in sealed.entries:
        yield _line({**_heading(seal), **entry})
    yield _line({"record": _SEAL, **seal.fields()})


def read(lines: Iterable[str]) -> Iterator[Sealed]:
    """Raises `BadInput` for what no export holds."""
    pending: list[tuple[int, JsonObject]] = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if (record := _record(number, line))["record"] != _SEAL:
            pending.append((number, record))
            continue
        del record["record"]
        seal, entries = Seal(**record), []
        for place, entry in pending:
            if any(entry.pop(name, None) != value for name, value in _heading(seal).items()):
                raise BadInput(f"line {place} does not belong to the next seal, on line {number}")
            entries.append(entry)
        yield Sealed(seal, entries)
        pending = []
    if pending:
        raise BadInput(f"no seal follows line {pending[-1][0]}, so the file has been cut or added to")


def _heading(seal: Seal) -> JsonObject:
    if seal.kind == RUN:
        return {"record": _EVENT, "tenant": seal.tenant, "run": seal.subject}
    return {"record": ACTION, "tenant": seal.tenant}


def _line(record: JsonObject) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def _record(number: int, line: str) -> JsonObject:
    try:
        record: JsonObject = json.loads(line, object_pairs_hook=_without_repeats)
        canonical(record)
        shape = {"record": str, **_SHAPES[record["record"]]}
        if record.keys() == shape.keys() and all(isinstance(record[name], shape[name]) for name in shape):
            return record
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise BadInput(f"line {number} is not one that `sayso audit export` writes")


def _without_repeats(pairs: list[tuple[str, object]]) -> JsonObject:
    """Another reader might believe the copy of a field that was not checked."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a field is repeated")
    return fields
