"""Pages on how often people are asked to approve, and on rules that would save approvals."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Response

from sayso.config.problems import ConfigError
from sayso.config.yamlfile import read_text
from sayso.db.tables import DAY_MS
from sayso.errors import Conflict
from sayso.messages import Translator
from sayso.models import Actor
from sayso.runtime import Runtime
from sayso.times import local_date, start_of_day
from sayso_approvals.fatigue.report import EscalationReport, Funnel, report_for
from sayso_approvals.fatigue.stats import Period
from sayso_approvals.incidents import approvals_reported
from sayso_orchestrator.backtest.replay import ReplayPeriod
from sayso_orchestrator.backtest.suggestions import Adviser, Sample, Suggestion
from sayso_orchestrator.console.charts import Chart, Series, bar_chart
from sayso_orchestrator.console.guard import Operator, Visitor
from sayso_orchestrator.console.rendering import page
from sayso_orchestrator.runs.search import start_of_latest

MIN_SAMPLE = 20
_MOST_DAYS = 30
_MOST_RUNS = 2000
_KEPT_SECONDS = 60
_PATIENCE_SECONDS = 0.1
router = APIRouter(prefix="/escalations")

_VERDICTS = {"allowed": "calm", "escalated": "wait", "denied": "bad"}
_OUTCOMES = {"approved": "good", "edited": "busy", "rejected": "bad", "expired": "plain", "pending": "wait"}


@dataclass(frozen=True)
class RuleSuggestions:
    """One tenant's suggested rules. The patched file is left out, as it holds other tenants' settings."""

    period: ReplayPeriod
    offered: list[Suggestion]
    withheld: list[tuple[Sample, str]]
    left_out: dict[str, int]


class SuggestionCache:
    """Computes suggested rules in a background thread, so that a page never waits for the replays."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._thread = ThreadPoolExecutor(1, "advice")
        self._lock = threading.Lock()
        self._latest: dict[str, tuple[str, float, Future[RuleSuggestions]]] = {}

    def advice_for(self, operator: Actor) -> RuleSuggestions | None:
        """Return the tenant's suggestions, or None while they are being computed."""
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

    def _work_out(self, tenant_id: str) -> RuleSuggestions:
        runtime, path = self._runtime, self._runtime.live_config.path
        with runtime.ledger.read(tenant_id) as tx:
            now = tx.now()
            period = ReplayPeriod(max(now - _MOST_DAYS * DAY_MS, start_of_latest(tx, _MOST_RUNS) or 0), now)
            try:
                adviser = Adviser(tx, period, path, read_text(path), approvals_reported(tx), discreet=True)
            except ConfigError:
                raise Conflict("The configuration file has a problem. `sayso check` names it.") from None
            adviser.advise(MIN_SAMPLE)
        return RuleSuggestions(period, adviser.offered, adviser.withheld, dict(adviser.left_out))


@router.get("")
def show_report(visit: Visitor, days: Annotated[int, Query(ge=1, le=90)] = 7) -> Response:
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        today = local_date(tx.now(), visit.tenant.timezone)
    shown = [today - timedelta(days=back) for back in reversed(range(days))]
    period = Period(start_of_day(shown[0], visit.tenant.timezone))
    report = report_for(visit.runtime, visit.actor, period, None, None)
    return page(
        visit,
        "escalations.html",
        report=report,
        days=days,
        verdicts=_by_day(visit.say, report, shown, _VERDICTS),
        outcomes=_by_day(visit.say, report, shown, _OUTCOMES),
    )


@router.get("/rules")
def show_suggested_rules(visit: Operator) -> Response:
    advice = visit.request.app.state.advice.advice_for(visit.actor)
    # Once they are there, a refresh would only have them worked out again.
    return page(visit, "rules.html", advice=advice, min_sample=MIN_SAMPLE, is_live=advice is None)


def _by_day(say: Translator, report: EscalationReport, dates: list[date], tones: dict[str, str]) -> Chart:
    known: dict[object, Funnel] = {funnel.day: funnel for funnel in report.by_day or ()}
    series = []
    for stage, tone in tones.items():
        counts = [getattr(known[day], stage) if day in known else 0 for day in dates]
        series.append(Series(say(f"page_funnel_{stage}"), tone, counts))
    return bar_chart([say("page_day_label", day=day) for day in dates], series)
