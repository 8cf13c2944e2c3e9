"""Sources that keep failing. They are rested, so that runs learn of it at once and the system gets relief."""

from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import NOW, source_health
from sayso.db.transaction import Transaction

FAILURES_BEFORE_REST = 5
REST_MS = 30_000


@dataclass(frozen=True)
class Health:
    failures: int = 0
    """Calls in a row that the source did not answer."""
    failed_at: int = 0

    def is_resting(self, now: int) -> bool:
        """Afterwards calls go through again, and one more failure starts another rest."""
        return self.failures >= FAILURES_BEFORE_REST and now < self.failed_at + REST_MS


_row = source_health.c
_THIS = _row.source == sa.bindparam("this_source")
_FAILED = scope.Upsert(
    source_health,
    ("source",),
    new={"failures": 1, "failed_at": NOW},
    existing={"failures": _row.failures + 1, "failed_at": NOW},
)
_ANSWERED = scope.delete(source_health).where(_THIS)


def note_failure(tx: Transaction, source: str) -> None:
    tx.run(_FAILED, source=source)


def note_answer(tx: Transaction, source: str) -> None:
    tx.run(_ANSWERED, this_source=source)
