"""HTTP routes by which an outside agent proposes calls, and follows them."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from sayso.web.dependencies import AgentCaller, CurrentRuntime
from sayso.web.waiting import MAX_WAIT_SECONDS, Wait
from sayso_orchestrator.outside import client_calls
from sayso_orchestrator.outside.holding import settled, settled_and_taken
from sayso_orchestrator.outside.proposing import LONGEST_ID, Proposal, propose
from sayso_orchestrator.outside.views import CallView, read_call

router = APIRouter(prefix="/v1/calls", tags=["outside agents"])

_Hold = Annotated[
    float | None, Query(ge=0, le=MAX_WAIT_SECONDS, description="The seconds to wait, in place of `hold`.")
]


class NewCall(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: str
    arguments: dict[str, Any] = {}
    session: str | None = Field(
        default=None, max_length=LONGEST_ID, description="Any name. The calls of one session share a run."
    )


class ReportedOutcome(BaseModel):
    model_config = ConfigDict(extra="forbid")

    result: Any = Field(default=None, description="The tool's result, or the error's text.")
    failed: StrictBool = False


@router.post("")
async def propose_call(
    request: Request,
    runtime: CurrentRuntime,
    agent: AgentCaller,
    new: NewCall,
    response: Response,
    idempotency_key: Annotated[str | None, Header(max_length=LONGEST_ID)] = None,
    wait: _Hold = None,
) -> CallView:
    """Propose a call, and wait for it for up to the agent's `hold`. A refusal is an ordinary answer."""
    proposal = Proposal(new.tool, new.arguments, new.session, idempotency_key)
    view = await asyncio.to_thread(propose, runtime, agent, proposal)
    if view.id is not None:
        response.headers["Location"] = f"{router.prefix}/{view.id}"
    seconds = agent.hold if wait is None else wait
    return await settled_and_taken(request, runtime, agent, view, idempotency_key, seconds)


@router.get("/{call_id}")
async def get_call(runtime: CurrentRuntime, agent: AgentCaller, call_id: str, wait: Wait = 0) -> CallView:
    """Read a call that this token proposed."""
    return await settled(runtime, agent, await asyncio.to_thread(read_call, runtime, agent, call_id), wait)


@router.post("/{call_id}/outcome")
def report_outcome(
    runtime: CurrentRuntime, agent: AgentCaller, call_id: str, outcome: ReportedOutcome
) -> CallView:
    """Say what became of a call that the client ran itself."""
    return client_calls.report(runtime, agent, call_id, outcome.result, failed=outcome.failed)
