"""Recognises numbers in questions and in arguments, however they are spelt."""

import re
from decimal import Decimal

from sayso.jsondata import Json, as_decimal
from sayso.provenance.trusted_values import words_of

_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]{1,30})?")
_BARE = re.compile(r"\W*+\d[\d.,_'\u2019\s]*+(?:[eE][-+_]*+\d[\d_]*+)?\W*+")
_NUMERIC = re.compile(r"(?i)\d|\A\W*+(?:inf(?:inity)?|nan)\W*+\Z")
_DATE = r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{2,4}|(?:\d\d? [^\W\d]{3,9}|[^\W\d]{3,9} \d\d?),? \d{4}"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m| ?z| ?[+-]\d\d:?\d\d)?"
_MOMENT = re.compile(rf"(?i)(?:{_DATE})(?:,?[ t]{_TIME})?|{_TIME}")
_NAMES_A_QUANTITY = re.compile(r"(?i:amount|total|price|cost|quantity|qty|valor|pre[cç]o|quantidade)|\Asum\Z")
_TYPED = re.compile(r"[0-9][0-9.,]{0,40}")
_WORDS = {
    word: number
    for number, words in enumerate(
        [
            *("zero", "one um uma", "two both pair dois duas par", "three três", "four quatro", "five cinco"),
            *("six seis", "seven sete", "eight oito", "nine nove", "ten dez", "eleven onze"),
            "twelve dozen doze dúzia",
        ]
    )
    for word in words_of(words)
}


def number_in(value: Json) -> Decimal | None:
    """Read a number, or a text that is nothing but a plain one."""
    if isinstance(value, str):
        return Decimal(value) if _PLAIN.fullmatch(value) else None
    return as_decimal(value)


def is_prose(text: str) -> bool:
    """Whether a text is more than a number, such as "1,200.50" or "1e5"."""
    return not _BARE.fullmatch(text)


def is_date_or_choice(text: str) -> bool:
    """Whether no tool would take this for a quantity, as it might "EUR 80" or "99999 x1"."""
    return not _NUMERIC.search(text) or bool(_MOMENT.fullmatch(text))


def names_a_quantity(name: str) -> bool:
    return bool(_NAMES_A_QUANTITY.search(name))


def typed_numbers(text: str) -> set[Decimal]:
    """Return every number that a folded question may mean, with either decimal mark. "A bearing" means 1."""
    numbers = {Decimal(_WORDS.get(word, 1)) for word in words_of(text)}
    for found in _TYPED.findall(text):
        digits = found.rstrip(".,")
        readings = (digits.replace(",", ""), digits.replace(".", "").replace(",", "."), *digits.split(","))
        numbers.update(
            Decimal(reading) for reading in readings if reading.strip(".") and reading.count(".") < 2
        )
    return numbers | {Decimal(1)}


def typed_factors(text: str) -> set[Decimal]:
    """Return the typed numbers, and what "10%" may mean as a factor: 0.1, 1.1 or 0.9."""
    numbers = typed_numbers(text)
    has_percentage = "%" in text or words_of(text) & {"percent", "cento"}
    shares = {number / 100 for number in numbers} if has_percentage else set()
    return numbers | {factor for share in shares for factor in (share, 1 + share, 1 - share)}
