"""The operator's pages: what needs attention, with an action for each item, and the state of the queues."""

from collections.abc import Collection
from datetime import tzinfo
from typing import Literal, NamedTuple

from fastapi import APIRouter, Response

from sayso import jsondata
from sayso.db import pins
from sayso.errors import BadInput, Conflict, NotFound
from sayso.messages import translator_in
from sayso.models import MICROS_PER_USD, CallStatus, StopReason
from sayso.times import moment
from sayso_approvals import incidents
from sayso_approvals.fatigue import confirmation
from sayso_memory import conflicts
from sayso_orchestrator import formats
from sayso_orchestrator.api import operations
from sayso_orchestrator.console.charts import Chart, Series, bar_chart
from sayso_orchestrator.console.forms import at_field
from sayso_orchestrator.console.guard import Operator
from sayso_orchestrator.console.names import names_of
from sayso_orchestrator.console.pages.facts import reader_of
from sayso_orchestrator.console.paging import window
from sayso_orchestrator.console.rendering import go_to, page
from sayso_orchestrator.console.timeline import stalls_of
from sayso_orchestrator.formats import contract_diff
from sayso_orchestrator.metrics import attention, queues, rollups
from sayso_orchestrator.runs.search import held_by_pauses, open_longest, stopped_since
from sayso_orchestrator.runs.views import page_of_views
from sayso_workers import pausing
from sayso_workers import routes as calls

router = APIRouter()

_AWAITED = {
    queues.Awaited.WORKER: "A worker",
    queues.Awaited.MODEL: "A model",
    queues.Awaited.TOOL: "A tool",
    queues.Awaited.PERSON: "A person",
    queues.Awaited.PAUSED: "A pause to end",
    queues.Awaited.HELD: "A limit",
    queues.Awaited.SIGN_IN: "A sign-in",
}


class ChangedTool(NamedTuple):
    name: str
    digest: str
    lines: list[str]


@router.get("/attention")
def show_what_needs_attention(visit: Operator) -> Response:
    runtime, operator, tenant = visit.runtime, visit.actor, visit.tenant
    with runtime.ledger.read(operator.tenant_id) as tx:
        counts, since = attention.read(tx, tenant)
        changed = [
            ChangedTool(name, pin.offered.digest, list(contract_diff(name, pin.contract, pin.offered)))
            for name, pin in pins.of_tools(tx, tenant, tenant.tools).items()
            if pin.contract and pin.offered
        ]
        open_conflicts = conflicts.read_page(tx, reader_of(visit), window(visit, "conflicts"), "open")
        reported = incidents.unreviewed(tx, window(visit, "incidents"))
        tired = confirmation.tired_approvers(tx, tenant, translator_in("en"))
        stopped = {
            reason: page_of_views(tx, operator, stopped_since(tx, reason, since, window(visit, reason)))
            for reason in (StopReason.PROVIDER_BLOCKED, StopReason.TOO_MANY_DENIALS)
            if counts[reason]
        }
        held = (
            page_of_views(tx, operator, held_by_pauses(tx, window(visit, "held")))
            if counts["pauses"]
            else None
        )
        stalls = stalls_of(tx, held.items if held else [])
    return page(
        visit,
        "attention.html",
        counts=counts,
        held=held,
        stalls=stalls,
        unknown=calls.list_calls(runtime, operator, window(visit, "unknown"), CallStatus.UNKNOWN),
        changed=changed,
        messages=operations.list_messages(runtime, operator, window(visit, "messages")),
        conflicts=open_conflicts,
        incidents=reported,
        tired=[(person, moment(at), signs) for person, at, signs in tired],
        stopped=stopped,
        paused={pause.tool: pause for pause in pausing.paused_now(runtime, operator.tenant_id)},
        tools=list(tenant.tools),
        fallbacks=operations.fallbacks_now(runtime, operator.tenant_id),
    )


@router.post("/calls/{call_id}/resolve")
def resolve_call(visit: Operator, call_id: str) -> Response:
    with at_field(visit, "happened"):
        if (happened := {"yes": True, "no": False}.get(visit.field("happened"))) is None:
            raise BadInput("Say whether it happened.")
    typed = visit.field("result").strip() if happened else ""
    with at_field(visit, "result"):
        result = jsondata.parse(typed, visit.runtime.config.limits.json_depth) if typed else None
    resolution = calls.Resolution(happened=happened, result=result)
    call = calls.resolve_call(visit.runtime, visit.actor, call_id, resolution)
    title = names_of(visit).tool(call.tool)
    return go_to(visit, "/attention", f"Settled: {title} {'happened' if happened else 'did not happen'}.")


@router.post("/incidents/review")
def review_incident(visit: Operator) -> Response:
    incidents.mark_reviewed(visit.runtime, visit.actor, visit.field("approval"), visit.field("reporter"))
    return go_to(visit, "/attention", "Marked as reviewed.")


@router.post("/contracts/accept")
def accept_contract(visit: Operator) -> Response:
    tenant, tool = visit.tenant, visit.field("tool")
    if tool not in tenant.tools:
        raise NotFound("There is no such tool.")
    origin = tenant.tools[tool].source, tenant.remote_name(tool)
    with visit.runtime.ledger.write(visit.actor.tenant_id) as tx:
        if not pins.accept(tx, *origin, visit.field("digest"), visit.actor.person):
            raise Conflict(
                f"What was shown for {names_of(visit).tool(tool)} is no longer on offer. Read it again."
            )
    return go_to(visit, "/attention", f"Accepted the change to {names_of(visit).tool(tool)}.")


@router.post("/messages/{message_id}/retry")
def retry_message(visit: Operator, message_id: str) -> Response:
    operations.retry_message(visit.runtime, visit.actor, message_id)
    return go_to(visit, "/attention", "It is being sent again.")


@router.post("/messages/{message_id}/drop")
def drop_message(visit: Operator, message_id: str) -> Response:
    operations.drop_message(visit.runtime, visit.actor, message_id)
    return go_to(visit, "/attention", "Dropped. It will not be sent.")


@router.post("/pauses/{action}")
def switch_pause(visit: Operator, action: Literal["pause", "resume"]) -> Response:
    operator, tool = visit.actor, visit.field("tool") or None
    pausing.set_paused(visit.runtime, operator.tenant_id, tool, paused=action == "pause", by=operator.person)
    what = names_of(visit).tool(tool) if tool else operator.tenant_id
    return go_to(visit, "/attention", f"{action.capitalize()}d {what}.")


@router.post("/fallbacks/{action}")
def switch_fallback(visit: Operator, action: Literal["switch", "restore"]) -> Response:
    operator, agent, switched = visit.actor, visit.field("agent"), action == "switch"
    operations.set_switched(visit.runtime, operator.tenant_id, agent, switched=switched, by=operator.person)
    notice = f"Switched {agent} to its fallback." if switched else f"Restored {agent}."
    return go_to(visit, "/attention", notice)


@router.get("/queues")
def show_queues(visit: Operator, span: rollups.TimeRange = rollups.TimeRange.HOUR) -> Response:
    ledger, tenant_id = visit.runtime.ledger, visit.actor.tenant_id
    with ledger.read(tenant_id) as tx:
        past = rollups.history(tx, span)
        oldest = page_of_views(tx, visit.actor, open_longest(tx, window(visit, "oldest", 5)))
        stalls = stalls_of(tx, oldest.items)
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
        charts=_charts(past, visit.tenant.timezone),
    )


def _charts(past: rollups.History, zone: tzinfo) -> dict[str, Chart]:
    buckets = past.buckets
    clock = "%a %H:%M" if past.span is rollups.TimeRange.WEEK else "%H:%M"
    labels = [moment(bucket.start).astimezone(zone).strftime(clock) for bucket in buckets]

    def ended(reasons: Collection[StopReason]) -> list[int]:
        return [sum(bucket.stop_reasons.get(reason, 0) for reason in reasons) for bucket in buckets]

    def took(share: float) -> list[float]:
        return [bucket.latency.quantile(share) or 0 for bucket in buckets]

    early = set(StopReason) - {StopReason.ACCEPTED, StopReason.IDLE}
    runs = [
        Series("Answered", "accent", ended([StopReason.ACCEPTED])),
        Series("Stopped early", "bad", ended(early)),
    ]
    latency = [Series("95th percentile", "calm", took(0.95)), Series("Median", "accent", took(0.5))]
    spend = [Series("Models, in USD", "good", [bucket.cost / MICROS_PER_USD for bucket in buckets])]
    return {
        "throughput": bar_chart(labels, runs),
        "latency": bar_chart(labels, latency, formats.duration, stacked=False),
        "spend": bar_chart(labels, spend, formats.usd),
    }
