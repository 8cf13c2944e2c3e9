"""The page on which someone who is away names a delegate."""

from fastapi import APIRouter, Response

from sayso.messages import translator_for
from sayso_approvals import cover
from sayso_orchestrator.console.forms import at_field
from sayso_orchestrator.console.guard import Visitor
from sayso_orchestrator.console.rendering import go_to, page

router = APIRouter(prefix="/away")


@router.post("")
def go_away(visit: Visitor) -> Response:
    say = visit.say
    delegate, starts = visit.field("delegate").strip(), visit.field("from")
    is_colleague = delegate != visit.actor.person and visit.runtime.actor(visit.actor.tenant_id, delegate)
    if starts:
        with at_field(visit, "from"):
            cover.as_typed(say, delegate, starts, starts)
    with at_field(visit, "until"):
        away = cover.as_typed(say, delegate, starts, visit.field("until"))
    with at_field(visit, "until" if is_colleague else "delegate"):
        absence = cover.go_away(visit.runtime, visit.actor, away, "console")
    return go_to(visit, "/away", say("page_delegate_saved", delegate=absence.delegate))


@router.post("/end")
def come_back(visit: Visitor) -> Response:
    cover.come_back(visit.runtime, visit.actor, "console")
    return go_to(visit, "/away", visit.say("page_cover_ended"))


@router.get("")
def show_cover(visit: Visitor) -> Response:
    config, actor = visit.runtime.config, visit.actor
    say, tenant = translator_for(config, actor.tenant_id), config.tenants[actor.tenant_id]
    absences = {each.person: cover.in_words(say, each) for each in cover.involving(visit.runtime, actor)}
    theirs = {name: group for name, group in tenant.approvers.items() if group.role in actor.roles}
    return page(
        visit,
        "away.html",
        own=absences.pop(actor.person, None),
        covered=list(absences.values()),
        colleagues=sorted(tenant.people.keys() - {actor.person}),
        forbidding=[name for name, group in theirs.items() if not group.allow_delegates],
    )
