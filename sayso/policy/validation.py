"""JSON Schema validation that fetches nothing, and is not slowed or misled by what a model sends."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from sayso.config.rules import as_decimal
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, canonical

_PATTERN_SECONDS = 0.25
_ONLY_A_TYPE = frozenset({"type", "title", "description", "default", "examples"})
_PLAIN_TYPES = {str: ("string",), int: ("integer", "number"), float: ("number",), bool: ("boolean",)}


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
    """What would keep it from validating a value, if anything."""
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
