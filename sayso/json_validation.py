"""Validates values against JSON Schema, and describes the faults briefly for a planner.

Validation fetches nothing, and is not slowed or misled by what a model sends. The messages are written
here because jsonschema's own quote the values, which may be huge or be the host's hidden ones.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, as_decimal, canonical, clean_text, readable, shorten
from sayso.paths import join_path

_PATTERN_SECONDS = 0.25
_ONLY_A_TYPE = frozenset({"type", "title", "description", "default", "examples"})
_PLAIN_TYPES = {str: ("string",), int: ("integer", "number"), float: ("number",), bool: ("boolean",)}
_MOST_FAULTS = 8
_LONGEST_PATH = 80
_LONGEST_PROBLEM = 160
_PROBLEMS = {
    "enum": "must be one of {}",
    "const": "must be {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} characters",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} items",
    "maxItems": "must have at most {} items",
    "pattern": "must match {}",
    "uniqueItems": "must not repeat an item",
    "anyOf": "must fit one of its allowed forms",
    "oneOf": "must fit exactly one of its allowed forms",
    None: "is not allowed",
}

Fault = tuple[tuple[str | int, ...], str]


def build_validator(schema: JsonObject) -> Validator:
    dialect = validators.validator_for(schema, default=Draft202012Validator)
    # Without formats, because that check would refuse patterns such as \p{L}, which `re` lacks.
    dialect.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
    # Left in, `$schema` would bring the stock keywords back at each `$ref` to the root.
    root = {key: value for key, value in schema.items() if key != "$schema"}
    # The default registry would download a remote `$ref`.
    validator: Validator = _hardened(dialect)(root, registry=Registry())
    return validator


def fault_in_schema(schema: JsonObject) -> str | None:
    """Return why the schema cannot validate a value, or None if it can."""
    try:
        build_validator(schema)
        root = Resource.from_contents(schema, DRAFT202012)
        pending = [(root, Registry().resolver_with_root(root))]
        while pending:
            part, resolver = pending.pop()
            if isinstance(part.contents, dict):
                resolver.lookup(part.contents.get("$ref", "#"))
                regex.compile(part.contents.get("pattern", ""))
            pending += [(inner, resolver.in_subresource(inner)) for inner in part.subresources()]
    except SchemaError as error:
        return error.message
    except Unresolvable as error:
        return f"{error.ref} refers to nothing within it"
    except regex.error as error:
        return f"a pattern does not compile ({error})"
    return None


def pattern_finds(pattern: str, text: str) -> bool:
    try:
        return regex.search(pattern, text, timeout=_PATTERN_SECONDS) is not None
    except TimeoutError:
        raise BadInput("A text took too long to check against the tool's pattern for it.") from None


@cache
def _hardened(dialect: type[Validator]) -> Any:
    keywords = {
        "pattern": _pattern,
        "multipleOf": _multiple_of,
        "uniqueItems": _unique_items,
        "properties": partial(_properties, dialect.VALIDATORS["properties"]),
    }
    return validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]


def _properties(stock: Any, validator: Validator, properties: JsonObject, value: Json, schema: Json) -> Any:
    # The stock keyword builds a validator for each property, though most only name a type.
    if isinstance(value, dict):
        properties = {
            name: node for name, node in properties.items() if not _plainly_fits(value.get(name), node)
        }
    return stock(validator, properties, value, schema)


def _plainly_fits(value: Json, node: Json) -> bool:
    types = _PLAIN_TYPES.get(type(value), ())
    return isinstance(node, dict) and node.get("type") in types and _ONLY_A_TYPE.issuperset(node)


def _pattern(_validator: Validator, pattern: str, value: Json, _schema: Json) -> Iterator[ValidationError]:
    if isinstance(value, str) and not pattern_finds(pattern, value):
        yield ValidationError("pattern")


def _multiple_of(_validator: Validator, step: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
    # In binary floating point, 19.99 is no multiple of 0.01.
    number, unit = as_decimal(value), as_decimal(step)
    if number and unit and Fraction(number) % Fraction(unit):
        yield ValidationError("multipleOf")


def _unique_items(_validator: Validator, on: bool, value: Json, _schema: Json) -> Iterator[ValidationError]:
    # The stock keyword compares every pair of objects, which takes minutes on a long list.
    if on and isinstance(value, list) and len(set(map(canonical, value))) < len(value):
        yield ValidationError("uniqueItems")


def faults_of(errors: Iterable[ValidationError]) -> Iterator[Fault]:
    for error in errors:
        # Every error has to give a fault, since arguments with none are accepted.
        yield from list(_explain(error)) or [(tuple(error.absolute_path), "must fit the schema")]


def summarise(faults: Iterable[Fault], hidden: Collection[str]) -> str:
    """Describe the faults in one line. A fault in a `hidden` argument is left to the operator."""
    lines = list(islice(_distinct(_line(fault, hidden) for fault in faults), _MOST_FAULTS + 1))
    if len(lines) > _MOST_FAULTS:
        lines[-1] = "and more"
    return clean_text("; ".join(lines))


def by_path(faults: Sequence[Fault], hidden: Collection[str]) -> dict[str, str]:
    """Describe the faults at each place separately, by its path."""
    found: dict[str, list[Fault]] = {}
    for fault in faults:
        if fault[0]:
            found.setdefault(".".join(map(str, fault[0])), []).append(fault)
    return {path: summarise(at_path, hidden) for path, at_path in found.items()}


def _explain(error: ValidationError) -> Iterator[Fault]:
    place, keyword = tuple(error.absolute_path), error.validator
    expected, found, schema = error.validator_value, error.instance, error.schema
    if error.context:
        yield from _faults_of_union(error)
    elif keyword == "required" and isinstance(expected, list) and isinstance(found, dict):
        yield from (((*place, name), "is required") for name in expected if name not in found)
    elif keyword == "additionalProperties" and isinstance(schema, dict) and isinstance(found, dict):
        for name in found:
            by_pattern = any(pattern_finds(pattern, name) for pattern in schema.get("patternProperties", ()))
            if name not in schema.get("properties", ()) and not by_pattern:
                yield (*place, name), "is not a known field"
    elif keyword == "type":
        yield place, _must_be([error])
    elif keyword in _PROBLEMS:
        yield place, _PROBLEMS[keyword].format(readable(expected))
    else:
        yield place, f"must satisfy {keyword}: {readable(expected)}"


def _faults_of_union(error: ValidationError) -> Iterator[Fault]:
    """Look into the one branch of the right type, if there is one: most unions are `X or null`."""
    context = error.context or []
    wrong_type = [inner for inner in context if inner.validator == "type" and not inner.relative_path]
    ruled_out = {_branch(inner) for inner in wrong_type}
    others = [inner for inner in context if _branch(inner) not in ruled_out]
    if not others:
        yield tuple(error.absolute_path), _must_be(wrong_type)
    elif len(set(map(_branch, others))) == 1:
        yield from faults_of(others)
    else:
        yield tuple(error.absolute_path), _PROBLEMS["anyOf"]


def _branch(error: ValidationError) -> str | int | None:
    return next(iter(error.relative_schema_path), None)


def _must_be(errors: list[ValidationError]) -> str:
    stated = [error.validator_value for error in errors]
    names = (str(name) for types in stated for name in (types if isinstance(types, list) else [types]))
    return f"must be of type {' or '.join(_distinct(names))}"


def _line(fault: Fault, hidden: Collection[str]) -> str:
    place, problem = fault
    if place and place[0] in hidden:
        return "a value that the host sets does not fit the tool, which only an operator can mend"
    path = shorten(join_path(place), _LONGEST_PATH) if place else "the arguments"
    return f"{path} {shorten(problem, _LONGEST_PROBLEM)}"


def _distinct(texts: Iterable[str]) -> Iterator[str]:
    seen = set()
    for text in texts:
        if text not in seen:
            seen.add(text)
            yield text
