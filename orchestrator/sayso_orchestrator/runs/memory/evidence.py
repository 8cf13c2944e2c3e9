"""Whether a result really holds a value that a model says it holds."""

import re
import unicodedata
from collections.abc import Iterator

from sayso.jsondata import Json, readable

# Between two letters or digits, these make one token: pump-19, 1.380, a@b.example, 10:30.
_JOINER = r"[-\u2010-\u2013./,:@'\u2019]"
_SIGN_OR_POINT = r"[-\u2212.,]"
_PIECE = re.compile(r"\d+|[^\W\d_]+")


def holds(result: Json, value: str) -> bool:
    """As the whole of one field, or as a phrase in it. Case and spacing are set aside; keys do not count."""
    wanted = _folded(value)
    if not _PIECE.search(wanted):
        return False
    unsigned = rf"(?<!{_SIGN_OR_POINT})" if wanted[0].isdigit() else ""
    phrase = re.compile(rf"(?<!\w)(?<!\w{_JOINER}){unsigned}{re.escape(wanted)}(?!{_JOINER}?\w)")
    return any(wanted in text and phrase.search(text) for text in map(_folded, _texts(result, keys=False)))


def could_be_echo(arguments: Json, value: str) -> bool:
    """The arguments have every word and number of the value, however a tool may have put them together."""
    given = {piece for text in _texts(arguments, keys=True) for piece in _pieces(text)}
    return _pieces(value) <= given


def _pieces(text: str) -> set[str]:
    return set(_PIECE.findall(_folded(text)))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _texts(value: Json, *, keys: bool) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()] if keys else list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _texts(member, keys=keys)
    elif value is not None:
        yield readable(value)
