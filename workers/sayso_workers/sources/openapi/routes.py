"""A method and a path of the spec, and the rule that an argument never makes it another."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote, unquote

from sayso.errors import BadInput
from sayso.jsondata import JsonObject

LONGEST_PATH_VALUE = 1024

_VARIABLE = re.compile(r"\{([^{}/]+)\}")
_NEVER_IN_SEGMENT = re.compile(r"[/\\\x00-\x1f\x7f]")
_MOST_DECODINGS = 4


@dataclass(frozen=True, eq=False)
class Route:
    method: str
    path: str
    item: JsonObject
    operation: JsonObject

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def is_safe(self) -> bool:
        """By HTTP's rules it changes nothing."""
        return self.method in ("GET", "HEAD")

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(_VARIABLE.findall(self.path)))

    def rivals(self, routes: Iterable["Route"]) -> list["Route"]:
        """Those that some arguments could turn this one into, as `/users/{id}` turns into `/users/me`."""
        depth, any_call = self.path.strip("/").count("/"), _VARIABLE.sub("\0", self.path)
        return [
            other
            for other in routes
            if other.method == self.method
            and other.path.strip("/").count("/") == depth
            and not other.matches(any_call)
        ]

    def matches(self, path: str) -> bool:
        return self._pattern.fullmatch(path.strip("/")) is not None

    def filled(self, values: Mapping[str, str], rivals: Iterable["Route"]) -> str:
        """The path, given the percent-encoded value of each variable. Raises `BadInput`."""
        for name in self.variables:
            if not 0 < len(values.get(name, "")) <= LONGEST_PATH_VALUE or not is_one_segment(values[name]):
                raise BadInput(
                    f"{name} goes in the URL's path, so it cannot be empty, only dots, "
                    f"over {LONGEST_PATH_VALUE} characters, or hold a slash or a control character."
                )
        pieces = enumerate(_VARIABLE.split(self.path))
        path = "".join(values[each] if at % 2 else quote(each, "/%:@!$&'()*+,;=") for at, each in pieces)
        readings = list(_decodings(path))
        if any(rival.matches(each) for rival in rivals for each in readings):
            raise BadInput("With these arguments the path would be that of another operation.")
        return path if path.startswith("/") else f"/{path}"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        literals = _VARIABLE.split(self.path.strip("/"))[::2]
        return re.compile("[^/]+".join(map(re.escape, literals)), re.IGNORECASE)


def _decodings(path: str) -> Iterator[str]:
    """As a server reads it, behind each number of proxies that decode it too."""
    for _ in range(_MOST_DECODINGS):
        yield (path := unquote(path))
        if "%" not in path:
            return


def is_one_segment(encoded: str) -> bool:
    """Servers decode a path before they route it, and each proxy on the way may decode it once more."""
    for _ in range(_MOST_DECODINGS):
        decoded = unquote(encoded)
        # Some servers drop what follows a semicolon, and some trim spaces.
        if _NEVER_IN_SEGMENT.search(decoded) or not decoded.partition(";")[0].strip(". "):
            return False
        if decoded == encoded:
            return True
        encoded = decoded
    return False
