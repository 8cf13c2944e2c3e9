"""Undoes what formatting and pasting do to a question, so that a workflow's pattern still finds it."""

import re
from itertools import count

_AS_TYPED = str.maketrans(
    dict.fromkeys(
        "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
    )
    | dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " ")
    | dict.fromkeys("\u2010\u2011", "-")
)
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2012\u2013\u2014\u2212", "''\"\"----")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_CODE = re.compile(r"```\n?((?:[^`]|`(?!``))+?)\n?```|`([^`\n]+)`")
# Each ends at the next mark of its kind, which keeps the search linear. Only `_` can be inside a word.
_STRUCK = re.compile(r"(?<![^\W_])(~~?)(?=\S)[^~\n]+(?<=\S)\1(?![^\W_]) ?")
_BOLD = re.compile(r"(?<![^\W_])(?<!\*)(\*{1,3})(?=\S)([^*\n]+)(?<=\S)\1(?![^\W_]|\*)")
_ITALIC = re.compile(r"(?<!\w)_(?=[^\s_])((?:[^_\n]|(?<=[^\W_])_(?=[^\W_]))+)(?<=\S)_(?!\w)")
_LINE_MARK = re.compile(r"^[ \t]*(?:>+|[\u2022\u25e6*-](?= ))", re.MULTILINE)
_LINK_TARGET = re.compile(r" \(https?://[^\s()]+\)")
_MARKDOWN_LINK = re.compile(r"\[([^\[\]]+)\]\(https?://[^\s()]+\)")
_CODE_PLACE = re.compile(r"\0(\d+)\0")


def readings_of(text: str) -> list[str]:
    """Return the ways to read a text, in the order in which a pattern should try them.

    The first has no formatting or invisible characters. The second also has one line, plain punctuation
    and no links' addresses. The last is the text itself, for a pattern that expects any of those.
    """
    plain = without_formatting(text)
    unlinked = _MARKDOWN_LINK.sub(r"\1", _LINK_TARGET.sub("", _LINE_MARK.sub("", plain)))
    flat = " ".join(unlinked.translate(_TYPOGRAPHY | _FULL_WIDTH).split())
    return list(dict.fromkeys([plain, flat, text]))


def without_formatting(text: str) -> str:
    """Remove formatting, except inside code. Words that are struck out go too, as they were taken back."""
    text = text.replace("\0", "").translate(_AS_TYPED)
    code = [block or span for block, span in _CODE.findall(text)]
    places = count()
    text = _STRUCK.sub("", _CODE.sub(lambda _: f"\0{next(places)}\0", text))
    text = _ITALIC.sub(r"\1", _BOLD.sub(r"\2", text))
    return _CODE_PLACE.sub(lambda place: code[int(place[1])], text).strip()
