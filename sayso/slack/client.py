"""The Slack Web API client."""

from functools import lru_cache

from slack_sdk import WebClient

from sayso.config.model import Slack
from sayso.config.values import expand

_TIMEOUT = 10


@lru_cache(maxsize=4)
def web_client(slack: Slack) -> WebClient:
    # The SDK's default handler posts again after a dropped connection, which can post twice.
    return WebClient(
        token=expand(slack.bot_token),
        base_url=expand(slack.api_url).rstrip("/") + "/",
        timeout=_TIMEOUT,
        retry_handlers=[],
    )
