"""HTTP routes with which operators see calls, and settle those whose outcome is unknown."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, StrictBool

from sayso.db import Transaction, calls, contents, jobs, run_store
from sayso.db.actions import ActionType, record
from sayso.errors import Conflict
from sayso.jsondata import Json
from sayso.messages import Translator, translator_for
from sayso.models import Call, CallStatus, EventType, RunState, content_keys
from sayso.web.dependencies import CurrentRuntime, Listing, Operator, RequestedWindow
from sayso_workers.sources.base import Failed, Succeeded
from sayso_workers.writes import CONFLICT, close_write, overturn, rule_out_earlier

router = APIRouter(prefix="/v1/calls", tags=["calls"])


class CallView(BaseModel, val_temporal_unit="milliseconds"):
    id: str
    run_id: str
    tool: str
    source: str | None
    effect: str | None
    status: CallStatus
    arguments: Any
    idempotency_key: str | None
    attempts: int
    possibly_done: bool
    doubt: str | None
    created_at: datetime
    sent_at: datetime | None


class Resolution(BaseModel, extra="forbid"):
    happened: StrictBool
    result: Any = None


@router.get("")
def list_calls(
    runtime: CurrentRuntime, operator: Operator, window: RequestedWindow, status: CallStatus | None = None
) -> Listing[CallView]:
    """The tenant's calls, newest first. Those with the status `unknown` wait for an operator."""
    with runtime.ledger.read(operator.tenant_id) as tx:
        page = calls.page(tx, window, status=status)
        return Listing(items=_views(tx, page.items), next=page.next)


@router.post("/{call_id}/resolve")
def resolve_call(
    runtime: CurrentRuntime, operator: Operator, call_id: str, resolution: Resolution
) -> CallView:
    """Say whether a write with an unknown outcome took effect. Check in the real system first."""
    with runtime.ledger.write(operator.tenant_id) as tx:
        with run_store.locked(tx, calls.get(tx, call_id).run_id) as state:
            call = state.call(call_id)
            if call.status is not CallStatus.UNKNOWN and not (call.possibly_done and call.ended_at):
                raise Conflict(
                    f"The call is not in doubt, so nothing was changed. Its status is {call.status}."
                )
            say = translator_for(runtime.config, operator.tenant_id)
            if resolution.happened:
                _confirm(tx, state, call, resolution.result, say, operator.person)
            else:
                _rule_out(tx, state, call, say, operator.person)
        about = {"run": call.run_id, "call": call.id, "tool": call.tool, "happened": resolution.happened}
        record(tx, ActionType.CALL_RESOLVED, by=operator.person, **about)
        return _views(tx, [calls.get(tx, call_id)])[0]


def _confirm(
    tx: Transaction, state: RunState, call: Call, result: Json, say: Translator, operator: str
) -> None:
    if call.possibly_done:
        overturn(tx, state, call, result)
        about = {"call": call.id, "tool": call.tool, "resolved_by": operator}
        return state.record(EventType.TOOL_OBSERVATION, **about, status=CallStatus.SUCCEEDED)
    # The operator spoke of the earlier calls, if this one was never sent.
    earlier = [] if call.attempts else calls.possibly_done(tx, call.write_key or "")
    is_same = not earlier or any(first.proposal_key == call.proposal_key for first in earlier)
    return close_write(tx, state, call, Succeeded(result) if is_same else CONFLICT, say, resolved_by=operator)


def _rule_out(tx: Transaction, state: RunState, call: Call, say: Translator, operator: str) -> None:
    if call.possibly_done:
        state.move_call(call, call.status, possibly_done=False)
        return state.record(EventType.LOOKUP, call=call.id, answered=True, found=False, resolved_by=operator)
    if call.attempts or state.run.finished:
        # A worker that froze just before sending is unseen in the real system, and may yet wake.
        may_arrive = call.attempts > 0 and call.ended_at is None
        failure = Failed(
            "An operator checked, and found that the call did not take effect.", possibly_done=may_arrive
        )
        return close_write(tx, state, call, failure, say, resolved_by=operator)
    # It was never sent, and waited only to hear this.
    rule_out_earlier(tx, state, call)
    state.move_call(call, CallStatus.QUEUED)
    state.record(EventType.LOOKUP, call=call.id, answered=True, found=False, resolved_by=operator)
    jobs.remove(tx, call.task, call.id)
    return state.schedule(call.task, call.id)


def _views(tx: Transaction, shown: Sequence[Call]) -> list[CallView]:
    names = [content_keys.arguments(call.id) for call in shown]
    names += [content_keys.doubt(call.id, call.attempts) for call in shown]
    stored = contents.named(tx, {call.run_id for call in shown}, names)

    def view(call: Call) -> CallView:
        arguments = stored.get((call.run_id, content_keys.arguments(call.id)))
        doubt = stored.get((call.run_id, content_keys.doubt(call.id, call.attempts)))
        return CallView.model_validate(vars(call) | {"arguments": arguments, "doubt": doubt})

    return [view(call) for call in shown]
