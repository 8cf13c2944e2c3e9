"""HTTP routes for asking, and for following a run."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, ConfigDict, Field

from sayso.db import runs
from sayso.models import Actor, Run, RunStatus
from sayso.runtime import Runtime
from sayso.web.dependencies import Caller, CallerAgain, CurrentRuntime, Listing, RequestedWindow
from sayso.web.waiting import Wait, wait_for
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


@router.post(
    "", status_code=201, responses={200: {"model": ReportedRun, "description": "The key's first run"}}
)
async def create_run(
    runtime: CurrentRuntime,
    caller: Caller,
    caller_again: CallerAgain,
    new: NewRun,
    response: Response,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
    wait: Wait = 0,
) -> ReportedRun:
    """Ask a question. The run is stored first, and goes on whether or not this request waits for it."""
    run, is_new = await asyncio.to_thread(_start, runtime, caller, new, idempotency_key)
    response.status_code = 201 if is_new else 200
    response.headers["Location"] = f"{router.prefix}/{run.id}"
    return await _once_finished(runtime, caller, caller_again, run.id, wait) if wait else run


def _start(
    runtime: Runtime, caller: Actor, new: NewRun, idempotency_key: str | None
) -> tuple[ReportedRun, bool]:
    thread = private_thread(caller, new.thread)
    request_key = f"http/{idempotency_key}" if idempotency_key else None
    text = checked_text(runtime.config, caller.tenant_id, new.input, may_be_empty=bool(new.files))
    attachments = uploaded(runtime, caller, new.files)
    question = Question(
        text, new.agent, new.workflow, thread, request_key=request_key, attachments=attachments
    )
    run, is_new = start_run(runtime, caller, question)
    return view_of_new(caller, run, text) if is_new else view_of(runtime, caller, run.id), is_new


@router.get("")
def list_runs(
    runtime: CurrentRuntime, caller: Caller, window: RequestedWindow, status: RunStatus | None = None
) -> Listing[ReportedRun]:
    """The caller's own runs, newest first. `ops` sees all of the tenant's."""
    with runtime.ledger.read(caller.tenant_id) as tx:
        page = runs.page(tx, window, person=None if caller.is_ops else caller.person, status=status)
        return Listing(items=with_reports(tx, runtime.config, caller, page.items), next=page.next)


@router.get("/{run_id}")
async def get_run(
    runtime: CurrentRuntime, caller: Caller, caller_again: CallerAgain, run_id: str, wait: Wait = 0
) -> ReportedRun:
    if wait:
        return await _once_finished(runtime, caller, caller_again, run_id, wait)
    return await asyncio.to_thread(view_of, runtime, caller, run_id)


async def _once_finished(
    runtime: Runtime, caller: Actor, caller_again: Callable[[], Actor], run_id: str, seconds: float
) -> ReportedRun:
    def look() -> Run:
        with runtime.ledger.read(caller.tenant_id) as tx:
            return visible_run(tx, caller, run_id)

    await wait_for(runtime, caller.tenant_id, run_id, look, lambda run: run.finished, seconds, only_end=True)
    return await asyncio.to_thread(lambda: view_of(runtime, caller_again(), run_id))


@router.post("/{run_id}/cancel")
def cancel_run(runtime: CurrentRuntime, caller: Caller, run_id: str) -> ReportedRun:
    """Stop the run, and withdraw its approvals. A write that is already on its way is still reported."""
    with runtime.ledger.read(caller.tenant_id) as tx:
        visible_run(tx, caller, run_id)
    cancel(runtime, caller, run_id)
    return view_of(runtime, caller, run_id)
