"""Answers errors as RFC 9457 problem details, and refuses bad requests before any route sees them."""

from collections.abc import Callable, Collection, Mapping
from http import HTTPStatus

import structlog
from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso import errors, jsondata
from sayso.config.model import Limits
from sayso.db.engine import DatabaseUnavailable, cause
from sayso.errors import BadInput, LimitExceeded
from sayso.redaction import fault

log = structlog.get_logger()

MEDIA_TYPE = "application/problem+json"
_FORM_BYTES = 2**16
_STATUSES: Mapping[type[Exception], int] = {
    errors.LimitExceeded: 413,
    errors.BacklogFull: 429,
    errors.BadInput: 422,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Archived: 410,
    errors.SetupError: 503,
}
HANDLED = (*_STATUSES, *DatabaseUnavailable, RequestValidationError, HTTPException, Exception)


class ProblemDetails(BaseModel, title="Problem"):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = ProblemDetails(title=HTTPStatus(status).phrase, status=status, detail=jsondata.clean_text(detail))
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse(body.model_dump(), status, headers or challenge, media_type=MEDIA_TYPE)


def explain(error: Exception) -> tuple[int, str]:
    """Return an error's HTTP status, and a message that is safe for the caller. Other details are logged."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, item['loc']))[:200]}: {item['msg']}" for item in error.errors()[:10]]
        return 422, "; ".join(faults)
    if isinstance(error, DatabaseUnavailable):
        log.warning("database unavailable", cause=cause(error))
        return 503, "The database is unavailable. Try again shortly."
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    log.error("request failed", fault=fault(error))
    return 500, "Something went wrong in Sayso. Its log has the place."


async def as_problem(request: Request, error: Exception) -> JSONResponse:
    # The route's pattern, as a path or a query may hold content.
    route = getattr(request.scope.get("route"), "path", None)
    tenant_id = getattr(request.state, "tenant", None)
    with structlog.contextvars.bound_contextvars(tenant=tenant_id, route=route):
        status, detail = explain(error)
    if isinstance(error, DatabaseUnavailable):
        return problem(status, detail, {"Retry-After": "1"})
    if isinstance(error, errors.BacklogFull):
        return problem(status, detail, {"Retry-After": "30"})
    return problem(status, detail, error.headers if isinstance(error, HTTPException) else None)


class Screening:
    """Refuses a request that is too large, or whose body is not plain JSON."""

    def __init__(
        self,
        app: ASGIApp,
        limits: Callable[[], Limits],
        uploads: Mapping[str, int],
        unscreened: Collection[str] = (),
    ) -> None:
        """`uploads` has the paths that take files, and how many. Their routes check the sender first.

        `unscreened` has the paths whose routes check their own bodies, as they word a refusal differently.
        """
        self._uploads = uploads
        self._unscreened = unscreened
        self._app = app
        self._limits = limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in self._unscreened:
            return await self._app(scope, receive, send)
        limits, headers = self._limits(), Headers(scope=scope)
        if scope["path"] in self._uploads and headers.get("content-type", "").startswith("multipart/"):
            most = self._uploads[scope["path"]] * limits.file_bytes + _FORM_BYTES + limits.question_bytes
            declared = headers.get("content-length", "")
            return await self._app(scope, _limited(receive, most, declared, limits), send)
        try:
            body = await read_body(Request(scope, receive), limits.request_bytes)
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


def _limited(receive: Receive, most: int, declared: str, limits: Limits) -> Receive:
    """Pass an upload on as it arrives. One that declares too many bytes is refused before the first."""
    refusal = LimitExceeded(f"A file may have at most {limits.file_bytes} bytes (limits.file_bytes).")
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        if declared.isdecimal() and int(declared) > most:
            raise refusal
        message = await receive()
        if (received := received + len(message.get("body", b""))) > most:
            raise refusal
        if message["type"] == "http.disconnect":
            raise BadInput("The upload broke off.")
        return message

    return receive_within_limit


async def read_body(request: Request, most: int) -> bytes:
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
