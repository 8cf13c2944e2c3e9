"""Turns wake-ups into leases. Those that arrive during one commit share the next."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

from sayso.db import jobs
from sayso.db.ledger import Ledger
from sayso.models.job import Lease, WakeUp

_Request = tuple[WakeUp, Future[Lease | None]]


@dataclass
class _Line:
    """Each claim lets another message in, so with several commits at once they would crowd out the tasks."""

    waiting: list[_Request] = field(default_factory=list)
    committing: bool = False
    changed: threading.Condition = field(default_factory=threading.Condition)


class Claims:
    def __init__(self, ledger: Ledger, lease_ms: int) -> None:
        self._ledger = ledger
        self._lease_ms = lease_ms
        self._lines: dict[str, _Line] = {}

    def claim(self, wake_up: WakeUp) -> Lease | None:
        """A shared commit passes over a locked row, or it could deadlock. That row is then awaited alone."""
        return self._with_others(wake_up) or self._alone(wake_up)

    def _with_others(self, wake_up: WakeUp) -> Lease | None:
        line = self._lines.get(wake_up.tenant_id) or self._lines.setdefault(wake_up.tenant_id, _Line())
        outcome: Future[Lease | None] = Future()
        with line.changed:
            line.waiting.append((wake_up, outcome))
            line.changed.wait_for(lambda: outcome.done() or not line.committing)
            if outcome.done():
                return outcome.result()
            taken, line.waiting, line.committing = line.waiting, [], True
        try:
            self._claim_all(wake_up.tenant_id, taken)
        finally:
            with line.changed:
                line.committing = False
                line.changed.notify_all()
        return outcome.result()

    def _claim_all(self, tenant_id: str, taken: list[_Request]) -> None:
        try:
            with self._ledger.write(tenant_id) as tx:
                claims = [jobs.claim(tx, each, self._lease_ms, skip_locked=True) for each, _ in taken]
        except BaseException as error:  # noqa: BLE001 - it is raised in every thread that waits
            for _, outcome in taken:
                outcome.set_exception(error)
        else:
            for (_, outcome), claimed in zip(taken, claims, strict=True):
                outcome.set_result(claimed())

    def _alone(self, wake_up: WakeUp) -> Lease | None:
        with self._ledger.write(wake_up.tenant_id) as tx:
            claimed = jobs.claim(tx, wake_up, self._lease_ms)
        return claimed()
