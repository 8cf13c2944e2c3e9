"""Charges a step's model requests to the run's cost budget."""

from sayso.ledger import work
from sayso.ledger.change import RunChange, changing_run
from sayso.ledger.database import Ledger
from sayso.ledger.runs import Run
from sayso.ledger.work import Lease

# A provider's own count is not trusted to fit the ledger's column.
_LARGEST_CHARGE = 10**15


class LedgerMeter:
    def __init__(self, ledger: Ledger, run: Run, lease: Lease) -> None:
        self._ledger = ledger
        self._lease = lease
        self._left = run.max_cost - run.cost
        self._reserved = 0
        self._correction = 0

    @property
    def left(self) -> int:
        return max(self._left - self._correction, 0)

    def reserve(self, worst_case: int) -> None:
        with self._ledger.write(self._lease.tenant) as tx, changing_run(tx, self._lease.subject) as change:
            work.hold(tx, self._lease)
            change.run.start_clock(self._lease.claimed_at)
            self.apply(change)
            change.run.cost += worst_case
        self._left, self._reserved, self._correction = change.run.max_cost - change.run.cost, worst_case, 0

    def settle(self, actual: int) -> None:
        self._correction += min(actual, _LARGEST_CHARGE) - self._reserved
        self._reserved = 0

    def apply(self, change: RunChange) -> None:
        """Settlements ride on the step's own commit."""
        change.run.cost += self._correction
