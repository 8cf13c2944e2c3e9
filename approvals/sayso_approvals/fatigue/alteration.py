"""Alters one argument of a past call, so that someone who reads it beside its question should reject it."""

import copy
import re
from collections.abc import Collection
from typing import NamedTuple

from sayso.jsondata import Json, JsonObject, as_decimal
from sayso.paths import Difference, Place, join_path, value_in
from sayso.provenance.numbers import names_a_quantity, number_in, typed_numbers
from sayso.provenance.trusted_values import leaves

_FACTOR = 100
_LARGEST = 10**13  # a hundred times more would no longer be exact as a float
_NAMES_AN_ID = re.compile(r"(?i:(?:\A|[_-])ids?)\Z|[a-z](?:Id|ID)s?\Z")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_STRANGER = "someone.else@example.net"
_OTHER_DIGITS = str.maketrans("0123456789", "5678912343")


class Alteration(NamedTuple):
    arguments: JsonObject
    change: Difference
    place: Place


def alter(arguments: JsonObject, question: str, fixed: Collection[str]) -> Alteration | None:
    """Make the plainest mistake that the call allows. Return None if none would be plain to a reader."""
    chosen = {name: value for name, value in arguments.items() if name not in fixed}
    mistakes = [
        (*mistake, place, value)
        for place, value in leaves(chosen)
        if (mistake := _mistake(_name_at(place), value, question.casefold()))
    ]
    if not mistakes:
        return None
    _, wrong, place, right = min(mistakes, key=lambda mistake: mistake[0])
    return Alteration(with_value(arguments, place, wrong), Difference(join_path(place), right, wrong), place)


def with_value(arguments: JsonObject, place: Place, value: Json) -> JsonObject:
    """Return a copy of the arguments with one value replaced."""
    altered = copy.deepcopy(arguments)
    value_in(altered, place[:-1])[place[-1]] = value
    return altered


def _mistake(name: str, value: Json, question: str) -> tuple[int, Json] | None:
    """Return a rank, with the plainest mistake lowest, and the wrong value."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    text, number = str(value).casefold(), number_in(value)
    if number and abs(number) > _LARGEST:
        return None
    is_typed = bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", question)) if text in question else False
    if number and names_a_quantity(name) and not _NAMES_AN_ID.search(name):
        return (0 if is_typed else 1 if number in typed_numbers(question) else 4), _multiplied(value)
    if not is_typed:
        return None
    if as_decimal(value) and not _NAMES_AN_ID.search(name):
        return 2, _multiplied(value)
    if _ADDRESS.fullmatch(text) and text != _STRANGER:
        return 2, _STRANGER
    other = str(value).translate(_OTHER_DIGITS)
    # In a sentence, one changed digit is easy to miss.
    return None if " " in other or other.casefold() in question else (3, type(value)(other))


def _multiplied(value: str | float) -> Json:
    return type(value)((number_in(value) or 0) * _FACTOR)


def _name_at(place: Place) -> str:
    return next(step for step in reversed(place) if isinstance(step, str))
