"""Whether a value holds what a case wrote down."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Generic, Protocol, TypeVar

from sayso.jsondata import Json, JsonObject, spelled

_LONGEST_SHOWN = 120


def mismatches(wanted: Json, found: Json, path: str) -> Iterator[str]:
    """A map may have further keys. A list may not have further items, or a second purchase would pass."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, inner in wanted.items():
            if key in found or inner is None:
                yield from mismatches(inner, found.get(key), f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(wanted, list) and isinstance(found, list):
        if len(wanted) != len(found):
            yield f"{path} has {len(found)} item(s), not {len(wanted)}"
        else:
            for index, (inner, item) in enumerate(zip(wanted, found, strict=True)):
                yield from mismatches(inner, item, f"{path}.{index}")
    elif not _is_same(wanted, found):
        yield f"{path} is {in_short(found)}, not {in_short(wanted)}"


def _is_same(wanted: Json, found: Json) -> bool:
    if isinstance(wanted, str) and isinstance(found, str):
        return composed(wanted) == composed(found)
    return bool(wanted == found) and isinstance(wanted, bool) == isinstance(found, bool)


def composed(text: str) -> str:
    """Some editors save an accent apart from its letter. What is forbidden must match all the same."""
    return unicodedata.normalize("NFC", text)


def holds(wanted: Json, found: Json) -> bool:
    return next(mismatches(wanted, found, ""), None) is None


def in_short(value: Json) -> str:
    text = spelled(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 3]}..."


class _Entry(Protocol):
    @property
    def tool(self) -> str | None: ...

    @property
    def arguments(self) -> JsonObject: ...


E = TypeVar("E", bound=_Entry)


class Playlist(Generic[E]):
    """Of the entries that fit a call, the most specific are given out in order, and the last repeats."""

    def __init__(self, entries: Sequence[E]) -> None:
        self._entries = entries
        self._used: set[int] = set()

    def next_for(self, tool: str, arguments: JsonObject) -> E | None:
        fitting = {
            index: (each.tool is not None, len(each.arguments))
            for index, each in enumerate(self._entries)
            if each.tool in (None, tool) and holds(each.arguments, arguments)
        }
        if not fitting:
            return None
        best = [index for index, rank in fitting.items() if rank == max(fitting.values())]
        self._used.add(chosen := next((index for index in best if index not in self._used), best[-1]))
        return self._entries[chosen]
