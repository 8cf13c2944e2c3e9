"""HTTP routes for reading and deciding approvals."""

from fastapi import APIRouter

from sayso.web.dependencies import Caller, CurrentRuntime, Listing, RequestedWindow
from sayso_approvals.reading import read_one, read_page
from sayso_approvals.service import Decision, decide
from sayso_approvals.store import ApprovalStatus
from sayso_approvals.views import ApprovalView

router = APIRouter(prefix="/v1/approvals", tags=["approvals"])


@router.get("")
def list_approvals(
    runtime: CurrentRuntime, caller: Caller, window: RequestedWindow, status: ApprovalStatus | None = None
) -> Listing[ApprovalView]:
    """Those that the caller asked for or may decide, newest first. `ops` sees all of the tenant's."""
    page = read_page(runtime, caller, window, status)
    return Listing(items=page.items, next=page.next)


@router.get("/{approval_id}")
def get_approval(runtime: CurrentRuntime, caller: Caller, approval_id: str) -> ApprovalView:
    return read_one(runtime, caller, approval_id)


@router.post("/{approval_id}/decision")
def decide_approval(
    runtime: CurrentRuntime, caller: Caller, approval_id: str, decision: Decision
) -> ApprovalView:
    """Decide on the call exactly as it was read: a digest that no longer matches is refused.

    An approval is one vote, so the request may still be `pending` afterwards.
    """
    decide(runtime, caller, approval_id, decision, "api")
    return read_one(runtime, caller, approval_id)
