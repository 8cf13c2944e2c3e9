"""What a YAML scalar means: the core schema of YAML 1.2, less what JSON cannot hold."""

import math
import re

from sayso.jsondata import is_clean

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+")
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_LONGEST_NUMBER = 100


class BadScalar(Exception):
    def __init__(self, what: str, fix: str) -> None:
        super().__init__(what)
        self.what = what
        self.fix = fix


def as_text(written: str) -> str:
    # JSON spells an emoji as two escaped surrogates, which the parser leaves apart.
    text = written.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if not is_clean(text):
        raise BadScalar("text may not hold a NUL or a lone surrogate", "Remove that escape.")
    return text


def as_unquoted(written: str) -> str | int | float | bool | None:
    if written in _WORDS:
        return _WORDS[written]
    if _LEADING_ZERO.fullmatch(written):
        raise BadScalar(
            "a leading zero could mean text, a decimal or an octal number",
            "Put it in quotes if it is text, or drop the zero.",
        )
    if _INTEGER.fullmatch(written):
        if len(written) <= _LONGEST_NUMBER:
            return int(written, 0)
    elif _FLOAT.fullmatch(written):
        if math.isfinite(number := float(written)):
            return number
    elif not _NOT_FINITE.fullmatch(written):
        return written
    raise BadScalar(
        "this number is too large, infinite or NaN", "Write an ordinary number, or put text in quotes."
    )
