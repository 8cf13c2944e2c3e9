"""From a spec's schemas to the JSON Schema 2020-12 that the gate and the models read.

Each `$ref` becomes one entry of `$defs`, so cycles and shared parts cost nothing. Only keywords that
describe or constrain a value are kept: an `$id` or a vendor's extension could mislead a reader.
"""

import re
from collections.abc import Collection

import regex

from sayso.jsondata import Json, JsonObject
from sayso_workers.sources.openapi.document import (
    BadSpec,
    RefTarget,
    SpecDocument,
    as_list,
    as_map,
    required_names,
)

_MOST_SCHEMAS = 20_000
_KEPT = frozenset(
    {"type", "enum", "const", "default", "multipleOf", "uniqueItems", "dependentRequired"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
    | {f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties")}
)
_TEXTS = ("title", "description", "format")
_MEMBERS = ("items", "additionalProperties", "propertyNames", "contains")
_IN_PLACE = ("not", "if", "then", "else")

# The references being applied to one and the same value. None below a property or an item.
Chain = tuple[RefTarget, ...] | None


class SchemaTranslator:
    """Translates the schemas of one operation, and collects the definitions that they share."""

    def __init__(self, document: SpecDocument, *, keep_defaults: bool) -> None:
        self._document = document
        self._keep_defaults = keep_defaults
        self._names: dict[RefTarget, str] = {}
        self._targets: dict[RefTarget, Json] = {}
        self._definitions: JsonObject = {}
        self._count = 0

    def translate(self, schema: Json) -> JsonObject:
        return self._schema(schema, None)

    def definitions(self) -> JsonObject:
        """Return every definition that the translated schemas refer to."""
        while waiting := [target for target, name in self._names.items() if name not in self._definitions]:
            for place in waiting:
                self._define(place, ())
        return self._definitions

    def _schema(self, node: Json, chain: Chain, read_only: Collection[str] = ()) -> JsonObject:
        self._count += 1
        if self._count > _MOST_SCHEMAS:
            raise BadSpec(f"its arguments take in more than {_MOST_SCHEMAS:,} schemas")
        if isinstance(node, bool):
            return {} if node else {"not": {}}
        node = as_map(node, "a schema")
        if "properties" in node or "required" in node or "allOf" in node:
            read_only = {*read_only, *self._document.read_only_names(node)}
        schema = self._values(node) | self._members(node, read_only) | self._in_place(node, chain, read_only)
        return _or_null(schema) if node.get("nullable") is True else schema

    def _values(self, node: JsonObject) -> JsonObject:
        schema = {key: value for key, value in node.items() if key in _KEPT}
        schema |= {key: node[key] for key in _TEXTS if isinstance(node.get(key), str)}
        if not self._keep_defaults:
            schema.pop("default", None)
        if _is_pattern(node.get("pattern")):
            schema["pattern"] = node["pattern"]
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
                schema[exclusive] = schema.pop(bound)
        return schema

    def _members(self, node: JsonObject, read_only: Collection[str]) -> JsonObject:
        schema: JsonObject = {}
        if properties := self._document.properties(node):
            schema["properties"] = {
                name: self.translate(member) for name, member in properties.items() if name not in read_only
            }
        if required := [name for name in required_names(node) if name not in read_only]:
            schema["required"] = required
        if patterns := as_map(node.get("patternProperties"), "patternProperties"):
            schema["patternProperties"] = {key: self.translate(member) for key, member in patterns.items()}
        if first := as_list(node.get("prefixItems"), "prefixItems"):
            schema["prefixItems"] = [self.translate(member) for member in first]
        for key in _MEMBERS:
            if key in node:
                schema[key] = node[key] if isinstance(node[key], bool) else self.translate(node[key])
        if node.get("type") == "array":
            schema.setdefault("items", {})  # OpenAI refuses a list without it
        return schema

    def _in_place(self, node: JsonObject, chain: Chain, read_only: Collection[str]) -> JsonObject:
        schema: JsonObject = {key: self._schema(node[key], chain) for key in _IN_PLACE if key in node}
        if "$ref" in node:
            schema |= self._refer(node["$ref"], chain)
        parts = [self._schema(part, chain, read_only) for part in as_list(node.get("allOf"), "allOf")]
        # Specs use oneOf for branches that overlap, and leave the choice to a discriminator.
        for key in ("anyOf", "oneOf"):
            branches = [self._schema(part, chain, read_only) for part in as_list(node.get(key), key)]
            if branches and schema.setdefault("anyOf", branches) is not branches:
                parts.append({"anyOf": branches})
        return schema | {"allOf": parts} if parts else schema

    def _refer(self, reference: Json, chain: Chain) -> JsonObject:
        place = self._document.locate(reference)
        self._targets[place] = self._document.target(reference)
        if chain is not None and place in chain:
            # A parent that lists its children, which extend it: a validator would go round for ever.
            return {}
        if place not in self._names:
            name = re.sub(r"[^A-Za-z0-9_-]", "_", reference.rpartition("/")[2])
            while not name or name in self._names.values():
                name += "_"
            self._names[place] = name
        if chain is not None:
            self._define(place, chain)
        return {"$ref": f"#/$defs/{self._names[place]}"}

    def _define(self, place: RefTarget, chain: tuple[RefTarget, ...]) -> None:
        if (name := self._names[place]) not in self._definitions:
            self._definitions[name] = self._schema(self._targets[place], (*chain, place))


def _or_null(schema: JsonObject) -> JsonObject:
    if isinstance(schema.get("type"), str) and not schema.keys() & {"$ref", "allOf", "anyOf", "const"}:
        if isinstance(choices := schema.get("enum"), list) and None not in choices:
            schema["enum"] = [*choices, None]
        return schema | {"type": list(dict.fromkeys([schema["type"], "null"]))}
    notes: JsonObject = {key: schema.pop(key) for key in ("title", "description", "default") if key in schema}
    return {"anyOf": [schema, {"type": "null"}], **notes} if schema else notes


def _is_pattern(pattern: Json) -> bool:
    """Return whether a pattern compiles. One in another dialect is left for the server to check."""
    try:
        return isinstance(pattern, str) and bool(regex.compile(pattern))
    except regex.error:
        return False
