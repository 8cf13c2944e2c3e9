"""Validating a node against a pydantic model, with each error turned into a located problem."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sayso.config.nodes import Node
from sayso.config.problems import KeyPath, Problem, closest, listed, quoted, suggest
from sayso.config.values import NAME_RULES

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
    """A `partial` value may lack keys."""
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
        owners = [each for each in _types_at(shape, path[:-1]) if _is_model(each)]
        keys = [key for owner in owners for key in _fields(owner)]
        parent, name = _find(root, path[:-1]), str(path[-1])
        if error["type"] == "missing":
            return _missing(parent, name, keys, _types_at(shape, path))
        return parent[name].problem("unknown key", suggest(name, keys))
    node = _find(root, path)
    if node.refused:
        return None
    return node.problem(*_explain(error, _types_at(shape, path)))


def _missing(parent: Node, name: str, keys: list[str], expected: list[Any]) -> Problem | None:
    if any(closest(written, keys) == name for written in parent.entries if written not in keys):
        return None  # The misspelt key is reported, with this one as its fix.
    fix = "Add it."
    if choices := _choices(expected):
        fix = (
            f"Add `{name}: {choices[0]}`." if len(choices) == 1 else f"Add it, as one of: {listed(choices)}."
        )
    elif needed := [key for each in expected if _is_model(each) for key in _required(each)]:
        fix = f"Add it, with {listed(needed)}."
    return parent[name].problem("this key is required", fix)


def _explain(error: ErrorDetails, expected: list[Any]) -> tuple[str, str]:
    """Values are quoted only where a name or a choice belongs, since any other may be a secret."""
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
    """A validator's own message may give the fix after its first full stop, colon or semicolon."""
    # One inside `backticks` has an odd number of them after it.
    what, *rest = re.split(r"[.:;] (?=[^`]*(?:`[^`]*`[^`]*)*$)", message.rstrip("."), maxsplit=1)
    fix = rest[0] if rest else "correct this value"
    return what[:1].lower() + what[1:], fix[:1].upper() + fix[1:] + ("" if fix.endswith("?") else ".")


def _kind(value: object) -> str:
    kinds = {dict: "a map", list: "a list", str: "text", bool: str(value).lower(), float: "a decimal number"}
    return kinds.get(type(value), "a number")


def _find(node: Node, path: KeyPath) -> Node:
    """Passes over what pydantic adds to a path: the names of union members, and `[key]`."""
    for part in path:
        if isinstance(part, str):
            node = node.entries.get(part, node)
        elif part < len(node.items):
            node = node.items[part]
    return node


def _types_at(shape: type[BaseModel], path: KeyPath) -> list[Any]:
    types: list[Any] = [shape]
    for part in path:
        inner = [option for each in types for option in _options(_type_within(each, part))]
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
    return [str(choice) for each in types if get_origin(each) is Literal for choice in get_args(each)]
