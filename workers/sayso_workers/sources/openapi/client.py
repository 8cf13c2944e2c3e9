"""Sends a request at most once, knows whether any of it left this process, and judges the answer.

It uses the bare transport. A full client would add what must not happen here: a jar of cookies,
redirects, proxies and credentials from the environment, and a log line with each URL.
"""

import asyncio
import codecs
import re
import socket
import ssl
from concurrent.futures import Future
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from time import monotonic

import httpx2

from sayso.config.model import Limits
from sayso.times import on_shared_loop
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import (
    CONNECT_SECONDS,
    LATE_ANSWER_SECONDS,
    Failed,
    Outcome,
    Succeeded,
    Uncertain,
)
from sayso_workers.sources.openapi.media import JSON_TYPE
from sayso_workers.sources.openapi.spec import is_one_segment

MOST_REDIRECTS = 5
# A write on a connection that the server is just closing has an unknown outcome. Servers keep an idle
# one for two seconds or more, so we let go first.
_IDLE_SECONDS = 1.0


@dataclass(eq=False)
class HttpExchange:
    """How far one call got."""

    deadline: float
    is_write: bool
    most_bytes: int
    sent: bool = False
    response: httpx2.Response | None = None
    body: bytearray = field(default_factory=bytearray)
    """Decompressed. Reading stops soon after it has passed the limit."""
    fault: Exception | None = None


class ApiClient:
    def __init__(self, base: httpx2.URL) -> None:
        self.base = base
        limits = httpx2.Limits(
            max_connections=None, max_keepalive_connections=32, keepalive_expiry=_IDLE_SECONDS
        )
        self._transport = httpx2.AsyncHTTPTransport(limits=limits, retries=0)
        self._open: dict[HttpExchange, asyncio.Timeout] = {}
        self._closed = False

    def send(
        self, request: httpx2.Request, deadline: float, *, is_write: bool, most_bytes: int
    ) -> Future[HttpExchange]:
        """Start a request. The future never holds an exception. A write's may end after the deadline."""
        return on_shared_loop(self._exchange(request, HttpExchange(deadline, is_write, most_bytes)))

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

    async def _exchange(self, request: httpx2.Request, exchange: HttpExchange) -> HttpExchange:
        # Connecting has to end before the caller gives up, so that nothing is first sent after that.
        limit = asyncio.timeout(min(CONNECT_SECONDS, 0.9 * (exchange.deadline - monotonic())))

        async def watch(event: str, _details: object) -> None:
            if event.endswith("send_request_headers.started") and not exchange.sent:
                if self._closed or limit.expired() or monotonic() >= exchange.deadline:
                    raise TimeoutError
                exchange.sent = True
                seconds = exchange.deadline - monotonic() + (LATE_ANSWER_SECONDS if exchange.is_write else 0)
                limit.reschedule(asyncio.get_running_loop().time() + seconds)

        request.extensions["trace"] = watch
        try:
            async with limit:
                self._open[exchange] = limit
                await self._converse(request, exchange)
        except Exception as error:  # noqa: BLE001 - `outcome_of` judges it
            exchange.fault = error
        del self._open[exchange]
        await self._release()
        return exchange

    async def _converse(self, request: httpx2.Request, exchange: HttpExchange) -> None:
        may_follow = request.method in ("GET", "HEAD") and not exchange.is_write and not request.content
        for redirects_left in reversed(range(MOST_REDIRECTS + 1)):
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                response.request = request
                if not (may_follow and redirects_left and (url := self._redirect(response))):
                    exchange.response = response
                    return await self._read(response, exchange)
            request = httpx2.Request(
                request.method, url, headers=request.headers, extensions=request.extensions
            )
        return None

    def _redirect(self, response: httpx2.Response) -> httpx2.URL | None:
        """Return a redirect's target, if that is below the base URL."""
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

    async def _read(self, response: httpx2.Response, exchange: HttpExchange) -> None:
        # One layer is unpacked a piece at a time. Layers within layers can spin without giving a byte.
        if len(response.headers.get_list("content-encoding", split_commas=True)) > 1:
            raise httpx2.DecodingError("It is compressed more than once.")
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                exchange.body += chunk
                if len(exchange.body) > exchange.most_bytes:
                    return


# Only statuses that are defined as a refusal. Proxies use other 4xx, such as 499, for a lost answer.
REFUSED = frozenset({*range(400, 408), *range(409, 418), 422, 426, 428, 431, 451})
REFUSED_FOR_NOW = frozenset({421, 423, 425, 429})

_WEB_PAGE = re.compile(r"\s*<(?:!doctype\s+html|html)", re.IGNORECASE)
_SEEN_BEFORE = re.compile(r"idempoten|duplicate request|already (?:been |being )?processed", re.IGNORECASE)
_NOT_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape")
_CAUSES = {
    TimeoutError: "it took no connection in time",
    ssl.SSLCertVerificationError: "its TLS certificate is not trusted",
    ssl.SSLError: "TLS could not be set up",
    socket.gaierror: "its host name is not known",
}


def outcome_of(exchange: HttpExchange, limits: Limits, *, key: str, answers_html: bool) -> Outcome:
    """Judge an exchange. No exception's text is passed on, since it may quote the URL or a header."""
    if not exchange.sent:
        return Failed(f"Nothing was sent to the API: {cause_of(exchange.fault)}.", transient=True)
    if (response := exchange.response) is None:
        if isinstance(exchange.fault, TimeoutError):
            return Uncertain("The API did not answer in time.", ended=False)
        return Uncertain("The connection to the API was lost after the request was sent.")
    if not response.is_success:
        return _from_status(response, exchange.body, key, is_whole=exchange.fault is None)
    if exchange.fault is not None:
        garbled = isinstance(exchange.fault, httpx2.DecodingError)
        if exchange.is_write or garbled:
            return outcomes.unusable("cannot be decompressed" if garbled else "was cut off")
        return Uncertain("The API's answer was cut off.")
    if len(exchange.body) > limits.result_bytes:
        return outcomes.too_large(limits)
    return _from_body(response, bytes(exchange.body), limits, answers_html)


def _from_status(response: httpx2.Response, body: bytearray, key: str, *, is_whole: bool) -> Outcome:
    status = response.status_code
    start = f"The API answered {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    if response.is_redirect:
        return Uncertain(f"{start}. Only a read by GET is redirected, and only within `base_url`.")
    words = bytes(body[: 8 * outcomes.MESSAGE_BYTES]).decode(_charset(response), "replace").strip()
    message = outcomes.bounded(f"{start}: {words}" if words else f"{start}.")
    if status == httpx2.codes.CONFLICT and (
        not is_whole or key in words or _SEEN_BEFORE.search(words) or "retry-after" in response.headers
    ):
        # A 409 is also how a server says that it has, or is still working on, a request with this key.
        return Uncertain(message)
    if status in REFUSED | REFUSED_FOR_NOW:
        possibly_done = status not in outcomes.BEFORE_ANY_HANDLER
        return Failed(message, transient=status in REFUSED_FOR_NOW, possibly_done=possibly_done)
    return Uncertain(message)


def _from_body(response: httpx2.Response, body: bytes, limits: Limits, answers_html: bool) -> Outcome:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    charset = _charset(response)
    if _WEB_PAGE.match(body[:200].decode(charset, "replace").lstrip("\ufeff")) and not answers_html:
        return Uncertain("A web page came back in place of the API's answer, perhaps from a sign-in proxy.")
    try:
        text = body.decode(charset).lstrip("\ufeff")
    except UnicodeError:
        return outcomes.unusable(f"({media_type or 'of no stated type':.100}) is not {charset.upper()} text")
    if not text.strip():
        return Succeeded(None)
    return outcomes.from_text(text, limits, strict=False, says_json=bool(JSON_TYPE.fullmatch(media_type)))


def _charset(response: httpx2.Response) -> str:
    try:
        name = codecs.lookup(response.charset_encoding or "utf-8").name
        "a".encode(name)  # refuses codecs, such as zlib, that are not for text
    except (LookupError, ValueError):
        return "utf-8"
    return "utf-8" if name in _NOT_CHARSETS else name


def cause_of(fault: BaseException | None) -> str:
    """Say why nothing could be sent."""
    chain = []
    while fault is not None:
        chain.append(fault)
        fault = fault.__cause__ or fault.__context__
    found = (words for kind, words in _CAUSES.items() if any(isinstance(error, kind) for error in chain))
    return next(found, "no connection could be made")
