"""Charges a step's model requests to the run's cost budget, and to its tenant's day."""

from sayso.db import Transaction, runs
from sayso.errors import SaysoError
from sayso.models import MICROS_PER_USD, RunState
from sayso.queue.run_job import RunJob

# A provider's own count is not trusted to fit the ledger's column.
_LARGEST_CHARGE = 10**15
_DAILY_LIMIT = "This site has reached its daily limit for models (quotas.daily_spend)."


class DailySpendReached(SaysoError):
    """The request could take the tenant past `quotas.daily_spend`, so it is not sent."""


class BudgetMeter:
    def __init__(self, job: RunJob) -> None:
        self._job = job
        self._reserved = 0

    @property
    def left(self) -> int:
        return max(self._job.run.cost_left - self._job.unsettled_cost, 0)

    def reserve(self, worst_case: int) -> None:
        day, limit = self._job.lease.claimed_at, self._job.tenant.quotas.daily_spend
        most = None if limit is None else int(limit * MICROS_PER_USD)

        def transition(tx: Transaction, state: RunState) -> None:
            state.resume(day)
            state.run.model_calls += 1
            state.charge(worst_case, day)
            if worst_case and most is not None and runs.spent_on_day_of(tx, day, locking=True) > most:
                raise DailySpendReached(_DAILY_LIMIT)

        self._job.commit(transition)
        self._reserved = worst_case

    def settle(self, actual: int) -> None:
        self._job.unsettled_cost += min(actual, _LARGEST_CHARGE) - self._reserved
        self._reserved = 0
