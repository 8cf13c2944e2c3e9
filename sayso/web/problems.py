"""Errors as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from sayso import errors
from sayso.db.engine import DatabaseUnavailable, cause
from sayso.jsondata import clean_text
from sayso.redaction import fault

log = structlog.get_logger()

MEDIA_TYPE = "application/problem+json"
_STATUSES: Mapping[type[Exception], int] = {
    errors.LimitExceeded: 413,
    errors.BacklogFull: 429,
    errors.BadInput: 422,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.SetupError: 503,
}
HANDLED = (*_STATUSES, *DatabaseUnavailable, RequestValidationError, HTTPException, Exception)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=clean_text(detail))
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse(body.model_dump(), status, headers or challenge, media_type=MEDIA_TYPE)


def answer_errors_with_problems(app: FastAPI) -> None:
    for kind in HANDLED:
        app.add_exception_handler(kind, _as_problem)


def explain(error: Exception) -> tuple[int, str]:
    """Its status, and what the caller may be told. What they may not is logged."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}" for each in error.errors()[:10]]
        return 422, "; ".join(faults)
    if isinstance(error, DatabaseUnavailable):
        log.warning("database unavailable", cause=cause(error))
        return 503, "The database is unavailable. Try again shortly."
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    log.error("request failed", fault=fault(error))
    return 500, "Something went wrong in Sayso. Its log has the place."


async def _as_problem(request: Request, error: Exception) -> JSONResponse:
    # The route's pattern, as a path or a query may hold content.
    route, tenant_id = (
        getattr(request.scope.get("route"), "path", None),
        getattr(request.state, "tenant", None),
    )
    with structlog.contextvars.bound_contextvars(tenant=tenant_id, route=route):
        status, detail = explain(error)
    if isinstance(error, DatabaseUnavailable):
        return problem(status, detail, {"Retry-After": "1"})
    if isinstance(error, errors.BacklogFull):
        return problem(status, detail, {"Retry-After": "30"})
    return problem(status, detail, error.headers if isinstance(error, HTTPException) else None)
