"""Where two JSON values differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sayso.jsondata import Json, canonical, spelled
from sayso.paths import join_path

_MOST_TOLD = 20
_LONGEST_TOLD = 1000


@dataclass(frozen=True)
class Difference:
    path: str
    """Empty for the value as a whole."""
    was: Json
    now: Json


def differences(was: Json, now: Json, place: tuple[str | int, ...] = ()) -> Iterator[Difference]:
    """A missing member reads as null."""
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from differences(was.get(name), now.get(name), (*place, name))
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, (old, new) in enumerate(zip(was, now, strict=True)):
            yield from differences(old, new, (*place, index))
    elif canonical(was) != canonical(now):
        yield Difference(join_path(place), was, now)


def for_planner(found: Sequence[Difference]) -> str:
    told = [
        f"{_brief(each.path) if each.path else 'it'} was {_brief(each.was)} and is now {_brief(each.now)}"
        for each in found[:_MOST_TOLD]
    ]
    return "; ".join([*told, *([f"and {len(found) - _MOST_TOLD} more"] if found[_MOST_TOLD:] else [])])


def _brief(value: Json) -> str:
    text = spelled(value)
    return text if len(text) <= _LONGEST_TOLD else f"{text[:_LONGEST_TOLD]}… (cut)"
