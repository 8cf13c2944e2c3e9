"""The route by which another system's webhook starts a run.

The question stays as it is configured, braces and all. The payload's values travel beside it as an
attachment, so they are untrusted, vouch for nothing and select no workflow.
"""

import hmac
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import structlog
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

from sayso import jsondata
from sayso.config.automations import Trigger
from sayso.config.model import Config
from sayso.config.values import expand
from sayso.db import Transaction, automations
from sayso.errors import BadInput, Conflict, LimitExceeded, SetupError, Unauthenticated
from sayso.jsondata import Json, JsonObject
from sayso.models import Attachment, Run, RunStatus
from sayso.paths import EVERY, MISSING, PLACEHOLDER, split_path, values_at
from sayso.web.dependencies import CurrentRuntime
from sayso_orchestrator.automations.asking import asker_of, question_of
from sayso_orchestrator.runs import creation
from sayso_orchestrator.runs.start import start_run

log = structlog.get_logger()
router = APIRouter(prefix="/v1/triggers", tags=["triggers"])

_ANY_JSON = {"requestBody": {"required": True, "content": {"application/json": {"schema": {}}}}}


class TriggeredRun(BaseModel):
    """It has no answer, since a trigger's secret gives no right to read one."""

    id: str
    status: RunStatus


async def _body(request: Request) -> bytes:
    """Return the bytes that were signed. `Screening` has already bounded them."""
    return await request.body()


@router.post(
    "/{tenant}/{name}",
    status_code=201,
    responses={200: {"model": TriggeredRun, "description": "The key's first run"}},
    openapi_extra={**_ANY_JSON, "security": [{"HTTPBearer": []}]},
)
def fire_trigger(
    runtime: CurrentRuntime,
    tenant: str,
    name: str,
    body: Annotated[bytes, Depends(_body)],
    request: Request,
    response: Response,
) -> TriggeredRun:
    """Start a trigger's run. Give its secret as a bearer token, or as a Standard Webhooks signature."""
    config = runtime.config
    trigger = config.tenants[tenant].triggers.get(name) if tenant in config.tenants else None
    if trigger is None or not _has_secret(trigger, body, request.headers):
        raise Unauthenticated("There is no such trigger, or the secret or the signature is wrong.")
    request.state.tenant = tenant  # for the log
    payload = jsondata.parse(body, config.limits.json_depth)
    key = _key_of(trigger, payload, request.headers)
    filled = _filled(trigger.input, payload, config.limits.question_bytes)

    def note_run(tx: Transaction, run: Run) -> None:
        state = automations.lock(tx, "trigger", name)
        if state.paused_by:
            raise Conflict("This trigger is paused.")
        automations.save(tx, replace(state, last_run_id=run.id))

    question = replace(
        question_of(config.tenants[tenant], trigger), request_key=key and f"trigger/{name}/{key}"
    )
    if PLACEHOLDER.search(trigger.input):
        question = replace(
            question,
            attachments=[Attachment("trigger", f"{name}: the question, with its braces filled in", filled)],
            untyped_arguments=_workflow_arguments(config, tenant, trigger, filled),
        )
    question = replace(question, repeat_may_differ=True, before_storing=note_run)
    run, is_new = start_run(runtime, asker_of(runtime, tenant, trigger), question)
    response.status_code = 201 if is_new else 200
    return TriggeredRun(id=run.id, status=run.status)


def _has_secret(trigger: Trigger, body: bytes, headers: Mapping[str, str]) -> bool:
    try:
        secret = expand(trigger.secret)
    except SetupError as error:
        # The caller is unknown, so only the log may say that the trigger exists.
        log.warning("a trigger has no secret", cause=str(error))
        return False
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(token.encode("latin-1"), secret.encode()):
        return True
    # A secret that is not base64 raises ValueError, and can only be a bearer token.
    with suppress(WebhookVerificationError, EmptyWebhookSecretError, ValueError):
        Webhook(secret).verify(body, dict(headers), json_parse=False)
        return True
    return False


def _key_of(trigger: Trigger, payload: Json, headers: Mapping[str, str]) -> str | None:
    """Without `key`, the signed id of the message keeps a copy of a request from starting a second run."""
    if trigger.key is None:
        return headers.get("webhook-id") or None
    if (value := _value_at(payload, trigger.key)) in (None, "", [], {}):
        raise BadInput(f"The payload's `{trigger.key}` is empty.")
    return jsondata.readable(value)


def _filled(template: str, payload: Json, most: int) -> str:
    text = PLACEHOLDER.sub(lambda path: jsondata.readable(_value_at(payload, path[1])), template)
    if jsondata.byte_size(text) > most:
        raise LimitExceeded(f"The payload makes the input larger than {most} bytes (limits.question_bytes).")
    return text


def _value_at(payload: Json, path: str) -> Json:
    values = values_at(payload, path)
    if any(value is MISSING for value in values):
        raise BadInput(f"The payload has no `{path}`.")
    return values if EVERY in split_path(path) else values[0]


def _workflow_arguments(config: Config, tenant_id: str, trigger: Trigger, filled: str) -> JsonObject:
    """Capture arguments for the workflow that the configuration alone has chosen, if it chose one."""
    route = creation.route_for(
        config, tenant_id, trigger.input, agent=trigger.agent, workflow=trigger.workflow
    )
    if route.is_agent or not (patterns := config.tenants[tenant_id].workflows[route.name].match):
        return {}
    if (arguments := creation.captured(patterns, filled)) is None:
        raise BadInput(f"With this payload, the input fits no pattern of the workflow {route.name}.")
    return arguments
