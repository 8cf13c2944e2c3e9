"""`POST /v1/hooks/claude-code`: rules on the tools that a client runs itself, and records their outcomes.

A client runs the call when a hook answers with an error. So each refusal or fault is a 200 with `deny`.
"""

import asyncio
import json

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import AliasChoices, BaseModel, Field
from starlette.requests import ClientDisconnect

from sayso import jsondata
from sayso.config.model import Limits
from sayso.errors import BadInput, Forbidden, Unauthenticated
from sayso.jsondata import Json, JsonObject
from sayso.models import OutsideAgent
from sayso.runtime import Runtime
from sayso.web.dependencies import BearerToken, CurrentRuntime, authenticate_agent
from sayso.web.problems import explain, read_body
from sayso_orchestrator.outside import client_calls
from sayso_orchestrator.outside.holding import settled_and_taken
from sayso_orchestrator.outside.proposing import Proposal, propose
from sayso_orchestrator.outside.tools import client_tool_named
from sayso_orchestrator.outside.views import CallView

PATH = "/v1/hooks/claude-code"
router = APIRouter(tags=["calls"])

# Cursor begins the same names with a small letter.
_BEFORE, _SUCCESS, _FAILURE = "pretooluse", "posttooluse", "posttoolusefailure"
# A model words this caption anew on each try, so a retry that kept it would not join its approval.
_CAPTIONS = {"Bash": "description", "PowerShell": "description"}


class ToolEvent(BaseModel):
    """What a client sends before or after it runs a tool. Each second name is Cursor's."""

    hook_event_name: str
    session_id: str | None = Field(None, validation_alias=AliasChoices("session_id", "conversation_id"))
    tool_name: str
    tool_input: JsonObject
    tool_use_id: str | None = None
    tool_response: Json = Field(None, validation_alias=AliasChoices("tool_response", "tool_output"))
    error: Json = Field(None, validation_alias=AliasChoices("error", "error_message"))

    @property
    def arguments(self) -> JsonObject:
        caption = _CAPTIONS.get(self.tool_name)
        return {name: value for name, value in self.tool_input.items() if name != caption}


@router.post(
    PATH,
    response_class=Response,
    openapi_extra={
        "requestBody": {"content": {"application/json": {"schema": ToolEvent.model_json_schema()}}}
    },
    responses={200: {"description": "Empty for no objection, or else a `hookSpecificOutput`."}},
)
async def answer_hook(request: Request, runtime: CurrentRuntime, token: BearerToken) -> Response:
    """Takes Claude Code's hook input. Whatever is not allowed by the end of `hold` is answered `deny`."""
    try:
        agent = await asyncio.to_thread(authenticate_agent, runtime, token)
        limits = runtime.config.limits
        body = await read_body(request, limits.request_bytes + limits.result_bytes)
        event = await asyncio.to_thread(_tool_event, body, limits)
        if event is None:
            return Response()
        if event.hook_event_name.lower() == _BEFORE:
            return await _rule_on(request, runtime, agent, event)
        await asyncio.to_thread(_record_outcome, runtime, agent, event)
    except (Unauthenticated, Forbidden) as error:
        raise Unauthenticated(str(error)) from None
    except ClientDisconnect:
        return _denial("The request broke off.")
    except Exception as error:  # noqa: BLE001 - `explain` logs it
        return _denial(explain(error)[1])
    return Response()


def _tool_event(body: bytes, limits: Limits) -> ToolEvent | None:
    """Read a hook's input. Return None for an event that is not about running a tool."""
    try:
        fields = json.loads(body, object_pairs_hook=jsondata.without_duplicates)
        if str.lower(fields["hook_event_name"]) not in (_BEFORE, _SUCCESS, _FAILURE):
            return None
        event = ToolEvent.model_validate(fields)
    except (ValueError, RecursionError, KeyError, TypeError):
        needed = "`hook_event_name`, `tool_name` and `tool_input`"
        raise BadInput(f"The hook's input cannot be read. It must be a JSON object with {needed}.") from None
    # What a tool printed is left out: it is repaired when it is stored, never refused.
    for value in (event.tool_input, [event.tool_name, event.session_id, event.tool_use_id]):
        jsondata.check(value, limits.json_depth)
    return event


async def _rule_on(request: Request, runtime: Runtime, agent: OutsideAgent, event: ToolEvent) -> Response:
    tool = client_tool_named(runtime.config.tenants[agent.tenant_id], agent, event.tool_name)
    if tool is None:
        return _denial(f"{jsondata.shorten(event.tool_name)} is not among this agent's `client: true` tools.")
    call = await asyncio.to_thread(propose, runtime, agent, Proposal(tool, event.arguments, event.session_id))
    call = await settled_and_taken(request, runtime, agent, call, event.tool_use_id, agent.hold)
    if not call.may_run:
        return _denial(_reason(call))
    # Never `allow`, which would skip the user's own permissions.
    return Response() if call.arguments == event.arguments else _answer(updatedInput=call.arguments)


def _reason(call: CallView) -> str:
    reason = call.reason or f"The call is {call.status}."
    if call.is_settled:
        return reason
    return f"{reason} To wait longer, make exactly the same call again."


def _record_outcome(runtime: Runtime, agent: OutsideAgent, event: ToolEvent) -> None:
    """Close the call that this try was given. Cursor also reports denied tries, which were given none."""
    call_id = None
    if event.tool_use_id:
        call_id = client_calls.find_taken(runtime, agent, event.tool_use_id)
    elif tool := client_tool_named(runtime.config.tenants[agent.tenant_id], agent, event.tool_name):
        call_id = client_calls.find_cleared(runtime, agent, tool, event.arguments)
    if call_id:
        failed = event.hook_event_name.lower() == _FAILURE
        outcome = jsondata.clean(
            event.error if failed else event.tool_response, runtime.config.limits.json_depth
        )
        client_calls.report(runtime, agent, call_id, outcome, failed=failed)


def _denial(reason: str) -> Response:
    return _answer(
        permissionDecision="deny", permissionDecisionReason=jsondata.clean_text(f"Sayso: {reason}")
    )


def _answer(**fields: Json) -> Response:
    return JSONResponse({"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}})
