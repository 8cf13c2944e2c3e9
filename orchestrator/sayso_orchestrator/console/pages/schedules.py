"""The page of schedules and triggers, from which one is paused or resumed."""

from typing import Literal

from fastapi import APIRouter, Response

from sayso.db.automations import Kind
from sayso_orchestrator.automations.overview import set_paused, views_of
from sayso_orchestrator.console.guard import Operator
from sayso_orchestrator.console.rendering import go_to, page

router = APIRouter(prefix="/schedules")


@router.get("")
def list_automations(visit: Operator) -> Response:
    with visit.runtime.ledger.read(visit.actor.tenant_id) as tx:
        schedules, triggers = views_of(tx, visit.tenant, "schedule"), views_of(tx, visit.tenant, "trigger")
    return page(visit, "schedules.html", schedules=schedules, triggers=triggers)


@router.post("/{automation}/{action}")
def pause_automation(visit: Operator, automation: Kind, action: Literal["pause", "resume"]) -> Response:
    name = visit.field("name")
    set_paused(visit.runtime, visit.actor, automation, name, paused=action == "pause")
    return go_to(visit, "/schedules", f"The {automation} {name} is {action}d.")
