"""What the clients send, and when they send it again. Nothing here does any input or output.

An exchange is a generator. It yields a request, and is sent the response or the transport's error; or it
yields the seconds to sleep. So `Client` and `AsyncClient` share all logic, and differ only in how they wait.
"""

import random
import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote
from uuid import uuid4

import httpx2

from sayso.client.replies import Call, Event, Run
from sayso.errors import RequestFailed

T = TypeVar("T")

# Below the minute after which most proxies give up on a response.
_WAIT_PER_REQUEST = 30
_GRACE_SECONDS = 15
_CONNECT_SECONDS = 5
_LONGEST_HOLD = 300
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_RETRY_AFTER = 0.25, 8, 60
_MAY_PASS = (429, 502, 503, 504)


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    timeout: httpx2.Timeout
    params: Mapping[str, float] = field(default_factory=dict)
    headers: Mapping[str, str | bytes] = field(default_factory=dict)
    json: Any = None


Outcome = httpx2.Response | httpx2.TransportError
Exchange = Generator[Request | float, Any, T]


class Exchanges:
    def __init__(self, retries: int) -> None:
        self.retries = retries

    def ask(
        self,
        text: str,
        agent: str | None,
        workflow: str | None,
        thread: str | None,
        files: Sequence[str],
        key: str | None,
        wait: float,
    ) -> Exchange[Run]:
        deadline = time.monotonic() + wait
        body = {"input": text, "agent": agent, "workflow": workflow, "thread": thread, "files": list(files)}
        # With a key, a request that is sent again gives the first one's run.
        headers = _key_header(key or str(uuid4()))
        started = yield from self._send(_waiting("POST", "v1/runs", deadline, headers=headers, json=body))
        run = yield from self._until_finished(Run.model_validate(started), deadline)
        if run.successor_id and run.stop_reason != "accepted":
            successor = yield from self.get_run(run.successor_id, 0)
            if successor.link == "fallback":
                return (yield from self._until_finished(successor, deadline))
        return run

    def get_run(self, run_id: str, wait: float) -> Exchange[Run]:
        deadline = time.monotonic() + wait
        while True:
            found = yield from self._send(_waiting("GET", _path("runs", run_id), deadline))
            if (run := Run.model_validate(found)).is_finished or time.monotonic() >= deadline:
                return run

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        session: str | None,
        key: str | None,
        wait: float | None,
    ) -> Exchange[Call]:
        """No key is made up: the server joins a repeated write to the first, unless its key is new."""
        body = {"tool": tool, "arguments": dict(arguments), "session": session}
        headers = _key_header(key) if key else {}
        deadline = time.monotonic() + (wait or 0)
        request = _waiting("POST", "v1/calls", deadline, headers=headers, json=body)
        if wait is None:  # the server holds it for the agent's `hold`
            request = Request("POST", "v1/calls", _timeout(_LONGEST_HOLD), headers=headers, json=body)
        call = Call.model_validate((yield from self._send(request)))
        if call.is_settled or call.id is None or (left := deadline - time.monotonic()) <= 0:
            return call
        call = yield from self.get_call(call.id, left)
        if call.status == "cleared":  # reading it gives no leave to run it, and proposing it again does
            again = _waiting("POST", "v1/calls", deadline, headers=headers, json=body)
            return Call.model_validate((yield from self._send(again)))
        return call

    def get_call(self, call_id: str, wait: float) -> Exchange[Call]:
        deadline = time.monotonic() + wait
        while True:
            found = yield from self._send(_waiting("GET", _path("calls", call_id), deadline))
            if (call := Call.model_validate(found)).is_settled or time.monotonic() >= deadline:
                return call

    def report(self, call_id: str, result: Any, failed: bool) -> Exchange[Call]:
        body = {"result": result, "failed": failed}
        request = Request("POST", f"{_path('calls', call_id)}/outcome", _timeout(0), json=body)
        return Call.model_validate((yield from self._send(request)))

    def _until_finished(self, run: Run, deadline: float) -> Exchange[Run]:
        if run.is_finished or (left := deadline - time.monotonic()) <= 0:
            return run
        return (yield from self.get_run(run.id, left))

    def _send(self, request: Request) -> Exchange[Any]:
        """Return the response's JSON. Every request here is safe to repeat."""
        failures = 0
        while True:
            outcome: Outcome = yield request
            if isinstance(outcome, httpx2.Response) and outcome.is_success:
                return _json_of(request, outcome)
            failures += 1
            yield _pause_after(request, outcome, failures, self.retries)


class Trail:
    """A reader's place in a run's stream of events, over any number of connections."""

    def __init__(self, run_id: str, after: int, retries: int) -> None:
        self._url = f"{_path('runs', run_id)}/stream"
        self._after = after
        self._retries = retries
        self._failures = 0
        self._has_stopped = False

    @property
    def request(self) -> Request:
        return Request("GET", self._url, _timeout(_WAIT_PER_REQUEST), {}, {"Last-Event-ID": str(self._after)})

    def has_events(self, response: httpx2.Response) -> bool:
        """Whether the response is a stream. If so, the server is back, and failures are counted anew."""
        if is_stream := response.headers.get("content-type", "").startswith("text/event-stream"):
            self._failures = 0
        return is_stream

    def read(self, data: str) -> Event:
        event = Event.model_validate_json(data)
        self._after, self._has_stopped = event.seq, event.type == "stop"
        return event

    def pause_after(self, outcome: Outcome) -> float | None:
        """Return the seconds until the next connection, or None if the trail has ended."""
        status = outcome.status_code if isinstance(outcome, httpx2.Response) else None
        if self._has_stopped or status == httpx2.codes.NO_CONTENT:
            return None
        if isinstance(outcome, httpx2.Response) and self.has_events(outcome):
            return _FIRST_PAUSE  # as when the server is restarted
        self._failures += 1
        return _pause_after(self.request, outcome, self._failures, self._retries)


def _path(kind: str, given_id: str) -> str:
    # A dot is escaped too, or an id of `..` would name another route.
    return f"v1/{kind}/{quote(given_id, safe='').replace('.', '%2E')}"


def _key_header(key: str) -> dict[str, bytes]:
    return {"Idempotency-Key": key.encode()}  # as text, a header may hold only ASCII


def _timeout(wait: float) -> httpx2.Timeout:
    return httpx2.Timeout(wait + _GRACE_SECONDS, connect=_CONNECT_SECONDS)


def _waiting(method: str, url: str, deadline: float, **parts: Any) -> Request:
    wait = min(max(deadline - time.monotonic(), 0), _WAIT_PER_REQUEST)
    return Request(method, url, _timeout(wait), {"wait": round(wait, 3)}, **parts)


def _pause_after(request: Request, outcome: Outcome, failures: int, retries: int) -> float:
    """Return the seconds until the next try. Raises `RequestFailed` if there is to be none."""
    # At random, so that the clients of a server that has restarted do not all return at once.
    pause = min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 10), _LONGEST_PAUSE) * random.uniform(0.75, 1)  # noqa: S311
    about = f"{request.method} /{request.url}"
    if isinstance(outcome, httpx2.TransportError):
        if isinstance(outcome, httpx2.LocalProtocolError):  # its text may quote the token
            raise RequestFailed(
                f"{about} cannot be sent: the token or the key has a bad character."
            ) from None
        if failures > retries or isinstance(outcome, httpx2.UnsupportedProtocol):
            raise RequestFailed(f"{about} got no answer: {outcome!r}") from outcome
        return pause
    if failures > retries or outcome.status_code not in _MAY_PASS:
        raise RequestFailed(f"{about} gave {outcome.status_code}: {_detail(outcome)}", outcome.status_code)
    asked = outcome.headers.get("retry-after", "")
    return max(pause, min(int(asked), _LONGEST_RETRY_AFTER)) if asked.isdecimal() else pause


def _json_of(request: Request, response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        message = f"{request.method} /{request.url} did not give JSON. Is this Sayso's address?"
        raise RequestFailed(message, response.status_code) from None


def _detail(response: httpx2.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, LookupError, TypeError):  # a proxy's own page
        return response.reason_phrase
