"""Rewrites a tool's schema into a form that providers accept, since one bad schema fails a whole request.

The result is only a guide for the model, and may allow more than the original, by which the gate judges.
What one provider alone needs is left to pydantic-ai, which transforms the result again.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, compact_unicode, parse
from sayso.policy.arguments import reading_schema
from sayso.policy.json_schema import Form, Schema, ValueShape

_PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_ODD_CHARACTERS = re.compile(r"[^A-Za-z0-9_]+")
_ALIAS_LENGTH = 56
# llama.cpp needs both anchors. OpenAI refuses lookaround, named groups and escapes such as \p{L}.
_PORTABLE_PATTERN = re.compile(r"\^(?:[^\\(]|\\[dDwWsSnrt\W]|\((?!\?[^:]))*\$")
_ONE_SCHEMA = {"items", "contains", "propertyNames", "not", "if", "then", "else"}
_OTHER_PROPERTIES = {"additionalProperties", "unevaluatedProperties"}
_SCHEMA_LISTS = {"anyOf", "oneOf", "allOf", "prefixItems"}
_PLAIN_KEYWORDS = {
    *("type", "title", "description", "default", "examples", "deprecated", "const", "enum", "format"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
    *("contentEncoding", "contentMediaType"),
}
_REFUSED_AT_ROOT = {"$ref", "anyOf", "oneOf", "allOf", "not", "enum", "const"}
_MOST_FORMS_DESCRIBED = 16
_DEEPEST_ARGUMENTS = 200


@dataclass(frozen=True)
class PortableSchema:
    """A schema as it is sent. Runs share it, so it must not be changed."""

    sent: JsonObject
    original_names: Mapping[str, str]
    """The real name of each renamed property, by the name that is sent."""
    shape: ValueShape | None = None
    """What the original declares, if any property was renamed."""

    def restore(self, arguments: str) -> str:
        """Give a model's arguments their real names. Unreadable ones are left for the gate to refuse."""
        if self.shape is None:
            return arguments
        try:
            with reading_schema():
                return compact_unicode(self._restored(parse(arguments, _DEEPEST_ARGUMENTS), [self.shape]))
        except BadInput:
            return arguments

    def _restored(self, value: Json, shapes: Sequence[ValueShape]) -> Json:
        if not shapes or not isinstance(value, dict | list):
            return value
        forms = [form for shape in dict.fromkeys(shapes) for form in shape.forms]
        if isinstance(value, list):
            return [self._restored(item, [form.item(at) for form in forms]) for at, item in enumerate(value)]
        restored = {}
        for key, inner in value.items():
            name = self.original_names.get(key, key)
            # A free-form map may use the same word as a key of its own.
            if name in value or not any(_is_named(name, form) for form in forms):
                name = key
            restored[name] = self._restored(inner, [shape for form in forms if (shape := form.member(name))])
        return restored


def _is_named(name: str, form: Form) -> bool:
    return name in form.properties or name in form.required


def portable(schema: JsonObject) -> PortableSchema:
    """Return the schema as it is sent. The work is done once for each schema."""
    return _portable(compact_unicode(schema))


@lru_cache(maxsize=2048)
def _portable(text: str) -> PortableSchema:
    document = json.loads(text)
    with suppress(BadInput), reading_schema():
        rewriter = _Rewriter(document)
        sent = rewriter.root()
        names = {alias: name for name, alias in rewriter.aliases.items()}
        return PortableSchema(sent, names, Schema(document).root if names else None)
    # The gate refuses each call to a tool with a broken schema. The other tools still work.
    return PortableSchema({"type": "object", "properties": {}}, {})


class _Rewriter:
    def __init__(self, document: JsonObject) -> None:
        self.aliases: dict[str, str] = {}
        self._document = document
        self._resolver = Registry().resolver_with_root(Resource.from_contents(document, DRAFT202012))
        self._property_names = _Names(set(_keys_within(document)))
        self._reference_names = _Names(set())
        self._definition_names: dict[int, str] = {}
        self._pending: list[tuple[str, Json]] = []

    def root(self) -> JsonObject:
        document = self._document
        if document.keys() & _REFUSED_AT_ROOT:
            document = _as_one_object(document)
        root = self._node({**document, "type": "object", "properties": document.get("properties", {})})
        while self._pending:
            name, target = self._pending.pop(0)
            root.setdefault("$defs", {})[name] = self._node(target)
        return root

    def _node(self, original: Json) -> JsonObject:
        if not isinstance(original, dict):
            return {"not": {}} if original is False else {}
        node: JsonObject = {}
        for keyword, value in _in_current_draft(original).items():
            if (rewritten := self._value(keyword, value)) is not None or keyword in ("default", "const"):
                node[keyword] = rewritten
        if "pattern" in original and "pattern" not in node:
            _add_note(node, f"Must match the pattern {original['pattern']}")
        if "patternProperties" in original and "patternProperties" not in node:
            node["additionalProperties"] = True
            _add_note(node, f"Other keys must match one of: {', '.join(original['patternProperties'])}")
        types = node.get("type")
        if "array" in (types if isinstance(types, list) else [types]):
            node.setdefault("items", {})
        for name in node.get("required", ()) if "properties" in node else ():
            node["properties"].setdefault(name, {})
        return node

    def _value(self, keyword: str, value: Json) -> Json:
        """Return a keyword's value as it is sent, or None to leave the keyword out."""
        match keyword, value:
            case "$ref", str():
                return self._reference(value)
            case "properties", dict():
                return dict(self._property(*each) for each in value.items() if each[1] is not False)
            case "required", list():
                return [self._name(name) for name in dict.fromkeys(value)]
            case "dependentRequired", dict():
                return {self._name(name): self._value("required", names) for name, names in value.items()}
            case "pattern", str() if _PORTABLE_PATTERN.fullmatch(value):
                return value
            case "patternProperties", dict() if all(map(_PORTABLE_PATTERN.fullmatch, value)):
                return {pattern: self._node(inner) for pattern, inner in value.items()}
            case _, bool() if keyword in _OTHER_PROPERTIES:
                return value
            case _, _ if keyword in _ONE_SCHEMA or keyword in _OTHER_PROPERTIES:
                return self._node(value)
            case _, list() if keyword in _SCHEMA_LISTS:
                # zod writes an optional value as a union with {"not": {}}.
                members = [self._node(inner) for inner in value]
                return [each for each in members if each != {"not": {}} or keyword == "prefixItems"] or None
        return value if keyword in _PLAIN_KEYWORDS and (keyword, value) != ("enum", []) else None

    def _property(self, name: str, schema: Json) -> tuple[str, JsonObject]:
        node = self._node(schema)
        if (alias := self._name(name)) != name:
            # The tool's description and the gate's messages use the real name.
            _add_note(node, f"Stands for {compact_unicode(name)}.")
        return alias, node

    def _name(self, name: str) -> str:
        if _PROPERTY_NAME.fullmatch(name):
            return name
        if name not in self.aliases:
            self.aliases[name] = self._property_names.new(name)
        return self.aliases[name]

    def _reference(self, reference: str) -> str | None:
        """Move the target to `$defs`: some providers look nowhere else, and its old place may be renamed."""
        try:
            target = self._resolver.lookup(reference).contents
        except Unresolvable:
            return None
        if id(target) not in self._definition_names:
            name = self._reference_names.new(reference.rpartition("/")[2])
            self._definition_names[id(target)] = name
            self._pending.append((name, target))
        return f"#/$defs/{self._definition_names[id(target)]}"


def _in_current_draft(original: JsonObject) -> JsonObject:
    """Write tuples and exclusive bounds as draft 2020-12 does, which is the only one that Anthropic takes."""
    node = dict(original)
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.get("additionalItems", True)
    if node.get("items") is False:
        node["maxItems"], node["items"] = len(node.get("prefixItems", ())), True
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool):
            node[exclusive] = node.pop(bound, None) if node[exclusive] else None
    return node


def _as_one_object(document: JsonObject) -> JsonObject:
    """Merge a root that is a union, an intersection or a reference. The choice is then told in words."""
    schema = Schema(document)
    variants: dict[str, dict[str, Json]] = {name: {} for name in schema.names}
    for part in schema.top_nodes:
        for name, member in part.get("properties", {}).items():
            if member is not False:
                variants[name][compact_unicode(member)] = member
    forms = [form for form in schema.root.forms if "object" in form.types]
    needs = [form.required for form in forms] or [[]]
    root: JsonObject = {
        "properties": {name: _any_of(list(members.values())) for name, members in variants.items()},
        "required": [name for name in needs[0] if all(name in others for others in needs)],
    }
    if described := next((part for part in schema.top_nodes if "description" in part), None):
        root["description"] = described["description"]
    if any(part.get("additionalProperties") or part.get("patternProperties") for part in schema.top_nodes):
        root["additionalProperties"] = True
    choices = list(dict.fromkeys(map(_describe_form, forms)))
    if 1 < len(choices) <= _MOST_FORMS_DESCRIBED:
        _add_note(root, f"Give one of these sets of arguments, where ? is optional: {' or '.join(choices)}.")
    return root


def _any_of(members: list[Json]) -> Json:
    return {"anyOf": members} if len(members) > 1 else next(iter(members), {})


def _describe_form(form: Form) -> str:
    """List a form's arguments, for example `(kind="mail", to, subject?)`."""
    required = form.required
    words = {name: name if name in required else f"{name}?" for name in (*form.properties, *required)}
    for part in form.parts:
        for name, member in part.get("properties", {}).items():
            match member:
                case {"const": value} | {"enum": [value]}:
                    words[name] = f"{name}={compact_unicode(value)}"
    return f"({', '.join(words.values())})"


def _add_note(node: JsonObject, note: str) -> None:
    node["description"] = f"{node.get('description', '')}\n{note}".lstrip()


class _Names:
    """Makes plain names that differ from each other, and from those that are taken."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._repeats: Counter[str] = Counter()

    def new(self, original: str) -> str:
        letters = unicodedata.normalize("NFKD", original).encode("ascii", "ignore").decode()
        name = stem = _ODD_CHARACTERS.sub("_", letters).strip("_")[:_ALIAS_LENGTH] or "field"
        while name in self._taken:
            self._repeats[stem] += 1
            name = f"{stem}_{self._repeats[stem] + 1}"
        self._taken.add(name)
        return name


def _keys_within(value: Json) -> Iterator[str]:
    """Yield every name that the schema may give to a property, so that no alias is one of them."""
    if isinstance(value, dict):
        for keyword in ("properties", "required"):
            if isinstance(names := value.get(keyword), dict | list):
                yield from (name for name in names if isinstance(name, str))
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _keys_within(inner)
