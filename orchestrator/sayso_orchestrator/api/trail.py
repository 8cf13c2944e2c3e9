"""HTTP routes for a run's audit trail: in pages, and as a stream of server-sent events."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from pydantic import BaseModel, ConfigDict

from sayso.db import runs
from sayso.db.engine import DatabaseUnavailable
from sayso.errors import BadInput, SaysoError
from sayso.models import Actor, Event, EventType
from sayso.runtime import Runtime
from sayso.times import moment
from sayso.web.dependencies import Caller, CallerAgain, CurrentRuntime, Listing, RequestedWindow
from sayso.web.waiting import looks
from sayso_orchestrator.runs.views import visible_run

router = APIRouter(prefix="/v1/runs", tags=["runs"])

# Proxies close a connection that is silent for 30 s or so.
_KEEP_ALIVE_SECONDS = 15
_UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


class EventView(BaseModel):
    """Further fields depend on the type."""

    model_config = ConfigDict(extra="allow")

    seq: int
    type: str
    at: datetime
    hash: str


@router.get("/{run_id}/events")
def list_events(
    runtime: CurrentRuntime, caller: Caller, run_id: str, window: RequestedWindow
) -> Listing[EventView]:
    """The run's audit trail, oldest first. It holds no content."""
    after = _position(window.cursor, "The cursor is not one that this list gave out.")
    with runtime.ledger.read(caller.tenant_id) as tx:
        run = runs.require_unarchived(visible_run(tx, caller, run_id))
        shown = runs.events_of(tx, run.id, after=after, limit=window.limit)
    return Listing(
        items=[_view(event) for event in shown],
        next=str(shown[-1].seq) if shown and shown[-1].seq < run.last_seq else None,
    )


@router.get(
    "/{run_id}/stream",
    response_class=StreamingResponse,
    responses={
        200: {"content": {EventSourceResponse.media_type: {}}},
        204: {"description": "The run has finished, and no event follows `Last-Event-ID`"},
    },
)
async def stream_events(
    runtime: CurrentRuntime,
    caller: Caller,
    caller_again: CallerAgain,
    run_id: str,
    last_event_id: Annotated[str | None, Header(description="The `seq` to resume after.")] = None,
    wait: Annotated[float | None, Query(ge=0, description="End after so many seconds at most.")] = None,
) -> Response:
    """The trail as server-sent events, ending after `stop`. If it ends sooner, resume it."""
    after = _position(last_event_id, "Last-Event-ID is not the id of an event.")
    events, is_finished = await asyncio.to_thread(_read_on, runtime, caller, run_id, after)
    if is_finished and not events:
        return Response(status_code=204)  # which tells an EventSource not to reconnect

    def look() -> tuple[list[Event], bool]:
        return _read_on(runtime, caller_again(), run_id, after)

    async def chunks() -> AsyncIterator[bytes]:
        nonlocal after
        seconds = math.inf if wait is None else wait
        # The status has been sent. The client learns of a revoked token or an outage when it resumes.
        with suppress(SaysoError, *DatabaseUnavailable):
            async with looks(
                runtime, caller.tenant_id, run_id, look, seconds, every=_KEEP_ALIVE_SECONDS
            ) as findings:
                async for events, is_finished in findings:
                    yield b"".join(map(_encoded, events)) or KEEPALIVE_COMMENT
                    if is_finished:
                        return
                    after = events[-1].seq if events else after

    return EventSourceResponse(chunks(), headers=_UNBUFFERED)


def _read_on(runtime: Runtime, reader: Actor, run_id: str, after: int) -> tuple[list[Event], bool]:
    """Return the events after a position, up to `stop` at most, and whether the run has finished."""
    with runtime.ledger.read(reader.tenant_id) as tx:
        run = runs.require_unarchived(visible_run(tx, reader, run_id))
        events = runs.events_of(tx, run_id, after=after) if run.last_seq > after else []
    for count, event in enumerate(events, start=1):
        if event.type == EventType.STOP:
            return events[:count], True
    return events, run.finished


def _position(text: str | None, refusal: str) -> int:
    if text and not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise BadInput(refusal)
    return int(text or 0)


def _view(event: Event) -> EventView:
    return EventView(seq=event.seq, type=event.type, at=moment(event.at), hash=event.hash, **event.data)


def _encoded(event: Event) -> bytes:
    # In ASCII, since some clients also end a line at U+2028.
    data = _view(event).model_dump_json(ensure_ascii=True)
    return format_sse_event(data_str=data, event=event.type, id=str(event.seq))
