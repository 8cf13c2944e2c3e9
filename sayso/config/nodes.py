"""A file's values, each knowing where it was written.

The accessors never fail: a missing or misshapen value reads as empty. So a check can look at one
part of a file while another is broken, and leave the reporting of shapes to `shapes.py`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sayso.config.problems import KeyPath, Problem, quoted, suggest
from sayso.jsondata import Json


@dataclass(frozen=True, slots=True)
class Node:
    value: "dict[str, Node] | list[Node] | str | int | float | bool | None"
    line: int
    key: KeyPath = ()
    refused: bool = False
    """Its problem has been reported, and it stands as null so that no second one follows from it."""

    def __getitem__(self, name: str) -> "Node":
        """The value under this key. One that is missing is null, on this node's line."""
        return self.entries.get(name) or Node(None, self.line, (*self.key, name))

    @property
    def given(self) -> bool:
        return self.value is not None or self.refused

    @property
    def text(self) -> str | None:
        return self.value if isinstance(self.value, str) else None

    @property
    def entries(self) -> dict[str, "Node"]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> list["Node"]:
        return self.value if isinstance(self.value, list) else []

    @property
    def texts(self) -> dict[str, "Node"]:
        """The texts of a list, or the one text that stands for such a list."""
        return {each.text: each for each in self.items or [self] if each.text is not None}

    def plain(self) -> Json:
        if isinstance(self.value, dict):
            return {name: inner.plain() for name, inner in self.value.items()}
        if isinstance(self.value, list):
            return [inner.plain() for inner in self.value]
        return self.value

    def problem(self, what: str, fix: str) -> Problem:
        return Problem(self.line, self.key, what, fix)


def unknown_names(references: Node, known: Collection[str], kind: str) -> Iterator[Problem]:
    for name, node in references.texts.items():
        if name not in known:
            yield node.problem(f"there is no {kind} named {quoted(name)}", suggest(name, known))
