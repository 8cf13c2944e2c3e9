"""Answers a refused form with the page that it was on, its error, and all that was typed.

Every form names its page in a hidden input. So a route only raises, and `at_field` says where to point.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote

from fastapi import Request, Response
from starlette.types import Message, Receive, Scope, Send

from sayso.errors import BadInput, Conflict, NotFound
from sayso.web.problems import explain
from sayso_orchestrator.console.guard import Visit
from sayso_orchestrator.console.sessions import ROOT

_REFUSALS = (BadInput, Conflict, NotFound)
_CONNECTION = ("type", "asgi", "http_version", "scheme", "server", "client", "root_path", "headers")


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    action: str
    """The path to which the form was sent."""
    field: str | None
    typed: Mapping[str, str]


def note_refusal(visit: Visit, error: Exception, field: str | None = None) -> Refusal:
    """Have the page that this request renders show the error."""
    state, action = visit.request.state, visit.request.scope["path"].removeprefix(ROOT)
    refusal = Refusal(*explain(error), action, field or getattr(state, "field", None), visit.form)
    state.refusal = refusal
    return refusal


@contextmanager
def at_field(visit: Visit, name: str) -> Iterator[None]:
    """Show a refusal that is raised inside beside the input with this name."""
    try:
        yield
    except _REFUSALS:
        visit.request.state.field = name
        raise


def address_of(visit: Visit) -> tuple[str, str]:
    """Return the path and query of the page that the visitor is on. A form may be sent to another path."""
    request = visit.request
    if visit.field("page").startswith("/"):
        path, _, query = visit.field("page").partition("?")
        return unquote(path), query
    return request.scope["path"].removeprefix(ROOT), request.url.query


def page_again(request: Request, error: Exception) -> Response | None:
    """Return the page that a refused form was on. None if this error is no such refusal."""
    visit = getattr(request.state, "visit", None)
    if visit is None or not isinstance(error, _REFUSALS) or not visit.field("page").startswith("/"):
        return None
    if isinstance(error, NotFound) and visit.tenant.language != "en":  # these are worded only in English
        error = NotFound(visit.say("page_not_found"))
    return _PageAgain(visit, note_refusal(visit, error))


class _PageAgain(Response):
    """Has the console answer a GET for the page, so that the page's own checks and queries apply."""

    def __init__(self, visit: Visit, refusal: Refusal) -> None:
        super().__init__()
        self._visit, self._refusal = visit, refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def no_body() -> Message:
            return {"type": "http.request"}

        path, query = address_of(self._visit)
        asked = {"method": "GET", "path": ROOT + path, "query_string": query.encode()}
        again = {name: scope[name] for name in _CONNECTION if name in scope} | asked
        await self._visit.request.app(again | {"state": {"refusal": self._refusal}}, no_body, send)
