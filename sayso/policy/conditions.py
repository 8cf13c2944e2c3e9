"""Turns a condition into a function of a call, which gives true, false or None for an error.

`not` is pushed down to the comparisons. "Any value" and "all values" then apply to the negated
comparison, so denying `not: {arg: to.*, in: [...]}` catches one stranger among many colleagues.
An error is outweighed only where no value in its place could have changed the outcome.
"""

import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any, TypeAlias

from sayso.config.rules import ORDERINGS, Condition, as_decimal
from sayso.jsondata import JsonObject
from sayso.paths import EVERY, MISSING, split_path, values_at
from sayso.policy.operators import Truth, compile_test, ordering, prepare
from sayso.policy.totals import EXACT, Tally, Totals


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
    """`tools` are all that the rule covers.

    With `needs_all`, as for an allow, every value at a path has to pass; otherwise one is enough.
    """
    if condition.not_:
        return compile_condition(condition.not_, tools, needs_all=needs_all, negated=not negated)
    if inner := condition.all or condition.any:
        checks = [compile_condition(each, tools, needs_all=needs_all, negated=negated) for each in inner]
        return _combine(checks, decisive=bool(condition.any) != negated)
    if roles := condition.role:
        return lambda readings: readings.roles.isdisjoint(roles) == negated
    if planners := condition.agent:
        return lambda readings: (readings.planner in planners) != negated
    if condition.total:
        tally = Tally.of(condition.total, tools)
        test = compile_test(condition.operator, condition.operands, negated=negated)
        return lambda readings: test(readings.totals[tally])
    return _compare(condition, needs_all, negated)


def measured_path(condition: Condition) -> str:
    """`sum: amounts` and `count: items` mean the members of that list."""
    if condition.subject == "arg" or EVERY in split_path(condition.path):
        return condition.path
    return f"{condition.path}.{EVERY}"


def _combine(checks: Sequence[Check], decisive: bool) -> Check:
    def check(readings: Readings) -> Truth:
        outcome: Truth = not decisive
        for each in checks:
            truth = each(readings)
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


def _each(values: list[Any]) -> list[Any]:
    return [prepare(value) for value in values]


def _sum(values: list[Any]) -> list[Any]:
    numbers = [number for value in values if (number := as_decimal(value)) is not None]
    return [reduce(EXACT.add, numbers, Decimal(0)) if len(numbers) == len(values) else MISSING]


def _count(values: list[Any]) -> list[Any]:
    return [MISSING if MISSING in values else Decimal(len(values))]


_MEASURES = {"arg": _each, "sum": _sum, "count": _count}
