"""What a source says about one of its tools."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

from sayso.jsondata import Json, JsonObject, canonical


@dataclass(frozen=True)
class Contract:
    description: str
    parameters: JsonObject
    """The JSON Schema of its arguments."""
    titled: JsonObject | None = field(default=None, compare=False)
    """That schema with its titles, if they were taken out. It is for cards, and is not in the digest."""

    @classmethod
    def with_titles_apart(cls, description: str, schema: JsonObject) -> "Contract":
        """Keep a schema's titles from models: most only repeat names, and cost tokens at every step."""
        parameters = _without_titles(schema)
        return cls(description, parameters, None if parameters == schema else schema)

    @cached_property
    def for_people(self) -> "Contract":
        return Contract(self.description, self.titled) if self.titled else self

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(canonical([self.description, self.parameters]).encode()).hexdigest()


def _without_titles(schema: Json) -> Json:
    if isinstance(schema, list):
        return [_without_titles(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "patternProperties", "$defs"):
            kept[keyword] = {name: _without_titles(inner) for name, inner in value.items()}
        elif keyword in ("default", "const", "enum", "examples", "discriminator", "dependentRequired"):
            kept[keyword] = value
        elif keyword != "title":
            kept[keyword] = _without_titles(value)
    return kept


ANY_ARGUMENTS = Contract("", {"type": "object", "additionalProperties": True})
"""Stands in where no source is asked."""
