"""A YAML or JSON file as JSON values that know their lines.

The tree is built straight from the parser's events. That bounds nesting and aliases before they
cost anything, and lets one pass report every duplicate key and unusable value.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from ruamel.yaml.events import (
    AliasEvent,
    CollectionEndEvent,
    Event,
    MappingStartEvent,
    NodeEvent,
    ScalarEvent,
)

from sayso.config.nodes import Node
from sayso.config.problems import ConfigError, KeyPath, Problem, quoted
from sayso.config.scalars import BadScalar, as_text, as_unquoted
from sayso.config.yamlsyntax import BadSyntax, events

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 200_000

_CHARACTERS_PER_VALUE = 100  # so that an alias of a long text counts for what it costs
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_MERGE_KEY = "<<"


@dataclass(frozen=True)
class Document:
    root: Node
    problems: list[Problem]
    """Those that did not stop the reading. The caller reports them together with its own."""


def parse_yaml(text: str, file: Path) -> Document:
    """Raises `ConfigError` when the text cannot be read to its end."""
    builder = _Builder(text)
    try:
        return Document(builder.root(), builder.problems)
    except BadSyntax as error:
        raise ConfigError(file, [*builder.problems, error.problem]) from None


class _Builder:
    def __init__(self, text: str) -> None:
        self.problems: list[Problem] = []
        self._events = events(text)
        self._anchors: dict[str, Node] = {}
        self._aliased_values = 0

    def root(self) -> Node:
        root = Node(None, 1)
        for event in self._events:
            if not isinstance(event, NodeEvent):
                continue
            node = self._node(event, (), _line(event))
            if root.given and node.given:
                raise BadSyntax(node.problem("a second document starts here", "Remove the `---` above it."))
            root = node if node.given else root
        return root

    def _node(self, event: Event, key: KeyPath, line: int) -> Node:
        node = Node(None, line, key)
        if len(key) > MAX_DEPTH:
            raise _too_deep(node)
        if isinstance(event, AliasEvent):
            return self._alias(event.anchor, node)
        if isinstance(event, ScalarEvent):
            node = self._scalar(event, node)
        elif isinstance(event, MappingStartEvent):
            node = replace(node, value=self._entries(key))
        else:
            node = replace(node, value=self._items(key))
        tag = getattr(event, "tag", None)
        if tag and not (tag in _TEXT_TAGS and isinstance(event, ScalarEvent)):
            fix = "Remove it, or put text that starts with ! in quotes."
            node = self._refuse(node, "YAML tags are not supported", fix)
        if isinstance(event, NodeEvent) and event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: ScalarEvent, place: Node) -> Node:
        read = as_text if event.style or event.tag else as_unquoted
        try:
            return Node(read(event.value), place.line, place.key)
        except BadScalar as error:
            return self._refuse(place, error.what, error.fix)

    def _items(self, key: KeyPath) -> list[Node]:
        items: list[Node] = []
        while not isinstance(event := next(self._events), CollectionEndEvent):
            items.append(self._node(event, (*key, len(items)), _line(event)))
        return items

    def _entries(self, key: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        while not isinstance(event := next(self._events), CollectionEndEvent):
            name = self._name(event, key)
            node = self._node(next(self._events), (*key, name or "?"), _line(event))
            if name in entries:
                what = f"this key is already given on line {entries[name].line}"
                self.problems.append(node.problem(what, "Keep one of the two, or join them."))
            elif name is not None:
                entries[name] = node
        if merged := entries.pop(_MERGE_KEY, None):
            return self._merge(merged, entries)
        return entries

    def _name(self, event: Event, key: KeyPath) -> str | None:
        """A key is always text, as in JSON, so `742` and `true` are names like any other."""
        place = Node(None, _line(event), key)
        if not isinstance(event, ScalarEvent):
            self._node(event, (*key, "?"), place.line)
            self._refuse(place, "a key must be text", "Put it in quotes, or remove its brackets.")
            return None
        try:
            return as_text(event.value)
        except BadScalar as error:
            self._refuse(place, error.what, error.fix)
            return None

    def _merge(self, merged: Node, own: dict[str, Node]) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        for part in merged.items or [merged]:
            if not isinstance(part.value, dict) and not part.refused:
                self._refuse(part, "only a map can be merged", "Give the alias of a map.")
            inherited = part.entries | inherited
        return inherited | own

    def _alias(self, anchor: str, place: Node) -> Node:
        # An anchor is known only once its value has ended, so no value can contain itself.
        if (target := self._anchors.get(anchor)) is None:
            fix = "Define it above this line, or put text that starts with * in quotes."
            return self._refuse(place, f"there is no finished anchor named {quoted(anchor)}", fix)
        pending = [(target, len(place.key))]
        while pending:
            node, depth = pending.pop()
            if depth > MAX_DEPTH:
                raise _too_deep(place)
            self._aliased_values += 1 + len(node.text or "") // _CHARACTERS_PER_VALUE
            if self._aliased_values > MAX_ALIASED_VALUES:
                what = f"aliases expand to more than {MAX_ALIASED_VALUES:,} values"
                raise BadSyntax(place.problem(what, "Use fewer aliases within aliases."))
            pending.extend((inner, depth + 1) for inner in node.items or node.entries.values())
        return replace(target, line=place.line, key=place.key)

    def _refuse(self, node: Node, what: str, fix: str) -> Node:
        self.problems.append(node.problem(what, fix))
        return replace(node, value=None, refused=True)


def _line(event: Event) -> int:
    return int(event.start_mark.line) + 1


def _too_deep(node: Node) -> BadSyntax:
    return BadSyntax(
        Problem(node.line, (), f"values nest more than {MAX_DEPTH} levels deep", "Flatten them.")
    )
