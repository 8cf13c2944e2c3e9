"""Suggested rules, for a page that must not wait for them.

Proving a rule takes several replays. So one thread works them out, from a bounded stretch of history, and
a page shows the result once it is there.
"""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from sayso.config.problems import ConfigError
from sayso.config.yamlfile import read_text
from sayso.db.tables import DAY_MS
from sayso.errors import Conflict
from sayso.models.run import Actor
from sayso.runtime import Runtime
from sayso_approvals.fatigue.incidents import approvals_reported
from sayso_orchestrator.backtest.replay import ReplayPeriod
from sayso_orchestrator.backtest.suggestions import Adviser, Sample, Suggestion
from sayso_orchestrator.runs.search import start_of_latest

MIN_SAMPLE = 20
_MOST_DAYS = 30
_MOST_RUNS = 2000
_KEPT_SECONDS = 60
_PATIENCE_SECONDS = 0.1


@dataclass(frozen=True)
class Advice:
    """It leaves out the patched file, which holds other tenants' settings."""

    period: ReplayPeriod
    offered: list[Suggestion]
    withheld: list[tuple[Sample, str]]
    left_out: dict[str, int]


class AdviceDesk:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._thread = ThreadPoolExecutor(1, "advice")
        self._lock = threading.Lock()
        self._latest: dict[str, tuple[str, float, Future[Advice]]] = {}

    def advice_for(self, operator: Actor) -> Advice | None:
        """None while it is being worked out."""
        operator.require_ops()
        tenant_id, version = operator.tenant_id, self._runtime.config.fingerprint
        with self._lock:
            known_version, asked_at, work = self._latest.get(tenant_id, ("", 0.0, None))
            is_stale = known_version != version or time.monotonic() - asked_at > _KEPT_SECONDS
            if work is None or (work.done() and is_stale):
                work = self._thread.submit(self._work_out, tenant_id)
                self._latest[tenant_id] = version, time.monotonic(), work
        try:
            return work.result(_PATIENCE_SECONDS)
        except TimeoutError:
            return None

    def _work_out(self, tenant_id: str) -> Advice:
        runtime, path = self._runtime, self._runtime.live_config.path
        with runtime.ledger.read(tenant_id) as tx:
            now = tx.now()
            period = ReplayPeriod(max(now - _MOST_DAYS * DAY_MS, start_of_latest(tx, _MOST_RUNS) or 0), now)
            try:
                adviser = Adviser(tx, period, path, read_text(path), approvals_reported(tx), discreet=True)
            except ConfigError:
                raise Conflict("The configuration file has a problem. `sayso check` names it.") from None
            adviser.advise(MIN_SAMPLE)
        return Advice(period, adviser.offered, adviser.withheld, dict(adviser.left_out))
