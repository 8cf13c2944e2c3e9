"""Socket Mode: Sayso connects out to Slack, and the same listeners get the payloads.

The SDK answers Slack's requests to reconnect. Any other loss of the socket, and any change to the
configuration, is met here with a new one.
"""

import logging
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from slack_bolt import BoltRequest, BoltResponse
from slack_bolt.adapter.socket_mode.builtin import SocketModeHandler
from slack_bolt.adapter.socket_mode.internals import build_headers, send_response
from slack_sdk.socket_mode.builtin import SocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from sayso.config.model import Slack
from sayso.config.values import expand
from sayso.runtime import Runtime
from sayso.slack.client import Failure
from sayso.times import backoff
from sayso_orchestrator.slack.app import bolt_app, dispatch

log = structlog.get_logger()

_WATCH_SECONDS = 0.25
# The SDK notices a dropped socket only when a ping fails.
_PING_SECONDS = 2
_STEADY_SECONDS = 30
_LEAVING_SECONDS = 5


@contextmanager
def socket_kept_open(runtime: Runtime) -> Iterator[None]:
    """Whenever the configuration has an app token. Slack being down does not stop the server."""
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
    handler = _Handler(runtime, slack, app_token)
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


class _Handler(SocketModeHandler):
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
        answer = dispatch(
            self._runtime,
            self._slack,
            lambda: BoltRequest(mode="socket_mode", body=req.payload, headers=build_headers(req)),
        )
        # Only a 200 is acknowledged, and Slack would send a malformed payload again to no purpose.
        send_response(client, req, BoltResponse(status=200) if answer.status == 400 else answer, began)


def _without_details(record: logging.LogRecord) -> bool:
    """The SDK's lines quote errors and frames, which may hold content."""
    record.msg, record.args = re.split(r"[:(]", str(record.msg))[0].strip(), ()
    record.levelno, record.levelname = logging.WARNING, "WARNING"
    return True


_sdk_log = logging.getLogger("slack_sdk.socket_mode")
_sdk_log.addFilter(_without_details)
