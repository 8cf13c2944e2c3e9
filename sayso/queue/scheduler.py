"""Runs all of a worker's periodic work.

One thread keeps the time. It gives each round of a chore a thread of its own, so that a slow chore
delays no lease's renewal. Work that only one worker may do is a job, which a chore makes due.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from sayso.db.engine import DatabaseUnavailable, cause
from sayso.redaction import fault

log = structlog.get_logger()

_PAUSE_IN_AN_OUTAGE = 1


@dataclass
class _Chore:
    name: str
    action: Callable[[], bool | None]
    interval: float
    due_at: float | None = 0
    """None while a round is under way."""


class Scheduler:
    def __init__(self) -> None:
        self._chores: list[_Chore] = []
        self._changed = threading.Condition()
        self._stopped = False
        threading.Thread(target=self._keep_time, name="scheduler", daemon=True).start()

    def repeat(self, name: str, action: Callable[[], bool | None], interval: float) -> None:
        """Run an action now, and again `interval` seconds after each round. If it returns True, at once."""
        with self._changed:
            self._chores.append(_Chore(name, action, interval))
            self._changed.notify_all()

    def stop(self, patience: float) -> None:
        """Start no more rounds, and wait for those under way, which may be using the ledger."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: all(chore.due_at is not None for chore in self._chores), patience)

    def _keep_time(self) -> None:
        with self._changed:
            while not self._stopped:
                now = time.monotonic()
                for chore in self._chores:
                    if chore.due_at is not None and chore.due_at <= now:
                        chore.due_at = None
                        threading.Thread(
                            target=self._run, args=(chore,), name=chore.name, daemon=True
                        ).start()
                waits = (chore.due_at - now for chore in self._chores if chore.due_at is not None)
                self._changed.wait(min(waits, default=None))

    def _run(self, chore: _Chore) -> None:
        pause = chore.interval
        try:
            if chore.action():
                pause = 0
        except DatabaseUnavailable as error:
            log.warning("database unavailable", chore=chore.name, cause=cause(error))
            pause = _PAUSE_IN_AN_OUTAGE
        except Exception as error:  # noqa: BLE001 - the next round must still come
            log.error("chore failed", chore=chore.name, fault=fault(error))
        with self._changed:
            chore.due_at = time.monotonic() + pause
            self._changed.notify_all()
