"""Pausing and resuming a tenant or one of its tools, and the HTTP routes for it."""

from datetime import datetime

import structlog
from fastapi import APIRouter
from pydantic import BaseModel, Field

from sayso.db import pauses
from sayso.db.actions import ActionType, record
from sayso.errors import BadInput
from sayso.runtime import Runtime
from sayso.web.dependencies import CurrentRuntime, Listing, Operator

log = structlog.get_logger()
router = APIRouter(prefix="/v1", tags=["pauses"])


class Switch(BaseModel, extra="forbid"):
    tool: str | None = Field(default=None, min_length=1, description="Without it, the whole tenant.")


class PauseView(BaseModel, val_temporal_unit="milliseconds"):
    tool: str | None
    paused_by: str
    paused_at: datetime


def set_paused(runtime: Runtime, tenant_id: str, tool: str | None, *, paused: bool, by: str) -> None:
    known = runtime.config.tenants[tenant_id].tools
    with runtime.ledger.write(tenant_id) as tx:
        if tool is not None and tool not in known and tool not in [pause.tool for pause in pauses.all_of(tx)]:
            raise BadInput(f"There is no such tool. There are: {', '.join(known) or 'none'}.")
        if paused:
            pauses.pause(tx, tool, by)
        else:
            pauses.resume(tx, tool)
        record(tx, ActionType.PAUSED if paused else ActionType.RESUMED, by=by, tool=tool)
    log.info("paused" if paused else "resumed", tenant=tenant_id, tool=tool, by=by)


def paused_now(runtime: Runtime, tenant_id: str) -> list[PauseView]:
    with runtime.ledger.read(tenant_id) as tx:
        return [PauseView(**vars(pause)) for pause in pauses.all_of(tx)]


@router.get("/pauses")
def list_pauses(runtime: CurrentRuntime, operator: Operator) -> Listing[PauseView]:
    return Listing(items=paused_now(runtime, operator.tenant_id), next=None)


@router.post("/pause")
def pause(runtime: CurrentRuntime, operator: Operator, switch: Switch) -> Listing[PauseView]:
    """From now on no call is begun, nor for a whole tenant any step. The work waits, and is not lost."""
    set_paused(runtime, operator.tenant_id, switch.tool, paused=True, by=operator.person)
    return list_pauses(runtime, operator)


@router.post("/resume")
def resume(runtime: CurrentRuntime, operator: Operator, switch: Switch) -> Listing[PauseView]:
    """Lift exactly this pause. Resuming the tenant leaves its paused tools paused."""
    set_paused(runtime, operator.tenant_id, switch.tool, paused=False, by=operator.person)
    return list_pauses(runtime, operator)
