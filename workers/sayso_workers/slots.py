"""Caps the calls that one tenant's source has running in this process, so one that hangs starves nobody."""

import threading
from collections import Counter

from sayso.db import jobs
from sayso.db.ledger import Ledger
from sayso.models.job import Lease

# A freed slot wakes the next call. This covers slots in other processes, and a wake-up lost to a race.
_RECHECK_SECONDS = 5


class Slots:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._taken: Counter[tuple[str, str]] = Counter()
        self._contended: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def take_or_defer(self, lease: Lease, source: str, most: int) -> bool:
        """If none is free, the call waits in its row and holds no thread."""
        key = (lease.tenant_id, source)
        with self._lock:
            if self._taken[key] < most:
                self._taken[key] += 1
                return True
        with self._ledger.write(lease.tenant_id) as tx:
            jobs.defer(tx, lease, _RECHECK_SECONDS, awaits=_awaited(source))
        with self._lock:
            self._contended.add(key)
            freed_meanwhile = self._taken[key] < most
        if freed_meanwhile:
            self._wake_next(*key)
        return False

    def take_another(self, tenant_id: str, source: str) -> None:
        """For an abandoned call, which counts until it returns."""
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
