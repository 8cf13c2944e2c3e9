"""Finds texts that differ as data, but that a person or a lenient system would take for the same."""

import unicodedata
from functools import lru_cache

import regex

_UNSEEN = regex.compile(r"[[\p{M}\p{C}\p{Default_Ignorable_Code_Point}\u2800]--\s]+", regex.VERSION1)
_NOT_ASCII = regex.compile(r"[^\x00-\x7f]")
_LATIN_VARIANT = regex.compile(r"LATIN .*?\b([A-Z])(?: WITH .*)?")

# Lower case only, as case is folded first; so some of these resemble their twin only as capitals.
_CYRILLIC = zip("авсԁеһніјкӏморԛѕтԝхуү", "abcdehhijklmopqstwxyy", strict=True)
_GREEK = zip("αβεζηικμνορτυχϳ", "abezhikmnoptyxj", strict=True)
_TWINS = {**dict(_CYRILLIC), **dict(_GREEK), "\N{MINUS SIGN}": "-", "\N{IDEOGRAPHIC FULL STOP}": "."}


def skeleton(text: str) -> str:
    """The text without its case, padding, accents, unseen characters and borrowed letters."""
    if text.isascii() and text.isprintable():
        return " ".join(text.lower().split())
    folded = _UNSEEN.sub("", unicodedata.normalize("NFKD", _UNSEEN.sub("", text)).casefold())
    return " ".join(_NOT_ASCII.sub(lambda found: _twin(found[0]), folded).split())


@lru_cache(maxsize=4096)
def _twin(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if unicodedata.category(character) == "Pd":
        return "-"
    if variant := _LATIN_VARIANT.fullmatch(unicodedata.name(character, "")):
        return variant[1].lower()
    return _TWINS.get(character, character)
