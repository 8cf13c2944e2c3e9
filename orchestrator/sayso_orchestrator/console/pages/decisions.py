"""The page on which an approver reads several calls whole, and decides them at once."""

import hashlib
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response

from sayso.errors import BadInput, Conflict
from sayso.messages import Translator
from sayso_approvals import batch_wording, wording
from sayso_approvals.decisions import MOST_AT_ONCE, Choice, decide_many, in_words, waiting_for
from sayso_approvals.models import LONGEST_REASON
from sayso_approvals.views import ApprovalView
from sayso_orchestrator.console.forms import note_refusal
from sayso_orchestrator.console.guard import Visit, Visitor
from sayso_orchestrator.console.rendering import go_to, page

router = APIRouter(prefix="/approvals/together")

_CHOICE = "choice:"


@router.get("")
def show_together(
    visit: Visitor, ids: Annotated[list[str] | None, Query(alias="id", max_length=MOST_AT_ONCE)] = None
) -> Response:
    return _together(visit, ids)


@router.post("")
def decide_together(visit: Visitor) -> Response:
    # Each choice is named after the version that was shown above it.
    fields = {
        name.removeprefix(_CHOICE).partition(":")[::2]: verdict
        for name, verdict in visit.form.items()
        if name.startswith(_CHOICE)
    }
    ids, reason = [approval for approval, _ in fields], visit.field("reason")
    if len(fields) > MOST_AT_ONCE:
        raise BadInput(visit.say("page_too_many_requests", most=MOST_AT_ONCE))
    if len(reason) > LONGEST_REASON:
        note_refusal(visit, BadInput(visit.say("page_long_reason", most=LONGEST_REASON)), "reason")
        return _together(visit, ids)
    choices = [
        Choice(id=approval, digest=digest, verdict=verdict, reason=reason or None)
        for (approval, digest), verdict in fields.items()
        if verdict in ("approve", "reject")
    ]
    confirmed, say = bool(visit.field("confirmed")), visit.say
    outcomes = decide_many(visit.runtime, visit.actor, choices, "console", confirmed=confirmed)
    if not any(outcome.refusal for outcome in outcomes):
        return go_to(visit, "/approvals", in_words(say, outcomes) or say("batch_none_chosen"))
    others = [outcome for outcome in outcomes if not outcome.is_unconfirmed]
    is_tired = len(others) < len(outcomes)
    error = " ".join(filter(None, [in_words(say, others), say("confirm_why") if is_tired else ""]))
    note_refusal(visit, Conflict(error))
    return _together(visit, ids, must_confirm=is_tired or confirmed)


def _background(say: Translator, view: ApprovalView) -> list[wording.Part]:
    """List what a decision rests on besides the arguments. What is true of every call is shown once."""
    notes = [wording.action(say, view), wording.asked_by(say, view), wording.why(say, view)]
    notes.append(" · ".join(wording.standing(say, view)))
    return [*wording.grounds(say, view), *(wording.Part(note, []) for note in notes)]


def _together(
    visit: Visit,
    ids: Sequence[str] | None,
    *,
    must_confirm: bool = False,
) -> Response:
    say = visit.say
    views = waiting_for(visit.runtime, visit.actor, ids)
    names = {view.id: f"{_CHOICE}{view.id}:{view.digest}" for view in views}
    # After a refusal, a call that has changed has a new name, and so starts as waiting.
    unchosen = "wait" if visit.form else "approve"
    background = {view.id: _background(say, view) for view in views}
    first = next(iter(background.values()), [])
    shared = [part for part in first if all(part in parts for parts in background.values())]
    return page(
        visit,
        "decisions.html",
        wording=wording,
        approvals=views,
        headline=batch_wording.headline,
        shared=shared,
        own={key: [part for part in parts if part not in shared] for key, parts in background.items()},
        names=names,
        chosen={approval: visit.form.get(name, unchosen) for approval, name in names.items()},
        sums=batch_wording.sums(say, views),
        version=hashlib.sha256(" ".join(names.values()).encode()).hexdigest(),
        must_confirm=must_confirm,
        # Back, Reload and a refresh then add no call that has arrived since, with Approve already chosen.
        address=f"{router.prefix}?{urlencode({'id': ids or list(names)}, doseq=True)}",
        sets_address=True,
    )
