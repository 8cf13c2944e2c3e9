"""Pages for approvers: the inbox, and each approval with everything that its Slack card shows."""

from typing import Literal

from fastapi import APIRouter, Response

from sayso.errors import BadInput, Conflict, Forbidden
from sayso.messages import translator_for
from sayso_approvals import grants, incidents, views, wording
from sayso_approvals.fatigue import drills
from sayso_approvals.fatigue.confirmation import Unconfirmed
from sayso_approvals.layout import title_of
from sayso_approvals.models import LONGEST_REASON, ApprovalStatus, Verdict
from sayso_approvals.service import Decision, decide
from sayso_orchestrator.console.editing import edit_panel, edited_arguments
from sayso_orchestrator.console.forms import at_field, note_refusal
from sayso_orchestrator.console.guard import Visit, Visitor
from sayso_orchestrator.console.paging import window
from sayso_orchestrator.console.rendering import go_to, page

router = APIRouter(prefix="/approvals")

_NOTICES = {
    ApprovalStatus.APPROVED: "console_now_approved",
    ApprovalStatus.REJECTED: "console_now_rejected",
    ApprovalStatus.CHECKING: "console_now_checking",
    ApprovalStatus.PENDING: "console_now_pending",
}


@router.get("")
def list_approvals(visit: Visitor, status: ApprovalStatus | Literal[""] = "") -> Response:
    runtime, actor = visit.runtime, visit.actor
    if status:
        found = views.read_page(runtime, actor, window(visit), status)
    else:
        found = views.read_decidable(runtime, actor, window(visit))
    return page(visit, "approvals.html", approvals=found.items, next=found.next, chosen=status)


@router.get("/{approval_id}")
def show_approval(visit: Visitor, approval_id: str) -> Response:
    return _card(visit, approval_id)


@router.post("/{approval_id}/incident")
def report_incident(visit: Visitor, approval_id: str) -> Response:
    incidents.report(visit.runtime, visit.actor, approval_id, _within_limit(visit, "note"))
    return go_to(visit, f"/approvals/{approval_id}", visit.say("page_incident_reported"))


@router.post("/{approval_id}/preview")
def preview_edit(visit: Visitor, approval_id: str) -> Response:
    """Show the page again with what was typed, and its before and after. It decides nothing."""
    return _card(visit, approval_id, must_confirm="confirmed" in visit.form)


@router.post("/{approval_id}/{verdict}")
def give_verdict(visit: Visitor, approval_id: str, verdict: Verdict) -> Response:
    try:
        arguments = None if verdict == "reject" else edited_arguments(visit, approval_id)
        if verdict != "reject":
            # Whichever button was pressed, the vote is for what the inputs hold.
            verdict = "approve" if arguments is None else "edit"
        decision = Decision(
            verdict=verdict,
            digest=visit.field("digest"),
            reason=_within_limit(visit, "reason") or None,
            arguments=arguments,
            confirmed=bool(visit.field("confirmed")),
            grant=_offered(visit, verdict),
        )
        decided = decide(visit.runtime, visit.actor, approval_id, decision, "console")
    except Unconfirmed:
        note_refusal(visit, Conflict(visit.say("confirm_why")))
        return _card(visit, approval_id, must_confirm=True)
    except (BadInput, Conflict, Forbidden) as refusal:
        # Only this request has the error itself, from which the edit form finds each faulty input.
        note_refusal(visit, refusal)
        return _card(visit, approval_id, must_confirm="confirmed" in visit.form, refusal=refusal)
    say = visit.say
    if drill := drills.view_of(say, decided, None):
        return go_to(visit, f"/approvals/{decided.id}", drill.words)
    title = title_of(
        decided.tool, visit.runtime.config.tenants[visit.actor.tenant_id].tools.get(decided.tool)
    )
    return go_to(visit, f"/approvals/{decided.id}", say(_NOTICES[decided.status], title=title))


def _offered(visit: Visit, verdict: Verdict) -> grants.Terms | None:
    """Read the grant's terms, if its button was the one pressed."""
    if not visit.field("grant"):
        return None
    say = visit.say
    if verdict != "approve":
        raise BadInput(say("refused_grant_edit"))
    return grants.read_terms(say, visit.field("grant_for"), visit.field("grant_times"))


def _within_limit(visit: Visit, field: str) -> str:
    with at_field(visit, field):
        if len(reason := visit.field(field)) > LONGEST_REASON:
            raise BadInput(visit.say("page_long_reason", most=LONGEST_REASON))
    return reason


def _card(
    visit: Visit,
    approval_id: str,
    *,
    must_confirm: bool = False,
    refusal: Exception | None = None,
) -> Response:
    runtime, actor = visit.runtime, visit.actor
    view, say = views.read_one(runtime, actor, approval_id), translator_for(runtime.config, actor.tenant_id)
    may_vote, objection, on_behalf_of = views.standing_of(runtime, actor, approval_id)
    was_approved = view.status is ApprovalStatus.APPROVED
    return page(
        visit,
        "approval.html",
        approval=view,
        action=wording.action(say, view),
        arguments=wording.arguments(say, view),
        removed=wording.removed(say, view),
        exact=wording.exact(say, view),
        parts=[*wording.grounds(say, view), *wording.state_changes(say, view)],
        standing=wording.standing(say, view),
        may_vote=may_vote,
        objection=objection,
        on_behalf_of=on_behalf_of,
        grant_offer=view.grant_limits and wording.grant_offer(say, view, view.grant_limits),
        usual_times=grants.USUAL_TIMES,
        has_voted=any(vote.person == actor.person and not vote.superseded_at for vote in view.votes),
        edit=edit_panel(visit, view, refusal) if may_vote else None,
        must_confirm=must_confirm,
        incidents=incidents.read_all(runtime, actor, approval_id) if was_approved else [],
    )
