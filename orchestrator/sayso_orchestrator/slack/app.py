"""The Bolt app, and the HTTP route that Slack delivers to."""

from collections.abc import Callable
from functools import lru_cache

import structlog
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from slack_bolt import App, BoltRequest, BoltResponse
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError
from slack_sdk import WebClient
from slack_sdk.signature import SignatureVerifier

from sayso.config.model import Slack
from sayso.config.values import expand
from sayso.db import engine
from sayso.errors import NotFound
from sayso.redaction import fault
from sayso.runtime import Runtime
from sayso.slack.client import web_client
from sayso.slack.groups import GroupsUnavailable
from sayso.web.dependencies import CurrentRuntime
from sayso.web.problems import problem
from sayso_approvals.slack import listeners
from sayso_orchestrator.slack import corrections, payloads, questions

log = structlog.get_logger()
router = APIRouter(tags=["slack"])

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError)


@router.post("/slack/events")
async def receive_from_slack(runtime: CurrentRuntime, request: Request) -> Response:
    """Events, commands and interactions, signed by Slack."""
    if (slack := runtime.config.slack) is None:
        raise NotFound("Slack is not configured.")
    body, headers = await request.body(), dict(request.headers)
    if not _is_signed(slack, body, headers):
        return problem(401, "The signature is missing, wrong or stale.")
    answer = await run_in_threadpool(
        dispatch, runtime, slack, lambda: BoltRequest(body=body.decode(), headers={**headers})
    )
    return Response(answer.body, answer.status, answer.first_headers_without_set_cookie())


def _is_signed(slack: Slack, body: bytes, headers: dict[str, str]) -> bool:
    if not slack.signing_secret:
        return False
    try:
        return SignatureVerifier(expand(slack.signing_secret)).is_valid_request(body, headers)
    except (ValueError, TypeError, OverflowError):
        return False


def dispatch(runtime: Runtime, slack: Slack, read: Callable[[], BoltRequest]) -> BoltResponse:
    """Whichever way it came. When this returns a success, all that the payload asked for is stored."""
    try:
        delivery = read()
        payloads.check(delivery.body)
        return bolt_app(runtime, slack).dispatch(delivery)
    except _MALFORMED as error:  # Bolt reads the payload again to call its error handler, and can fail there
        return _answer_error(error)


@lru_cache(maxsize=2)
def bolt_app(runtime: Runtime, slack: Slack) -> App:
    client = web_client(slack)

    def authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
        # Bolt's own version calls Slack, so a question would be lost whenever Slack's API was slow.
        return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id, bot_token=client.token)

    app = App(
        name="sayso",
        authorize=authorize,
        # Listeners get a copy of this, with the token from `authorize`.
        client=WebClient(base_url=client.base_url, timeout=client.timeout, retry_handlers=[]),
        # By default Bolt acknowledges first, and a crash then loses the event.
        process_before_response=True,
        request_verification_enabled=False,  # the route does it, before anything is parsed
        raise_error_for_unhandled_request=True,
    )
    app.error(_answer_error)
    questions.listen(app, runtime)
    corrections.listen(app, runtime)
    listeners.listen(app, runtime)
    return app


def _answer_error(error: Exception) -> BoltResponse:
    if isinstance(error, BoltUnhandledRequestError):
        # Slack switches delivery off when too much of it fails.
        return BoltResponse(status=200)
    if isinstance(error, GroupsUnavailable):
        log.warning("could not tell who spoke; Slack will deliver an event again", cause=str(error))
        return BoltResponse(status=503)
    if isinstance(error, engine.DatabaseUnavailable):
        log.warning("database unavailable; Slack will deliver an event again", cause=engine.cause(error))
        return BoltResponse(status=503)
    if isinstance(error, _MALFORMED):
        cause = str(error) if isinstance(error, payloads.Malformed) else fault(error)
        log.warning("malformed payload from Slack", cause=cause)
        return BoltResponse(status=400, headers={"x-slack-no-retry": "1"})
    log.error("could not store what Slack sent; it will be delivered again", fault=fault(error))
    return BoltResponse(status=503)
