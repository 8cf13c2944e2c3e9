"""What an HTTP exchange means: a result, a refusal, or an effect that nobody can be sure of.

No exception's text is passed on, since it may quote the URL or a header.
"""

import codecs
import json
import re
import socket
import ssl

import httpx2

from sayso.config.model import Limits
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import Failed, Outcome, Succeeded, Uncertain
from sayso_workers.sources.openapi.client import Exchange
from sayso_workers.sources.openapi.inputs import JSON_TYPE
from sayso_workers.sources.outcomes import BEFORE_ANY_HANDLER, MESSAGE_BYTES, bounded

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


def outcome_of(
    exchange: Exchange, limits: Limits, *, is_write: bool, key: str, answers_html: bool
) -> Outcome:
    if not exchange.sent:
        return Failed(f"Nothing was sent to the API: {_cause(exchange.fault)}.", transient=True)
    if (response := exchange.response) is None:
        if isinstance(exchange.fault, TimeoutError):
            return Uncertain("The API did not answer in time.", ended=False)
        return Uncertain("The connection to the API was lost after the request was sent.")
    if not response.is_success:
        return _from_status(response, exchange.body, key, is_whole=exchange.fault is None)
    if exchange.fault is not None:
        garbled = isinstance(exchange.fault, httpx2.DecodingError)
        if is_write or garbled:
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
    words = bytes(body[: 8 * MESSAGE_BYTES]).decode(_charset(response), "replace").strip()
    message = bounded(f"{start}: {words}" if words else f"{start}.")
    if status == httpx2.codes.CONFLICT and (
        not is_whole or key in words or _SEEN_BEFORE.search(words) or "retry-after" in response.headers
    ):
        # A 409 is also how a server says that it has, or is still working on, a request with this key.
        return Uncertain(message)
    if status in REFUSED | REFUSED_FOR_NOW:
        return Failed(
            message, transient=status in REFUSED_FOR_NOW, possibly_done=status not in BEFORE_ANY_HANDLER
        )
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
    says_json = JSON_TYPE.fullmatch(media_type) is not None
    if says_json or text.lstrip().startswith(("{", "[", "null")):
        try:
            return outcomes.succeeded(json.loads(text, strict=False), limits)
        except RecursionError:
            return outcomes.too_deep(limits)
        except ValueError:
            if says_json:
                return outcomes.unusable("is not the JSON that it claims to be")
    return outcomes.succeeded(text, limits)


def _charset(response: httpx2.Response) -> str:
    try:
        name = codecs.lookup(response.charset_encoding or "utf-8").name
        "a".encode(name)  # refuses codecs, such as zlib, that are not for text
    except (LookupError, ValueError):
        return "utf-8"
    return "utf-8" if name in _NOT_CHARSETS else name


def _cause(fault: BaseException | None) -> str:
    chain = []
    while fault is not None:
        chain.append(fault)
        fault = fault.__cause__ or fault.__context__
    found = (words for kind, words in _CAUSES.items() if any(isinstance(each, kind) for each in chain))
    return next(found, "no connection could be made")
