"""Reads the files of a spec, and follows each `$ref` between them. Any part may have the wrong type."""

import json
import os
import stat
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from sayso.config.live import file_stamp
from sayso.config.yamlfile import BadSyntax, parse_foreign_yaml
from sayso.errors import SaysoError
from sayso.jsondata import Json, JsonObject

MAX_BYTES = 128 * 1024 * 1024
MAX_DEPTH = 200
MAX_ALIASED_VALUES = 5_000_000


class BadSpec(SaysoError):
    """A spec, or a part of one, cannot be used. The message is a clause that says why."""


def read_document(path: Path) -> Json:
    """Read one file of a spec as JSON values. Raises `BadSpec`."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise BadSpec("it is not a file")
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise BadSpec(f"it is larger than {MAX_BYTES >> 20} MiB")
        text = data.decode(json.detect_encoding(data))
        if path.suffix.lower() == ".json":
            return json.loads(text, strict=False)
        return parse_foreign_yaml(text, MAX_DEPTH, MAX_ALIASED_VALUES)
    except OSError as error:
        raise BadSpec(f"it cannot be read ({error.strerror})") from None
    except UnicodeDecodeError as error:
        raise BadSpec(f"byte {error.start} is not valid {error.encoding.upper()}") from None
    except ValueError as error:
        raise BadSpec(f"it is not valid JSON ({error})") from None
    except BadSyntax as error:
        raise BadSpec(str(error)) from None
    except RecursionError:
        raise BadSpec("it is nested too deeply") from None


class RefTarget(NamedTuple):
    """Where a `$ref` leads."""

    file: Path
    pointer: str
    """Empty for the whole file."""


class _Reference(str):
    """The text of a `$ref` that is not in the main file. It remembers the file that it is relative to."""

    __slots__ = ("file",)
    file: Path


def _mark_references(content: Json, file: Path) -> None:
    pending = [content]
    while pending:
        if isinstance(node := pending.pop(), list):
            pending.extend(node)
        elif isinstance(node, dict):
            pending.extend(node.values())
            if isinstance(node.get("$ref"), str):
                node["$ref"] = reference = _Reference(node["$ref"])
                reference.file = file


class SpecDocument:
    """A spec's main file, and those that a `$ref` leads to.

    Each file is read on first use. Threads share this object, and at worst read a file twice.
    """

    def __init__(self, path: Path) -> None:
        self._stamps = {path: file_stamp(path)}
        self._folder = Path(os.path.realpath(path.parent))
        self._contents: dict[Path, Json | BadSpec] = {}
        self._real_paths: dict[Path, Path] = {}
        self.main = Path(os.path.realpath(path))

    @property
    def root(self) -> Json:
        return self.content(self.main)

    def has_changed(self) -> bool:
        """Whether any file that was looked for has changed, come or gone."""
        return any(file_stamp(path) != stamp for path, stamp in self._stamps.copy().items())

    def locate(self, reference: Json) -> RefTarget:
        """Return where a `$ref` leads. Raises `BadSpec` unless that is a file in the spec's folder."""
        if not isinstance(reference, str):
            raise BadSpec(f"the $ref {reference!s:.200} is not text")
        name, _, pointer = reference.partition("#")
        origin = reference.file if isinstance(reference, _Reference) else None
        if not name:
            return RefTarget(origin or self.main, pointer)
        if ":" in name.partition("/")[0] or name.startswith("//"):
            raise BadSpec(f"the $ref {reference:.200} is a URL, which is never fetched")
        path = (origin.parent if origin else self._folder) / unquote(name)
        if path not in self._real_paths:
            # The stamp is of the path as written, so that a link that is pointed elsewhere is noticed.
            self._stamps.setdefault(path, file_stamp(path))
            try:
                self._real_paths[path] = Path(os.path.realpath(path))
            except ValueError:
                raise BadSpec(f"the $ref {reference!r:.200} is not a file's name") from None
        if (file := self._real_paths[path]) != self.main and not file.is_relative_to(self._folder):
            raise BadSpec(f"the $ref {reference:.200} leads out of the spec's folder")
        return RefTarget(file, pointer)

    def content(self, file: Path) -> Json:
        """Return a file's parsed content. Raises `BadSpec`."""
        if file not in self._contents:
            try:
                content = read_document(file)
                if file != self.main:
                    _mark_references(content, file)
            except BadSpec as error:
                content = error
            self._contents.setdefault(file, content)
        if isinstance(content := self._contents[file], BadSpec):
            raise BadSpec(str(content))
        return content

    def target(self, reference: Json) -> Json:
        file, pointer = self.locate(reference)
        is_main = file == self.main
        if not pointer.startswith("/") and (pointer or is_main):
            raise BadSpec(f"the $ref {reference:.200} has no #/ pointer")
        try:
            node = self.content(file)
        except BadSpec as error:
            raise BadSpec(f"the $ref {reference:.200} leads to a file that cannot be used: {error}") from None
        try:
            node = Resource.opaque(node).pointer(pointer, Registry[Json]().resolver()).contents
        except (Unresolvable, TypeError, ValueError):  # the last two are from a step into a number or a list
            raise BadSpec(f"the $ref {reference:.200} points at nothing") from None
        if node is None and not is_main:  # an empty file must not pass for "takes no arguments"
            raise BadSpec(f"the $ref {reference:.200} points at nothing")
        return node

    def resolved(self, node: Json, what: str) -> JsonObject:
        """Return the map, after following its `$ref` if it has one. Keys beside a `$ref` win."""
        seen = []
        found = as_map(node, what)
        while "$ref" in found:
            if (place := self.locate(reference := found["$ref"])) in seen:
                raise BadSpec(f"the $ref {reference:.200} leads back to itself")
            seen.append(place)
            beside = {key: value for key, value in found.items() if key != "$ref"}
            found = as_map(self.target(reference), what) | beside
        return found

    def conjuncts(self, schema: Json) -> list[JsonObject]:
        """Return the schema, and every schema that it includes through `$ref` and `allOf`."""
        found: dict[int, JsonObject] = {}
        pending = [schema]
        while pending:
            if isinstance(node := pending.pop(), dict) and id(node) not in found:
                found[id(node)] = node
                pending.extend(reversed(as_list(node.get("allOf"), "allOf")))
                if "$ref" in node:
                    pending.append(self.target(node["$ref"]))
        return list(found.values())

    def properties(self, schema: JsonObject) -> JsonObject:
        """Return a schema's own properties. The whole map may be a `$ref`, or one may be named `$ref`."""
        members = as_map(schema.get("properties"), "properties")
        return self.resolved(members, "properties") if isinstance(members.get("$ref"), str) else members

    def read_only_names(self, schema: Json) -> set[str]:
        """Return the properties that only the server sets."""
        return {
            name
            for part in self.conjuncts(schema)
            for name, member in self.properties(part).items()
            if any(included.get("readOnly") is True for included in self.conjuncts(member))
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
    """Return a schema's `required` list. Older specs put `required: true` on a property, which is ignored."""
    required = schema.get("required")
    return list(dict.fromkeys(map(str, required))) if isinstance(required, list) else []
