"""Says whether a tenant's backlog has room for more work."""

import threading
import time
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from sayso.db import Ledger, Transaction, jobs

_GOOD_FOR_SECONDS = 1


@dataclass
class _Count:
    found: int
    taken_at: float
    accepted_since: int = 0


_counts: WeakKeyDictionary[Ledger, dict[str, _Count]] = WeakKeyDictionary()
_lock = threading.Lock()


def take_room(ledger: Ledger, tx: Transaction, most: int) -> bool:
    """Return whether one more run fits. Only a real count refuses one, as runs may have ended since.

    Counting takes longer as the backlog grows, so a process counts once a second, and in between uses up the
    room that it found. Several processes may therefore pass the limit by what they accept in one second.
    """
    with _lock:
        counts = _counts.setdefault(ledger, {})
        if (count := counts.get(tx.tenant_id)) and time.monotonic() - count.taken_at < _GOOD_FOR_SECONDS:
            if count.found >= most:
                return False
            if count.found + count.accepted_since < most:
                count.accepted_since += 1
                return True
    found = jobs.count_runs_in_hand(tx)
    with _lock:
        counts[tx.tenant_id] = _Count(found, time.monotonic(), accepted_since=int(found < most))
    return found < most
