"""Tells the ledger that this worker is taking work, so that a queue with no worker can be named."""

import threading
from collections.abc import Collection
from contextlib import suppress

from sayso.db import heartbeats
from sayso.db.engine import DatabaseUnavailable
from sayso.db.ledger import Ledger
from sayso.models.job import Queue

_BEATS_BEFORE_LAPSING = 3


class Heartbeat:
    def __init__(
        self, ledger: Ledger, name: str, queues: Collection[Queue], threads: int, interval: float
    ) -> None:
        self.interval = interval
        self._ledger = ledger
        self._name = name
        self._queues = sorted(queues)
        self._threads = threads
        self._begun = self._ended = False
        self._lock = threading.Lock()

    def beat(self, busy: int) -> None:
        with self._lock:
            if self._ended:
                return
            if not self._begun:
                # A killed worker leaves its row, and whichever replaces it clears that away.
                heartbeats.forget_lapsed(self._ledger)
                self._begun = True
            good_for_ms = int(self.interval * _BEATS_BEFORE_LAPSING * 1000)
            heartbeats.beat(self._ledger, self._name, self._queues, self._threads, busy, good_for_ms)

    def end(self) -> None:
        """If the database is away, the row lapses by itself."""
        with self._lock, suppress(*DatabaseUnavailable):
            self._ended = True
            heartbeats.leave(self._ledger, self._name)
