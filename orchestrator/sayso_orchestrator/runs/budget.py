"""Charges a step's model requests to the run's cost budget, and to its tenant's day."""

from decimal import Decimal

from sayso.db import jobs, spend
from sayso.db.change import RunChange, changing_run
from sayso.db.ledger import Ledger
from sayso.errors import SaysoError
from sayso.models.job import Lease
from sayso.models.run import MICROS_PER_USD, Run
from sayso.models.states import RunStatus

# A provider's own count is not trusted to fit the ledger's column.
_LARGEST_CHARGE = 10**15


class DailySpendReached(SaysoError):
    """The request could take the tenant past `quotas.daily_spend`, so it is not sent."""


class LedgerMeter:
    def __init__(self, ledger: Ledger, run: Run, lease: Lease, daily_spend: Decimal | None) -> None:
        self._ledger = ledger
        self._lease = lease
        self._daily_limit = None if daily_spend is None else int(daily_spend * MICROS_PER_USD)
        self._left = run.cost_left
        self._reserved = 0
        self._correction = 0

    @property
    def left(self) -> int:
        return max(self._left - self._correction, 0)

    def reserve(self, worst_case: int) -> None:
        day = self._lease.claimed_at
        with self._ledger.write(self._lease.tenant_id) as tx, changing_run(tx, self._lease.subject) as change:
            jobs.hold(tx, self._lease)
            change.run.start_clock(self._lease.claimed_at)
            change.run.status = RunStatus.RUNNING
            change.run.model_calls += 1
            self._charge(change, self._correction + worst_case)
            if worst_case and self._daily_limit is not None and spend.on_day_of(tx, day) > self._daily_limit:
                raise DailySpendReached(
                    "This site has reached its daily limit for models (quotas.daily_spend)."
                )
        self._left, self._reserved, self._correction = change.run.cost_left, worst_case, 0

    def settle(self, actual: int) -> None:
        self._correction += min(actual, _LARGEST_CHARGE) - self._reserved
        self._reserved = 0

    def apply(self, change: RunChange) -> None:
        """Settlements ride on the step's own commit."""
        self._charge(change, self._correction)

    def _charge(self, change: RunChange, amount: int) -> None:
        if amount:
            change.run.cost += amount
            spend.add(change.tx, self._lease.claimed_at, amount)
