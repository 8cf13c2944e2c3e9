"""What routes take as parameters: the runtime, the authenticated caller, and the page of a list."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

from sayso.db import tokens
from sayso.db.paging import Window
from sayso.errors import Forbidden, Unauthenticated
from sayso.models import Actor, OutsideAgent
from sayso.runtime import Runtime

_bearer = HTTPBearer(auto_error=False, description="Make one with `sayso token create`.")
T = TypeVar("T")


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


CurrentRuntime = Annotated[Runtime, Depends(_runtime)]


def _secret_in(credentials: HTTPAuthorizationCredentials | None) -> str:
    if credentials is None:
        raise Unauthenticated("Send `Authorization: Bearer TOKEN`.")
    return credentials.credentials


async def _bearer_token(credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> str:
    return _secret_in(credentials)


BearerToken = Annotated[str, Depends(_bearer_token)]
"""The token as it was sent, for a route that checks it itself."""


def _holder_of(runtime: Runtime, secret: str) -> tuple[tokens.Token, Actor]:
    token = tokens.find_live(runtime.ledger, secret)
    if token is None or (actor := runtime.actor(token.tenant, token.person)) is None:
        raise Unauthenticated(
            "The token is unknown, expired or revoked, or its person is no longer configured."
        )
    return token, actor


def authenticate_agent(runtime: Runtime, secret: str) -> OutsideAgent:
    """Return the outside agent that holds this token. It blocks, so call it on a pool thread."""
    token, actor = _holder_of(runtime, secret)
    if token.agent is None:
        raise Forbidden("This needs an agent token. Make one with `sayso token create --agent NAME`.")
    tenant = runtime.config.tenants.get(token.tenant)
    if tenant is None or (settings := tenant.outside_agent(token.agent)) is None:
        raise Unauthenticated("The token's agent is no longer configured as an outside agent.")
    return OutsideAgent(actor, token.agent, token.id, settings.hold.total_seconds())


async def agent_caller(request: Request) -> OutsideAgent:
    secret = _secret_in(await _bearer(request))
    agent = await asyncio.to_thread(authenticate_agent, request.app.state.runtime, secret)
    request.state.tenant = agent.tenant_id  # for the log
    return agent


async def _documented_agent(request: Request, _token: BearerToken) -> OutsideAgent:
    return await agent_caller(request)


AgentCaller = Annotated[OutsideAgent, Depends(_documented_agent)]
"""It depends on the token, so that the API's reference shows that one is needed."""


def _caller(
    request: Request,
    runtime: CurrentRuntime,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Actor:
    token, actor = _holder_of(runtime, _secret_in(credentials))
    request.state.tenant = actor.tenant_id  # for the log
    if token.agent is not None:
        raise Forbidden("An agent token can only propose its agent's calls, and read their outcomes.")
    return actor


Caller = Annotated[Actor, Depends(_caller)]


async def _caller_again(
    request: Request,
    runtime: CurrentRuntime,
    credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Callable[[], Actor]:
    return partial(_caller, request, runtime, credentials)


CallerAgain = Annotated[Callable[[], Actor], Depends(_caller_again)]
"""Checks the token anew, for a request that has waited. It blocks, so call it on a pool thread."""


async def _operator(caller: Caller) -> Actor:
    caller.require_ops()
    return caller


Operator = Annotated[Actor, Depends(_operator)]


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


async def _window(
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> Window:
    return Window(limit, cursor)


RequestedWindow = Annotated[Window, Depends(_window)]
