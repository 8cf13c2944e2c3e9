"""Keeping a spreadsheet from running a cell as a formula, in a way that can be undone exactly.

An apostrophe goes before whatever could start a formula. Apostrophes that are already there are looked
past, so such a cell gains one more, and taking one away always gives the original.
"""

import re

_TRIGGER = "=+\\-@\uff1d\uff0b\uff0d\uff20\ufe66\ufe62\ufe63\ufe6b"
_LOOKED_PAST = "['\"\\s\x00-\x1f\u200b-\u200f\u2060\ufeff]*"
_FIRST = f"(?={_LOOKED_PAST}[{_TRIGGER}\t\r])"
# Where the list separator is a semicolon, a spreadsheet splits cells there, whatever their quotes say.
_BREAK = "(?<=[;\t\r\n])"
_LATER = f"(?={_LOOKED_PAST}[{_TRIGGER}])"

_UNGUARDED = re.compile(f"^{_FIRST}|{_BREAK}{_LATER}")
_GUARD = re.compile(f"^'{_FIRST}|{_BREAK}'{_LATER}")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]+)?")


def neutralised(cell: str) -> str:
    return cell if _NEGATIVE_NUMBER.fullmatch(cell) else _UNGUARDED.sub("'", cell)


def restored(cell: str) -> str:
    return _GUARD.sub("", cell) if "'" in cell else cell
