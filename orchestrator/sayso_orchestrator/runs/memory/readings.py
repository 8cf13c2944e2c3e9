"""Applies a tool's `facts` mappings to one result. It is pure, and no model has a part in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sayso.config.tools import ARGUMENTS, PLACEHOLDER, RESULT, FactMapping, through_last_star
from sayso.jsondata import Json, readable
from sayso.paths import join_path, split_path, values_at


@dataclass(frozen=True)
class Reading:
    mapping: FactMapping
    subject: str | None
    """None when a path in its template gave nothing. So is `record`."""
    record: str | None
    value: Json


def readings_of(mapping: FactMapping, arguments: Json, result: Json) -> Iterator[Reading]:
    """A field that is absent, null or blank says nothing, and gives no reading."""
    for way in _ways([{RESULT: result, ARGUMENTS: arguments}], split_path(mapping.value)):
        if is_plain(way[-1]) or isinstance(way[-1], dict | list):
            record = _filled(mapping.record, way) if mapping.record else None
            yield Reading(mapping, _filled(mapping.subject, way), record, way[-1])


def quoted_arguments(mapping: FactMapping, arguments: Json) -> list[str]:
    """The words in its facts that a planner chose."""
    paths = PLACEHOLDER.findall(f"{mapping.subject}{mapping.record or ''}")
    quoted = (value for path in paths for value in values_at({ARGUMENTS: arguments}, path))
    return [readable(value) for value in quoted if is_plain(value)]


def is_plain(value: Json) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and bool(value.strip()))


def _ways(passed: list[Json], steps: Sequence[str]) -> Iterator[list[Json]]:
    """For each value that the steps reach, everything on the way to it, so that its siblings can be found."""
    if not steps:
        yield passed
        return
    for member in values_at(passed[-1], steps[0]):
        yield from _ways([*passed, member], steps[1:])


def _filled(template: str, way: Sequence[Json]) -> str | None:
    parts = PLACEHOLDER.split(template)
    for place in range(1, len(parts), 2):
        depth = len(through_last_star(parts[place]))
        rest = split_path(parts[place])[depth:]
        (found,) = values_at(way[depth], join_path(rest)) if rest else [way[depth]]
        if not is_plain(found):
            return None
        parts[place] = readable(found)
    return "".join(parts)
