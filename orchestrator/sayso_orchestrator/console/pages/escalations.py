"""How often people are asked, how they bear it, and which asks a rule could take over."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from sayso.db.tables import DAY_MS
from sayso.times import moment
from sayso_approvals.fatigue.funnel import Funnel, Period
from sayso_approvals.fatigue.report import Report, report_for
from sayso_orchestrator.console.advice import MIN_SAMPLE
from sayso_orchestrator.console.charts import Chart, Series, bar_chart
from sayso_orchestrator.console.guard import Operator, Visitor
from sayso_orchestrator.console.rendering import page

router = APIRouter(prefix="/escalations")

_VERDICTS = {"allowed": "calm", "escalated": "wait", "denied": "bad"}
_NAMES = {"escalated": "Put to a person"}
_OUTCOMES = {"approved": "good", "edited": "busy", "rejected": "bad", "expired": "plain", "pending": "wait"}


@router.get("")
def show_report(visit: Visitor, days: Annotated[int, Query(ge=1, le=90)] = 7) -> Response:
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        first_day = tx.now() // DAY_MS - days + 1
    report = report_for(visit.runtime, visit.actor, Period(first_day * DAY_MS), None, None)
    shown = range(first_day, first_day + days)
    return page(
        visit,
        "escalations.html",
        report=report,
        days=days,
        verdicts=_by_day(report, shown, _VERDICTS),
        outcomes=_by_day(report, shown, _OUTCOMES),
    )


@router.get("/rules")
def show_suggested_rules(visit: Operator) -> Response:
    advice = visit.request.app.state.advice.advice_for(visit.actor)
    # Once they are there, a refresh would only have them worked out again.
    return page(visit, "rules.html", advice=advice, min_sample=MIN_SAMPLE, is_live=advice is None)


def _by_day(report: Report, days: range, tones: dict[str, str]) -> Chart:
    dates = [moment(day * DAY_MS).date() for day in days]
    known: dict[object, Funnel] = {each.day: each for each in report.by_day or ()}
    series = [
        Series(
            _NAMES.get(stage, stage.capitalize()),
            tone,
            [getattr(known[day], stage) if day in known else 0 for day in dates],
        )
        for stage, tone in tones.items()
    ]
    return bar_chart([f"{day.day} {day:%b}" for day in dates], series)
