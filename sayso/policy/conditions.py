"""Compiles a rule's condition into a function of a call, which returns True, False, or None for an error.

`not` is pushed down to the comparisons. "Any value" and "all values" then apply to the negated
comparison, so denying `not: {arg: to.*, in: [...]}` catches one stranger among many colleagues.
An error is outweighed only where no value in its place could have changed the outcome.
"""

import fnmatch
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeAlias

import regex

from sayso.config.rules import ORDERINGS, Condition
from sayso.jsondata import Json, JsonObject, as_decimal
from sayso.paths import EVERY, MISSING, split_path, values_at
from sayso.policy.totals import EXACT, Tally, Totals, sum_of_products

# None is the evaluation error.
Truth: TypeAlias = bool | None
Test: TypeAlias = Callable[[Any], Truth]

_OPPOSITES = {"gt": "lte", "gte": "lt", "lt": "gte", "lte": "gt"}
_UNSEEN = regex.compile(r"[[\p{M}\p{C}\p{Default_Ignorable_Code_Point}\u2800]--\s]+", regex.VERSION1)
_NOT_ASCII = regex.compile(r"[^\x00-\x7f]")
_LATIN_VARIANT = regex.compile(r"LATIN .*?\b([A-Z])(?: WITH .*)?")

# Lower case only, as case is folded first; so some of these resemble their twin only as capitals.
_CYRILLIC = zip("авсԁеһніјкӏморԛѕтԝхуү", "abcdehhijklmopqstwxyy", strict=True)
_GREEK = zip("αβεζηικμνορτυχϳ", "abezhikmnoptyxj", strict=True)
_TWINS = {**dict(_CYRILLIC), **dict(_GREEK), "\N{MINUS SIGN}": "-", "\N{IDEOGRAPHIC FULL STOP}": "."}


class Readings(dict[str, list[Any]]):
    """What conditions can see of one call. Each measure is taken once, on first use."""

    __slots__ = ("arguments", "planner", "roles", "totals")

    def __init__(self, arguments: JsonObject, roles: frozenset[str], planner: str, totals: Totals) -> None:
        self.arguments = arguments
        self.roles = roles
        self.planner = planner
        self.totals = totals

    def __missing__(self, key: str) -> list[Any]:
        measure, _, path = key.partition(" ")
        self[key] = values = _MEASURES[measure](values_at(self.arguments, path))
        return values


Check: TypeAlias = Callable[[Readings], Truth]


def compile_condition(
    condition: Condition, tools: Sequence[str], *, needs_all: bool, negated: bool = False
) -> Check:
    """Compile a condition. `tools` are all the tools that its rule covers.

    With `needs_all`, as for an allow, every value at a path has to pass; otherwise one is enough.
    """
    if condition.not_:
        return compile_condition(condition.not_, tools, needs_all=needs_all, negated=not negated)
    if inner := condition.all or condition.any:
        checks = [compile_condition(part, tools, needs_all=needs_all, negated=negated) for part in inner]
        return _combine(checks, decisive=bool(condition.any) != negated)
    if roles := condition.role:
        return lambda readings: readings.roles.isdisjoint(roles) == negated
    if planners := condition.agent:
        return lambda readings: (readings.planner in planners) != negated
    if condition.total:
        tally = Tally.of(condition.total, tools)
        test = compile_test(condition.operator, condition.operands, negated=negated)
        return lambda readings: test(readings.totals[tally])
    if times := condition.times:
        path, test = condition.path, compile_test(condition.operator, condition.operands, negated=negated)
        return lambda readings: test(sum_of_products(readings.arguments, path, times))
    return _compare(condition, needs_all, negated)


def measured_path(condition: Condition) -> str:
    """Return the path that a condition reads. `sum: amounts` and `count: items` read the list's members."""
    if condition.subject == "arg" or EVERY in split_path(condition.path):
        return condition.path
    return f"{condition.path}.{EVERY}"


def _combine(checks: Sequence[Check], decisive: bool) -> Check:
    def check(readings: Readings) -> Truth:
        outcome: Truth = not decisive
        for inner in checks:
            truth = inner(readings)
            if truth is decisive:
                return decisive
            if truth is None:
                outcome = None
        return outcome

    return check


def _compare(condition: Condition, needs_all: bool, negated: bool) -> Check:
    key = sys.intern(f"{condition.subject} {measured_path(condition)}")
    if condition.operator in ORDERINGS and EVERY not in split_path(condition.path):
        # The commonest comparison, on exactly one value, takes one function call instead of two.
        holds = ordering(condition.operator, condition.operands[0], negated=negated)
        return lambda readings: holds(value) if type(value := readings[key][0]) is Decimal else None
    test = compile_test(condition.operator, condition.operands, negated=negated)
    # "All of none" would let an empty list through an allow.
    when_empty = test(MISSING) if condition.operator == "exists" else False
    decisive = not needs_all

    def check(readings: Readings) -> Truth:
        values = readings[key]
        if len(values) == 1:
            return test(values[0])
        if not values:
            return when_empty
        truths = set(map(test, values))
        if decisive in truths:
            return decisive
        return None if None in truths else not decisive

    return check


def _sum(values: list[Any]) -> list[Any]:
    numbers = [number for value in values if (number := as_decimal(value)) is not None]
    return [reduce(EXACT.add, numbers, Decimal(0)) if len(numbers) == len(values) else MISSING]


def _count(values: list[Any]) -> list[Any]:
    return [MISSING if MISSING in values else Decimal(len(values))]


_MEASURES = {"arg": lambda values: list(map(prepare, values)), "sum": _sum, "count": _count}


class Text(NamedTuple):
    exact: str
    skeleton: str


def prepare(value: Json) -> Any:
    """Convert a value to the form that tests compare. This is done once, however many rules read it."""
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
    """Return a test of a value against the bound. It is the bound's own method, so `gt` is `__lt__`."""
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


def skeleton(text: str) -> str:
    """Reduce a text so that look-alikes are equal: no case, padding, accents or unseen characters.

    Cyrillic and Greek letters become the Latin ones that they resemble.
    """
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
