"""Receives what Slack sends, over HTTP or in Socket Mode, checks its shape, and passes it to the listeners.

In Socket Mode, Sayso connects out to Slack. The SDK answers Slack's requests to reconnect. After any
other loss of the socket, or a change to the configuration, this module opens a new one.
"""

import asyncio
import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial

import structlog
from fastapi import APIRouter, Request, Response
from slack_bolt import App, BoltRequest, BoltResponse
from slack_bolt.adapter.socket_mode.builtin import SocketModeHandler
from slack_bolt.adapter.socket_mode.internals import build_headers, send_response
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.error import BoltUnhandledRequestError
from slack_sdk import WebClient
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.builtin import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from sayso.config.model import Slack
from sayso.config.values import expand
from sayso.db import engine
from sayso.errors import NotFound
from sayso.jsondata import Json, is_clean
from sayso.redaction import fault
from sayso.runtime import Runtime
from sayso.slack.client import Failure, web_client
from sayso.slack.grid import PeopleUnavailable
from sayso.times import backoff
from sayso.web.dependencies import CurrentRuntime
from sayso.web.problems import problem
from sayso_approvals.slack.batch_listeners import listen as listen_to_batches
from sayso_approvals.slack.listeners import listen as listen_to_approvers
from sayso_orchestrator.slack import grants, listeners, stopping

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
    answer = await asyncio.to_thread(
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
    """Pass a payload to its listener. If this returns a success, all that it asked for is stored."""
    try:
        delivery = read()
        _check_shape(delivery.body)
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
    listeners.listen(app, runtime)
    listen_to_approvers(app, runtime)
    listen_to_batches(app, runtime)
    grants.listen(app, runtime)
    stopping.listen(app, runtime)
    return app


def _answer_error(error: Exception) -> BoltResponse:
    if isinstance(error, BoltUnhandledRequestError):
        # Slack switches delivery off when too much of it fails.
        return BoltResponse(status=200)
    if isinstance(error, _MALFORMED):
        cause = str(error) if isinstance(error, MalformedPayload) else fault(error)
        log.warning("malformed payload from Slack", cause=cause)
        return BoltResponse(status=400, headers={"x-slack-no-retry": "1"})
    if isinstance(error, PeopleUnavailable):
        log.warning("could not tell who spoke; Slack will deliver an event again", cause=str(error))
    elif isinstance(error, engine.DatabaseUnavailable):
        log.warning("database unavailable; Slack will deliver an event again", cause=engine.cause(error))
    else:
        log.error("could not store what Slack sent; it will be delivered again", fault=fault(error))
    return BoltResponse(status=503)


_ID = re.compile(r"[\w.-]{0,200}", re.ASCII)


class MalformedPayload(ValueError):
    """A payload has the wrong shape. The message names a field, and never quotes a value."""


def _is_id(value: Json) -> bool:
    return isinstance(value, str) and bool(_ID.fullmatch(value))


def _is_text(value: Json) -> bool:
    return isinstance(value, str)


def _is_our_own(value: Json) -> bool:
    """Check a value that Sayso put in a button or a view, and will look up in the database."""
    return isinstance(value, str) and is_clean(value)


_REQUIRED = {
    "url_verification": ["challenge"],
    "event_callback": ["team_id", "event.type"],
    "command": ["team_id", "user_id", "channel_id"],
    "block_actions": ["user.id", "actions.0.action_id"],
    "view_submission": ["user.id", "view.id", "view.type"],
    "app_mention": ["event.channel", "event.ts"],
    "message": ["event.channel"],
    "app_home_opened": ["event.user"],
    "agent_session_stopped": ["event.user", "event.channel", "event.thread_ts", "event.event_ts"],
}
_WHERE_PRESENT: dict[str, Callable[[Json], bool]] = {
    **dict.fromkeys(["type", "team_id", "user_id", "channel_id", "trigger_id"], _is_id),
    **dict.fromkeys(["team.id", "user.id", "user.team_id", "channel.id", "view.id"], _is_id),
    **dict.fromkeys(["authorizations.0.team_id", "authorizations.0.enterprise_id", "enterprise.id"], _is_id),
    **dict.fromkeys(["message.ts", "message.thread_ts"], _is_id),
    **{f"container.{name}": _is_id for name in ("channel_id", "message_ts", "thread_ts")},
    **dict.fromkeys(["challenge", "command", "text", "response_url", "event.type"], _is_text),
    **dict.fromkeys(["actions.0.action_id", "actions.0.value"], _is_our_own),
    **dict.fromkeys(["view.callback_id", "view.private_metadata"], _is_our_own),
}
# Other events use these names for whole objects.
_PEOPLES_EVENTS = ("app_mention", "message", "app_home_opened", "agent_session_stopped")
_IN_PEOPLES_EVENTS: dict[str, Callable[[Json], bool]] = {
    **{
        f"{message}.{name}": _is_id
        for message in ("event", "event.message")
        for name in ("user", "channel", "ts", "thread_ts", "event_ts", "team", "user_team")
    },
    **dict.fromkeys(["event.text", "event.message.text"], _is_text),
}


def _check_shape(body: Json) -> None:
    if not isinstance(body, dict) or not body.keys() & {"type", "command", "ssl_check"}:
        raise MalformedPayload("it is not an event, a command or an interaction")
    shapes = _WHERE_PRESENT | (_IN_PEOPLES_EVENTS if _at(body, "event.type") in _PEOPLES_EVENTS else {})
    for path, fits in shapes.items():
        if (value := _at(body, path)) is not None and not fits(value):
            raise MalformedPayload(f"{path} has the wrong form")
    kinds = ["command"] if "command" in body else [body.get("type"), _at(body, "event.type")]
    required = [path for kind in kinds for path in _REQUIRED.get(kind or "", ())]
    if body.get("type") == "block_actions" and _at(body, "view") is None:
        required.append("container.channel_id")
    for path in required:
        if not _at(body, path):
            raise MalformedPayload(f"{path} is missing")


def _at(value: Json, path: str) -> Json:
    for step in path.split("."):
        if value is None:
            break
        if step == "0" and isinstance(value, list):
            value = value[0] if value else None
        elif step != "0" and isinstance(value, dict):
            value = value.get(step)
        else:
            raise MalformedPayload(f"what should hold {path} has the wrong form")
    return value


_WATCH_SECONDS = 0.25
# The SDK notices a dropped socket only when a ping fails.
_PING_SECONDS = 2
_STEADY_SECONDS = 30
_LEAVING_SECONDS = 5


@contextmanager
def socket_kept_open(runtime: Runtime) -> Iterator[None]:
    """Keep a socket open while the configuration has an app token. An outage stops nothing."""
    leaving = threading.Event()
    keeper = threading.Thread(target=_keep_open, args=(runtime, leaving), name="socket-mode", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        leaving.set()
        keeper.join(_LEAVING_SECONDS)


def _keep_open(runtime: Runtime, leaving: threading.Event) -> None:
    slack, failures, next_try = None, 0, 0.0
    while not leaving.is_set():
        if (current := runtime.config.slack) != slack:
            slack, failures, next_try = current, 0, 0.0
        if slack and slack.app_token and time.monotonic() >= next_try:
            began = time.monotonic()
            try:
                _stay_connected(runtime, slack, expand(slack.app_token), leaving)
            except Exception as error:  # noqa: BLE001 - the thread has to outlive any one connection
                log.warning("no socket to Slack; trying again", cause=Failure.of(error).cause)
            failures = 1 if time.monotonic() - began > _STEADY_SECONDS else failures + 1
            next_try = time.monotonic() + backoff(failures, first=0.25, longest=30)
        leaving.wait(_WATCH_SECONDS)


def _stay_connected(runtime: Runtime, slack: Slack, app_token: str, leaving: threading.Event) -> None:
    handler = _SocketHandler(runtime, slack, app_token)
    try:
        handler.client.connect()
        if handler.is_alive:
            log.info("connected to Slack in Socket Mode")
        while runtime.config.slack == slack and not leaving.wait(_WATCH_SECONDS):
            if not handler.is_alive:
                raise ConnectionError
    finally:
        # Closing waits for the SDK's threads, which the next connection need not do.
        closing = threading.Thread(target=handler.client.close, name="socket-closing", daemon=True)
        closing.start()
        if leaving.is_set():
            closing.join()


class _SocketHandler(SocketModeHandler):
    def __init__(self, runtime: Runtime, slack: Slack, app_token: str) -> None:
        self._runtime, self._slack = runtime, slack
        super().__init__(
            bolt_app(runtime, slack),
            app_token,
            logger=_sdk_log,
            auto_reconnect_enabled=False,
            ping_interval=_PING_SECONDS,
            receive_buffer_size=65_536,
            concurrency=40,
        )

    @property
    def is_alive(self) -> bool:
        session = self.client.current_session
        return bool(session and session.is_active() and not session.consecutive_check_state_error_count)

    def handle(self, client: SocketModeClient, req: SocketModeRequest) -> None:  # type: ignore[override]
        began = time.time()
        read = partial(BoltRequest, mode="socket_mode", body=req.payload, headers=build_headers(req))
        answer = dispatch(self._runtime, self._slack, read)
        # Only a 200 is acknowledged, and Slack would send a malformed payload again to no purpose.
        send_response(client, req, BoltResponse(status=200) if answer.status == 400 else answer, began)


def _without_details(record: logging.LogRecord) -> bool:
    """Cut the SDK's log lines short, since they quote errors and frames, which may hold content."""
    record.msg, record.args = re.split(r"[:(]", str(record.msg))[0].strip(), ()
    record.levelno, record.levelname = logging.WARNING, "WARNING"
    return True


_sdk_log = logging.getLogger("slack_sdk.socket_mode")
_sdk_log.addFilter(_without_details)
