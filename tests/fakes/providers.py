"""A strict stand-in, on loopback, for the APIs of OpenAI, Anthropic, Bedrock and Google.

with Provider() as provider:
    config["models"] = {"main": provider.model_config()}
    provider.script(call("read_order", {"order_id": "742"}), say("It waits for a part."))
    ...
    assert not provider.violations

A request for a run's intent is kept apart from the turns: see `intend` and `intent_requests`.
"""

import json
import re
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.fakes.providers_clouds import cloud_error, read_cloud_request
from tests.fakes.providers_replies import Failure, Hang, call, calls, cut_off, fail, hang, refuse, say
from tests.fakes.providers_requests import Request, read_request
from tests.fakes.providers_responses import error_response, event_stream, json_response

__all__ = ["Provider", "Request", "call", "calls", "cut_off", "fail", "hang", "refuse", "say"]

_ROUTES = {
    r"(/openai)?/v1/chat/completions": "chat",
    r"/v1/responses": "responses",
    r"/v1/messages": "anthropic",
    r"/model/[^/]+/converse": "bedrock",
    r"/v1beta/models/[^/]+:generateContent": "google",
    r"/v1beta1(/projects/[^/]+/locations/[^/]+)?/publishers/google/models/[^/]+:generateContent": "google",
}
_CLOUDS = ("bedrock", "google")
_KEY_HEADERS = {"anthropic": "x-api-key", "google": "x-goog-api-key"}
_SIGNED_FOR_BEDROCK = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d{8}/[^/]+/bedrock/aws4_request, .*")
_TICK = 0.02


class Provider:
    def __init__(self, api_key="sk-stand-in-5ecret"):
        self.api_key = api_key
        self.requests = []
        self.violations = []
        self.respond = lambda request: fail(400, message="The stand-in has no script.")
        self.intent_requests = []
        self.respond_to_intent = lambda request: fail(400, message="The stand-in has no intent.")
        self._arrival = threading.Condition()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(_TICK,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.close()

    def model_config(self, name="openai-chat:stand-in"):
        return {
            "name": name,
            "base_url": f"{self.url}/v1" if name.startswith(("openai", "ollama", "openrouter")) else self.url,
            "api_key": self.api_key,
            "price": {"input": 3, "output": 15},
        }

    def script(self, *replies):
        """Give these replies in order. The last one repeats."""
        upcoming = iter(replies)
        self.respond = lambda request: next(upcoming, replies[-1])

    def intend(self, *writes):
        """Answer every request for an intent with these entries."""
        self.respond_to_intent = lambda request: call("record_intent", {"writes": writes})

    def wait_for_requests(self, count, timeout=30):
        with self._arrival:
            arrived = self._arrival.wait_for(lambda: len(self.requests) >= count, timeout)
        assert arrived, f"the model got {len(self.requests)} of {count} requests"

    def reply_to(self, request):
        is_for_intent = "record_intent" in request.tool_names
        with self._arrival:
            (self.intent_requests if is_for_intent else self.requests).append(request)
            self._arrival.notify_all()
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        key = request.headers.get(_KEY_HEADERS.get(request.api), key)
        if signed := _SIGNED_FOR_BEDROCK.fullmatch(key):
            key = signed[1]
        if key != self.api_key:
            self.violations.append("wrong API key")
            return fail(401, "invalid_api_key", message=f"Incorrect API key provided: {key}.")
        if request.faults:
            self.violations.extend(request.faults)
            return fail(400, message="; ".join(request.faults))
        return (self.respond_to_intent if is_for_intent else self.respond)(request)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, provider):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider = provider
        self.closing = threading.Event()
        self.connections = set()

    def close(self):
        self.closing.set()
        self.shutdown()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError):  # a client that gave up, or was killed
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers["content-length"])
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionResetError
        provider = self.server.provider
        path = urlsplit(self.path).path
        if path == "/token" and "assertion" in parse_qs(raw.decode()):  # for Google's service accounts
            self._send(200, json.dumps({"access_token": provider.api_key, "expires_in": 3600}))
            return
        api = next((api for route, api in _ROUTES.items() if re.fullmatch(route, path)), None)
        if api is None:
            provider.violations.append(f"no such route: {self.path}")
            self._send_failure(api, fail(404))
            return
        try:
            headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
            request = (read_cloud_request if api in _CLOUDS else read_request)(api, json.loads(raw), headers)
            request.path = path
            reply = provider.reply_to(request)
        except Exception as error:  # noqa: BLE001 - on this thread, no test would see it
            provider.violations.append(f"the request could not be answered: {error!r}")
            reply = fail(400)
        if isinstance(reply, Hang):
            reply = self._wait(reply)
        if reply is None:
            self.close_connection = True
        elif isinstance(reply, Failure):
            self._send_failure(api, reply)
        elif request.body.get("stream"):
            self._send(200, event_stream(request, reply), {"content-type": "text/event-stream"})
        else:
            self._send(200, json.dumps(json_response(request, reply)))

    def _wait(self, delay):
        if delay.drip:
            self._send(200, "", {"content-length": "1000000"})
        while not (delay.event or self.server.closing).wait(_TICK):
            if self.server.closing.is_set():
                break
            if delay.drip:
                self.wfile.write(b"\n")
        return None if delay.drip or self.server.closing.is_set() else delay.then

    def _send_failure(self, api, failure):
        status, body = error_response(api, failure)
        headers = {} if failure.retry_after is None else {"retry-after": str(failure.retry_after)}
        if api in _CLOUDS:
            body, error_headers = cloud_error(api, failure)
            headers |= error_headers
        self._send(status, json.dumps(body), headers)

    def _send(self, status, text, headers=None):
        payload = text.encode()
        defaults = {"content-type": "application/json", "content-length": str(len(payload))}
        self.send_response(status)
        for name, value in (defaults | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)
