"""What is waiting and for what, who is there to do it, and how runs have gone."""

from collections.abc import Collection

from fastapi import APIRouter, Response

from sayso.models.run import MICROS_PER_USD
from sayso.models.states import StopReason
from sayso.times import moment
from sayso_orchestrator.console import formats
from sayso_orchestrator.console.charts import Chart, Series, bar_chart
from sayso_orchestrator.console.guard import Operator
from sayso_orchestrator.console.rendering import page
from sayso_orchestrator.console.stalls import stalls_of
from sayso_orchestrator.metrics import history, queues
from sayso_orchestrator.metrics.history import History, Span
from sayso_orchestrator.metrics.queues import Awaited
from sayso_orchestrator.runs.search import open_longest
from sayso_orchestrator.runs.views import views_of

router = APIRouter(prefix="/queues")

_MOST_OPEN = 5
_AWAITED = {
    Awaited.WORKER: "A worker",
    Awaited.MODEL: "A model",
    Awaited.TOOL: "A tool",
    Awaited.PERSON: "A person",
    Awaited.PAUSED: "A pause to end",
    Awaited.HELD: "A limit",
}


@router.get("")
def show_queues(visit: Operator, span: Span = Span.HOUR) -> Response:
    ledger, tenant_id = visit.runtime.ledger, visit.actor.tenant_id
    with ledger.read(tenant_id) as tx:
        past = history.read(tx, span)
        oldest = views_of(tx, visit.actor, open_longest(tx, _MOST_OPEN))
        stalls = stalls_of(tx, oldest)
    return page(
        visit,
        "queues.html",
        queues=queues.read(ledger, tenant_id),
        awaited=_AWAITED,
        oldest=oldest,
        stalls=stalls,
        span=span,
        total=past.total,
        spent=past.total.cost / MICROS_PER_USD,
        charts=_charts(past),
    )


def _charts(past: History) -> dict[str, Chart]:
    buckets = past.buckets
    clock = "%a %H:%M" if past.span is Span.WEEK else "%H:%M"
    labels = [moment(each.start).strftime(clock) for each in buckets]

    def ended(reasons: Collection[StopReason]) -> list[int]:
        return [sum(each.stop_reasons.get(reason, 0) for reason in reasons) for each in buckets]

    def took(share: float) -> list[float]:
        return [each.latency.quantile(share) or 0 for each in buckets]

    early = set(StopReason) - {StopReason.ACCEPTED}
    runs = [
        Series("Answered", "accent", ended([StopReason.ACCEPTED])),
        Series("Stopped early", "bad", ended(early)),
    ]
    latency = [Series("95th percentile", "calm", took(0.95)), Series("Median", "accent", took(0.5))]
    spend = [Series("Models, in USD", "good", [each.cost / MICROS_PER_USD for each in buckets])]
    return {
        "throughput": bar_chart(labels, runs),
        "latency": bar_chart(labels, latency, formats.duration, stacked=False),
        "spend": bar_chart(labels, spend, formats.usd),
    }
