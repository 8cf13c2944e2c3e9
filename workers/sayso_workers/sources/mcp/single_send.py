"""Lets the SDK choose and renew a token, but never lets it send a tool call twice.

A server may pass on a 401 from the system behind it, after the tool has begun. The tool worker tries a
read again by itself, and treats a write as possibly done.
"""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from time import monotonic

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthError

from sayso_workers.sources.base import Failed
from sayso_workers.sources.mcp.connection import HttpFault

_CHALLENGES = (401, 403)
_REJECTED_CALL = Failed(
    "The MCP server rejected the token (HTTP 401), so the call was not sent again.",
    transient=True,
    possibly_done=True,
)


class SingleSendAuth(httpx2.Auth):
    def __init__(self, credentials: httpx2.Auth) -> None:
        self._credentials = credentials

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        began, status = monotonic(), None
        is_call = json.loads(await request.aread() or b"{}").get("method") == "tools/call"
        try:
            async with aclosing(self._credentials.async_auth_flow(request)) as flow:
                request = await anext(flow)
                if "authorization" not in request.headers:
                    raise AuthorizationRequiredError  # the SDK would go on without a name
                while not (is_call and status):
                    response = yield request
                    if (status := response.status_code) not in _CHALLENGES:
                        return  # the transport judges it, and so learns of a session that has ended
                    request = await flow.asend(response)
        except StopAsyncIteration:
            return
        except OAuthError as error:
            explained = await self._note_refusal(error, began)
            if not (is_call and status == 401):
                raise explained from None
        if status == 401:
            raise HttpFault(_REJECTED_CALL)
        raise OAuthError("The token lacked a scope, and has been replaced")

    async def _note_refusal(self, error: OAuthError, began: float) -> OAuthError:
        """Return the error to report for a request that was begun at `began`."""
        return error
