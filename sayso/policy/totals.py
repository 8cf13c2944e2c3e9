"""The arithmetic of running totals. `sayso.db.totals` knows which calls count."""

import decimal
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple, TypeAlias

from sayso.config.rules import Total
from sayso.config.values import milliseconds
from sayso.jsondata import JsonObject, as_decimal, canonical
from sayso.paths import MISSING, values_at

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


def _positive_sum(values: Iterable[object]) -> Amount:
    total = ZERO
    for value in values:
        if (number := as_decimal(value)) is None:
            return None
        # Otherwise a negative amount would make room under a limit.
        if number > 0:
            total = EXACT.add(total, number)
    return total
