"""Describes an edit as each value before and after, under the card's labels, with the new total."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pydantic import BaseModel, Field

from sayso.config.tools import Tool
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, canonical, shorten
from sayso.messages import Translator
from sayso.models import Contract
from sayso.paths import MISSING, Place, join_path
from sayso.policy.arguments import reading_schema, with_defaults
from sayso.slack.blocks import CUT_MARK
from sayso_approvals import layout

_MOST_LISTED = 50
_LONGEST_VALUE = 200  # the card shows the new value whole


class Change(BaseModel):
    path: str | None = Field(description="Null for the total, and for the count of further changes.")
    label: str
    was: str
    now: str

    @property
    def line(self) -> str:
        return f"{self.label}: {self.was} → {self.now}" if self.was else f"{self.label}: {self.now}"


def changes_between(
    say: Translator, tool: Tool | None, contract: Contract | None, before: JsonObject, after: JsonObject
) -> list[Change]:
    """List what differs, then the total if the tool has one. The list is empty if nothing differs."""

    def text(place: Place, value: Json) -> str:
        words = say("edit_absent") if value is MISSING else layout.value_text(say, tool, place, value)
        return shorten(words, _LONGEST_VALUE, mark=CUT_MARK)

    def label(place: Place, holder: JsonObject) -> str:
        with suppress(BadInput), reading_schema():  # a broken schema costs only its titles
            return layout.label_of(tool, contract, holder, place)
        return layout.label_of(tool, None, holder, place)

    found = (each for each in _differences(before, after, ()) if not (tool and each[0][0] in tool.fixed))
    changes = [
        Change(
            path=join_path(place),
            label=label(place, after if was in (MISSING, None) else before),
            was=text(place, was),
            now=text(place, now),
        )
        for place, was, now in islice(found, _MOST_LISTED)
    ]
    if more := sum(1 for _ in found):
        changes.append(Change(path=None, label=say("edit_more_changes"), was="", now=str(more)))
    if changes and tool and tool.total:
        old, new = (layout.total_of(say, tool, _judged(each, contract, tool)) for each in (before, after))
        if old and new:
            was = "" if old.text == new.text else old.text
            changes.append(Change(path=None, label=say("card_total"), was=was, now=new.text))
    return changes


def _judged(arguments: JsonObject, contract: Contract | None, tool: Tool) -> JsonObject:
    """Add the defaults, which count in a total."""
    with suppress(BadInput):
        return with_defaults(arguments, contract, tool) if contract else arguments
    return arguments


def _differences(was: Json, now: Json, place: Place) -> Iterator[tuple[Place, Json, Json]]:
    """Yield each single value that differs. What is added or removed is taken apart too."""
    if was in (MISSING, None) and now and isinstance(now, dict | list):
        was = type(now)()
    if now in (MISSING, None) and was and isinstance(was, dict | list):
        now = type(was)()
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from _differences(was.get(name, MISSING), now.get(name, MISSING), (*place, name))
    elif isinstance(was, list) and isinstance(now, list):
        for index, old, new in _paired(was, now):
            yield from _differences(old, new, (*place, index))
    elif was is MISSING or now is MISSING or canonical(was) != canonical(now):
        yield place, was, now


def _paired(was: list[Json], now: list[Json]) -> Iterator[tuple[int, Json, Json]]:
    """Pair two lists' items, so that removing the first does not read as a change to all the others."""
    old = new = 0
    while old < len(was) or new < len(now):
        surplus = (len(was) - old) - (len(now) - new)
        if surplus > 0 and (new == len(now) or _is_nearer(was[old + 1], was[old], now[new])):
            yield old, was[old], MISSING
            old += 1
        elif surplus < 0 and (old == len(was) or _is_nearer(now[new + 1], now[new], was[old])):
            yield new, MISSING, now[new]
            new += 1
        else:
            yield old, was[old], now[new]
            old, new = old + 1, new + 1


def _is_nearer(item: Json, other: Json, target: Json) -> bool:
    """Whether `item` has more in common with `target` than `other` has."""

    def members(value: Json) -> set[str]:
        return set(map(canonical, value.items() if isinstance(value, dict) else [value]))

    return len(members(item) & members(target)) > len(members(other) & members(target))
