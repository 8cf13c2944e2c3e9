"""The arithmetic of sums and running totals. `sayso.db.totals` knows which calls count."""

import decimal
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple, TypeAlias

from sayso.config.rules import Total
from sayso.config.tools import CardTotal, Shown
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
    times: str | None = None
    """What each number at `path` is multiplied by."""

    @classmethod
    def of(cls, total: Total, tools: Iterable[str]) -> "Tally":
        return cls(tuple(sorted(tools)), total.sum, total.by, milliseconds(total.window), total.times)

    @property
    def measure(self) -> str | None:
        """The name under which a call's amount is stored. No path can be mistaken for a product."""
        return f"{self.path} * {self.times}" if self.times else self.path

    @property
    def name(self) -> str:
        return canonical((self.tools, self.measure, self.by, self.window))

    def claimed_by(self, arguments: JsonObject) -> Amount:
        """Return what a call adds to the total while it is being judged."""
        return _ONE if self.path is None else _positive_sum(_lines(arguments, self.path, self.times))

    def taken_by(self, arguments: JsonObject) -> Amount:
        """Return what a call adds to the total that later calls see.

        A call with no amount adds nothing. It got through only because an approver or a rule allowed that.
        An amount with no multiplier counts once, as a price with no quantity buys one.
        """
        if self.path is None:
            return _ONE
        return _positive_sum(
            (value, 1 if _is_absent(multiplier) else multiplier)
            for value, multiplier in _lines(arguments, self.path, self.times)
            if not _is_absent(value)
        )


Totals: TypeAlias = Mapping[Tally, Amount]


def add(first: Amount, second: Amount) -> Amount:
    return None if first is None or second is None else EXACT.add(first, second)


def in_units(amount: Decimal, style: Shown | CardTotal) -> Decimal:
    """Convert an amount to whole units, if it is in cents."""
    return EXACT.scaleb(amount, -2) if style.cents else amount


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


def _is_absent(value: Json) -> bool:
    return value is MISSING or value is None


def _positive_sum(lines: Iterable[tuple[Json, Json]]) -> Amount:
    total = ZERO
    for factors in lines:
        value, multiplier = map(as_decimal, factors)
        if value is None or multiplier is None:
            return None
        # Otherwise a negative amount would make room under a limit.
        if (amount := EXACT.multiply(value, multiplier)) > 0:
            total = EXACT.add(total, amount)
    return total
