"""Running totals as they stood at each moment of a replay. `ledger.totals` knows only the present."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal

from sayso.jsondata import JsonObject
from sayso.models.states import CallStatus
from sayso.policy.totals import EXACT, ZERO, Amount, Tally, Totals
from sayso_orchestrator.backtest.history import PastCall


class _Running:
    """One total. It has to be read in the order of time."""

    def __init__(self) -> None:
        self._sum = ZERO
        self._unreadable = 0
        self._coming: list[tuple[int, Decimal, int]] = []

    def hold(self, amount: Amount, start: int, end: int | None) -> None:
        number, unreadable = (ZERO, 1) if amount is None else (amount, 0)
        heapq.heappush(self._coming, (start, number, unreadable))
        if end is not None:
            heapq.heappush(self._coming, (max(start, end), EXACT.minus(number), -unreadable))

    def at(self, now: int) -> Amount:
        while self._coming and self._coming[0][0] <= now:
            _, number, unreadable = heapq.heappop(self._coming)
            self._sum = EXACT.add(self._sum, number)
            self._unreadable += unreadable
        return None if self._unreadable else self._sum


class RunningTotals:
    def __init__(self) -> None:
        self._totals: dict[tuple[Tally, str | None], _Running] = defaultdict(_Running)

    def before(self, past: PastCall, tallies: Sequence[Tally]) -> Totals:
        return {tally: self._of(tally, past).at(past.call.created_at) for tally in tallies}

    def count_as_it_went(self, past: PastCall, tallies: Sequence[Tally]) -> None:
        """While it was open, with each edit from when it was made, and for a window more if it succeeded."""
        call = past.call
        versions = [(call.created_at, past.arguments), *past.edits]
        for tally in tallies:
            stays = tally.window if call.status is CallStatus.SUCCEEDED else 0
            last = None if call.closed_at is None else call.closed_at + stays
            ends = [*(at for at, _ in past.edits), last]
            for (start, arguments), end in zip(versions, ends, strict=True):
                self._of(tally, past).hold(_taken(tally, past, arguments), start, end)

    def count_as_done(self, past: PastCall, tallies: Sequence[Tally]) -> None:
        """As if it had succeeded at once, as proposed."""
        start = past.call.created_at
        for tally in tallies:
            self._of(tally, past).hold(_taken(tally, past, past.arguments), start, start + tally.window)

    def _of(self, tally: Tally, past: PastCall) -> _Running:
        return self._totals[tally, past.person if tally.by == "person" else None]


def _taken(tally: Tally, past: PastCall, arguments: JsonObject | None) -> Amount:
    if arguments is not None or tally.path is None:
        return tally.taken_by(arguments or {})
    kept = past.amounts.get(tally.path)
    return None if kept is None else Decimal(kept)
