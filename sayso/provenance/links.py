"""Finds links and addresses in free text, however they are disguised, and normalises them for matching.

It errs towards finding one, which costs at most a question to an approver.
"""

import html
import re
import string
import unicodedata
from urllib.parse import unquote

import regex

from sayso.jsondata import Json

# Only ASCII case is set aside: full case folding would make straße.example the same as strasse.example.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_WEB_SCHEMES = ("http://", "https://")
# Servers tell /AbC from /abc, and on a link shortener anyone can register the other one.
_LINK_PATH = re.compile(r"(\.[A-Za-z0-9-]+(?::\d+)?)([/?#][^\s|<>\"]*)")
_COMMON_ENDINGS = "com|net|org|info|biz|io|co|ai|app|dev|xyz|top|site|online|example|ru|cn|br|uk|tk"
# Not top-level domains, so "report.pdf" is only a file's name.
_FILE_ENDINGS = re.compile(
    "csv|docx?|exe|gif|html?|jpe?g|js|json|log|mp[34]|odt|pdf|png|pptx?|rtf|sql|svg|"
    "toml|tsv|txt|xlsx?|xml|ya?ml"
)
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]")
_DISGUISES = (
    (re.compile(r"(?i) ?[\[({<] ?(?:\.|dot|ponto) ?[\])}>] ?|。|\\\."), "."),
    (re.compile(r"(?i) ?[\[({<] ?(?:@|at|arroba) ?[\])}>] ?| @ | arroba "), "@"),
    (re.compile(r"\[:\]"), ":"),
    (re.compile(r"(?i)\bhxxp"), "http"),
    (re.compile(rf"(?i)(?<=\w)(?:[ _-](?:dot|ponto)[ _-]| \. ?)(?=(?:{_COMMON_ENDINGS})\b)"), "."),
)
_TOKEN = re.compile(r"[^\s<>\"`|()\[\]{}]+")
_WITH_SCHEME = re.compile(
    r"[a-z][a-z0-9+]{0,15}:[/\\]|\A[/\\]{2}\w|\b(?:mailto|tel|sms|data|javascript|https?):\S"
)
_ADDRESS = re.compile(r"[^@]@\w")
_DOMAIN_ENDING = re.compile(r"\w\.(xn--|[^\W\d_]{2,}\d?)")
_IP_ADDRESS = re.compile(r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w)")
_MAY_LINK = re.compile(r"[.@:]\S|//")


def links_in(text: str) -> set[str]:
    """Find the links, both as written and with disguises undone: readers' programs follow either."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", html.unescape(unquote(text))))
    plain = fold(plain)
    for disguise, meaning in _DISGUISES:
        plain = disguise.sub(meaning, plain)
    forms = filter(_MAY_LINK.search, {fold(text), plain})
    tokens = {token for form in forms for token in _TOKEN.findall(form) if _MAY_LINK.search(token)}
    bare = (token.strip("'*_~“”‘’«»").rstrip(".,;:!?'*_”’»") for token in tokens)  # noqa: RUF001
    return {with_scheme(token.removeprefix("mailto:")) for token in bare if _is_link(token.lower())}


def _is_link(token: str) -> bool:
    if _WITH_SCHEME.search(token) or _ADDRESS.search(token) or _IP_ADDRESS.search(token):
        return True
    return not all(map(_FILE_ENDINGS.fullmatch, _DOMAIN_ENDING.findall(token)))


def fold(text: str) -> str:
    """Put ASCII letters in lower case, except in the path of a link."""
    parts = _LINK_PATH.split(text if text.isascii() else unicodedata.normalize("NFC", text))
    return "".join(part if at % 3 == 2 else _lower(part) for at, part in enumerate(parts))


def _lower(text: str) -> str:
    return text.lower() if text.isascii() else text.translate(_LOWER)


def spelling(value: Json) -> str:
    """Normalise a value for matching: folded, trimmed, and without a web link's scheme."""
    text = fold(str(value)).strip()
    return text.partition("://")[2].removesuffix("/") if text.startswith(_WEB_SCHEMES) else text


def scheme_of(value: Json) -> str:
    """Return `http://` or `https://` if the value starts with it, and otherwise empty text."""
    start = _lower(str(value).lstrip()[:8])
    return next((scheme for scheme in _WEB_SCHEMES if start.startswith(scheme)), "")


def with_scheme(value: Json) -> str:
    """Normalise a value as `spelling` does, but keep a link's scheme."""
    return scheme_of(value) + spelling(value)
