"""Finding one's way in a spec, whose parts may have any shape."""

from urllib.parse import unquote

from sayso.jsondata import Json, JsonObject
from sayso.paths import position
from sayso_workers.sources.openapi.file import BadSpec
from sayso_workers.sources.openapi.files import Files


class Document:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.root = files.content(files.main)

    def target(self, reference: Json) -> Json:
        file, pointer = self.files.locate(reference)
        is_main = file == self.files.main
        if not pointer.startswith("/") and (pointer or is_main):
            raise BadSpec(f"the $ref {reference:.200} has no #/ pointer")
        try:
            node = self.files.content(file)
        except BadSpec as error:
            raise BadSpec(f"the $ref {reference:.200} leads to a file that cannot be used: {error}") from None
        for step in unquote(pointer).split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            if isinstance(node, dict) and step in node:
                node = node[step]
            elif isinstance(node, list) and (index := position(step)) is not None and index < len(node):
                node = node[index]
            else:
                raise BadSpec(f"the $ref {reference:.200} points at nothing")
        if node is None and not is_main:  # an empty file must not pass for "takes no arguments"
            raise BadSpec(f"the $ref {reference:.200} points at nothing")
        return node

    def resolved(self, node: Json, what: str) -> JsonObject:
        """The map that stands here, or that its `$ref` leads to. Keys beside a `$ref` win."""
        seen = []
        found = as_map(node, what)
        while "$ref" in found:
            if (place := self.files.locate(reference := found["$ref"])) in seen:
                raise BadSpec(f"the $ref {reference:.200} leads back to itself")
            seen.append(place)
            beside = {key: value for key, value in found.items() if key != "$ref"}
            found = as_map(self.target(reference), what) | beside
        return found

    def conjuncts(self, schema: Json) -> list[JsonObject]:
        """The schema, and all that it takes in through `$ref` and `allOf`."""
        found: dict[int, JsonObject] = {}
        pending = [schema]
        while pending:
            if isinstance(node := pending.pop(), dict) and id(node) not in found:
                found[id(node)] = node
                pending.extend(reversed(as_list(node.get("allOf"), "allOf")))
                if "$ref" in node:
                    pending.append(self.target(node["$ref"]))
        return list(found.values())

    def read_only_names(self, schema: Json) -> set[str]:
        """The properties that only the server sets."""
        return {
            name
            for part in self.conjuncts(schema)
            for name, member in as_map(part.get("properties"), "properties").items()
            if any(each.get("readOnly") is True for each in self.conjuncts(member))
        }


def as_map(node: Json, what: str) -> JsonObject:
    if not isinstance(node, dict | None):
        raise BadSpec(f"{what} is not a map")
    return node or {}


def as_list(node: Json, what: str) -> list[Json]:
    if not isinstance(node, list | None):
        raise BadSpec(f"{what} is not a list")
    return node or []


def required_names(schema: JsonObject) -> list[str]:
    """Older habits put `required: true` on a property, where it names nothing."""
    required = schema.get("required")
    return list(dict.fromkeys(map(str, required))) if isinstance(required, list) else []
