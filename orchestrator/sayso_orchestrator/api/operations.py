"""HTTP routes for operators: switch an agent to its fallback, and retry undelivered messages."""

from datetime import datetime
from typing import Literal

import structlog
from fastapi import APIRouter
from pydantic import BaseModel, Field

from sayso.db import agent_switches, outbox
from sayso.db.actions import ActionType, record
from sayso.errors import BadInput, NotFound
from sayso.runtime import Runtime
from sayso.times import moment, optional_moment
from sayso.web.dependencies import CurrentRuntime, Listing, Operator, RequestedWindow

log = structlog.get_logger()
fallbacks_router = APIRouter(prefix="/v1/fallbacks", tags=["fallbacks"])
messages_router = APIRouter(prefix="/v1/messages", tags=["messages"])


class FallbackView(BaseModel):
    agent: str
    workflow: str | None = Field(description="None if the fallback was removed while the agent was off.")
    switched_at: datetime | None = Field(description="Since then, the workflow takes the agent's questions.")
    switched_by: str | None = Field(description="None when the agent's own violations did it.")


def set_switched(runtime: Runtime, tenant_id: str, agent: str, *, switched: bool, by: str) -> None:
    agents = runtime.config.tenants[tenant_id].agents
    if agent not in agents:
        raise NotFound(f"There is no such agent. There are: {', '.join(agents) or 'none'}.")
    if switched and agents[agent].fallback is None:
        raise BadInput(f"The agent {agent} has no `fallback`. To hold all work instead, use `sayso pause`.")
    with runtime.ledger.write(tenant_id) as tx:
        if switched:
            agent_switches.switch(tx, agent, by)
        else:
            agent_switches.restore(tx, agent)
        record(tx, ActionType.FALLBACK_SWITCHED, by=by, agent=agent, switched=switched)
    log.info("agent switched off" if switched else "agent restored", tenant=tenant_id, agent=agent, by=by)


def fallbacks_now(runtime: Runtime, tenant_id: str) -> list[FallbackView]:
    with runtime.ledger.read(tenant_id) as tx:
        switches = agent_switches.switched(tx)
    return [
        FallbackView(
            agent=name,
            workflow=agent.fallback.workflow if agent.fallback else None,
            switched_at=optional_moment(switch.switched_at if switch else None),
            switched_by=switch.switched_by if switch else None,
        )
        for name, agent in runtime.config.tenants[tenant_id].agents.items()
        if (switch := switches.get(name)) or agent.fallback
    ]


@fallbacks_router.get("")
def list_fallbacks(runtime: CurrentRuntime, operator: Operator) -> Listing[FallbackView]:
    """Each agent that has a fallback, and whether it is switched to it."""
    return Listing(items=fallbacks_now(runtime, operator.tenant_id), next=None)


@fallbacks_router.post("/{agent}/switch")
def switch_to_fallback(runtime: CurrentRuntime, operator: Operator, agent: str) -> Listing[FallbackView]:
    """New questions go to the workflow, and the agent takes no handoffs. Its runs under way go on."""
    set_switched(runtime, operator.tenant_id, agent, switched=True, by=operator.person)
    return list_fallbacks(runtime, operator)


@fallbacks_router.post("/{agent}/restore")
def restore_agent(runtime: CurrentRuntime, operator: Operator, agent: str) -> Listing[FallbackView]:
    """The agent takes questions again, with its count of violations at zero."""
    set_switched(runtime, operator.tenant_id, agent, switched=False, by=operator.person)
    return list_fallbacks(runtime, operator)


class MessageView(BaseModel):
    """It leaves out the content, which may be meant for one person."""

    id: str
    kind: Literal["slack", "webhook"]
    key: str
    run_id: str | None
    channel: str = Field(description="For a webhook: its host, or the variable in its URL.")
    thread_ts: str | None
    cause: str | None
    failures: int
    retrying: bool
    created_at: datetime


@messages_router.get("")
def list_messages(
    runtime: CurrentRuntime,
    operator: Operator,
    window: RequestedWindow,
    status: Literal["undeliverable"] = "undeliverable",
) -> Listing[MessageView]:
    """Those that were given up, and those that keep failing, newest first."""
    with runtime.ledger.read(operator.tenant_id) as tx:
        page = outbox.undeliverable(tx, window)
    return Listing(items=[_view(message, retrying=message.owed) for message in page.items], next=page.next)


@messages_router.post("/{message_id}/retry")
def retry_message(runtime: CurrentRuntime, operator: Operator, message_id: str) -> MessageView:
    """Send it to the same address again. Mend the cause first."""
    with runtime.ledger.write(operator.tenant_id) as tx:
        return _view(outbox.retry(tx, message_id, by=operator.person), retrying=True)


@messages_router.post("/{message_id}/drop", status_code=204)
def drop_message(runtime: CurrentRuntime, operator: Operator, message_id: str) -> None:
    """Take one that was given up off the list, unsent."""
    with runtime.ledger.write(operator.tenant_id) as tx:
        outbox.drop(tx, message_id, by=operator.person)


def _view(message: outbox.Message, retrying: bool) -> MessageView:
    derived = {"cause": message.error, "retrying": retrying, "created_at": moment(message.created_at)}
    derived["kind"] = "webhook" if message.is_webhook else "slack"
    return MessageView.model_validate(vars(message) | vars(message.address) | derived)
