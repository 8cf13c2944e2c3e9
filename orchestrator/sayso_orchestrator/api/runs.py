"""HTTP routes for asking, and for following a run."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, ConfigDict, Field

from sayso.db import runs
from sayso.errors import BadInput
from sayso.models import RunStatus
from sayso.times import moment
from sayso.web.dependencies import Caller, CurrentRuntime, Listing, RequestedWindow
from sayso_orchestrator.runs.finish import cancel
from sayso_orchestrator.runs.start import Question, checked_text, private_thread, start_run
from sayso_orchestrator.runs.uploads import MOST_FILES, uploaded
from sayso_orchestrator.runs.views import ReportedRun, view_of, view_of_new, visible_run, with_reports

router = APIRouter(prefix="/v1/runs", tags=["runs"])


class NewRun(BaseModel):
    model_config = ConfigDict(extra="forbid")

    input: str
    agent: str | None = None
    workflow: str | None = None
    thread: str | None = Field(
        default=None,
        min_length=1,
        max_length=200,
        description="Any name. A run sees your earlier ones in it.",
    )
    files: list[str] = Field(default=[], max_length=MOST_FILES, description="Ids from `POST /v1/files`.")


class EventView(BaseModel):
    """Further fields depend on the type."""

    model_config = ConfigDict(extra="allow")

    seq: int
    type: str
    at: datetime
    hash: str


@router.post(
    "", status_code=201, responses={200: {"model": ReportedRun, "description": "The key's first run"}}
)
def create_run(
    runtime: CurrentRuntime,
    caller: Caller,
    new: NewRun,
    response: Response,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
) -> ReportedRun:
    """Ask a question. The run is stored before this returns; poll it for the answer."""
    thread = private_thread(caller, new.thread)
    request_key = f"http/{idempotency_key}" if idempotency_key else None
    text = checked_text(runtime.config, caller.tenant_id, new.input, may_be_empty=bool(new.files))
    attachments = uploaded(runtime, caller, new.files)
    question = Question(
        text, new.agent, new.workflow, thread, request_key=request_key, attachments=attachments
    )
    run, is_new = start_run(runtime, caller, question)
    response.status_code = 201 if is_new else 200
    response.headers["Location"] = f"{router.prefix}/{run.id}"
    return view_of_new(caller, run, text) if is_new else view_of(runtime, caller, run.id)


@router.get("")
def list_runs(
    runtime: CurrentRuntime, caller: Caller, window: RequestedWindow, status: RunStatus | None = None
) -> Listing[ReportedRun]:
    """The caller's own runs, newest first. `ops` sees all of the tenant's."""
    with runtime.ledger.read(caller.tenant_id) as tx:
        page = runs.page(tx, window, person=None if caller.is_ops else caller.person, status=status)
        return Listing(items=with_reports(tx, runtime.config, caller, page.items), next=page.next)


@router.get("/{run_id}")
def get_run(runtime: CurrentRuntime, caller: Caller, run_id: str) -> ReportedRun:
    return view_of(runtime, caller, run_id)


@router.get("/{run_id}/events")
def list_events(
    runtime: CurrentRuntime, caller: Caller, run_id: str, window: RequestedWindow
) -> Listing[EventView]:
    """The run's audit trail, oldest first. It holds no content."""
    after = window.cursor or "0"
    if not (after.isascii() and after.isdecimal() and len(after) < 10):
        raise BadInput("The cursor is not one that this list gave out.")
    with runtime.ledger.read(caller.tenant_id) as tx:
        run = visible_run(tx, caller, run_id)
        shown = runs.events_of(tx, run.id, after=int(after), limit=window.limit)
    return Listing(
        items=[EventView(seq=e.seq, type=e.type, at=moment(e.at), hash=e.hash, **e.data) for e in shown],
        next=str(shown[-1].seq) if shown and shown[-1].seq < run.last_seq else None,
    )


@router.post("/{run_id}/cancel")
def cancel_run(runtime: CurrentRuntime, caller: Caller, run_id: str) -> ReportedRun:
    """Stop the run, and withdraw its approvals. A write that is already on its way is still reported."""
    with runtime.ledger.read(caller.tenant_id) as tx:
        visible_run(tx, caller, run_id)
    cancel(runtime, caller, run_id)
    return view_of(runtime, caller, run_id)
