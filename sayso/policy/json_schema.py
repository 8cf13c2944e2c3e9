"""A tool's JSON Schema, read for what it declares: types, members and defaults.

A `Shape` is what the schema says about one place in the arguments. It has one `Form` for each way
through its `anyOf` and `oneOf`, with `$ref` and `allOf` flattened. Both are made on first use,
since a schema may refer to itself.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

from sayso.json_validation import build_validator, pattern_finds
from sayso.jsondata import Json, JsonObject

# Unions multiply. One that would pass this is still validated, but not looked into.
_MOST_FORMS = 256
_ALL_TYPES = frozenset({"object", "array", "string", "number", "boolean", "null"})
_TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def type_name(value: Json) -> str:
    return next((name for kind, name in _TYPE_NAMES.items() if isinstance(value, kind)), "number")


class Schema:
    def __init__(self, document: JsonObject) -> None:
        self.validator = build_validator(document)
        self._resolver = Registry().resolver_with_root(Resource.from_contents(document, DRAFT202012))
        self._shapes: dict[tuple[int, ...], ValueShape] = {}
        self.root = self.shape([document])
        self.top_nodes = list(self.applied_in_place(document, set()))
        """Every part of the document that may speak about the arguments as a whole."""

    def shape(self, nodes: Sequence[Json]) -> "ValueShape":
        key = tuple(map(id, nodes))
        return self._shapes.get(key) or self._shapes.setdefault(key, ValueShape(self, nodes))

    def accepts(self, nodes: Sequence[Json], value: Json) -> bool:
        return all(self.validator.evolve(schema=node).is_valid(value) for node in nodes)

    def declares(self, name: str) -> bool:
        """Return True if the schema names this argument, or explicitly admits others."""
        return name in self.names or any(_extra_nodes(node, name) for node in self.top_nodes)

    @cached_property
    def names(self) -> list[str]:
        named = (name for node in self.top_nodes for name in (*node.get("properties", ()), *_required(node)))
        return list(dict.fromkeys(named))

    def ways(self, node: Json, within: tuple[int, ...] = ()) -> list[list[JsonObject]]:
        """List the ways to satisfy the node, each as the parts of the schema that then all hold."""
        if node is False:
            return []
        if not isinstance(node, dict) or id(node) in within:
            return [[]]
        within = (*within, id(node))
        ways = [[node]]
        for inner in self._conjuncts(node):
            ways = _product(ways, self.ways(inner, within))
        for union in ("anyOf", "oneOf"):
            if union in node:
                ways = _product(ways, [way for branch in node[union] for way in self.ways(branch, within)])
        return ways

    def _conjuncts(self, node: JsonObject) -> list[Json]:
        target = [self._resolver.lookup(node["$ref"]).contents] if "$ref" in node else []
        return [*target, *node.get("allOf", ())]

    def applied_in_place(self, node: Json, seen: set[int]) -> Iterator[JsonObject]:
        if not isinstance(node, dict) or id(node) in seen:
            return
        seen.add(id(node))
        yield node
        branches = [*node.get("anyOf", ()), *node.get("oneOf", ()), node.get("then"), node.get("else")]
        for inner in (*self._conjuncts(node), *branches, *node.get("dependentSchemas", {}).values()):
            yield from self.applied_in_place(inner, seen)


class ValueShape:
    def __init__(self, schema: Schema, nodes: Sequence[Json]) -> None:
        self._schema = schema
        self._nodes = nodes

    @cached_property
    def forms(self) -> list["Form"]:
        ways: list[list[JsonObject]] = [[]]
        for node in self._nodes:
            ways = _product(ways, self._schema.ways(node))
        return [Form(self._schema, parts) for parts in ways]

    @cached_property
    def default(self) -> tuple[Json, ...]:
        """The default, if there is one that is null or fits. Real schemas hold some that do not."""
        shared = [part for part in self.forms[0].parts if self._always_holds(part)] if self.forms else []
        stated = [part["default"] for part in shared if "default" in part][:1]
        return tuple(value for value in stated if value is None or self.accepts(value))

    def accepts(self, value: Json) -> bool:
        return self._schema.accepts(self._nodes, value)

    def declares(self, name: str) -> bool:
        """Return True if an object here takes this key. An object whose schema names no keys takes any."""
        if not self._names or name in self._names:
            return True
        return any(name in _required(part) or _extra_nodes(part, name) for part in self._parts)

    @cached_property
    def _names(self) -> set[str]:
        return {name for part in self._parts for name in part.get("properties", ())}

    @cached_property
    def _parts(self) -> list[JsonObject]:
        return [part for node in self._nodes for part in self._schema.applied_in_place(node, set())]

    def form_of(self, value: Json) -> "Form | None":
        if len(self.forms) == 1:
            return self.forms[0]
        forms = [form for form in self.forms if type_name(value) in form.types]
        if len(forms) == 1:
            return forms[0]
        return next((form for form in forms if self._schema.accepts(form.parts, value)), None)

    def _always_holds(self, part: JsonObject) -> bool:
        return all(any(part is other for other in form.parts) for form in self.forms)


class Form:
    def __init__(self, schema: Schema, parts: list[JsonObject]) -> None:
        self._schema = schema
        self.parts = parts

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types that it admits, with integers counted as numbers."""
        types = _ALL_TYPES
        for part in self.parts:
            if "type" in part:
                names = [part["type"]] if isinstance(part["type"], str) else part["type"]
                types &= {"number" if name == "integer" else name for name in names}
            if "enum" in part:
                types &= set(map(type_name, part["enum"]))
        return types

    @cached_property
    def properties(self) -> dict[str, ValueShape]:
        nodes: dict[str, list[Json]] = {}
        for part in self.parts:
            for name, node in part.get("properties", {}).items():
                nodes.setdefault(name, []).append(node)
        return {name: self._schema.shape(parts) for name, parts in nodes.items()}

    @cached_property
    def required(self) -> list[str]:
        return [name for part in self.parts for name in _required(part)]

    @cached_property
    def defaults(self) -> JsonObject:
        """What an optional property means when it is left out."""
        optional = {name: shape for name, shape in self.properties.items() if name not in self.required}
        return {name: value for name, shape in optional.items() for value in shape.default}

    def member(self, name: str) -> ValueShape | None:
        """Return a property's shape, or None if the schema says nothing about it."""
        if name in self.properties:
            return self.properties[name]
        nodes = [node for part in self.parts for node in _extra_nodes(part, name)]
        return self._schema.shape(nodes) if nodes else None

    def item(self, index: int) -> ValueShape:
        nodes = []
        for part in self.parts:
            first, rest = _item_nodes(part)
            nodes.append(first[index] if index < len(first) else rest)
        return self._schema.shape(nodes)

    def every_property(self) -> list[ValueShape]:
        extra = [node for part in self.parts for node in part.get("patternProperties", {}).values()]
        extra += [node for part in self.parts for node in _other_nodes(part)]
        return [*self.properties.values(), *(self._schema.shape([node]) for node in extra)]

    def every_item(self) -> list[ValueShape]:
        positional = max((len(_item_nodes(part)[0]) for part in self.parts), default=0)
        return [self.item(index) for index in range(positional + 1)]


def _product(left: list[list[JsonObject]], right: list[list[JsonObject]]) -> list[list[JsonObject]]:
    if len(left) * len(right) > _MOST_FORMS:
        return left
    return [[*first, *second] for first in left for second in right]


def _required(node: JsonObject) -> list[str]:
    required = node.get("required")
    return required if isinstance(required, list) else []


def _extra_nodes(node: JsonObject, name: str) -> list[Json]:
    """Return the schemas under which the node explicitly admits a property that it does not name."""
    patterns = node.get("patternProperties", {})
    return [patterns[pattern] for pattern in patterns if pattern_finds(pattern, name)] or _other_nodes(node)


def _other_nodes(node: JsonObject) -> list[Json]:
    other = node.get("additionalProperties", node.get("unevaluatedProperties", False))
    return [] if other is False else [other]


def _item_nodes(node: JsonObject) -> tuple[list[Json], Json]:
    """Return the schemas of a list's first items and of the rest. Drafts before 2020 use other keys."""
    items = node.get("items", True)
    if isinstance(items, list):
        return items, node.get("additionalItems", True)
    return node.get("prefixItems", []), items
