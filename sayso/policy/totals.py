"""The arithmetic of sums and running totals. `sayso.db.totals` knows which calls count."""

import decimal
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple, TypeAlias

from sayso.config.rules import Total
from sayso.config.values import milliseconds
from sayso.jsondata import Json, JsonObject, as_decimal, canonical
from sayso.paths import MISSING, pairs_at, values_at

EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
ZERO = Decimal(0)
_ONE = Decimal(1)

# None where a value could not be read as a number.
Amount: TypeAlias = Decimal | None


class Tally(NamedTuple):
    """One running total. Rules that ask for the same one share it."""

    tools: tuple[str, ...]
    path: str | None
    """What is summed, or None to count calls."""
    by: str
    window: int
    """In milliseconds."""

    @classmethod
    def of(cls, total: Total, tools: Iterable[str]) -> "Tally":
        return cls(tuple(sorted(tools)), total.sum, total.by, milliseconds(total.window))

    @property
    def name(self) -> str:
        return canonical(self)

    def claimed_by(self, arguments: JsonObject) -> Amount:
        """Return what a call adds to the total while it is being judged."""
        return _ONE if self.path is None else _positive_sum(values_at(arguments, self.path))

    def taken_by(self, arguments: JsonObject) -> Amount:
        """Return what a call adds to the total that later calls see.

        A call with no amount adds nothing. It got through only because an approver or a rule allowed that.
        """
        if self.path is None:
            return _ONE
        values = values_at(arguments, self.path)
        return _positive_sum(value for value in values if value is not MISSING and value is not None)


Totals: TypeAlias = Mapping[Tally, Amount]


def add(first: Amount, second: Amount) -> Amount:
    return None if first is None or second is None else EXACT.add(first, second)


def sum_of_products(arguments: JsonObject, path: str, times: str | None) -> Amount:
    """Add up each number at `path`, multiplied by its item's number at `times`, exactly.

    Return None if any of them is missing, is not a number, or is negative: a negative line could hide a
    large one. Without `times`, each number counts once.
    """
    total = ZERO
    for factors in _lines(arguments, path, times):
        value, multiplier = map(as_decimal, factors)
        if value is None or multiplier is None or value < 0 or multiplier < 0:
            return None
        total = EXACT.fma(value, multiplier, total)
    return total


def _lines(arguments: JsonObject, path: str, times: str | None) -> list[tuple[Json, Json]]:
    return pairs_at(arguments, path, times) if times else [(value, 1) for value in values_at(arguments, path)]


def _positive_sum(values: Iterable[object]) -> Amount:
    total = ZERO
    for value in values:
        if (number := as_decimal(value)) is None:
            return None
        # Otherwise a negative amount would make room under a limit.
        if number > 0:
            total = EXACT.add(total, number)
    return total
