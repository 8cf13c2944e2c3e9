"""The page on which someone who is away names a delegate."""

from fastapi import APIRouter, Response

from sayso.errors import BadInput
from sayso.messages import translator_for
from sayso.web.problems import explain
from sayso_approvals import cover
from sayso_orchestrator.console.guard import Visit, Visitor
from sayso_orchestrator.console.rendering import go_to, page

router = APIRouter(prefix="/away")


@router.get("")
def show_cover(visit: Visitor) -> Response:
    return _page(visit)


@router.post("")
def go_away(visit: Visitor) -> Response:
    say = visit.say
    try:
        away = cover.as_typed(say, visit.field("delegate"), visit.field("from"), visit.field("until"))
        absence = cover.go_away(visit.runtime, visit.actor, away, "console")
    except BadInput as refusal:
        return _page(visit, *explain(refusal))
    return go_to(visit, "/away", say("page_delegate_saved", delegate=absence.delegate))


@router.post("/end")
def come_back(visit: Visitor) -> Response:
    cover.come_back(visit.runtime, visit.actor, "console")
    return go_to(visit, "/away", visit.say("page_cover_ended"))


def _page(visit: Visit, status: int = 200, error: str | None = None) -> Response:
    config, actor = visit.runtime.config, visit.actor
    say, tenant = translator_for(config, actor.tenant_id), config.tenants[actor.tenant_id]
    absences = {each.person: cover.in_words(say, each) for each in cover.involving(visit.runtime, actor)}
    theirs = {name: group for name, group in tenant.approvers.items() if group.role in actor.roles}
    return page(
        visit,
        "away.html",
        status,
        error=error,
        own=absences.pop(actor.person, None),
        covered=list(absences.values()),
        colleagues=sorted(tenant.people.keys() - {actor.person}),
        forbidding=[name for name, group in theirs.items() if not group.allow_delegates],
    )
