"""The values of a YAML file with their lines, and the checks that any such file needs.

A node's accessors never fail: a missing value, or one of the wrong type, reads as empty. So a check can
look at one part of a file while another is broken, and leave wrong types for `validate` to report.
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

import regex
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sayso.config.problems import KeyPath, Problem, closest, listed, quoted, suggest
from sayso.config.values import NAME_RULES, VARIABLE, is_http_url
from sayso.jsondata import Json


@dataclass(slots=True)  # never changed, but `frozen` would make a large file slow to read
class Node:
    value: "dict[str, Node] | list[Node] | str | int | float | bool | None"
    line: int
    key: KeyPath = ()
    refused: bool = False
    """The value's problem has been reported. It reads as null, so that it causes no second problem."""

    def __getitem__(self, name: str) -> "Node":
        """Return the value under a key. A missing one is null, on this node's line."""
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
        return {item.text: item for item in self.items or [self] if item.text is not None}

    def plain(self) -> Json:
        if isinstance(self.value, dict):
            return {name: inner.plain() for name, inner in self.value.items()}
        if isinstance(self.value, list):
            return [inner.plain() for inner in self.value]
        return self.value

    def with_entry(self, name: str, entries: dict[str, "Node"]) -> "Node":
        """Return a copy in which the map under a key has these entries."""
        return replace(self, value=self.entries | {name: replace(self[name], value=entries)})

    def problem(self, what: str, fix: str) -> Problem:
        return Problem(self.line, self.key, what, fix)


def unknown_names(
    references: Node, known: Collection[str] | None, kind: str, when_none: str = "Remove it."
) -> Iterator[Problem]:
    """Report each name that is not known. `known` is None when another problem hides the names."""
    for name, node in references.texts.items():
        if known is not None and name not in known:
            yield node.problem(f"there is no {kind} named {quoted(name)}", suggest(name, known, when_none))


def check_names(references: Node, section: Node, kind: str) -> Iterator[Problem]:
    """Report each name that is not a key of the section."""
    if not is_misshapen(section):
        yield from unknown_names(references, section.entries, kind, f"Define it under `{section.key[-1]}`.")


def is_misshapen(section: Node) -> bool:
    """Return whether a section is given but is not a map. Checks of its names are then skipped."""
    return section.given and not isinstance(section.value, dict)


def check_one_of(node: Node, first: str, second: str) -> Iterator[Problem]:
    if not isinstance(node.value, dict):
        return
    given = [key for key in (first, second) if node[key].given and node[key].value != []]
    if len(given) == 2:
        yield node.problem(f"this has both `{first}` and `{second}`", "Keep one of them.")
    elif not given:
        yield node.problem(f"this has neither `{first}` nor `{second}`", "Add one of them.")


def check_url(node: Node) -> Iterator[Problem]:
    if (url := node.text) is None or VARIABLE.search(url):
        return
    if not is_http_url(url) or not url.isprintable() or " " in url:
        yield node.problem("this is not an HTTP URL", "Write it like https://host:port/path.")


def check_python_file(node: Node, reference: str, folder: Path) -> Iterator[Problem]:
    """Check that a .py file exists. A module is not looked for, since that would import its package."""
    if not reference.endswith(".py"):
        if not all(part.isidentifier() for part in reference.split(".")):
            what = f"{quoted(reference)} is neither a .py file nor a module's name"
            yield node.problem(what, "Write it like erp.py or company.erp.")
    elif not os.path.isfile(folder / reference):  # noqa: PTH113 - Path.is_file raises on a name too long
        guess = closest(reference, [file.name for file in folder.glob("*.py")])
        fix = f"Did you mean {quoted(guess)}?" if guess else f"Paths are relative to {folder}."
        yield node.problem(f"there is no file {quoted(reference)}", fix)


def check_function_reference(node: Node, folder: Path) -> Iterator[Problem]:
    if node.text is None:
        return
    module, _, function = node.text.rpartition(":")
    if module and function.isidentifier():
        yield from check_python_file(node, module, folder)
    else:
        fix = "Write it as file.py:function or module:function."
        yield node.problem("this does not name a function", fix)


def check_pattern(node: Node, pattern: str) -> Iterator[Problem]:
    if "\b" in pattern:
        yield node.problem("between double quotes, \\b is a backspace", "Put the pattern in single quotes.")
    try:
        regex.compile(pattern, regex.IGNORECASE)
    except Exception as error:  # noqa: BLE001 - odd patterns raise far more than regex.error
        fix = "Correct it; a bracket that is meant literally needs a backslash."
        yield node.problem(f"this pattern does not compile: {error}", fix)


M = TypeVar("M", bound=BaseModel)

# By the first word of pydantic's error type: what was expected, and how to write it.
_MAP = ("a map", "Write `key: value` pairs, indented under it.")
_LIST = ("a list", "Write it as [a, b], or with one `- item` a line.")
_NUMBER = ("a number", "Write it like 0.5, with no quotes, unit or comma.")
_EXPECTED = {
    "model": _MAP,
    "dict": _MAP,
    "tuple": _LIST,
    "list": _LIST,
    "decimal": _NUMBER,
    "float": _NUMBER,
    "int": ("a whole number", "Write it in digits, with no quotes or variable."),
    "string": ("text", "Write one value, in quotes."),
    "bool": ("true or false", "Write one of the two."),
}
_BOUNDS = {
    "greater_than": "more than",
    "greater_than_equal": "at least",
    "less_than": "less than",
    "less_than_equal": "at most",
}


@dataclass(frozen=True)
class Validated(Generic[M]):
    value: M | None
    problems: list[Problem] = field(default_factory=list)


def validate(shape: type[M], node: Node, *, partial: bool = False) -> Validated[M]:
    """Validate a node against a model. A `partial` value may lack required keys."""
    try:
        return Validated(shape.model_validate(node.plain()))
    except ValidationError as failure:
        errors = [error for error in failure.errors() if not (partial and error["type"] == "missing")]
    errors = [error for error in errors if not _follows_from_another(error, errors)]
    found = (_locate(error, shape, node) for error in errors)
    return Validated(None, [problem for problem in found if problem])


def _follows_from_another(error: ErrorDetails, errors: list[ErrorDetails]) -> bool:
    # pydantic counts a list's length after dropping its bad items.
    path = error["loc"]
    return error["type"] == "too_short" and any(other["loc"][:-1][: len(path)] == path for other in errors)


def _locate(error: ErrorDetails, shape: type[BaseModel], root: Node) -> Problem | None:
    path = error["loc"]
    if error["type"] in ("missing", "extra_forbidden", "invalid_key"):
        owners = [annotation for annotation in _types_at(shape, path[:-1]) if _is_model(annotation)]
        keys = [key for owner in owners for key in _fields(owner)]
        parent, name = _find(root, path[:-1]), str(path[-1])
        if error["type"] == "missing":
            return _missing(parent, name, keys, _types_at(shape, path))
        return parent[name].problem("unknown key", suggest(name, keys))
    node = _find(root, path)
    return None if node.refused else node.problem(*_explain(error, _types_at(shape, path)))


def _missing(parent: Node, name: str, keys: list[str], expected: list[Any]) -> Problem | None:
    if any(closest(written, keys) == name for written in parent.entries if written not in keys):
        return None  # The misspelt key is reported, with this one as its fix.
    fix = "Add it."
    if len(choices := _choices(expected)) == 1:
        fix = f"Add `{name}: {choices[0]}`."
    elif choices:
        fix = f"Add it, as one of: {listed(choices)}."
    elif needed := [key for annotation in expected if _is_model(annotation) for key in _required(annotation)]:
        fix = f"Add it, with {listed(needed)}."
    return parent[name].problem("this key is required", fix)


def _explain(error: ErrorDetails, expected: list[Any]) -> tuple[str, str]:
    """Return what is wrong, and the fix. Only names and choices are quoted: other values may be secrets."""
    kind, given, context = error["type"], error["input"], error.get("ctx", {})
    family, _, failure = kind.partition("_")
    if given is None:
        return "this has no value", "Give it one, or remove it."
    if kind == "literal_error" and (choices := _choices(expected)):
        shown = quoted(given) if isinstance(given, str) else _kind(given)
        if str(given) in choices:
            return f"expected {given}, but found text", "Remove the quotes."
        return f"{shown} is not allowed here", suggest(str(given), choices)
    if kind == "string_pattern_mismatch" and context["pattern"] in NAME_RULES:
        return f"{quoted(given)} is not a valid name", NAME_RULES[context["pattern"]]
    if kind in _BOUNDS:
        return "this number is out of range", f"Make it {_BOUNDS[kind]} {next(iter(context.values()))}."
    if kind == "too_short" and not given:
        return "this is empty", "Add at least one entry."
    if family in _EXPECTED and failure.endswith(("type", "parsing", "from_float")):
        wanted, fix = _EXPECTED[family]
        return f"expected {wanted}, but found {_kind(given)}", fix
    return _split(error["msg"].removeprefix("Value error, "))


def _split(message: str) -> tuple[str, str]:
    """Split a validator's message into cause and fix, at its first full stop, colon or semicolon."""
    # One inside `backticks` has an odd number of them after it.
    what, *rest = re.split(r"[.:;] (?=[^`]*(?:`[^`]*`[^`]*)*$)", message.rstrip("."), maxsplit=1)
    fix = rest[0] if rest else "correct this value"
    return what[:1].lower() + what[1:], fix[:1].upper() + fix[1:] + ("" if fix.endswith("?") else ".")


def _kind(value: object) -> str:
    kinds = {dict: "a map", list: "a list", str: "text", bool: str(value).lower(), float: "a decimal number"}
    return kinds.get(type(value), "a number")


def _find(node: Node, path: KeyPath) -> Node:
    """Return the node at an error's path, skipping what pydantic adds: union members' names, and `[key]`."""
    for part in path:
        if isinstance(part, str):
            node = node.entries.get(part, node)
        elif part < len(node.items):
            node = node.items[part]
    return node


def _types_at(shape: type[BaseModel], path: KeyPath) -> list[Any]:
    types: list[Any] = [shape]
    for part in path:
        inner = [option for outer in types for option in _options(_type_within(outer, part))]
        types = inner or types
    return types


def _type_within(outer: Any, part: str | int) -> Any:
    if _is_model(outer):
        return _fields(outer).get(str(part))
    if get_origin(outer) is dict:
        return get_args(outer)[1]
    return get_args(outer)[0] if get_origin(outer) in (list, tuple) else None


def _options(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _options(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _options(member)
    elif annotation is not None:
        yield annotation


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {info.alias or name: info.annotation for name, info in model.model_fields.items()}


def _required(model: type[BaseModel]) -> list[str]:
    return [info.alias or name for name, info in model.model_fields.items() if info.is_required()]


def _choices(types: list[Any]) -> list[str]:
    literals = [annotation for annotation in types if get_origin(annotation) is Literal]
    return [str(choice) for literal in literals for choice in get_args(literal)]
