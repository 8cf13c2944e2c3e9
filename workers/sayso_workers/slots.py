"""Caps the calls that one tenant's source has running in this process, so one that hangs starves nobody."""

import threading
from collections import Counter
from collections.abc import Callable

from sayso.db import jobs
from sayso.db.ledger import Ledger
from sayso.models.job import JobResult, WaitFor
from sayso.queue.run_job import RunJob

# A freed slot wakes the next call. This covers slots in other processes, and a wake-up lost to a race.
_RECHECK_SECONDS = 5


class Slots:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._taken: Counter[tuple[str, str]] = Counter()
        self._contended: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def run(self, job: RunJob, source: str, most: int, action: Callable[[], JobResult]) -> JobResult:
        """Run the action in one of the source's slots. If none is free, the job waits in its row."""
        key = (job.lease.tenant_id, source)
        with self._lock:
            is_free = self._taken[key] < most
            self._taken[key] += is_free
        if is_free:
            try:
                return action()
            finally:
                self.give_back(*key)
        result = job.end(lambda *_: WaitFor(_RECHECK_SECONDS, _awaited(source)))
        with self._lock:
            self._contended.add(key)
            freed_meanwhile = self._taken[key] < most
        if freed_meanwhile:
            self._wake_next(*key)
        return result

    def take_another(self, tenant_id: str, source: str) -> None:
        """Take a slot for an abandoned call, which counts until it returns."""
        with self._lock:
            self._taken[tenant_id, source] += 1

    def give_back(self, tenant_id: str, source: str) -> None:
        with self._lock:
            self._taken[tenant_id, source] -= 1
        self._wake_next(tenant_id, source)

    def _wake_next(self, tenant_id: str, source: str) -> None:
        with self._lock:
            if (tenant_id, source) not in self._contended:
                return
            self._contended.discard((tenant_id, source))
        with self._ledger.write(tenant_id) as tx:
            if jobs.wake(tx, _awaited(source), only_oldest=True):
                with self._lock:
                    self._contended.add((tenant_id, source))


def _awaited(source: str) -> str:
    return f"slot:{source}"
