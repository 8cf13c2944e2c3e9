"""Paths that name values inside arguments and results, such as `items.*.part_id`, and diffs by path.

Dots separate the steps. A step is a key, a position in a list, or `*` for every member of a list or a map.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product, zip_longest
from typing import Annotated, Final

from pydantic import AfterValidator

from sayso.jsondata import Json, canonical, shorten, spelled

EVERY: Final = "*"
MISSING: Final = object()
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
"""A path in braces, inside a template."""
_MOST_LISTED = 20
_LONGEST_VALUE = 1000


@lru_cache(maxsize=4096)
def split_path(path: str) -> tuple[str, ...]:
    """Split a path into steps. Raises ValueError, worded for the author of a configuration."""
    steps = tuple(path.split("."))
    for step in steps:
        if not step or step != step.strip():
            raise ValueError("a path is names joined by single dots, as in items.*.part_id")
        if step != EVERY and any(mark in step for mark in "*[]"):
            raise ValueError("a * or a position stands alone between dots, as in items.*.part_id")
    return steps


def join_path(steps: Iterable[str | int]) -> str:
    return ".".join(map(str, steps))


def position(step: str) -> int | None:
    """Return the list index that the step names, or None if it is not a number."""
    return int(step) if step.isascii() and step.isdigit() else None


def values_at(value: Json, path: str) -> list[Json]:
    """Return every value at the path, in order, with `MISSING` for each branch that ends early.

    So an item that lacks the field is noticed, while `*` over an empty list gives nothing.
    """
    return _follow(value, split_path(path))


def _follow(value: Json, steps: Sequence[str]) -> list[Json]:
    found = [value]
    for step in steps:
        if step == EVERY:
            found = [member for parent in found for member in _members(parent)]
        else:
            found = [_member(parent, step) for parent in found]
    return found


def shared_steps(first: str, second: str) -> int:
    """Count the leading steps, up to a `*`, by which the values at two paths are paired.

    That is 2 for `items.*.price` and `items.*.quantity`, and 0 if either path is outside every list.
    Raises ValueError, worded for the author of a configuration, for paths in different lists.
    """
    outer, inner = sorted(map(through_last_star, (first, second)), key=len)
    if inner[: len(outer)] != outer:
        raise ValueError(
            "`sum` and `times` are in different lists, so their values cannot be paired:"
            " write both under the same *, as in items.*.price and items.*.quantity"
        )
    return len(outer)


def through_last_star(path: str) -> tuple[str, ...]:
    """Return a path's steps up to its last `*`. Paths that share them refer to the same list item."""
    steps = split_path(path)
    return steps[: max((place + 1 for place, step in enumerate(steps) if step == EVERY), default=0)]


def pairs_at(value: Json, first: str, second: str) -> list[tuple[Json, Json]]:
    """Pair the values at two paths, item by item. A value outside the list goes with every item."""
    shared = shared_steps(first, second)
    steps, other_steps = split_path(first), split_path(second)
    return [
        pair
        for item in _follow(value, steps[:shared])
        for pair in product(_follow(item, steps[shared:]), _follow(item, other_steps[shared:]))
    ]


def _members(value: Json) -> Iterable[Json]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else (MISSING,)


def _member(value: Json, step: str) -> Json:
    if isinstance(value, dict):
        return value.get(step, MISSING)
    if isinstance(value, list) and (index := position(step)) is not None and index < len(value):
        return value[index]
    return MISSING


def _checked(path: str) -> str:
    split_path(path)
    return path


# A path as a field of the configuration.
ValuePath = Annotated[str, AfterValidator(_checked)]


@dataclass(frozen=True)
class Difference:
    path: str
    """Empty for the value as a whole."""
    was: Json
    now: Json


def differences(was: Json, now: Json, place: tuple[str | int, ...] = ()) -> Iterator[Difference]:
    """Yield each place where two JSON values differ. A missing member reads as null."""
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from differences(was.get(name), now.get(name), (*place, name))
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, (old, new) in enumerate(zip(was, now, strict=True)):
            yield from differences(old, new, (*place, index))
    elif canonical(was) != canonical(now):
        yield Difference(join_path(place), was, now)


Place = tuple[str | int, ...]
"""The keys and positions that lead to one value. Unlike a path, it can hold a key with a dot in it."""


def changed_places(was: Json, now: Json, place: Place = ()) -> Iterator[tuple[Place, Json, Json]]:
    """Yield each place that differs, with both values. An added or removed member has `MISSING` for one."""
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from changed_places(was.get(name, MISSING), now.get(name, MISSING), (*place, name))
    elif isinstance(was, list) and isinstance(now, list):
        for index, (old, new) in enumerate(zip_longest(was, now, fillvalue=MISSING)):
            yield from changed_places(old, new, (*place, index))
    elif was is MISSING or now is MISSING or canonical(was) != canonical(now):
        yield place, was, now


def places_at(value: Json, path: str) -> list[tuple[Place, Json]]:
    """Return each value that is present at the path, with its place."""
    found: list[tuple[Place, Json]] = [((), value)]
    for step in split_path(path):
        found = [
            ((*place, key), member)
            for place, parent in found
            if isinstance(parent, dict | list)
            for key, member in (parent.items() if isinstance(parent, dict) else enumerate(parent))
            if step in (EVERY, str(key))
        ]
    return found


def value_in(value: Json, place: Place) -> Json:
    """Return the value at one place, or `MISSING`."""
    for step in place:
        value = _member(value, str(step))
    return value


def is_within(place: Place, path: str) -> bool:
    """Whether the path names this place, or a list or a map that holds it."""
    steps = split_path(path)
    return len(steps) <= len(place) and all(
        step == EVERY or key == (position(step) if isinstance(key, int) else step)
        for step, key in zip(steps, place, strict=False)
    )


def is_at(place: Place, path: str) -> bool:
    """Whether the path names this very place."""
    return len(split_path(path)) == len(place) and is_within(place, path)


def for_planner(found: Sequence[Difference]) -> str:
    """Describe the differences in one line."""
    lines = [
        f"{_brief(diff.path) if diff.path else 'it'} was {_brief(diff.was)} and is now {_brief(diff.now)}"
        for diff in found[:_MOST_LISTED]
    ]
    return "; ".join([*lines, *([f"and {len(found) - _MOST_LISTED} more"] if found[_MOST_LISTED:] else [])])


def _brief(value: Json) -> str:
    return shorten(spelled(value), _LONGEST_VALUE, mark="… (cut)", keep=_LONGEST_VALUE)
