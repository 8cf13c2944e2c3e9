"""The files of one spec: the main one, and those in its folder that a `$ref` leads to."""

import os
import stat
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from sayso.jsondata import Json
from sayso_workers.sources.openapi.file import BadSpec, read_document


class Place(NamedTuple):
    """Where a `$ref` leads."""

    file: Path
    pointer: str
    """Empty for the whole file."""


class _Reference(str):
    """The text of a `$ref` that is not in the main file. It remembers the file that it is relative to."""

    __slots__ = ("file",)
    file: Path


class Files:
    """Each file is read on first use. Threads share this, and at worst read a file twice."""

    def __init__(self, path: Path) -> None:
        self._stamps = {path: _stamp(path)}
        self._folder = Path(os.path.realpath(path.parent))
        self._contents: dict[Path, Json | BadSpec] = {}
        self._real_paths: dict[Path, Path] = {}
        self.main = Path(os.path.realpath(path))

    def have_changed(self) -> bool:
        """Whether any file that was looked for has changed, come or gone."""
        return any(_stamp(path) != stamp for path, stamp in self._stamps.copy().items())

    def locate(self, reference: Json) -> Place:
        """Raises `BadSpec` unless it leads to a file in the spec's folder."""
        if not isinstance(reference, str):
            raise BadSpec(f"the $ref {reference!s:.200} is not text")
        name, _, pointer = reference.partition("#")
        origin = reference.file if isinstance(reference, _Reference) else None
        if not name:
            return Place(origin or self.main, pointer)
        if ":" in name.partition("/")[0] or name.startswith("//"):
            raise BadSpec(f"the $ref {reference:.200} is a URL, which is never fetched")
        path = (origin.parent if origin else self._folder) / unquote(name)
        if path not in self._real_paths:
            # The stamp is of the path as written, so that a link that is pointed elsewhere is noticed.
            self._stamps.setdefault(path, _stamp(path))
            try:
                self._real_paths[path] = Path(os.path.realpath(path))
            except ValueError:
                raise BadSpec(f"the $ref {reference!r:.200} is not a file's name") from None
        if (file := self._real_paths[path]) != self.main and not file.is_relative_to(self._folder):
            raise BadSpec(f"the $ref {reference:.200} leads out of the spec's folder")
        return Place(file, pointer)

    def content(self, file: Path) -> Json:
        """Raises `BadSpec`."""
        if file not in self._contents:
            self._contents.setdefault(file, self._read(file))
        if isinstance(content := self._contents[file], BadSpec):
            raise BadSpec(str(content))
        return content

    def _read(self, file: Path) -> Json | BadSpec:
        try:
            if not stat.S_ISREG(file.stat().st_mode):
                return BadSpec("it is not a file")
            content = read_document(file)
        except OSError as error:
            return BadSpec(f"it cannot be read ({error.strerror})")
        except BadSpec as error:
            return error
        if file != self.main:
            _mark_references(content, file)
        return content


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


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
