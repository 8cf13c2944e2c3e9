"""A call, as the outside agent that proposed it is shown it."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field

from sayso.config.model import Tenant
from sayso.db import Transaction, calls, contents, token_history
from sayso.errors import NotFound
from sayso.jsondata import Json, clean_text
from sayso.models import Call, CallStatus, OutsideAgent, content_keys
from sayso.results.selection import selected
from sayso.runtime import Runtime

_UNDER_WAY = "The call is under way."
_WAITS = {
    CallStatus.CHECKING: "The call needs an approval, which is being prepared. It has not been made.",
    CallStatus.PENDING: "The call is waiting for a person's approval. It has not been made.",
    CallStatus.FOLLOWING: "The same call is under way already, and this one will get its outcome.",
    CallStatus.HELD: "The call is held by a pause, a rate limit or a missing sign-in. It has not been made.",
    CallStatus.UNKNOWN: "The call was sent, and its outcome is not known yet. Do not send it again.",
    CallStatus.CLEARED: "The call is cleared for the client to run. Its outcome has not been reported.",
}
_ERASED = "Its content has been erased or archived."
_JOINED = "This repeats an earlier call, so nothing was done again. This is that call's outcome."


class CallView(BaseModel, title="OutsideCall"):
    id: str | None = Field(description="Null only for a call that was refused because the steps are spent.")
    run_id: str | None
    tool: str
    status: CallStatus
    result: Any = Field(default=None, description="The tool's result, if it `succeeded` or was `replayed`.")
    reason: str | None = Field(default=None, description="Why there is no result, or none yet.")
    note: str | None = Field(default=None, description="Sayso's own remark, as on an approver's edit.")
    joined: bool = Field(default=False, description="The request repeated an earlier one. This is that call.")
    arguments: dict[str, Any] | None = Field(
        default=None, description="For a `cleared` call: what the client is to run, after any edit."
    )
    may_run: bool = Field(default=False, description="The client may now run this `cleared` call, once.")

    @property
    def is_settled(self) -> bool:
        """Whether Sayso has done all that it will, so that there is nothing to wait for."""
        return not self.status.is_open or self.status is CallStatus.CLEARED


def read_call(runtime: Runtime, agent: OutsideAgent, call_id: str, *, joined: bool = False) -> CallView:
    tenant = runtime.config.tenants.get(agent.tenant_id) or Tenant()
    with runtime.ledger.read(agent.tenant_id) as tx:
        call = own_call(tx, agent, call_id)
        view = stored_view(tx, tenant, call, joined=joined)
    if may_show_a_secret(tenant, call):
        with runtime.ledger.write(agent.tenant_id) as tx:
            token_history.note_secret_fetched(tx, agent.token_id)
    return view


def may_show_a_secret(tenant: Tenant, call: Call) -> bool:
    """Whether this is a call of a `secret` tool that has run, so that its agent may know the outcome.

    A client has the result of its own tool before it reports that, and an error may quote a secret.
    """
    has_run = call.status.has_result or call.status in (CallStatus.FAILED, CallStatus.CLEARED)
    return has_run and call.tool in tenant.tools and tenant.tools[call.tool].secret


def own_call(tx: Transaction, agent: OutsideAgent, call_id: str) -> Call:
    call = calls.get(tx, clean_text(call_id))
    if call.token_id != agent.token_id:
        raise NotFound("There is no such call.")
    return call


def stored_view(tx: Transaction, tenant: Tenant, call: Call, *, joined: bool = False) -> CallView:
    is_cleared = call.status is CallStatus.CLEARED
    keys = [content_keys.arguments if is_cleared else content_keys.outcome, content_keys.edit_note]
    names = [key(call.id) for key in keys]
    stored = contents.named(tx, [call.run_id], names) if is_cleared or not call.status.is_open else {}
    return view_of(tenant, call, lambda name: stored.get((call.run_id, name)), joined=joined)


def view_of(
    tenant: Tenant, call: Call, content: Callable[[content_keys.Key[Any]], Json], *, joined: bool = False
) -> CallView:
    view = CallView(id=call.id, run_id=call.run_id, tool=call.tool, status=call.status, joined=joined)
    notes = [content(content_keys.edit_note(call.id))]
    if call.status.is_open:
        view.reason = _WAITS.get(call.status, _UNDER_WAY)
        if call.status is CallStatus.CLEARED:
            view.arguments = content(content_keys.arguments(call.id))
    elif (outcome := content(content_keys.outcome(call.id))) is None:
        view.reason = _ERASED
    else:
        notes += [outcome["note"], _JOINED if joined else None]
        if call.status.has_result:
            paths = tenant.tools[call.tool].select if call.tool in tenant.tools else None
            view.result = selected(outcome["result"], paths or ())
        else:
            view.reason = str(outcome["result"])
    view.note = "\n".join(filter(None, notes)) or None
    return view
