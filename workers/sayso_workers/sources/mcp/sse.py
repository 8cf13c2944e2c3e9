"""The older HTTP+SSE transport: each message is a POST, and all answers come on one long stream.

That stream cannot be resumed. When it breaks, every call that still waits has an unknown outcome.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

import httpx2
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client

from sayso_workers.sources.base import CONNECT_SECONDS, Failed, Uncertain
from sayso_workers.sources.mcp.connection import HttpFault, longest_message
from sayso_workers.sources.mcp.http import BoundedBody, HttpTransport, is_same_address

if TYPE_CHECKING:
    from mcp.client._transport import TransportStreams


class _PostFault(HttpFault, OAuthError):
    """Fails one request. After any other error, the SDK stops sending and tells nobody.

    `OAuthError` is the only public class of the SDK that it treats so.
    """


class SseTransport(HttpTransport):
    has_one_stream = True
    _messages_url: httpx2.URL | None = None
    """Where the server asked for messages. The SDK has checked that it is on the server's origin."""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator["TransportStreams"]:
        opening = sse_client(
            str(self._endpoint.url),
            httpx_client_factory=lambda *_, **__: self,
            max_sse_event_size=longest_message(self._limits),
        )
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    streams = await stack.enter_async_context(opening)
            except* (TimeoutError, RuntimeError):  # the second, if the stream ends first
                problem = "The MCP server named no address for messages on its own origin."
                raise HttpFault(Failed(problem, transient=True)) from None
            yield streams

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "GET":
            return await self._open_stream(request, **options)
        if self.lost_session:
            raise _PostFault(
                Failed("The MCP server's stream had ended, so nothing was sent.", transient=True)
            )
        self._messages_url = self._messages_url or request.url
        try:
            response = await super().send(request, **options)
            await response.aread()
            if not self._is_followed(response):
                response.raise_for_status()
        except HttpFault as fault:
            raise _PostFault(fault.outcome) from None
        except httpx2.HTTPError:
            raise _PostFault(Uncertain("The MCP server did not acknowledge the message.")) from None
        return response

    async def _open_stream(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await self._exchange(request, **options)
        is_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        if (response.status_code == 200 and is_stream) or self._is_followed(response):
            return response
        await response.aclose()
        problem = f"The MCP server answered HTTP {response.status_code}, with no stream of events."
        raise HttpFault(Failed(problem, transient=True))

    def _is_own(self, url: httpx2.URL) -> bool:
        return is_same_address(url, self._messages_url or self._endpoint.url)

    def _is_accepted(self, response: httpx2.Response) -> bool:
        return response.is_success

    def _is_in_session(self, request: httpx2.Request) -> bool:
        return True

    def _bounded(self, response: httpx2.Response, body: httpx2.AsyncByteStream) -> httpx2.AsyncByteStream:
        if response.request.method != "GET" or not response.is_success:
            return super()._bounded(response, body)
        # The stream carries any number of answers, so the SDK bounds each event instead.
        return _SessionStream(BoundedBody(body, None, is_text=True), self)


class _SessionStream(httpx2.AsyncByteStream):
    """The stream of answers. However it ends, the session ends with it."""

    def __init__(self, body: httpx2.AsyncByteStream, transport: SseTransport) -> None:
        self._body = body
        self._transport = transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._body:
                yield chunk
        except httpx2.TransportError:
            return  # the SDK then fails the waiting calls, as it does after an orderly end
        finally:
            self._transport.lost_session = True

    async def aclose(self) -> None:
        await self._body.aclose()
