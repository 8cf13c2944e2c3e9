"""Sends a request at most once, and knows whether any of it left this process.

It uses the bare transport. A full client would add what must not happen here: a jar of cookies,
redirects, proxies and credentials from the environment, and a log line with each URL.
"""

import asyncio
from concurrent.futures import Future
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from time import monotonic

import httpx2

from sayso.threads import on_shared_loop
from sayso_workers.sources.base import CONNECT_SECONDS, LATE_ANSWER_SECONDS
from sayso_workers.sources.openapi.routes import is_one_segment

MOST_REDIRECTS = 5
# A write on a connection that the server is just closing has an unknown outcome. Servers keep an idle
# one for two seconds or more, so we let go first.
_IDLE_SECONDS = 1.0


@dataclass(eq=False)
class Exchange:
    """How far one call got."""

    deadline: float
    sent: bool = False
    response: httpx2.Response | None = None
    body: bytearray = field(default_factory=bytearray)
    """Decompressed. Reading stops soon after it has passed the limit."""
    fault: Exception | None = None


class Client:
    def __init__(self, base: httpx2.URL, most_bytes: int) -> None:
        self.base = base
        self._most_bytes = most_bytes
        limits = httpx2.Limits(
            max_connections=None, max_keepalive_connections=32, keepalive_expiry=_IDLE_SECONDS
        )
        self._transport = httpx2.AsyncHTTPTransport(limits=limits, retries=0)
        self._open: dict[Exchange, asyncio.Timeout] = {}
        self._closed = False

    def send(self, request: httpx2.Request, deadline: float, *, is_write: bool) -> Future[Exchange]:
        """The future never holds an exception. For a write it may end well after the deadline."""
        return on_shared_loop(self._exchange(request, Exchange(deadline), is_write))

    def close(self) -> None:
        """End the calls that someone waits for. Those that only listen for a late answer may finish."""
        on_shared_loop(self._close()).result()

    async def _close(self) -> None:
        self._closed = True
        for exchange, limit in self._open.items():
            if exchange.deadline > monotonic() and not limit.expired():
                limit.reschedule(0)
        await self._release()

    async def _release(self) -> None:
        if self._closed and not self._open:
            await self._transport.aclose()

    async def _exchange(self, request: httpx2.Request, exchange: Exchange, is_write: bool) -> Exchange:
        # Connecting has to end before the caller gives up, so that nothing is first sent after that.
        limit = asyncio.timeout(min(CONNECT_SECONDS, 0.9 * (exchange.deadline - monotonic())))

        async def watch(event: str, _details: object) -> None:
            if event.endswith("send_request_headers.started") and not exchange.sent:
                if self._closed or limit.expired() or monotonic() >= exchange.deadline:
                    raise TimeoutError
                exchange.sent = True
                seconds = exchange.deadline - monotonic() + (LATE_ANSWER_SECONDS if is_write else 0)
                limit.reschedule(asyncio.get_running_loop().time() + seconds)

        request.extensions["trace"] = watch
        try:
            async with limit:
                self._open[exchange] = limit
                await self._converse(request, exchange, is_write)
        except Exception as error:  # noqa: BLE001 - `outcome_of` judges it
            exchange.fault = error
        del self._open[exchange]
        await self._release()
        return exchange

    async def _converse(self, request: httpx2.Request, exchange: Exchange, is_write: bool) -> None:
        may_follow = request.method in ("GET", "HEAD") and not is_write and not request.content
        for redirects_left in reversed(range(MOST_REDIRECTS + 1)):
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                response.request = request
                if not (may_follow and redirects_left and (url := self._redirect(response))):
                    exchange.response = response
                    return await self._read(response, exchange.body)
            request = httpx2.Request(
                request.method, url, headers=request.headers, extensions=request.extensions
            )
        return None

    def _redirect(self, response: httpx2.Response) -> httpx2.URL | None:
        """Where it points, if that is below the base URL."""
        if response.has_redirect_location:
            with suppress(httpx2.InvalidURL, ValueError):
                url = response.request.url.join(response.headers["location"])
                path = url.raw_path.decode().partition("?")[0]
                if (
                    (url.scheme, url.netloc, url.userinfo) == (self.base.scheme, self.base.netloc, b"")
                    and f"{path}/".startswith(self.base.raw_path.decode().rstrip("/") + "/")
                    and all(map(is_one_segment, filter(None, path.split("/"))))
                ):
                    return url
        return None

    async def _read(self, response: httpx2.Response, body: bytearray) -> None:
        # One layer is unpacked a piece at a time. Layers within layers can spin without giving a byte.
        if len(response.headers.get_list("content-encoding", split_commas=True)) > 1:
            raise httpx2.DecodingError("It is compressed more than once.")
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > self._most_bytes:
                    return
