"""Shortens a value by its structure: objects keep their keys, and lists are cut between items.

Measuring stops at the limit, so the work depends on what is shown, and not on what is left out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from sayso.jsondata import Json, byte_size, cut, readable, spelled
from sayso.paths import Place, join_path
from sayso.results.selection import as_data

_SEPARATOR_BYTES = 2
_SMALLEST_MEMBER_BYTES = 8
# An object with more long members than this is a collection of records, and is cut like a list.
_MOST_CUT_MEMBERS = 20
_MOST_DESCRIBED = 10
_LONGEST_PATH_BYTES = 200


@dataclass(frozen=True)
class Cut:
    """A list, object or text of which only the start is shown."""

    path: str
    """Empty for the value as a whole."""
    shown: int
    total: int
    unit: str
    """`items`, `keys` or `bytes`."""

    @property
    def in_words(self) -> str:
        return f"only the first {self.shown} of {self.total} {self.unit} are shown"


@dataclass(frozen=True)
class Excerpt:
    value: Json
    cuts: Sequence[Cut] = ()

    @property
    def text(self) -> str:
        return readable(self.value)

    @property
    def cuts_in_words(self) -> str:
        """One line for each cut. The paths are the value's own keys, so they are as untrusted as it is."""
        lines = [
            f"{cut(item.path, _LONGEST_PATH_BYTES) or '(the whole)'}: {item.in_words}"
            for item in self.cuts[:_MOST_DESCRIBED]
        ]
        more = len(self.cuts) - len(lines)
        return "\n".join([*lines, f"and {more} more"] if more else lines)


def excerpt_of(value: Json, max_bytes: int) -> Excerpt:
    """Return what fits in `max_bytes`, and what was cut. JSON in a text is cut as JSON."""
    if isinstance(value, str):
        if len(value) <= max_bytes and byte_size(value) <= max_bytes:
            return Excerpt(value)
        if isinstance(value := as_data(value), str):
            start = cut(value[:max_bytes], max_bytes)
            return Excerpt(start, [Cut("", byte_size(start), byte_size(value), "bytes")])
    cuts: list[Cut] = []
    return Excerpt(fit(value, max_bytes, (), cuts), cuts)


def size_of(value: Json, limit: int) -> int:
    """Return the value's size as JSON, or some number over `limit` once it is known to be larger."""
    if isinstance(value, str):
        return limit + 1 if len(value) > limit else byte_size(spelled(value))
    if not isinstance(value, (dict, list)):
        return len(str(value))  # True, False and None are as long as true, false and null
    size = 0 if value else _SEPARATOR_BYTES
    for part in chain.from_iterable(value.items()) if isinstance(value, dict) else value:
        if (size := size + _SEPARATOR_BYTES + size_of(part, limit - size)) > limit:
            break
    return size


def count_fitting(members: Iterable[Json], room: int) -> int:
    """Count how many of the first members fit whole in a list of `room` bytes."""
    count = 0
    for member in members:
        if (room := room - _SEPARATOR_BYTES - size_of(member, room)) < 0:
            break
        count += 1
    return count


def fit(value: Json, room: int, place: Place, cuts: list[Cut]) -> Json:
    """Shorten the value at `place` to about `room` bytes of JSON, and add each cut to `cuts`."""
    if not value or size_of(value, room) <= room:
        return value
    if isinstance(value, str):
        start = text_within(value, room)
        cuts.append(Cut(join_path(place), byte_size(start), byte_size(value), "bytes"))
        return start
    if isinstance(value, list):
        count = count_fitting(value, room)
        if max(count, 1) < len(value):
            cuts.append(Cut(join_path(place), max(count, 1), len(value), "items"))
        return value[:count] or [fit(value[0], room - _SEPARATOR_BYTES, (*place, 0), cuts)]
    return _fit_object(value, room, place, cuts) if isinstance(value, dict) else value


def text_within(text: str, room: int) -> str:
    """Return the start of the text that fits in `room` bytes once it is quoted and escaped."""
    start = text[: max(room, 0)]
    while start and (size := byte_size(spelled(start))) > room:
        start = start[: len(start) * room // size]
    return start


def _fit_object(value: dict[str, Json], room: int, place: Place, cuts: list[Cut]) -> Json:
    if (shares := _shares(value, room, is_top=not place)) is not None:
        return {key: fit(member, shares[key], (*place, key), cuts) for key, member in value.items()}
    count = count_fitting(map(list, value.items()), room)
    cuts.append(Cut(join_path(place), count, len(value), "keys"))
    return dict(islice(value.items(), count))


def _shares(value: dict[str, Json], room: int, *, is_top: bool) -> dict[str, int] | None:
    """Share the room so that short members stay whole. Return None if the object cannot keep every key."""
    for key in value:
        room -= size_of(key, room) + 2 * _SEPARATOR_BYTES
        if room < len(value) * _SMALLEST_MEMBER_BYTES:
            return None
    sizes = {key: size_of(member, room) for key, member in value.items()}
    shares: dict[str, int] = {}
    for key in sorted(sizes, key=sizes.__getitem__):
        shares[key] = min(sizes[key], room // (len(value) - len(shares)))
        room -= shares[key]
    return shares if is_top or sum(shares[key] < sizes[key] for key in value) <= _MOST_CUT_MEMBERS else None
