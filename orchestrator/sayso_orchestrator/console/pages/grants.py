"""The page of the grants in force, from which one is revoked."""

from functools import partial

from fastapi import APIRouter, Response

from sayso_approvals import grants, wording
from sayso_orchestrator.console.guard import Visitor
from sayso_orchestrator.console.paging import window
from sayso_orchestrator.console.rendering import go_to, page

router = APIRouter(prefix="/grants")


@router.get("")
def list_grants(visit: Visitor) -> Response:
    found = grants.read_in_force(visit.runtime, visit.actor, window(visit))
    leeway = partial(wording.grant_leeway, visit.say)
    return page(visit, "grants.html", grants=found.items, next=found.next, leeway=leeway)


@router.post("/{grant_id}/revoke")
def revoke_grant(visit: Visitor, grant_id: str) -> Response:
    revoked = grants.revoke(visit.runtime, visit.actor, grant_id)
    return go_to(visit, "/grants", visit.say("page_revoked", person=revoked.person))
