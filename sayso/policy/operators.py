"""What each operator says about one value: true, false, or None where it cannot tell."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

from sayso.config.rules import ORDERINGS, as_decimal
from sayso.jsondata import Json
from sayso.paths import MISSING
from sayso.policy.lookalikes import skeleton

# None is the evaluation error.
Truth: TypeAlias = bool | None
Test: TypeAlias = Callable[[Any], Truth]

_OPPOSITES = {"gt": "lte", "gte": "lt", "lt": "gte", "lte": "gt"}


class Text(NamedTuple):
    exact: str
    skeleton: str


def prepare(value: Json) -> Any:
    """The form in which tests take a value, made once however many rules read it."""
    if isinstance(value, str):
        return Text(value, skeleton(value))
    if value is None:
        return MISSING
    number = as_decimal(value)
    return value if number is None else number


def compile_test(name: str, operands: tuple[Any, ...], *, negated: bool) -> Test:
    if name == "exists":
        wanted = operands[0] != negated
        return lambda value: (value is not MISSING) == wanted
    if name in ORDERINGS:
        holds = ordering(name, operands[0], negated=negated)
        return lambda value: holds(value) if type(value) is Decimal else None
    if name == "matches":
        return _matches(operands, negated)
    return _is_among(operands, negated != (name in ("ne", "not_in")))


def ordering(name: str, bound: Decimal, *, negated: bool) -> Callable[[Decimal], bool]:
    """A method of the bound, so each is mirrored: a value is more than it when it is less than the value."""
    mirrored = {"gt": bound.__lt__, "gte": bound.__le__, "lt": bound.__gt__, "lte": bound.__ge__}
    return mirrored[_OPPOSITES[name] if negated else name]


def _is_among(operands: tuple[Any, ...], negated: bool) -> Test:
    # Kept apart by type, because Python holds True and 1 equal.
    by_type: dict[type, set[Any]] = {}
    for operand in map(prepare, operands):
        by_type.setdefault(type(operand), set()).add(operand)
    skeletons = {text.skeleton for text in by_type.get(Text, ())}

    def test(value: Any) -> Truth:
        listed = by_type.get(type(value))
        if listed is None:
            return None
        if value in listed:
            return not negated
        # Whether "acme " is ACME depends on the system behind the tool, so neither answer is safe.
        return None if type(value) is Text and value.skeleton in skeletons else negated

    return test


def _matches(patterns: tuple[str, ...], negated: bool) -> Test:
    exactly, nearly = _globs(patterns).match, _globs(map(skeleton, patterns)).match
    plain = all(pattern == skeleton(pattern) for pattern in patterns)
    addresses = max((pattern.count("@") for pattern in patterns), default=0)

    def test(value: Any) -> Truth:
        if type(value) is not Text:
            return None
        if exactly(value.exact):
            # `*@corp.example` also fits "eve@evil.example,ana@corp.example", which a tool may send to both.
            return None if 0 < addresses < value.skeleton.count("@") else not negated
        if plain and value.exact == value.skeleton:
            return negated
        return None if nearly(value.skeleton) else negated

    return test


def _globs(patterns: Iterable[str]) -> re.Pattern[str]:
    # fnmatch's translation never backtracks over an earlier `*`, so no text can make it hang.
    return re.compile("|".join(fnmatch.translate(pattern.replace("[", "[[]")) for pattern in patterns))
