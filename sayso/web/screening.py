"""Refuses a request that is too large or not plain JSON, before any route sees it."""

from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso import jsondata
from sayso.config.model import Limits
from sayso.errors import BadInput, LimitExceeded
from sayso.web.problems import problem


class Screening:
    def __init__(self, app: ASGIApp, limits: Callable[[], Limits]) -> None:
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limits = self._limits()
        try:
            body = await _read_body(Request(scope, receive), limits.request_bytes)
        except LimitExceeded as error:
            return await problem(413, str(error))(scope, receive, send)
        except ClientDisconnect:
            return None
        try:
            _check(scope, body, limits)
        except BadInput as error:
            return await problem(400, str(error))(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


async def _read_body(request: Request, most: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise LimitExceeded(f"The request's body is larger than {most} bytes (limits.request_bytes).")
    return bytes(body)


def _check(scope: Scope, body: bytes, limits: Limits) -> None:
    if not jsondata.is_clean(scope["path"]) or b"%00" in scope["query_string"]:
        raise BadInput("The URL may not hold a NUL.")
    if body and scope["path"].startswith("/v1/"):
        jsondata.parse(body, limits.json_depth)
        # `curl -d` calls its body a form. With no cookies in play, that is safe to overrule.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
