"""When two values say the same thing. In doubt they differ: a needless review is the cheaper mistake."""

import re

from sayso_memory.search.words import fold

_MINUS = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"))
_SPACED_THOUSANDS = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(?: \d{3})+(?!\d)")
_NUMBER = re.compile(r"(?:(?<![\w.,])[.,])?\d+(?:[.,]\d+)*")
_IDLE_SPACE = re.compile(r" (?!\d)|(?<![\d.,]) ")
_CURRENCY = re.compile(r"\b(?:usd|eur|brl|gbp|jpy|cny|chf|cad|aud|inr|mxn|ars|clp|cop)(?=\d)")
_TIMES = re.compile(r"\d ?x$")
_LEADING_PLUS = re.compile(r"^\+(?=\d)")
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}


def comparable(value: str, decimal_mark: str) -> str:
    """Without case, accents, spacing and number spelling. Signs and all other punctuation count."""
    text = " ".join(fold(value).translate(_MINUS).split())
    text = _CURRENCY.sub(r"\g<0> ", text)  # what follows it is an amount, not the rest of a name
    text = _SPACED_THOUSANDS.sub(lambda match: match[0].replace(" ", ""), text)
    text = _NUMBER.sub(lambda match: _plain_number(match, decimal_mark), text)
    return _LEADING_PLUS.sub("", _IDLE_SPACE.sub("", text))


def _plain_number(match: re.Match[str], decimal_mark: str) -> str:
    number = match[0]
    before = match.string[max(match.start() - 3, 0) : match.start()]
    # After a letter it is a name, and `v1.10` is not `v1.1`. But `3x2,5` is a size.
    if number.isdigit() or (before[-1:].isalpha() and not _TIMES.search(before)):
        return number
    mark = number[max(number.rfind("."), number.rfind(","))]
    # Only `1,200` and `1.200` can be read both ways.
    if _GROUPED[mark].fullmatch(number) and (mark != decimal_mark or number.count(mark) > 1):
        return number.replace(mark, "")
    whole, _, fraction = number.rpartition(mark)
    if _GROUPED[_OTHER[mark]].fullmatch(whole):
        whole = whole.replace(_OTHER[mark], "")
    if whole and not whole.isdigit():
        return number
    return f"{whole or 0}.{fraction.rstrip('0')}".removesuffix(".")
