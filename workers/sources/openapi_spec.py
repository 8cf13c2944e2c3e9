"""A spec's operations by name. Nothing in one is looked at until it is used."""

import stat
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from sayso.config.problems import closest
from sayso.jsondata import Json
from workers.sources.openapi_document import Document, as_map
from workers.sources.openapi_file import BadSpec, read_document
from workers.sources.openapi_routes import Route

_METHODS = ("get", "head", "options", "post", "put", "patch", "delete")


class Spec:
    def __init__(self, root: Json) -> None:
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith(("3.0", "3.1")):
            is_swagger = isinstance(root, dict) and "swagger" in root
            advice = ", so convert it from Swagger 2.0" if is_swagger else ""
            raise BadSpec(f"it does not say `openapi: 3.0.x` or `3.1.x`{advice}")
        self.document = Document(root)
        self.routes: list[Route] = []
        self.broken_paths: dict[str, str] = {}
        """Why the operations of each cannot be listed."""
        self._named: dict[str, list[Route]] = defaultdict(list)
        for path, item in as_map(root.get("paths"), "`paths`").items():
            try:
                self._add(path, item)
            except BadSpec as error:
                self.broken_paths[path] = str(error)

    def find(self, name: str) -> Route:
        """By operationId, or by method and path. Raises `BadSpec`."""
        method, _, path = name.partition(" ")
        found = self._named.get(name) or self._named.get(f"{method.upper()} {path.strip()}")
        if not found:
            guess = closest(name, self._named)
            missing = "the spec has no such operation" + (f" (the nearest is {guess})" if guess else "")
            raise BadSpec(self.broken_paths.get(path.strip(), missing))
        if len(found) > 1:
            raise BadSpec(f"it is the id of {' and '.join(map(str, found))}, so use one of those as `name`")
        return found[0]

    def name_of(self, route: Route) -> str:
        given = route.operation.get("operationId")
        return given if isinstance(given, str) and self._named.get(given) == [route] else str(route)

    def _add(self, path: str, item: Json) -> None:
        if path.startswith("x-"):
            return
        item = self.document.resolved(item, "its path item")
        for method, operation in item.items():
            if method in _METHODS and isinstance(operation, dict):
                self.routes.append(route := Route(method.upper(), path, item, operation))
                given = operation.get("operationId")
                for name in {str(route), given} if given and isinstance(given, str) else {str(route)}:
                    self._named[name].append(route)


@dataclass
class _Shelf:
    lock: threading.Lock = field(default_factory=threading.Lock)
    stamp: tuple[int, ...] = ()
    content: Spec | str = ""


# A spec is only data, and tenants often name the same large file.
_shelves: dict[Path, _Shelf] = {}


def load_spec(path: Path) -> Spec:
    """The file as it is now. It is parsed again only when it has changed. Raises `BadSpec`."""
    shelf = _shelves.setdefault(path, _Shelf())
    with shelf.lock:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise BadSpec("it is not a file")
            if (stamp := (status.st_ino, status.st_size, status.st_mtime_ns)) != shelf.stamp:
                shelf.content, shelf.stamp = _parsed(path), stamp
        except OSError as error:
            raise BadSpec(f"it cannot be read ({error.strerror})") from None
        if isinstance(shelf.content, str):
            raise BadSpec(shelf.content)
        return shelf.content


def _parsed(path: Path) -> Spec | str:
    try:
        return Spec(read_document(path))
    except BadSpec as error:
        return str(error)
