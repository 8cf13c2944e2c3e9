"""The Slack stand-in's HTTP side, with the faults that a test can ask for."""

import json
import threading
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.fakes import slack_files
from tests.fakes.slack_api import WebApi
from tests.fakes.slack_limits import Refusal
from tests.fakes.slack_socket import Sockets

RESPONSE_URL = "response_url"  # stands for the method, in calls and faults
_CALLS_A_MINUTE = {
    "usergroups.users.list": 20,
    "agents.sessions.setStatus": 50,
    **dict.fromkeys(["chat.update", "conversations.history", "conversations.replies"], 50),
    **dict.fromkeys(["views.open", "views.update", "views.publish", "users.info", "chat.postEphemeral"], 100),
}


@dataclass(frozen=True)
class Call:
    method: str
    arguments: dict
    error: str | None
    at: float  # by time.monotonic


@dataclass(frozen=True)
class Reply:
    body: dict
    status: int = 200
    retry_after: int | None = None


def failure(error, status=200, retry_after=None):
    return Reply({"ok": False, "error": error}, status, retry_after)


DROP = object()


class Stall:
    """Keeps one request waiting, before or after Slack acts on it, until the test lets it go."""

    def __init__(self, acted):
        self.acted = acted
        self.reached, self._released = threading.Event(), threading.Event()

    def release(self):
        self._released.set()

    def wait(self):
        self.reached.set()
        self._released.wait(120)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, slack):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.slack = slack
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = defaultdict(deque)
        self.stalls = defaultdict(deque)
        self.sockets = Sockets(slack, self.server_port)
        self._api = WebApi(slack, self.sockets)
        self._recent_calls = defaultdict(list)
        self._last_posts = {}
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True)
        self._thread.start()

    def close(self):
        self.shutdown()
        self.sockets.drop()
        self._thread.join()
        self.server_close()

    def answer(self, path, arguments, token):
        """The reply, or None to close the connection without one."""
        slack = self.slack
        folder, _, name = path.strip("/").partition("/")
        method = RESPONSE_URL if folder == "respond" else path.removeprefix("/api/")
        with slack.lock:
            stall = self.stalls[method].popleft() if self.stalls[method] else None
        if stall and not stall.acted:
            stall.wait()
        with slack.lock:
            fault = self._fault(method, arguments)
            reply = fault if isinstance(fault, Reply) else self._perform(method, name, arguments, token)
            slack.calls.append(Call(method, arguments, reply.body.get("error"), time.monotonic()))
        if stall and stall.acted:
            stall.wait()
        return None if fault is DROP else reply

    def _fault(self, method, arguments):
        if self.slack.down:
            return failure("service_unavailable", 503)
        if self.faults[method]:
            return self.faults[method].popleft()
        if method == "chat.postMessage" and self.slack.enforce_rate_limit:
            channel, now = arguments.get("channel"), time.monotonic()
            if channel in self._last_posts and now - self._last_posts[channel] < 1:
                return failure("ratelimited", 429, retry_after=1)
            self._last_posts[channel] = now
        if method in _CALLS_A_MINUTE and self.slack.enforce_rate_limit:
            now = time.monotonic()
            recent = self._recent_calls[method] = [at for at in self._recent_calls[method] if now - at < 60]
            if len(recent) >= _CALLS_A_MINUTE[method]:
                return failure("ratelimited", 429, retry_after=int(60 - (now - recent[0])) + 1)
            recent.append(now)
        return None

    def _perform(self, method, name, arguments, token):
        try:
            if method == RESPONSE_URL:
                return Reply({"ok": True, **self._api.respond(name, arguments)})
            return Reply({"ok": True, **self._api.call(method, arguments, token)})
        except Refusal as refusal:
            self.slack.violations.append(f"{method}: {refusal}")
            return failure(refusal.error, 404 if method == RESPONSE_URL else 200)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            self.slack.violations.append(f"{method}: arguments of the wrong shape ({error!r})")
            return failure("invalid_arguments")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        url = urlsplit(self.path)
        try:
            arguments = dict(parse_qsl(url.query)) | self._body()
        except (TypeError, ValueError):
            self.server.slack.violations.append(f"{url.path}: invalid_json")
            reply = failure("invalid_json")
        else:
            token = self.headers.get("Authorization", "").removeprefix("Bearer ") or arguments.get("token")
            reply = self.server.answer(url.path, arguments, token)
        if reply is not None:
            self._send(reply)

    def do_GET(self):
        if self.headers.get("Upgrade") == "websocket":
            self.server.sockets.serve(self)
        elif self.path.startswith(slack_files.PATH):
            self._send_file()
        else:
            self.do_POST()

    def log_message(self, *_):
        """Requests are recorded in `calls` instead."""

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        is_json = self.headers.get_content_type() == "application/json"
        return json.loads(body) if is_json and body else dict(parse_qsl(body))

    def _send_file(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, headers, body = slack_files.download(self.server.slack, self.path, token)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # the product hangs up on a file that is too large
            self.end_headers()
            self.wfile.write(body)

    def _send(self, reply):
        body = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("x-oauth-scopes", ",".join(self.server.slack.scopes))
        if reply.retry_after is not None:
            self.send_header("Retry-After", str(reply.retry_after))
        try:
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # tests kill the product in mid-request
