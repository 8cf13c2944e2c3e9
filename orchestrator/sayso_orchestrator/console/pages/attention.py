"""What only an operator can mend, each thing beside its action, and the switches that hold work."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, Response

from sayso import jsondata
from sayso.config.model import Tenant
from sayso.db import pins
from sayso.db.paging import Window
from sayso.db.transaction import Transaction
from sayso.errors import BadInput, Conflict, NotFound
from sayso.models.states import CallStatus, StopReason
from sayso_memory import reviewing
from sayso_orchestrator.api import fallbacks, messages
from sayso_orchestrator.console.guard import Operator
from sayso_orchestrator.console.pages.facts import reader_of
from sayso_orchestrator.console.rendering import go_to, page
from sayso_orchestrator.contract_changes import difference
from sayso_orchestrator.metrics import attention
from sayso_orchestrator.runs.search import stopped_since
from sayso_orchestrator.runs.views import views_of
from sayso_workers import pausing
from sayso_workers import routes as calls

router = APIRouter()

_SHOWN = Window(10)
_MOST_STOPPED = 5


class ChangedTool(NamedTuple):
    name: str
    digest: str
    lines: list[str]


@router.get("/attention")
def show_what_needs_attention(visit: Operator) -> Response:
    runtime, operator, tenant = visit.runtime, visit.actor, visit.tenant
    with runtime.ledger.read(operator.tenant_id) as tx:
        counts, changed = attention.read(tx, tenant), _changed_tools(tx, tenant)
        conflicts = reviewing.read_page(tx, reader_of(visit), _SHOWN, "open").items
        stopped = {
            reason: views_of(tx, operator, stopped_since(tx, reason, counts.stopped_since, _MOST_STOPPED))
            for reason in (StopReason.PROVIDER_BLOCKED, StopReason.TOO_MANY_DENIALS)
            if counts.counts[reason]
        }
    return page(
        visit,
        "attention.html",
        counts=counts,
        unknown=calls.list_calls(runtime, operator, _SHOWN, CallStatus.UNKNOWN).items,
        changed=changed,
        messages=messages.list_messages(runtime, operator, _SHOWN).items,
        conflicts=conflicts,
        stopped=stopped,
        paused={each.tool: each for each in pausing.paused_now(runtime, operator.tenant_id)},
        tools=list(tenant.tools),
        fallbacks=fallbacks.fallbacks_now(runtime, operator.tenant_id),
    )


@router.post("/calls/{call_id}/resolve")
def resolve_call(visit: Operator, call_id: str) -> Response:
    if (happened := {"yes": True, "no": False}.get(visit.field("happened"))) is None:
        raise BadInput("Say whether it happened.")
    typed = visit.field("result").strip() if happened else ""
    result = jsondata.parse(typed, visit.runtime.config.limits.json_depth) if typed else None
    resolution = calls.Resolution(happened=happened, result=result)
    call = calls.resolve_call(visit.runtime, visit.actor, call_id, resolution)
    return go_to(visit, "/attention", f"Settled: {call.tool} {'happened' if happened else 'did not happen'}.")


@router.post("/contracts/accept")
def accept_contract(visit: Operator) -> Response:
    tenant, tool = visit.tenant, visit.field("tool")
    if tool not in tenant.tools:
        raise NotFound("There is no such tool.")
    origin = tenant.tools[tool].source, tenant.remote_name(tool)
    with visit.runtime.ledger.write(visit.actor.tenant_id) as tx:
        if not pins.accept(tx, *origin, visit.field("digest"), visit.actor.person):
            raise Conflict(f"What was shown for {tool} is no longer on offer. Read it again.")
    return go_to(visit, "/attention", f"Accepted the change to {tool}.")


@router.post("/messages/{message_id}/retry")
def retry_message(visit: Operator, message_id: str) -> Response:
    messages.retry_message(visit.runtime, visit.actor, message_id)
    return go_to(visit, "/attention", "It is being sent again.")


@router.post("/messages/{message_id}/drop")
def drop_message(visit: Operator, message_id: str) -> Response:
    messages.drop_message(visit.runtime, visit.actor, message_id)
    return go_to(visit, "/attention", "Dropped. It will not be sent.")


@router.post("/pauses/{action}")
def switch_pause(visit: Operator, action: Literal["pause", "resume"]) -> Response:
    operator, tool = visit.actor, visit.field("tool") or None
    pausing.set_paused(visit.runtime, operator.tenant_id, tool, paused=action == "pause", by=operator.person)
    return go_to(visit, "/attention", f"{action.capitalize()}d {tool or operator.tenant_id}.")


@router.post("/fallbacks/{action}")
def switch_fallback(visit: Operator, action: Literal["switch", "restore"]) -> Response:
    operator, agent, switched = visit.actor, visit.field("agent"), action == "switch"
    fallbacks.set_switched(visit.runtime, operator.tenant_id, agent, switched=switched, by=operator.person)
    return go_to(
        visit, "/attention", f"Switched {agent} to its fallback." if switched else f"Restored {agent}."
    )


def _changed_tools(tx: Transaction, tenant: Tenant) -> list[ChangedTool]:
    return [
        ChangedTool(name, pin.offered.digest, list(difference(name, pin.contract, pin.offered)))
        for name, pin in pins.of_tools(tx, tenant, tenant.tools).items()
        if pin.contract and pin.offered
    ]
