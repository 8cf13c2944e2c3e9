"""The JSON Schema of the file as it is written, for editors. `sayso check` has the last word."""

import json
from datetime import timedelta
from typing import Any

from pydantic import Field
from pydantic.json_schema import GenerateJsonSchema

from sayso.config.model import Config
from sayso.config.values import NAME_PATTERN, VARIABLE, Name, OneOrMore, Section, format_duration
from sayso.jsondata import Json, JsonObject

SCHEMA_FILE = "sayso.schema.json"


class _Inheritance(Section):
    extends: OneOrMore[Name] = Field(default=(), description="Templates to apply: maps merge, rules append.")


class _Generator(GenerateJsonSchema):
    def encode_default(self, dft: Any) -> Any:
        return format_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def file_schema() -> JsonObject:
    schema = Config.model_json_schema(schema_generator=_Generator)
    tenant = {"$ref": "#/$defs/Tenant"}
    inheritance = _Inheritance.model_json_schema(schema_generator=_Generator)
    schema["$defs"]["Tenant"]["properties"] |= inheritance["properties"]
    schema["properties"]["templates"] = {
        "type": "object",
        "description": "Parts of a tenant, by name.",
        "additionalProperties": tenant,
    }
    _make_partial(tenant, schema["$defs"])
    _loosen_patterns(schema)
    return {"$schema": _Generator.schema_dialect, **schema, "title": "Sayso configuration"}


def schema_text() -> str:
    return json.dumps(file_schema(), indent=2) + "\n"


def _make_partial(schema: Json, definitions: JsonObject) -> None:
    """Any key of a tenant's maps may come from a template. List items are never merged, so stay whole."""
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    schema.pop("required", None)
    by_key = schema.get("properties", {}) | schema.get("patternProperties", {})
    for inner in (*by_key.values(), *schema.get("anyOf", ()), schema.get("additionalProperties")):
        _make_partial(inner, definitions)


def _loosen_patterns(schema: Json) -> None:
    """Any text may be a variable. And an editor's `\\w` is ASCII only, while names may have accents."""
    if not isinstance(schema, dict | list):
        return
    if isinstance(schema, dict):
        if isinstance(pattern := schema.get("pattern"), str):
            schema["pattern"] = r"^\S+$" if pattern == NAME_PATTERN else f"{pattern}|{VARIABLE.pattern}"
        for pattern, value in schema.pop("patternProperties", {}).items():
            schema["additionalProperties"] = value
            schema["propertyNames"] = {"pattern": pattern}
    for inner in schema.values() if isinstance(schema, dict) else schema:
        _loosen_patterns(inner)
