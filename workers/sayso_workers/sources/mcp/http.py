"""A remote MCP server's address and credentials, and the HTTP client under the SDK's transport.

The SDK reports a refused connection, a lost answer and a page of HTML in much the same way, though only
the first means that nothing was changed. So each exchange is judged here, where its status can be seen,
and the verdict travels through the SDK as an `HttpFault`. A tool call is sent again only after a
307 or 308, which no tool can give.
"""

import asyncio
import codecs
import json
import math
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

import httpx2
from mcp.client.oauth import BearerAuth, ClientCredentialsAuth, OAuthError, OAuthUnavailableError
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from sayso import redaction
from sayso.config.model import Limits
from sayso.config.tools import HEADER_VALUE, McpServer, OAuth
from sayso.jsondata import JsonObject
from sayso_workers.sources.base import CONNECT_SECONDS, Failed, SourceUnavailable, Uncertain, read_setting
from sayso_workers.sources.mcp.connection import HttpFault, longest_message
from sayso_workers.sources.mcp.single_send import SingleSendAuth
from sayso_workers.sources.outcomes import BEFORE_ANY_HANDLER, bounded

if TYPE_CHECKING:
    from mcp.client._transport import TransportStreams

# Many servers close an idle connection after 5 s, and a call that crossed with that would be uncertain.
_POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2.0)


class Endpoint:
    """A server's URL, headers and credentials. It outlives a connection, and so keeps its OAuth token."""

    def __init__(self, server: McpServer) -> None:
        """Raises `SourceUnavailable`, quoting no value: any of them may hold a secret."""
        try:
            self.url = _http_url("url", server.url or "")
            self._proxy = _http_url("proxy", server.proxy) if server.proxy else None
            self.headers = httpx2.Headers(
                {name: _header(name, value) for name, value in server.headers.items()}
            )
            self.auth: httpx2.Auth | None = None
            if server.oauth and not server.oauth.sign_in:
                self.auth = SingleSendAuth(self._client_credentials(server.oauth, server.allow_insecure_http))
            elif server.token:
                token = read_setting(server.token).strip()
                self.auth = SingleSendAuth(BearerAuth(token, allow_insecure_http=server.allow_insecure_http))
        except (OAuthError, ValueError) as error:
            raise SourceUnavailable(
                "The MCP server's `url`, `oauth.issuer` or scopes cannot be used."
            ) from error

    def connections(self) -> httpx2.AsyncHTTPTransport:
        """Return a new connection pool. It ignores the environment's proxies, which would see the token."""
        return httpx2.AsyncHTTPTransport(proxy=self._proxy, limits=_POOL)

    def _client_credentials(self, oauth: OAuth, allow_insecure_http: bool) -> httpx2.Auth:
        # The issuer is never taken from the server, which could then send the secret anywhere.
        issuer = read_setting(oauth.issuer) if oauth.issuer else _origin(self.url)
        issuer_origin = _origin(_http_url("oauth.issuer", issuer))

        async def confine(request: httpx2.Request) -> None:
            # The SDK asks the server for its metadata, with a GET and with a probe in JSON.
            is_question = request.method == "GET" or request.headers.get("content-type") == "application/json"
            origin = _origin(request.url)
            if origin != issuer_origin and not (origin == _origin(self.url) and is_question):
                raise OAuthError(f"It led to {origin}, which is not the issuer's origin")

        return ClientCredentialsAuth(
            str(self.url),
            issuer=issuer,
            client_id=read_setting(oauth.client_id or ""),
            client_secret=read_setting(oauth.client_secret or ""),
            scopes=oauth.scopes,
            allow_insecure_http=allow_insecure_http,
            http_client_factory=lambda: httpx2.AsyncClient(
                transport=self.connections(), event_hooks={"request": [confine]}, trust_env=False
            ),
        )


def is_same_address(url: httpx2.URL, other: httpx2.URL) -> bool:
    """Compare two URLs, ignoring a last slash: servers often redirect for one."""
    same_path = url.path.rstrip("/") == other.path.rstrip("/")
    return _origin(url) == _origin(other) and same_path and url.query == other.query


def _origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _http_url(key: str, written: str) -> httpx2.URL:
    try:
        url = httpx2.URL(read_setting(written))
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise SourceUnavailable(f"The MCP server's `{key}` is not an HTTP URL.")
    return url


def _header(name: str, written: str) -> str:
    if not HEADER_VALUE.fullmatch(value := read_setting(written).strip()):
        raise SourceUnavailable(f"The header {name} holds a line break, or a character that is not ASCII.")
    return value


# A tool cannot choose the status, and MCP servers redirect before they read the message.
_BEFORE_ANY_TOOL = BEFORE_ANY_HANDLER | {307, 308}
# Usually refusals. But a gateway can put one in place of an answer, and an SDK can give 400 for a crash.
_REFUSALS = frozenset({400, 401, 403, 404, 405, 406, 413, 415, 422, 429})
_REQUEST_AT_FAULT = frozenset({400, 413, 422})
_NEVER_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
# How a server of the HTTP+SSE transport turns away a POST to its stream. Some start the stream instead.
_NOT_STREAMABLE = frozenset({400, 404, 405})
_ENDPOINT_EVENT = re.compile(rb"^event: ?endpoint\r?$", re.MULTILINE)
_HANDSHAKE = ("server/discover", "initialize")
_ACKNOWLEDGE_SECONDS = 5.0
_STREAM_PAUSE_SECONDS = 0.1
_EVENTS_PER_SECOND = 1000


class HttpTransport(httpx2.AsyncClient):
    has_one_stream = False
    """Whether all answers come on one stream."""

    def __init__(self, endpoint: Endpoint, limits: Limits) -> None:
        super().__init__(
            transport=endpoint.connections(),
            auth=endpoint.auth,
            headers=endpoint.headers,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),  # each request has its caller's deadline
            event_hooks={"request": [self._before_sending], "response": [self._before_reading]},
            trust_env=False,
        )
        self.headers["Accept-Encoding"] = "identity"  # a bound on compressed bytes would bound nothing
        self.max_redirects = 1
        self._endpoint = endpoint
        self._limits = limits
        self.lost_session = False
        """A server of an older revision has forgotten this client, which has to connect afresh."""
        self.may_speak_sse = False
        """The server met the handshake as one of the HTTP+SSE transport does."""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator["TransportStreams"]:
        async with (
            self,
            streamable_http_client(
                str(self._endpoint.url),
                http_client=self,
                max_sse_event_size=None,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "GET":
            await asyncio.sleep(_STREAM_PAUSE_SECONDS)  # the SDK reopens a stream as fast as the server asks
            return await super().send(request, **options)
        message = json.loads(await request.aread() or b"{}")
        if not {"id", "method"} <= message.keys():
            # The SDK sends nothing else until this has been acknowledged.
            request.extensions["timeout"] = httpx2.Timeout(_ACKNOWLEDGE_SECONDS).as_dict()
            return await super().send(request, **options)
        response = await self._exchange(request, **options)
        if message["method"] == "initialize":
            self.may_speak_sse = response.status_code in _NOT_STREAMABLE
        if message["method"] in _HANDSHAKE and isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _HandshakeBody(response.stream, self)
        try:
            # An older server may say anything to the probe, and the SDK then tries the older handshake.
            if message["method"] != "server/discover":
                await self._judge(message, response)
        except BaseException:
            await response.aclose()
            raise
        return response

    async def _exchange(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except _NEVER_CONNECTED as error:
            unreachable = f"The MCP server cannot be reached: {str(error) or type(error).__name__}."
            raise HttpFault(Failed(bounded(unreachable), transient=True)) from None
        except OAuthError as error:
            raise HttpFault(_not_authorized(error)) from None

    def _is_own(self, url: httpx2.URL) -> bool:
        return is_same_address(url, self._endpoint.url)

    def _is_followed(self, response: httpx2.Response) -> bool:
        following = response.next_request
        return response.status_code in (307, 308) and following is not None and self._is_own(following.url)

    def _is_accepted(self, response: httpx2.Response) -> bool:
        kind = response.headers.get("content-type", "").lower()
        return response.status_code == 200 and kind.startswith(("application/json", "text/event-stream"))

    def _is_in_session(self, request: httpx2.Request) -> bool:
        return MCP_SESSION_ID in request.headers

    async def _judge(self, message: JsonObject, response: httpx2.Response) -> None:
        """Raise, unless the SDK will find the server's own answer in the response."""
        status, kind = response.status_code, response.headers.get("content-type", "").lower()
        is_json = kind.startswith("application/json")
        if self._is_accepted(response):
            return
        is_own_error = status >= 400 and is_json and _is_error_for(message, await response.aread())
        # The specification says 404, and many servers say 400, which has other causes too.
        if status in (400, 404) and self._is_in_session(response.request):
            self.lost_session = True
            if status == 404 and not is_own_error:
                raise HttpFault(
                    Failed("The MCP server had ended the session, so nothing ran.", transient=True)
                )
            problem = f"The MCP server answered HTTP {status}. It may have ended the session."
            raise HttpFault(Failed(problem, transient=True, possibly_done=True))
        if is_own_error or self._is_followed(response):
            return
        if response.is_redirect:
            problem = f"The MCP server answered with a redirect (HTTP {status}), which is not followed."
        else:
            problem = f"The MCP server answered HTTP {status}, with no MCP message."
        if status in _BEFORE_ANY_TOOL | _REFUSALS:
            transient = status not in _REQUEST_AT_FAULT
            raise HttpFault(Failed(problem, transient=transient, possibly_done=status in _REFUSALS))
        raise HttpFault(Uncertain(problem))

    async def _before_sending(self, request: httpx2.Request) -> None:
        if not self._is_own(request.url):
            raise HttpFault(Uncertain("The MCP server answered with a redirect, which is not followed."))
        if self._endpoint.auth and (credentials := request.headers.get("authorization")):
            redaction.learn_issued(self._endpoint.auth, credentials.removeprefix("Bearer "))

    async def _before_reading(self, response: httpx2.Response) -> None:
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            raise HttpFault(Uncertain("The MCP server compressed its answer, though it was asked not to."))
        if isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = self._bounded(response, response.stream)

    def _bounded(self, response: httpx2.Response, body: httpx2.AsyncByteStream) -> httpx2.AsyncByteStream:
        return BoundedBody(body, self._limits, is_text=response.is_success)


class _HandshakeBody(httpx2.AsyncByteStream):
    """An answer to the handshake. It stops at an `endpoint` event, which only HTTP+SSE has."""

    def __init__(self, body: httpx2.AsyncByteStream, transport: HttpTransport) -> None:
        self._body = body
        self._transport = transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        recent = b""
        async for chunk in self._body:
            if _ENDPOINT_EVENT.search(recent := recent[-32:] + chunk):
                self._transport.may_speak_sse = True
                raise HttpFault(Failed("The MCP server does not speak streamable HTTP.", transient=True))
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


class BoundedBody(httpx2.AsyncByteStream):
    """A response body that stops at the size limit, or at bad UTF-8. The call's outcome is then uncertain."""

    def __init__(self, body: httpx2.AsyncByteStream, limits: Limits | None, *, is_text: bool) -> None:
        self._body = body
        self._limits = limits
        self._decoder = codecs.getincrementaldecoder("utf-8")("strict" if is_text else "ignore")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        room = longest_message(self._limits) if self._limits else math.inf
        async for chunk in self._body:
            if self._limits and (room := room - len(chunk)) < 0:
                most = f"{self._limits.result_bytes} bytes (limits.result_bytes)"
                raise HttpFault(Uncertain(f"The MCP server sent far more than {most}, and was cut off."))
            try:
                self._decoder.decode(chunk)
            except UnicodeDecodeError:
                raise HttpFault(
                    Uncertain("The MCP server's answer holds bytes that are not UTF-8.")
                ) from None
            yield chunk
            # Events are parsed on the shared loop, so a flood of them is read slowly.
            if events := chunk.count(b"\ndata:"):
                await asyncio.sleep(events / _EVENTS_PER_SECOND)

    async def aclose(self) -> None:
        await self._body.aclose()


def _is_error_for(request: JsonObject, body: bytes) -> bool:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return False
    return isinstance(answer, dict) and "error" in answer and answer.get("id") == request["id"]


def _not_authorized(error: OAuthError) -> Failed:
    """Describe a failed sign-in. No tool has run: the request was not sent, or was turned away."""
    problem = str(error).partition(". ")[0]  # the rest is advice on the SDK's own arguments
    if error.reason == "insecure_server_url":
        problem += ". Use https, or set `allow_insecure_http`"
    elif error.reason == "metadata_not_found":
        problem += ". Check `oauth.issuer`"
    kind = "is unavailable" if isinstance(error, OAuthUnavailableError) else "failed"
    return Failed(bounded(f"Signing in to the MCP server {kind}: {problem}."), transient=True)
