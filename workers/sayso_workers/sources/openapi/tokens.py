"""Gets and keeps the access token of OAuth's client credentials grant.

The MCP SDK's own flow is not used here: it needs discovery documents that most APIs lack, and it sends a
request again after a 401, which a write must never be.
"""

import base64
import json
import math
import re
import threading
from contextlib import suppress
from ipaddress import ip_address
from time import monotonic
from urllib.parse import quote_plus

import httpx2

from sayso import redaction
from sayso.config.tools import ApiOAuth
from sayso.jsondata import JsonObject
from sayso.times import finishes_within
from sayso_workers.sources.base import SourceUnavailable, read_setting
from sayso_workers.sources.openapi.client import ApiClient, cause_of

_MOST_BYTES = 256 * 1024
_MARGIN_SECONDS = 60
_TOKEN = re.compile(r"[!-~]+")
# RFC 6749's codes. Nothing else of a refusal is passed on, since it may quote the secret.
_ERRORS = (
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
)


class AccessTokens:
    """One source's token, in memory only. Threads share it, and one of them at a time fetches."""

    def __init__(self, oauth: ApiOAuth) -> None:
        self._oauth = oauth
        self._fetching = threading.Lock()
        self._held = ("", 0.0)
        """The token, and when to stop using it."""

    def get(self, client: ApiClient, deadline: float) -> str:
        """Return a token that is not about to expire. Raises `SourceUnavailable`."""
        if not self._fetching.acquire(timeout=max(deadline - monotonic(), 0)):
            raise _no_token("did not answer in time")
        try:
            if monotonic() >= self._held[1]:
                self._held = self._fetch(client, deadline)
            return self._held[0]
        finally:
            self._fetching.release()

    def discard(self, token: str) -> None:
        """Forget a token that the API refused, unless another call has already replaced it."""
        if self._held[0] == token:
            self._held = ("", 0.0)

    def request(self) -> httpx2.Request:
        """Build the request for a token. Raises `SourceUnavailable` if a setting cannot be used."""
        oauth, headers = self._oauth, {"accept": "application/json", "user-agent": "sayso"}
        client_id, secret = read_setting(oauth.client_id).strip(), read_setting(oauth.client_secret).strip()
        form = {name: read_setting(value) for name, value in oauth.params.items()}
        form["grant_type"] = "client_credentials"
        if oauth.scopes:
            form["scope"] = " ".join(oauth.scopes)
        if oauth.client_auth == "post":
            form |= {"client_id": client_id, "client_secret": secret}
        else:
            pair = f"{quote_plus(client_id)}:{quote_plus(secret)}"
            headers["authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        return httpx2.Request("POST", _token_url(oauth.token_url), headers=headers, data=form)

    def _fetch(self, client: ApiClient, deadline: float) -> tuple[str, float]:
        began = monotonic()
        sending = client.send(self.request(), deadline, is_write=False, most_bytes=_MOST_BYTES)
        if not finishes_within(sending, deadline - began):
            raise _no_token("did not answer in time")
        exchange = sending.result()
        if exchange.response is None:
            why = "did not answer" if exchange.sent else f"was not reached: {cause_of(exchange.fault)}"
            raise _no_token(why)
        answer = _as_object(exchange.body)
        token, kind = answer.get("access_token"), str(answer.get("token_type", "bearer"))
        if not (exchange.response.is_success and isinstance(token, str) and _TOKEN.fullmatch(token)):
            code = f" ({answer['error']})" if answer.get("error") in _ERRORS else ""
            raise _no_token(f"answered {exchange.response.status_code}{code}, with no token")
        if kind.lower() != "bearer":
            raise _no_token("gave a token that is not a bearer token")
        redaction.learn_issued(self, token)
        return token, began + _usable_seconds(answer)


def _usable_seconds(answer: JsonObject) -> float:
    """Return how long to use a token. One with no stated life is used until the API refuses it."""
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        if (life := float(answer["expires_in"])) >= 0:  # some servers give it as text
            return max(life - _MARGIN_SECONDS, life / 2)
    return math.inf


def _as_object(body: bytearray) -> JsonObject:
    with suppress(ValueError, RecursionError):
        if isinstance(answer := json.loads(body), dict):
            return answer
    return {}


def _token_url(written: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(read_setting(written).strip())
        if url.host and not url.userinfo:
            if url.scheme == "https":
                return url
            if url.scheme == "http" and (url.host == "localhost" or ip_address(url.host).is_loopback):
                return url
    raise SourceUnavailable("`oauth.token_url` must be an https URL with no user, or http on this machine.")


def _no_token(why: str) -> SourceUnavailable:
    return SourceUnavailable(f"Nothing was sent to the API: `oauth.token_url` {why}.")
