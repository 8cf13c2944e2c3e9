"""The HTTP+SSE transport, on the SDK's own server, behind a front that can misbehave."""

import asyncio
import json
from contextlib import ExitStack

import pytest
from mcp.server.mcpserver import MCPServer
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain
from sayso_workers.sources.mcp import connection, sse
from tests.integration.sources.remote import serving
from tests.integration.sources.support import call, site

NOT_ALLOWED = {"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "Not allowed"}}


def announcing(address):
    async def events():
        yield f"event: endpoint\ndata: {address}\n\n"
        await asyncio.Event().wait()

    return StreamingResponse(events(), media_type="text/event-stream")


class Older:
    """Its stream is at `/mcp`, so that nothing in the URL gives the transport away."""

    def __init__(self, on_post=None):
        self.on_post = on_post
        self.on_get = self.instead = None
        self.cuts_next_answer = False
        self.orders, self.credentials, self.streams = [], set(), 0
        server = MCPServer("older", log_level="CRITICAL")

        @server.tool()
        async def order(part: str) -> str:
            self.orders.append(part)
            if part == "cut":
                self.cuts_next_answer = True
            return part

        @server.tool()
        def text(size: int) -> str:
            return "x" * size

        self.sdk = server.sse_app(sse_path="/mcp")

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.sdk(scope, receive, send)
        request = Request(scope, receive)
        self.credentials.add(request.headers.get("authorization"))
        if request.method == "GET":
            return await self._stream(scope, receive, send)
        unread = [{"type": "http.request", "body": (body := await request.body())}]

        async def again():
            return unread.pop() if unread else await receive()

        answerer = self.sdk
        if request.url.path == "/mcp" and self.on_post:
            answerer = self.on_post()
        elif json.loads(body).get("method") == "tools/call" and self.instead:
            answerer, self.instead = self.instead, None
        return await answerer(scope, again, send)

    async def _stream(self, scope, receive, send):
        """After a cut the response is left unfinished, so the connection is dropped."""
        self.streams += 1
        cut = asyncio.Event()

        async def send_until_cut(message):
            if self.cuts_next_answer:
                self.cuts_next_answer = False
                cut.set()
            if not cut.is_set():
                await send(message)

        async def receive_until_cut():
            waits = [asyncio.create_task(receive()), asyncio.create_task(cut.wait())]
            try:
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
                return {"type": "http.disconnect"} if cut.is_set() else waits[0].result()
            finally:
                for waiting in waits:
                    waiting.cancel()

        await (self.on_get or self.sdk)(scope, receive_until_cut, send_until_cut)


@pytest.fixture
def connect(pool, tmp_path):
    with ExitStack() as running:

        def connect(remote):
            url = running.enter_context(serving(remote)).url
            source = {"mcp": {"url": url, "token": "the-bearer-token"}}
            return pool.get(site(tmp_path, source, result_bytes=200_000), "a", "erp")

        yield connect
        pool.close()


@pytest.mark.parametrize(
    "on_post",
    [
        None,
        lambda: Response(status_code=404),
        lambda: JSONResponse(NOT_ALLOWED, 405),
        lambda: announcing("/messages/"),
    ],
    ids=["405", "404", "an error with no id", "a stream for any method"],
)
def test_it_is_detected_however_the_server_meets_a_post(connect, on_post):
    remote = Older(on_post)
    assert call(connect(remote), "order", part="P-17") == Succeeded("P-17")
    assert (remote.orders, remote.credentials) == (["P-17"], {"Bearer the-bearer-token"})


def test_a_stream_that_breaks_during_a_write_is_unknown_and_the_next_call_reconnects(connect):
    erp = connect(remote := Older())
    assert call(erp, "order", part="cut", is_write=True) == Uncertain(
        "The MCP server stopped before it answered."
    )
    assert call(erp, "order", part="P-17") == Succeeded("P-17")
    assert (remote.orders, remote.streams) == (["cut", "P-17"], 2)


def test_a_refused_message_fails_only_its_own_call(connect, monkeypatch):
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 3600)
    erp = connect(remote := Older())
    for status, kind, possibly_done in [(503, Uncertain, True), (429, Failed, True), (404, Failed, False)]:
        remote.instead = Response(status_code=status)
        outcome = call(erp, "order", part="refused")
        assert (type(outcome), getattr(outcome, "possibly_done", True)) == (kind, possibly_done)
        assert call(erp, "order", part="P-17") == Succeeded("P-17")
    assert (remote.orders, remote.streams) == (["P-17"] * 3, 2)


def test_the_size_limit_is_for_each_answer_and_not_for_the_stream(connect):
    erp = connect(remote := Older())
    for _ in range(6):
        assert len(call(erp, "text", size=190_000).result) == 190_000
    assert remote.streams == 1
    assert isinstance(call(erp, "text", size=1_500_000), Uncertain)
    # A call that meets the stream as it closes is not sent, and its worker tries it again.
    first = call(erp, "text", size=1)
    is_unsent = isinstance(first, Failed) and first.transient and not first.possibly_done
    assert (call(erp, "text", size=1) if is_unsent else first) == Succeeded("x")


def test_messages_go_to_no_other_origin_and_a_wrong_url_names_both_attempts(connect, monkeypatch):
    remote = Older()
    with serving(Older()) as other, monkeypatch.context() as impatient:
        impatient.setattr(sse, "CONNECT_SECONDS", 0.5)
        remote.on_get = announcing(f"{other.origin}/messages/")
        erp = connect(remote)
        with pytest.raises(SourceUnavailable, match="no address for messages on its own origin"):
            erp.discover()
        assert other.credentials == set()
    remote.on_get = Response(status_code=404)
    with pytest.raises(SourceUnavailable, match=r"HTTP 405.*HTTP\+SSE was tried too.*HTTP 404"):
        erp.discover()
