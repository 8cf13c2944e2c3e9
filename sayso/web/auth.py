"""Who is calling. The tenant and the person come from the token alone."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sayso.db import tokens
from sayso.errors import Unauthenticated
from sayso.models.run import Actor
from sayso.runtime import Runtime

_bearer = HTTPBearer(auto_error=False, description="Make one with `sayso token create`.")


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


CurrentRuntime = Annotated[Runtime, Depends(_runtime)]


def _caller(
    request: Request,
    runtime: CurrentRuntime,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Actor:
    if credentials is None:
        raise Unauthenticated("Send `Authorization: Bearer TOKEN`.")
    with runtime.ledger.across_tenants() as connection:
        token = tokens.find_live(connection, credentials.credentials)
    if token is None or (actor := runtime.actor(token.tenant, token.person)) is None:
        raise Unauthenticated("The token is unknown or revoked, or its person is no longer configured.")
    request.state.tenant = actor.tenant_id  # for the log
    return actor


Caller = Annotated[Actor, Depends(_caller)]


async def _operator(caller: Caller) -> Actor:
    caller.require_ops()
    return caller


Operator = Annotated[Actor, Depends(_operator)]
