"""A spec's routes, found by name, and the rule that no argument may turn one route into another.

Only an operation's name is looked at until the operation is used.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

from sayso.config.problems import closest
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso_workers.sources.openapi.document import BadSpec, SpecDocument

LONGEST_PATH_VALUE = 1024

_VARIABLE = re.compile(r"\{([^{}/]+)\}")
_NEVER_IN_SEGMENT = re.compile(r"[/\\\x00-\x1f\x7f]")
_MOST_DECODINGS = 4


@dataclass(frozen=True, eq=False)
class SpecRoute:
    method: str
    path: str
    item: JsonObject
    operation: JsonObject

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def is_safe(self) -> bool:
        """Whether the method changes nothing, by HTTP's rules."""
        return self.method in ("GET", "HEAD")

    @cached_property
    def template(self) -> str:
        """The path alone. Vendors add a query or a fragment to give one path several operations."""
        return re.split("[?#]", self.path, maxsplit=1)[0]

    @property
    def query(self) -> list[tuple[str, str]]:
        """The query that is written in the path, such as `?beta=true` or `?q={words}`."""
        return parse_qsl(self.path.partition("#")[0].partition("?")[2], keep_blank_values=True)

    @property
    def fixed_query(self) -> list[tuple[str, str]]:
        return [(name, value) for name, value in self.query if not _VARIABLE.fullmatch(value)]

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(_VARIABLE.findall(self.template)))

    def rivals(self, routes: Iterable["SpecRoute"]) -> list["SpecRoute"]:
        """Return the routes that arguments could turn this one into, as `/users/{id}` into `/users/me`."""
        depth, any_call = self.template.strip("/").count("/"), _VARIABLE.sub("\0", self.template)
        return [
            other
            for other in routes
            if other.method == self.method
            and other.template.strip("/").count("/") == depth
            and not other.matches(any_call)
        ]

    def matches(self, path: str) -> bool:
        return self._pattern.fullmatch(path.strip("/")) is not None

    def filled(self, values: Mapping[str, str], rivals: Iterable["SpecRoute"]) -> str:
        """Return the path, given the percent-encoded value of each variable. Raises `BadInput`."""
        for name in self.variables:
            if not 0 < len(values.get(name, "")) <= LONGEST_PATH_VALUE or not is_one_segment(values[name]):
                raise BadInput(
                    f"{name} goes in the URL's path, so it cannot be empty, only dots, "
                    f"over {LONGEST_PATH_VALUE} characters, or hold a slash or a control character."
                )
        pieces = enumerate(_VARIABLE.split(self.template))
        path = "".join(
            values[part] if index % 2 else quote(part, "/%:@!$&'()*+,;=") for index, part in pieces
        )
        readings = list(_decodings(path))
        if any(rival.matches(part) for rival in rivals for part in readings):
            raise BadInput("With these arguments the path would be that of another operation.")
        return path if path.startswith("/") else f"/{path}"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        literals = _VARIABLE.split(self.template.strip("/"))[::2]
        return re.compile("[^/]+".join(map(re.escape, literals)), re.IGNORECASE)


def _decodings(path: str) -> Iterator[str]:
    """Yield the path as a server would read it, behind no proxy that decodes it, then one, and so on."""
    for _ in range(_MOST_DECODINGS):
        yield (path := unquote(path))
        if "%" not in path:
            return


def is_one_segment(encoded: str) -> bool:
    """Return whether a value stays one path segment, however often proxies and the server decode it."""
    for _ in range(_MOST_DECODINGS):
        decoded = unquote(encoded)
        # Some servers drop what follows a semicolon, and some trim spaces.
        if _NEVER_IN_SEGMENT.search(decoded) or not decoded.partition(";")[0].strip(". "):
            return False
        if decoded == encoded:
            return True
        encoded = decoded
    return False


_METHODS = ("get", "head", "options", "post", "put", "patch", "delete")


class Spec:
    def __init__(self, document: SpecDocument) -> None:
        root = document.root
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith(("3.0", "3.1")):
            is_swagger = isinstance(root, dict) and "swagger" in root
            advice = ", so convert it from Swagger 2.0" if is_swagger else ""
            raise BadSpec(f"it does not say `openapi: 3.0.x` or `3.1.x`{advice}")
        self.document = document
        self.routes: list[SpecRoute] = []
        self.broken_paths: dict[str, str] = {}
        """Why the operations of each cannot be listed."""
        self._unread: dict[SpecRoute, str] = {}
        """Why the `$ref` of each cannot be followed. They stay among the routes, as the rivals of others."""
        self._named: dict[str, list[SpecRoute]] = defaultdict(list)
        for path, item in document.resolved(root.get("paths"), "`paths`").items():
            try:
                self._add(path, item)
            except BadSpec as error:
                self.broken_paths[path] = str(error)

    def find(self, name: str) -> SpecRoute:
        """Find a route by its operationId, or by method and path. Raises `BadSpec`."""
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

    def name_of(self, route: SpecRoute) -> str:
        given = route.operation.get("operationId")
        return given if isinstance(given, str) and self._named.get(given) == [route] else str(route)

    def _add(self, path: str, item: Json) -> None:
        if path.startswith("x-"):
            return
        item = self.document.resolved(item, "its path item")
        for method, operation in item.items():
            if method in _METHODS and isinstance(operation, dict):
                route = SpecRoute(method.upper(), path, item, operation)
                try:
                    route = replace(route, operation=self.document.resolved(operation, "the operation"))
                except BadSpec as error:
                    self._unread[route] = str(error)
                self.routes.append(route)
                given = route.operation.get("operationId")
                for name in {str(route), given} if given and isinstance(given, str) else {str(route)}:
                    self._named[name].append(route)


@dataclass
class _CachedSpec:
    lock: threading.Lock = field(default_factory=threading.Lock)
    document: SpecDocument | None = None
    content: Spec | str = ""


# A spec is only data, and tenants often name the same large file.
_cache: dict[Path, _CachedSpec] = {}


def load_spec(path: Path) -> Spec:
    """Return the current spec, parsing it again only if one of its files has changed. Raises `BadSpec`."""
    cached = _cache.setdefault(path, _CachedSpec())
    with cached.lock:
        if cached.document is None or cached.document.has_changed():
            document = SpecDocument(path)
            try:
                cached.content = Spec(document)
            except BadSpec as error:
                cached.content = str(error)
            cached.document = document
        if isinstance(cached.content, str):
            raise BadSpec(cached.content)
        return cached.content
