"""A spec's operations by name. Only its name is looked at until an operation is used."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from sayso.config.problems import closest
from sayso.jsondata import Json
from sayso_workers.sources.openapi.document import Document
from sayso_workers.sources.openapi.file import BadSpec
from sayso_workers.sources.openapi.files import Files
from sayso_workers.sources.openapi.routes import Route

_METHODS = ("get", "head", "options", "post", "put", "patch", "delete")


class Spec:
    def __init__(self, document: Document) -> None:
        root = document.root
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith(("3.0", "3.1")):
            is_swagger = isinstance(root, dict) and "swagger" in root
            advice = ", so convert it from Swagger 2.0" if is_swagger else ""
            raise BadSpec(f"it does not say `openapi: 3.0.x` or `3.1.x`{advice}")
        self.document = document
        self.routes: list[Route] = []
        self.broken_paths: dict[str, str] = {}
        """Why the operations of each cannot be listed."""
        self._unread: dict[Route, str] = {}
        """Why the `$ref` of each cannot be followed. They stay among the routes, as the rivals of others."""
        self._named: dict[str, list[Route]] = defaultdict(list)
        for path, item in document.resolved(root.get("paths"), "`paths`").items():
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
            if self._unread:
                route, cause = next(iter(self._unread.items()))
                missing += f", unless it is one that cannot be read, such as {route}: {cause}"
            raise BadSpec(self.broken_paths.get(path.strip(), missing))
        if len(found) > 1:
            raise BadSpec(f"it is the id of {' and '.join(map(str, found))}, so use one of those as `name`")
        if found[0] in self._unread:
            raise BadSpec(self._unread[found[0]])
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
                route = Route(method.upper(), path, item, operation)
                try:
                    route = replace(route, operation=self.document.resolved(operation, "the operation"))
                except BadSpec as error:
                    self._unread[route] = str(error)
                self.routes.append(route)
                given = route.operation.get("operationId")
                for name in {str(route), given} if given and isinstance(given, str) else {str(route)}:
                    self._named[name].append(route)


@dataclass
class _Shelf:
    lock: threading.Lock = field(default_factory=threading.Lock)
    files: Files | None = None
    content: Spec | str = ""


# A spec is only data, and tenants often name the same large file.
_shelves: dict[Path, _Shelf] = {}


def load_spec(path: Path) -> Spec:
    """The spec as it is now. It is parsed again only when one of its files has changed. Raises `BadSpec`."""
    shelf = _shelves.setdefault(path, _Shelf())
    with shelf.lock:
        if shelf.files is None or shelf.files.have_changed():
            files = Files(path)
            shelf.content, shelf.files = _parsed(files), files
        if isinstance(shelf.content, str):
            raise BadSpec(shelf.content)
        return shelf.content


def _parsed(files: Files) -> Spec | str:
    try:
        return Spec(Document(files))
    except BadSpec as error:
        return str(error)
