"""HTTP routes with which operators see calls, and settle those whose outcome is unknown."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, StrictBool

from sayso.db import calls, contents, jobs
from sayso.db.actions import ActionType, record
from sayso.db.change import RunChange, changing_call
from sayso.db.scope import Transaction
from sayso.errors import Conflict
from sayso.jsondata import Json
from sayso.messages import Translator, translator_for
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.event import EventType
from sayso.models.states import CallStatus
from sayso.times import moment, optional_moment
from sayso.web.auth import CurrentRuntime, Operator
from sayso.web.listing import AskedWindow, Listing
from sayso_workers.repeats import CONFLICT
from sayso_workers.settling import close_write
from sayso_workers.sources.base import Failed, Succeeded

router = APIRouter(prefix="/v1/calls", tags=["calls"])


class CallView(BaseModel):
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


class Resolution(BaseModel):
    model_config = ConfigDict(extra="forbid")

    happened: StrictBool
    result: Any = None


@router.get("")
def list_calls(
    runtime: CurrentRuntime, operator: Operator, window: AskedWindow, status: CallStatus | None = None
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
        with changing_call(tx, calls.get(tx, call_id)) as (change, call):
            if call.status is not CallStatus.UNKNOWN and not (call.possibly_done and call.ended_at):
                raise Conflict(f"Only an unknown call can be resolved, and this one is {call.status}.")
            say = translator_for(runtime.config, operator.tenant_id)
            if resolution.happened:
                _confirm(change, call, resolution.result, say, operator.person)
            else:
                _rule_out(change, call, say, operator.person)
        about = {"run": call.run_id, "call": call.id, "tool": call.tool, "happened": resolution.happened}
        record(tx, ActionType.CALL_RESOLVED, by=operator.person, **about)
        return _views(tx, [calls.get(tx, call_id)])[0]


def _confirm(change: RunChange, call: Call, result: Json, say: Translator, operator: str) -> None:
    if call.possibly_done:
        change.overturn(call, result)
        about = {"call": call.id, "tool": call.tool, "resolved_by": operator}
        return change.record(EventType.TOOL_OBSERVATION, **about, status=CallStatus.SUCCEEDED)
    # The operator spoke of the earlier calls, if this one was never sent.
    earlier = [] if call.attempts else calls.possibly_done(change.tx, call.write_key or "")
    is_same = not earlier or any(first.proposal_key == call.proposal_key for first in earlier)
    return close_write(change, call, Succeeded(result) if is_same else CONFLICT, say, resolved_by=operator)


def _rule_out(change: RunChange, call: Call, say: Translator, operator: str) -> None:
    if call.possibly_done:
        change.move_call(call, call.status, possibly_done=False)
        return change.record(EventType.LOOKUP, call=call.id, answered=True, found=False, resolved_by=operator)
    if call.attempts or change.run.finished:
        # A worker that froze just before sending is unseen in the real system, and may yet wake.
        may_arrive = call.attempts > 0 and call.ended_at is None
        failure = Failed(
            "An operator checked, and found that the call did not take effect.", possibly_done=may_arrive
        )
        return close_write(change, call, failure, say, resolved_by=operator)
    # It was never sent, and waited only to hear this.
    calls.rule_out(change.tx, call.write_key or "")
    change.move_call(call, CallStatus.QUEUED)
    change.record(EventType.LOOKUP, call=call.id, answered=True, found=False, resolved_by=operator)
    jobs.remove(change.tx, call.task, call.id)
    return jobs.schedule(change.tx, call.task, call.id)


def _views(tx: Transaction, shown: Sequence[Call]) -> list[CallView]:
    names = [content_keys.arguments(call.id) for call in shown]
    names += [content_keys.doubt(call.id, call.attempts) for call in shown]
    stored = contents.named(tx, {call.run_id for call in shown}, names)
    return [
        CallView(
            id=call.id,
            run_id=call.run_id,
            tool=call.tool,
            source=call.source,
            effect=call.effect,
            status=call.status,
            arguments=stored.get((call.run_id, content_keys.arguments(call.id))),
            idempotency_key=call.idempotency_key,
            attempts=call.attempts,
            possibly_done=call.possibly_done,
            doubt=stored.get((call.run_id, content_keys.doubt(call.id, call.attempts))),
            created_at=moment(call.created_at),
            sent_at=optional_moment(call.sent_at),
        )
        for call in shown
    ]
