"""HTTP routes for the escalation report, and for incidents."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from sayso.config.values import milliseconds
from sayso.errors import BadInput
from sayso.times import moment
from sayso.web.dependencies import Caller, CurrentRuntime, Listing
from sayso_approvals.fatigue import incidents
from sayso_approvals.fatigue.funnel import Period
from sayso_approvals.fatigue.incidents import Incident
from sayso_approvals.fatigue.report import Report, report_for
from sayso_approvals.votes import LONGEST_REASON

router = APIRouter(prefix="/v1", tags=["fatigue"])

Bound = Annotated[datetime | None, Query(description="A date or a time, in UTC unless it says otherwise.")]


class IncidentReport(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: str | None = Field(default=None, max_length=LONGEST_REASON)


@router.get("/reports/escalations")
def report_escalations(
    runtime: CurrentRuntime,
    caller: Caller,
    since: Bound = None,
    until: Bound = None,
    tool: str | None = None,
    rule: str | None = None,
) -> Report:
    """The calls proposed from `since` to just before `until`. Without `ops`, only the caller's own votes."""
    period = Period(_as_stored(since), _as_stored(until))
    if period.since is not None and period.until is not None and period.since > period.until:
        raise BadInput("`since` is after `until`.")
    return report_for(runtime, caller, period, tool, rule)


@router.post("/approvals/{approval_id}/incident", status_code=201)
def report_incident(
    runtime: CurrentRuntime, caller: Caller, approval_id: str, report: IncidentReport | None = None
) -> Incident:
    """Say that an approved call turned out badly. Anyone who may read the approval may, once."""
    return incidents.report(runtime, caller, approval_id, report.note if report else None)


@router.get("/approvals/{approval_id}/incidents")
def list_incidents(runtime: CurrentRuntime, caller: Caller, approval_id: str) -> Listing[Incident]:
    return Listing(items=incidents.read_all(runtime, caller, approval_id), next=None)


def _as_stored(at: datetime | None) -> int | None:
    return None if at is None else milliseconds(at.replace(tzinfo=at.tzinfo or UTC) - moment(0))
