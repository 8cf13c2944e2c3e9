"""Names a call's values as its card does, for sentences that would otherwise show a path."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sayso.jsondata import Json, JsonObject
from sayso.paths import EVERY, Place, join_path, split_path
from sayso_approvals.layout import Card, CardEntry, nested
from sayso_approvals.quoting import name_of


class Labelled(NamedTuple):
    place: Place
    labels: tuple[str, ...]
    """One for each step of the place. An item's label is its number."""
    value: Json
    text: str | None

    def label(self, pattern: Sequence[str] = ()) -> str:
        """Join the labels, leaving out the item numbers where `pattern` has a `*`."""
        words = ""
        for depth, (step, label) in enumerate(zip(self.place, self.labels, strict=True)):
            if depth >= len(pattern) or pattern[depth] != EVERY:
                words = f"{words} {label}" if isinstance(step, int) else nested(words, label)
            elif not isinstance(step, int):
                words = nested(words, EVERY)
        return words


def by_path(card: Card, arguments: JsonObject | None) -> dict[str, Labelled]:
    """Return a card's values by path, without those whose path could also mean another value."""
    found: dict[str, Labelled | None] = {}
    for each in _inside((), (), card.entries, arguments or {}):
        path = join_path(each.place)
        found[path] = None if path in found else each
    return {path: each for path, each in found.items() if each}


def of_pattern(card: Card, arguments: JsonObject | None, path: str) -> str:
    """Name a path such as `items.*.quantity`. If the call has no such value, the path is its name."""
    steps = split_path(path)
    for each in by_path(card, arguments).values():
        pairs = zip(steps, each.place, strict=False)
        if len(steps) == len(each.place) and all(step in (EVERY, str(key)) for step, key in pairs):
            return each.label(steps)
    return name_of(path)


def _inside(
    place: Place, labels: tuple[str, ...], entries: Sequence[CardEntry], holder: Json
) -> Iterator[Labelled]:
    members = holder.items() if isinstance(holder, dict) else enumerate(holder)
    # A card may end with entries for what Sayso adds as it sends the call.
    for entry, (key, value) in zip(entries, members, strict=False):
        yield (each := Labelled((*place, key), (*labels, entry.label), value, entry.text))
        if entry.entries:
            yield from _inside(each.place, each.labels, entry.entries, value)
