import asyncio
import gzip
import socket
from contextlib import aclosing, nullcontext
from queue import SimpleQueue

import httpx2
import pytest
from mcp.client.oauth import OAuthError
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse

from sayso.config.tools import McpServer
from sayso.redaction import MARK
from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain
from sayso_workers.sources.mcp import connection
from sayso_workers.sources.mcp.http import Endpoint
from tests.integration.sources.remote import CLIENT, Remote, serving
from tests.integration.sources.support import call

ORDERED = Succeeded("Ordered P-17.")


@pytest.fixture(params=["current", "older"])
def remote(request, start):
    return start(older=request.param == "older")


def order(erp, **options):
    return call(erp, "order", part="P-17", **options)


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize("json_response", [False, True])
def test_both_revisions_are_listed_page_by_page_and_called(start, connect, older, json_response):
    remote = start(older=older, json_response=json_response)
    erp = connect(remote.url)
    assert [offer.name for offer in erp.discover()] == ["order", "whoami"]
    assert len(remote.methods("tools/list")) == 2
    assert order(erp) == ORDERED
    assert bool(remote.methods("initialize")) == older


def test_the_token_and_headers_are_sent_and_never_come_back(remote, connect, monkeypatch):
    monkeypatch.setenv("ERP_TOKEN", "the-bearer-token")
    remote.tokens = ["the-bearer-token"]
    erp = connect(remote.url, token="${ERP_TOKEN}", headers={"X-Site": "17"})
    assert call(erp, "whoami") == Succeeded(f"Bearer {MARK}")
    assert all(each["headers"]["x-site"] == "17" for each in remote.requests)
    remote.tokens = []
    with pytest.raises(SourceUnavailable, match="rejected the access token"):
        connect(remote.url, token="${ERP_TOKEN}").discover()
    with pytest.raises(SourceUnavailable, match="HTTP 401"):
        connect(remote.url).discover()


def test_client_credentials_are_renewed_after_a_401_and_the_call_runs_once(remote, connect, monkeypatch):
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 0)  # so the listing meets the 401
    remote.tokens = []
    erp = connect(remote.url, oauth=CLIENT)
    assert call(erp, "whoami") == Succeeded(f"Bearer {MARK}")
    assert (remote.issued[0]["resource"], remote.issued[0]["scope"]) == ([remote.url], ["orders"])
    remote.tokens = []
    assert order(erp) == ORDERED
    assert (remote.orders, len(remote.issued)) == (["P-17"], 2)


@pytest.mark.parametrize("credentials", [{"oauth": CLIENT}, {"token": "the-bearer-token"}, {}])
def test_a_call_that_is_answered_with_401_is_possibly_done_and_not_sent_again(remote, connect, credentials):
    erp = connect(remote.url, **credentials)
    remote.instead = Response(status_code=401, headers={"www-authenticate": 'Bearer error="invalid_token"'})
    outcome = order(erp)
    assert (type(outcome), outcome.possibly_done, "HTTP 401" in outcome.message) == (Failed, True, True)
    assert len(remote.methods("tools/call")) == 1
    assert order(erp) == ORDERED
    assert len(remote.issued) == (2 if "oauth" in credentials else 0)


def test_the_client_secret_goes_only_to_the_configured_issuer(start, connect):
    remote, other = start(), start()
    remote.tokens, remote.token_endpoint = [], f"{other.origin}/token"
    assert "not the issuer's origin" in order(connect(remote.url, oauth=CLIENT)).message
    assert other.requests == []
    remote.tokens = [f"issued-1-at-{other.port}"]
    assert order(connect(remote.url, oauth=CLIENT | {"issuer": other.origin})) == ORDERED
    wrong = CLIENT | {"issuer": other.origin, "client_secret": "not-the-right-one"}
    assert "invalid_client" in order(connect(remote.url, oauth=wrong)).message


def test_a_redirect_is_followed_only_to_the_same_address(start, connect):
    remote, other = start(), start()
    erp = connect(f"{remote.url}/", token="the-bearer-token")
    assert order(erp) == ORDERED
    for target, status, kind in [
        (other.url, 307, Failed),
        ("/admin", 308, Failed),
        (other.url, 303, Uncertain),
    ]:
        remote.instead = RedirectResponse(target, status)
        outcome = order(erp)
        assert isinstance(outcome, kind)
        assert "not followed" in outcome.message
    assert other.requests == []
    assert {each["path"] for each in remote.requests} == {"/mcp", "/mcp/"}


def test_a_proxy_is_used_only_when_the_source_names_it(start, connect, monkeypatch):
    remote, proxy = start(), start()
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.origin)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    assert order(connect(remote.url, oauth=CLIENT)) == ORDERED
    assert proxy.requests == []
    order(connect(remote.url, proxy=proxy.origin))
    assert proxy.requests
    assert remote.orders == ["P-17"]


def test_a_refused_connection_changed_nothing(connect, monkeypatch):
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 3600)
    with serving(Remote()) as remote:
        erp = connect(remote.url)
        assert order(erp) == ORDERED
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", remote.port))
        for outcome in (order(erp), order(connect(remote.url, headers={"X-New": "source"}))):
            assert (type(outcome), outcome.transient) == (Failed, True)
            assert "cannot be reached" in outcome.message


def stream(*chunks, kind="text/event-stream", then=None):
    async def body():
        for chunk in chunks:
            yield chunk
        if then:
            raise then

    return StreamingResponse(body(), media_type=kind)


def test_only_a_request_that_was_turned_away_counts_as_no_change(remote, connect):
    erp = connect(remote.url)
    flood = [b"x" * 100_000] * 20
    packed = Response(
        gzip.compress(b"{}"), headers={"content-encoding": "gzip"}, media_type="application/json"
    )
    cases = [
        (Response(status_code=429), Failed, "HTTP 429"),
        (Response(status_code=403), Failed, "HTTP 403"),
        (Response(status_code=400), Failed, "HTTP 400"),
        (Response(status_code=431), Failed, "HTTP 431"),
        (Response(status_code=503), Uncertain, "HTTP 503"),
        (Response(status_code=202), Uncertain, "HTTP 202"),
        (HTMLResponse("Welcome"), Uncertain, "no MCP message"),
        (packed, Uncertain, "compressed"),
        (stream(b": wait\n\n", then=ConnectionAbortedError()), Uncertain, "stopped before it answered"),
        (stream(b"{", kind="application/json", then=ConnectionAbortedError()), Uncertain, "stopped before"),
        (stream(b"{]", kind="application/json"), Uncertain, "not valid JSON-RPC"),
        (stream(b"id: 1\n\ndata: \xff\n\n"), Uncertain, "not UTF-8"),
        (stream(b"id: 1\n\ndata: ", *flood), Uncertain, "limits.result_bytes"),
        (stream(*flood, kind="application/json"), Uncertain, "limits.result_bytes"),
    ]
    for sent, (response, kind, words) in enumerate(cases, 1):
        remote.instead = response
        outcome = order(erp)
        assert (type(outcome), words in outcome.message) == (kind, True), outcome
        assert kind is Uncertain or outcome.possibly_done == (response.status_code != 431)
        assert len(remote.methods("tools/call")) == sent
    assert order(erp) == ORDERED


def test_a_stream_that_cannot_be_resumed_is_uncertain_and_not_sent_again(start, connect):
    remote = start(older=True)
    erp = connect(remote.url)

    async def break_off(scope, receive, send):
        remote.end_sessions()
        await stream(b"id: 1\nretry: 1\ndata:\n\n")(scope, receive, send)

    remote.instead = break_off
    assert isinstance(order(erp), Uncertain)
    assert any("last-event-id" in each["headers"] for each in remote.requests)
    assert len(remote.methods("tools/call")) == 1


def test_an_expired_session_is_replaced_and_no_call_is_repeated(start, connect, monkeypatch):
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 3600)
    remote = start(older=True)
    erp = connect(remote.url)
    erp.discover()
    remote.end_sessions()
    assert order(erp) == Failed("The MCP server had ended the session, so nothing ran.", transient=True)
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 0)
    assert order(erp) == ORDERED
    remote.end_sessions()
    assert order(erp) == ORDERED  # the listing found out first
    assert (len(remote.methods("tools/call")), len(remote.orders)) == (3, 2)


def test_an_answer_after_the_time_out_is_reported_late(remote, connect):
    erp, late, released = connect(remote.url), SimpleQueue(), []
    erp.discover()

    async def dawdle(scope, receive, send):
        while not released:
            await asyncio.sleep(0.01)
        await remote.sdk(scope, receive, send)

    remote.instead = dawdle
    assert order(erp, timeout=0.3, late=late.put).ended is False
    released.append(True)
    assert late.get(timeout=30) == ORDERED


@pytest.mark.parametrize("allowed", [False, True])
def test_a_token_crosses_a_network_in_the_clear_only_if_that_is_allowed(allowed):
    """The request is only prepared, and never sent."""
    endpoint = Endpoint(McpServer(url="http://erp.invalid/mcp", token="t", allow_insecure_http=allowed))

    async def prepare():
        async with aclosing(endpoint.auth.async_auth_flow(httpx2.Request("POST", endpoint.url))) as flow:
            return await anext(flow)

    with nullcontext() if allowed else pytest.raises(OAuthError, match="Refusing to send credentials"):
        assert asyncio.run(prepare()).headers["authorization"] == "Bearer t"
