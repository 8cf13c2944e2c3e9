"""Reads numbers as people type them, such as 1,178.50 or 1.178,50, in exact decimals.

Either mark is accepted for decimals, since keyboards differ. What could be read in two ways is refused.
"""

import re
from decimal import Decimal

from sayso.errors import BadInput
from sayso.jsondata import as_decimal
from sayso.messages import Translator, grouped

_LONGEST = 40
_LONE_MARK = re.compile(r"-?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_NUMBER = re.compile(
    r"(?P<sign>-?)"
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?P<group>[., ])[0-9]{3}(?:(?P=group)[0-9]{3})*)"
    r"(?:(?P<point>[.,])(?P<fraction>[0-9]+))?"
)


def read_number(say: Translator, typed: str, places: int | None, *, is_money: bool = False) -> Decimal:
    """Read a number with at most `places` decimals, or with any if that is None. Raises `BadInput`."""
    text = " ".join(typed.replace("\N{MINUS SIGN}", "-").split())
    if len(text) > _LONGEST:
        raise BadInput(say("edit_too_many_digits"))
    if lone := _LONE_MARK.fullmatch(text):
        return _with_lone_mark(say, text, lone[1], places, takes_three=places is None and not is_money)
    found = _NUMBER.fullmatch(text)
    if not found or not (found["whole"] or found["fraction"]) or found["group"] == (found["point"] or ""):
        example = grouped(say, Decimal(12) if places == 0 else Decimal("189.5"), places)
        raise BadInput(say("edit_not_a_number", example=example))
    fraction = (found["fraction"] or "").rstrip("0")
    if places is not None and len(fraction) > places:
        raise BadInput(say("edit_too_many_decimals" if places else "edit_not_whole", count=places))
    return Decimal(f"{found['sign']}0{re.sub('[., ]', '', found['whole'])}.{fraction}")


def as_json_number(say: Translator, number: Decimal) -> int | float:
    """Return the JSON number that is exactly this one. Raises `BadInput` if there is none."""
    if number == int(number):
        return int(number)
    if as_decimal(float(number)) != number:
        raise BadInput(say("edit_too_many_digits"))
    return float(number)


def _with_lone_mark(
    say: Translator, text: str, mark: str, places: int | None, *, takes_three: bool
) -> Decimal:
    """Read a number like 1,178. The language and the field must agree on what its mark means.

    `takes_three` says whether three decimals are usual in the field. In money they are not.
    """
    thousands, point = text.replace(mark, ""), say("decimal_mark")
    if takes_three == (mark == point):
        return Decimal(text.replace(mark, ".") if takes_three else thousands)
    decimals = text.replace(mark, point) + ("" if takes_three else "0")
    advice = [say("edit_ambiguous", mark=mark, typed=text, thousands=thousands)]
    if places is None:
        advice.append(say("edit_as_decimals", decimals=decimals))
    elif places:
        advice.append(say("edit_too_many_decimals", count=places))
    raise BadInput(" ".join(advice))
