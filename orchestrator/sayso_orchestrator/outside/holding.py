"""Holds an outside agent's request until its call has settled, or the time is up."""

import asyncio
import time

from starlette.requests import Request

from sayso.db import tokens
from sayso.errors import Unauthenticated
from sayso.models import CallStatus, OutsideAgent
from sayso.runtime import Runtime
from sayso.web.waiting import MAX_WAIT_SECONDS, wait_for
from sayso_orchestrator.outside import client_calls
from sayso_orchestrator.outside.views import CallView, read_call

# A request that has waited longer than this has its token checked again.
_TRUSTED_SECONDS = 1


async def settled(runtime: Runtime, agent: OutsideAgent, view: CallView, seconds: float) -> CallView:
    call_id, began_at = view.id, time.monotonic()
    if call_id is None or view.run_id is None or view.is_settled or seconds <= 0:
        return view

    def look() -> CallView:
        latest = read_call(runtime, agent, call_id, joined=view.joined)
        if time.monotonic() - began_at > _TRUSTED_SECONDS:
            with runtime.ledger.read(agent.tenant_id) as tx:
                if not tokens.is_live(tx, agent.token_id):
                    raise Unauthenticated("The token has expired, or has been revoked.")
        return latest

    return await wait_for(
        runtime, agent.tenant_id, view.run_id, look, lambda found: found.is_settled, seconds
    )


async def settled_and_taken(
    request: Request,
    runtime: Runtime,
    agent: OutsideAgent,
    view: CallView,
    attempt: str | None,
    seconds: float,
) -> CallView:
    """Wait for a call. If it is cleared for the client to run, give it to this attempt."""
    # A longer hold would outlast the client's patience, and some clients then run the call.
    view = await settled(runtime, agent, view, min(seconds, MAX_WAIT_SECONDS))
    # An approval serves one attempt, so it is not spent on a client that has gone.
    if view.id is None or view.status is not CallStatus.CLEARED or await request.is_disconnected():
        return view
    taken = await asyncio.to_thread(client_calls.take, runtime, agent, view.id, attempt)
    return taken.model_copy(update={"joined": view.joined})
