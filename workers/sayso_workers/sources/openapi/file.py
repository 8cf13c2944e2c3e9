"""A spec's file as plain JSON values.

The configuration's reader keeps every line number and refuses every oddity. A spec may be many
megabytes that someone else wrote, so this one is quick and lenient.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import (
    AliasEvent,
    CollectionEndEvent,
    Event,
    MappingStartEvent,
    NodeEvent,
    ScalarEvent,
)

from sayso.config.scalars import BadScalar, as_unquoted
from sayso.config.yamlsyntax import BadSyntax, events
from sayso.errors import SaysoError
from sayso.jsondata import Json

MOST_BYTES = 128 * 1024 * 1024
MOST_ALIASED_VALUES = 5_000_000
_CHARACTERS_PER_VALUE = 100


class BadSpec(SaysoError):
    """A spec, or a part of one, cannot be used. The message is a clause that says why."""


def read_document(path: Path) -> Json:
    """Raises `BadSpec` and `OSError`."""
    with path.open("rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise BadSpec(f"it is larger than {MOST_BYTES >> 20} MiB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise BadSpec(f"byte {error.start} is not valid {error.encoding.upper()}") from None
    try:
        return _from_json(text) if path.suffix.lower() == ".json" else _from_yaml(text)
    except RecursionError:
        raise BadSpec("it is nested too deeply") from None


def _from_json(text: str) -> Json:
    try:
        return json.loads(text, strict=False)
    except ValueError as error:
        raise BadSpec(f"it is not valid JSON ({error})") from None


def _from_yaml(text: str) -> Json:
    try:
        return _Builder(YAML(typ="safe").parse(text)).document()
    except YAMLError:
        # The C parser is many times faster, but refuses some valid YAML 1.2 and explains itself badly.
        try:
            return _Builder(events(text.replace("\r\n", "\n"))).document()
        except BadSyntax as error:
            raise BadSpec(f"line {error.problem.line}: {error.problem.what}") from None


class _Builder:
    def __init__(self, stream: Iterator[Event]) -> None:
        self._events = stream
        self._anchors: dict[str, tuple[Json, int]] = {}
        self._values = 0
        self._aliased_values = 0

    def document(self) -> Json:
        return next((self._value(event) for event in self._events if isinstance(event, NodeEvent)), None)

    def _value(self, event: Event) -> Json:
        if isinstance(event, AliasEvent):
            return self._alias(event.anchor)
        before = self._values
        self._values += 1
        if isinstance(event, ScalarEvent):
            self._values += len(event.value) // _CHARACTERS_PER_VALUE
            value = _scalar(event)
        elif isinstance(event, MappingStartEvent):
            value = self._entries()
        else:
            value = [self._value(item) for item in self._until_end()]
        if isinstance(event, NodeEvent) and event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _entries(self) -> Json:
        entries = {}
        for key in self._until_end():
            name = key.value if isinstance(key, ScalarEvent) else str(self._value(key))
            entries[name] = self._value(next(self._events))
        merged = entries.pop("<<", [])
        for part in merged if isinstance(merged, list) else [merged]:
            entries = part | entries if isinstance(part, dict) else entries
        return entries

    def _until_end(self) -> Iterator[Event]:
        while not isinstance(event := next(self._events), CollectionEndEvent):
            yield event

    def _alias(self, anchor: str) -> Json:
        # An anchor is known only once its value has ended, so no value can contain itself.
        if anchor not in self._anchors:
            raise BadSpec(f"the alias *{anchor} has no finished anchor before it")
        value, size = self._anchors[anchor]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > MOST_ALIASED_VALUES:
            raise BadSpec(f"its aliases expand to more than {MOST_ALIASED_VALUES:,} values")
        return value


def _scalar(event: ScalarEvent) -> Json:
    if event.style or str(event.tag).endswith(":str"):
        return event.value
    try:
        return as_unquoted(event.value)
    except BadScalar:
        return event.value
