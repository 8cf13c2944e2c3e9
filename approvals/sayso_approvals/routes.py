"""HTTP routes for approvals, incidents and the escalation report."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from sayso.errors import BadInput, NotFound
from sayso.messages import Translator, translator_for
from sayso.times import instant
from sayso.web.dependencies import Caller, CurrentRuntime, Listing, RequestedWindow
from sayso.web.problems import explain
from sayso_approvals import cover, grants, incidents
from sayso_approvals.decisions import MOST_AT_ONCE, Choice, Outcome, decide_many
from sayso_approvals.fatigue import drills
from sayso_approvals.fatigue.report import EscalationReport, report_for
from sayso_approvals.fatigue.stats import Period
from sayso_approvals.models import LONGEST_REASON, ApprovalStatus
from sayso_approvals.service import Decision, decide
from sayso_approvals.views import ApprovalView, read_one, read_page

router = APIRouter(prefix="/v1")

Bound = Annotated[datetime | None, Query(description="A date or a time, in UTC unless it says otherwise.")]


@router.get("/approvals", tags=["approvals"])
def list_approvals(
    runtime: CurrentRuntime, caller: Caller, window: RequestedWindow, status: ApprovalStatus | None = None
) -> Listing[ApprovalView]:
    """Those that the caller asked for or may decide, newest first. `ops` sees all of the tenant's."""
    return Listing(**vars(read_page(runtime, caller, window, status)))


@router.get("/approvals/{approval_id}", tags=["approvals"])
def get_approval(runtime: CurrentRuntime, caller: Caller, approval_id: str) -> ApprovalView:
    return read_one(runtime, caller, approval_id)


@router.post("/approvals/{approval_id}/decision", tags=["approvals"])
def decide_approval(
    runtime: CurrentRuntime, caller: Caller, approval_id: str, decision: Decision
) -> ApprovalView:
    """Decide on the call exactly as it was read: a digest that no longer matches is refused.

    An approval is one vote, so the request may still be `pending` afterwards.
    """
    decide(runtime, caller, approval_id, decision, "api")
    return read_one(runtime, caller, approval_id)


class Decisions(BaseModel, extra="forbid"):
    items: list[Choice] = Field(min_length=1, max_length=MOST_AT_ONCE)
    confirmed: bool = Field(
        default=False, strict=True, description="After a refusal that asks for it: you have read them again."
    )


class DecisionResult(BaseModel):
    id: str
    decided: bool = Field(description="Whether the vote was cast.")
    status: ApprovalStatus | None = Field(default=None, description="After the vote. It may be `pending`.")
    code: int = Field(description="The HTTP status that this decision would have got alone.")
    detail: str | None = Field(default=None, description="Why it was refused.")
    drill: drills.DrillView | None = Field(default=None, description="Set if it was a drill.")

    @classmethod
    def of(cls, say: Translator, outcome: Outcome) -> "DecisionResult":
        code, detail = explain(outcome.refusal) if outcome.refusal else (200, None)
        status = outcome.approval.status if outcome.approval else None
        drill = drills.view_of(say, outcome.approval, None) if outcome.approval else None
        decided = status is not None
        return cls(
            id=outcome.choice.id, decided=decided, status=status, code=code, detail=detail, drill=drill
        )


class DecisionResults(BaseModel):
    items: list[DecisionResult] = Field(description="One for each item of the request, in its order.")


@router.post("/approvals/decisions", tags=["approvals"])
def decide_approvals(runtime: CurrentRuntime, caller: Caller, decisions: Decisions) -> DecisionResults:
    """Approve or reject several calls. Each is decided or refused by itself, and the reply says which."""
    outcomes = decide_many(runtime, caller, decisions.items, "api", confirmed=decisions.confirmed)
    say = translator_for(runtime.config, caller.tenant_id)
    return DecisionResults(items=[DecisionResult.of(say, outcome) for outcome in outcomes])


@router.get("/grants", tags=["approvals"])
def list_grants(
    runtime: CurrentRuntime, caller: Caller, window: RequestedWindow
) -> Listing[grants.GrantView]:
    """Those in force that the caller holds, or that the caller's groups gave. `ops` sees all."""
    return Listing(**vars(grants.read_in_force(runtime, caller, window)))


@router.delete("/grants/{grant_id}", tags=["approvals"])
def revoke_grant(runtime: CurrentRuntime, caller: Caller, grant_id: str) -> grants.GrantSummary:
    """End a grant. A call that it allowed, and that has not been sent, is denied."""
    return grants.revoke(runtime, caller, grant_id)


class IncidentReport(BaseModel, extra="forbid"):
    note: str | None = Field(default=None, max_length=LONGEST_REASON)


@router.get("/reports/escalations", tags=["fatigue"])
def report_escalations(
    runtime: CurrentRuntime,
    caller: Caller,
    since: Bound = None,
    until: Bound = None,
    tool: str | None = None,
    rule: str | None = None,
) -> EscalationReport:
    """The calls proposed from `since` to just before `until`. Without `ops`, only the caller's own votes."""
    period = Period(_as_stored(since), _as_stored(until))
    if period.since is not None and period.until is not None and period.since > period.until:
        raise BadInput("`since` is after `until`.")
    return report_for(runtime, caller, period, tool, rule)


@router.post("/approvals/{approval_id}/incident", status_code=201, tags=["fatigue"])
def report_incident(
    runtime: CurrentRuntime, caller: Caller, approval_id: str, report: IncidentReport | None = None
) -> incidents.Incident:
    """Say that an approved call turned out badly. Anyone who may read the approval may, once."""
    return incidents.report(runtime, caller, approval_id, report.note if report else None)


@router.get("/approvals/{approval_id}/incidents", tags=["fatigue"])
def list_incidents(runtime: CurrentRuntime, caller: Caller, approval_id: str) -> Listing[incidents.Incident]:
    return Listing(items=incidents.read_all(runtime, caller, approval_id), next=None)


@router.put("/people/me/away", tags=["approvals"])
def go_away(runtime: CurrentRuntime, caller: Caller, away: cover.Away) -> cover.Absence:
    """Name one delegate, who may read and decide in the caller's place. It replaces any earlier one."""
    return cover.go_away(runtime, caller, away, "api")


@router.get("/people/me/away", tags=["approvals"])
def get_away(runtime: CurrentRuntime, caller: Caller) -> cover.Absence:
    if (absence := cover.read(runtime, caller)) is None:
        raise NotFound("Nobody covers for you.")
    return absence


@router.delete("/people/me/away", status_code=204, tags=["approvals"])
def come_back(runtime: CurrentRuntime, caller: Caller) -> None:
    """End the caller's cover, if there is one. The votes that the delegate has cast still count."""
    cover.come_back(runtime, caller, "api")


def _as_stored(at: datetime | None) -> int | None:
    return None if at is None else instant(at.replace(tzinfo=at.tzinfo or UTC))
