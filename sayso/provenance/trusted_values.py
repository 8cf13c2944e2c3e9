"""Extracts trusted values from a tool's result, and matches values against typed text and known patterns."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from pydantic_core import to_json

from sayso.config.model import Tenant
from sayso.jsondata import Json
from sayso.paths import EVERY, Place, join_path, split_path, values_at
from sayso.provenance.links import fold, links_in, spelling, with_scheme

_SCALAR = (str, int, float)

TrustedValues = dict[str, list[str]]
"""Normalised values in sorted order, with links' schemes, by the `trusted` path that carried them."""
# In a result, these only part a value from its label, as in "ref=54" or "mailto:bob@corp.example".
_AFTER_A_LABEL = re.compile(r"[:=#](?<=[^\W\d].)|&")
_NUMBER = re.compile(r"[-+#]?\d+(?:[.,]\d+)*")
_WORD = re.compile(r"[^\W_]+")
# These make one value of the words on either side, as in P-17 or bob@corp.example.
_JOINERS = "@.-_/+:=&?#%~"
_BEFORE_A_NUMBER = r"s?(?:(?: with| com)?[\s_-]*(?:ids?|numbers?|no\.?|n[º°.]+|n[uú]meros?))?[\s:=#'\"]*"
_EARLIER_IN_A_LIST = r"(?:\d+['\"]?(?:\s*,\s+|,?\s+(?:and|or|e|ou)\s+)[#'\"]*)*"
_LOOKING_BACK = 200


def trusted_values_of(tenant: Tenant, tool: str, arguments: Json, result: Json) -> TrustedValues:
    """Collect the values in a result's trusted fields.

    A value does not become trusted because a tool returned the argument that it was given.
    """
    settings = tenant.tools[tool]
    chosen = {name: value for name, value in arguments.items() if name not in settings.fixed}
    sent = "\n".join(map(spelling, keys_and_values(list(chosen.values())))).lower()
    by_path = {}
    for path, trusted in settings.trusted.items():
        if trusted.author is None:
            carried = set(map(with_scheme, _scalars(values_at(result, path))))
        else:
            carried = set(_by_known_authors(tenant, path, trusted.author, trusted.author_in, result))
        if kept := [value for value in carried if not _is_echo(spelling(value).lower(), sent)]:
            by_path[path] = sorted(kept)
    return by_path


def _is_echo(value: str, sent: str) -> bool:
    # A tool may return part of what it was sent. But a short id turns up inside other values by chance.
    return value in sent and (not value.isalnum() or occurs_whole(value, sent))


def _by_known_authors(tenant: Tenant, path: str, author: str, known: str, result: Json) -> Iterator[str]:
    steps = split_path(path)
    in_record = max((at + 1 for at, step in enumerate(steps[:-1]) if step == EVERY), default=0)
    for record in values_at(result, join_path(steps[:in_record])) if in_record else [result]:
        authors = [spelling(name) for name in _scalars(values_at(record, author))]
        if authors and all(matches_known(name, tenant.known.get(known, ())) for name in authors):
            for value in _scalars(values_at(record, join_path(steps[in_record:]))):
                yield with_scheme(value)
                yield from links_in(str(value))


def _scalars(found: list[Json]) -> list[Json]:
    """Flatten lists of values. Maps are left out, as they would bring in fields that nobody declared."""
    return [
        item
        for value in found
        for item in (value if isinstance(value, list) else (value,))
        if isinstance(item, _SCALAR) and item != ""
    ]


def searchable(result: Json) -> str:
    """Write a result as compact JSON for searching, four times as fast as `json` does."""
    return result if isinstance(result, str) else to_json(result).decode()


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(fold(text)))


def leaves(value: Json, at: Place = ()) -> Iterator[tuple[Place, Json]]:
    """Yield every scalar with its location. Null and empty text name nothing, so they are left out."""
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*at, step))
    elif value is not None and value != "":
        yield at, value


def occurs_whole(wanted: str, text: str) -> bool:
    """Return True if `wanted` is in the text, and not as part of a longer value. Pass both folded."""
    return next(_whole_occurrences(wanted, text), None) is not None


def keys_and_values(value: Json) -> Iterator[Json]:
    """Yield every key and single value. In a free-form map, the keys are data too."""
    if isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from keys_and_values(inner)
    elif value is not None:
        yield value


def values_as_lines(result: Json) -> str:
    """Write a result's values one on each line, for `occurs_whole`.

    JSON would hide where a value ends: [51,52] reads as one number, and a line break as the letter n.
    """
    scalars = (
        int(value) if isinstance(value, float) and value.is_integer() else value
        for value in keys_and_values(result)
    )
    return _AFTER_A_LABEL.sub(" ", fold("\n".join(map(str, scalars))))


def is_typed_as(wanted: str, names: tuple[str, ...], text: str) -> bool:
    """Return True if the text names this value as one of a kind.

    A bare number counts only after one of the kind's `names`: "order 742", but not "June 13".
    """
    if not _NUMBER.fullmatch(wanted):
        return occurs_whole(wanted, text)
    introduction = _introduction(names)
    return any(
        introduction.search(text, max(start - _LOOKING_BACK, 0), start)
        for start in _whole_occurrences(wanted, text)
    )


def matches_known(wanted: str, patterns: tuple[str, ...]) -> bool:
    return bool(patterns) and _known(patterns).fullmatch(wanted) is not None


def _whole_occurrences(wanted: str, text: str) -> Iterator[int]:
    start = text.find(wanted) if wanted else -1
    while start >= 0:
        end = start + len(wanted)
        before, after = text[max(start - 2, 0) : start][::-1], text[end : end + 2]
        # "Bob's" names Bob, but o'brien@corp.example does not name brien@corp.example.
        if not _runs_on(before, f"{_JOINERS}'") and not _runs_on(after, _JOINERS):
            yield start
        start = text.find(wanted, start + 1)


def _runs_on(outwards: str, joiners: str) -> bool:
    if outwards[:1] == "," and outwards[1:].isdigit():
        return True
    return outwards[:1].isalnum() or (len(outwards) == 2 and outwards[0] in joiners and outwards[1].isalnum())


@lru_cache(maxsize=1024)
def _introduction(names: tuple[str, ...]) -> re.Pattern[str]:
    spelled = (
        r"[\s_-]*".join(map(re.escape, _WORD.findall(fold(name).removesuffix("_id")))) for name in names
    )
    return re.compile(rf"(?<![^\W_])(?:{_any_of(spelled)}){_BEFORE_A_NUMBER}{_EARLIER_IN_A_LIST}\Z")


@lru_cache(maxsize=1024)
def _known(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Compile known patterns. A `*` stays in one name or path, so it admits no second recipient or host."""

    def translate(pattern: str) -> str:
        host, slash, path = (re.escape(part) for part in spelling(pattern).partition("/"))
        return host.replace(r"\*", r"[a-z0-9._+'-]*") + slash + path.replace(r"\*", r"(?:(?!\.\.)[\w./~+-])*")

    return re.compile(_any_of(map(translate, patterns)))


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(filter(None, patterns)) or "(?!)"
