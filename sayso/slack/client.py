"""The Slack Web API client, what its failures mean, and how to find a message that it posted.

Slack takes no idempotency key, so each post carries a mark by which a later attempt can find it.
"""

from dataclasses import dataclass
from functools import lru_cache
from http.client import HTTPException

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError

from sayso.config.model import Slack
from sayso.config.values import expand
from sayso.db.outbox import Copy, Message
from sayso.errors import SetupError
from sayso.jsondata import JsonObject

CALL_ERRORS = (SlackClientError, OSError, HTTPException, SetupError)
"""All that making a client and calling it can raise."""

_TIMEOUT = 10
_LONGEST_RETRY_AFTER = 3600
# Slack may have done some of the work before it gave one of these.
_SLACKS_OWN_FAULTS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}


@lru_cache(maxsize=4)
def web_client(slack: Slack | None) -> WebClient:
    if slack is None:
        raise SetupError("Slack is not configured.")
    # The SDK's default handler posts again after a dropped connection, which can post twice.
    return WebClient(
        token=expand(slack.bot_token),
        base_url=expand(slack.api_url).rstrip("/") + "/",
        timeout=_TIMEOUT,
        retry_handlers=[],
    )


@dataclass(frozen=True)
class Failure:
    cause: str
    """Slack's name for the error, where it gave one. It is safe to log."""
    refused: bool = False
    """Slack answered, and surely did nothing."""
    method: str | None = None
    retry_after: int | None = None

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if not isinstance(error, SlackApiError):
            return cls(str(error) if isinstance(error, SetupError) else type(error).__name__)
        response = error.response
        if isinstance(response, dict):  # the SDK's way of passing on a body that is not JSON
            return cls(f"HTTP {response.get('status')}")
        status = response.status_code
        named = response.data.get("error") if isinstance(response.data, dict) else None
        asked = str({name.lower(): value for name, value in response.headers.items()}.get("retry-after"))
        wait = min(int(asked), _LONGEST_RETRY_AFTER) if asked.isdecimal() else None
        method = response.api_url.rpartition("/")[2]
        if status == 429 or named in ("ratelimited", "rate_limited"):
            return cls("ratelimited", True, method, wait or 1)
        # For a body that is not JSON, the SDK makes up an error that quotes it.
        if not (isinstance(named, str) and named.isidentifier()):
            return cls(f"HTTP {status}", False, method, wait)
        return cls(named[:100], status < 500 and named not in _SLACKS_OWN_FAULTS, method, wait)


_EVENT_TYPE = "sayso_message"
_PAGE = 200
_MARGIN_SECONDS = 120


def with_mark(message: Message) -> JsonObject:
    """Return the body with its id in two places, as Slack may drop metadata and plain text has no block."""
    content = [{**first, "block_id": message.id} for first in message.body["blocks"][:1]]
    mark = {"event_type": _EVENT_TYPE, "event_payload": {"id": message.id, "version": message.version}}
    return {**message.body, "blocks": content + message.body["blocks"][1:], "metadata": mark}


def find_copy(
    client: WebClient, message: Message, channel: str, thread_ts: str | None, now: int
) -> tuple[Copy, str] | None:
    """Look for the copy that an earlier attempt left. Return it with its version, if its mark has that."""
    if thread_ts:
        pages = client.conversations_replies(
            channel=channel, ts=thread_ts, limit=_PAGE, include_all_metadata=True
        )
    else:
        pages = client.conversations_history(channel=channel, limit=_PAGE, include_all_metadata=True)
    reach = (now - (message.attempted_at or 0)) / 1000 + _MARGIN_SECONDS
    newest = None
    for page in pages:
        for posted in page["messages"]:
            if (version := _version_of(posted, message)) is not None:
                return Copy(channel, posted["ts"]), version
            # History runs newest first. Slack's clock is not ours, so only its own times are compared.
            newest = newest or float(posted["ts"])
            if not thread_ts and float(posted["ts"]) < newest - reach:
                return None
    return None


def _version_of(posted: JsonObject, message: Message) -> str | None:
    if not posted.get("bot_id"):
        return None
    mark = (posted.get("metadata") or {}).get("event_payload") or {}
    if mark.get("id") == message.id:
        return str(mark.get("version"))
    return "" if any(block.get("block_id") == message.id for block in posted.get("blocks") or ()) else None
