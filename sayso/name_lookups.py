"""Works out which reads find the names behind a call's ids. Tool workers run them, and cards show them.

A name is stored under the read that found it, arguments included. So it can never appear beside another id.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from sayso.config.tools import NameLookup, Tool
from sayso.jsondata import Json, JsonObject, canonical
from sayso.paths import EVERY, MISSING, Place, places_at, split_path, value_in

MOST_READS = 50
"""For one call. The card says so beside each further id."""


@dataclass(frozen=True)
class NameRead:
    tool: str
    arguments: JsonObject
    field: str | None

    @property
    def key(self) -> str:
        return canonical([self.tool, self.arguments, self.field])


def read_for(path: str, lookup: NameLookup, place: Place, arguments: JsonObject) -> NameRead:
    """Build the read that names the value at `place`, which is one of those that `path` matches."""
    paths = {split_path(path)[-1]: path} if lookup.args is None else lookup.args
    found = {name: value_in(arguments, _in_item(split_path(at), place)) for name, at in paths.items()}
    given = {name: value for name, value in found.items() if value is not MISSING}
    return NameRead(lookup.tool, given, lookup.field)


def reads_for(tool: Tool, arguments: JsonObject) -> dict[str, NameRead]:
    """Return a call's distinct reads by key, up to `MOST_READS`."""
    return dict(islice({read.key: read for read in _every_read(tool, arguments)}.items(), MOST_READS))


def is_id(value: Json) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool) and value != ""


def _every_read(tool: Tool, arguments: JsonObject) -> Iterator[NameRead]:
    # Ids outside lists come first, so that a long list cannot use up the vendor's turn.
    for path, lookup in sorted(tool.name_lookups.items(), key=lambda entry: entry[0].count(EVERY)):
        for place, value in places_at(arguments, path):
            if is_id(value):
                yield read_for(path, lookup, place, arguments)


def _in_item(steps: Sequence[str], place: Place) -> Place:
    """Replace each `*` by the position of the item that is being named."""
    return tuple(place[index] if step == EVERY else step for index, step in enumerate(steps))
