"""How two spellings of a target are compared, and what counts as having typed one."""

import re
import string
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

from pydantic_core import to_json

from sayso.jsondata import Json

# Only ASCII case is set aside: full case folding would make straße.example the same as strasse.example.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_WEB_SCHEMES = ("http://", "https://")
# Servers tell /AbC from /abc, and on a link shortener anyone can register the other one.
_LINK_PATH = re.compile(r"(\.[A-Za-z0-9-]+(?::\d+)?)([/?#][^\s|<>\"]*)")
# In a result, these only part a value from its label, as in "ref=54" or "mailto:bob@corp.example".
_AFTER_A_LABEL = re.compile(r"[:=#](?<=[^\W\d].)|&")
_NUMBER = re.compile(r"[-+#]?\d+(?:[.,]\d+)*")
_WORD = re.compile(r"[^\W_]+")
# These make one value of the words on either side, as in P-17 or bob@corp.example.
_JOINERS = "@.-_/+:=&?#%~"
_BEFORE_A_NUMBER = r"s?(?:(?: with| com)?[\s_-]*(?:ids?|numbers?|no\.?|n[º°.]+|n[uú]meros?))?[\s:=#'\"]*"
_EARLIER_IN_A_LIST = r"(?:\d+['\"]?(?:\s*,\s+|,?\s+(?:and|or|e|ou)\s+)[#'\"]*)*"
_LOOKING_BACK = 200

Location = tuple[str | int, ...]


def fold(text: str) -> str:
    """Put ASCII letters in lower case, except in the path of a link."""
    parts = _LINK_PATH.split(text if text.isascii() else unicodedata.normalize("NFC", text))
    return "".join(part if at % 3 == 2 else _lower(part) for at, part in enumerate(parts))


def _lower(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_LOWER)


def spelling(value: Json) -> str:
    """The form in which a single value is matched, whole."""
    text = fold(str(value)).strip()
    return text.partition("://")[2].removesuffix("/") if text.startswith(_WEB_SCHEMES) else text


def scheme_of(value: Json) -> str:
    """Return `http://` or `https://` if the value starts with it, and otherwise empty text."""
    start = _lower(str(value).lstrip()[:8])
    return next((scheme for scheme in _WEB_SCHEMES if start.startswith(scheme)), "")


def with_scheme(value: Json) -> str:
    """Spell a value, keeping a link's scheme."""
    return scheme_of(value) + spelling(value)


def searchable(result: Json) -> str:
    """As a planner is shown it, less the spaces between JSON's parts. It is written four times as fast."""
    return result if isinstance(result, str) else to_json(result).decode()


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(fold(text)))


def leaves(value: Json, at: Location = ()) -> Iterator[tuple[Location, Json]]:
    """Every single value inside this one. Null and empty text name nothing, so they are left out."""
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*at, step))
    elif value is not None and value != "":
        yield at, value


def occurs_whole(wanted: str, text: str) -> bool:
    """Both are folded."""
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
    singles = (
        int(value) if isinstance(value, float) and value.is_integer() else value
        for value in keys_and_values(result)
    )
    return _AFTER_A_LABEL.sub(" ", fold("\n".join(map(str, singles))))


def is_typed_as(wanted: str, names: tuple[str, ...], text: str) -> bool:
    """A bare number is an id only after one of its kind's names: "order 742", but not "June 13"."""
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
    """A `*` stays inside one name or one path, so it cannot take in a second recipient or another host."""

    def translate(pattern: str) -> str:
        host, slash, path = (re.escape(part) for part in spelling(pattern).partition("/"))
        return host.replace(r"\*", r"[a-z0-9._+'-]*") + slash + path.replace(r"\*", r"(?:(?!\.\.)[\w./~+-])*")

    return re.compile(_any_of(map(translate, patterns)))


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(filter(None, patterns)) or "(?!)"
