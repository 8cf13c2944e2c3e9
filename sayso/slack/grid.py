"""Finds which workspace a payload is for, and whether its sender is of that workspace's company.

In a shared channel, a payload may name the sender's workspace in place of the app's. In Enterprise Grid, one
company has many workspaces, and a colleague's may be any of them. Slack is asked only when in doubt.
"""

import copy
import time
from dataclasses import dataclass
from functools import lru_cache

import structlog

from sayso.config.model import Config, Slack
from sayso.errors import SaysoError
from sayso.jsondata import JsonObject
from sayso.slack.client import CALL_ERRORS, Failure, web_client

log = structlog.get_logger()

# Slack waits 3 s for its answer, and user groups may have to be read too.
_PATIENCE_SECONDS = 1
_KEPT_SECONDS = 600
_FINAL_ANSWERS = ("user_not_found", "user_not_visible", "missing_scope")


class PeopleUnavailable(SaysoError):
    """Slack could not be asked who someone is, so they should be neither let in nor called a stranger."""


@dataclass(frozen=True)
class Installation:
    workspace: str | None
    organisation: str | None = None
    """The Enterprise Grid organisation that the workspace belongs to."""


def installation_of(config: Config, body: JsonObject) -> Installation:
    """Return where the app that got this payload is installed. Raises `PeopleUnavailable`."""
    if "event" in body or "command" in body:
        grant = (body.get("authorizations") or [body])[0]
        return Installation(grant.get("team_id") or body["team_id"], grant.get("enterprise_id"))
    clicked_in = (body.get("team") or {}).get("id") or body["user"].get("team_id")
    workspace = (body.get("view") or {}).get("app_installed_team_id") or clicked_in
    organisation = (body.get("enterprise") or {}).get("id")
    is_known = any(tenant.slack and tenant.slack.team_id == clicked_in for tenant in config.tenants.values())
    if organisation is None or (is_known and workspace == clicked_in):
        return Installation(workspace, organisation)
    # This organisation is the sender's, and need not be the app's.
    own = _ask(config.slack, None, _period())
    is_ours = own.organisation == organisation or own.workspace == workspace
    return own if is_ours else Installation(workspace)


def is_colleague(config: Config, body: JsonObject, home: Installation, user: str, team: str | None) -> bool:
    """Whether a user, whose own workspace is `team`, is of the app's company. Raises `PeopleUnavailable`."""
    if team in (None, home.workspace, home.organisation):
        return True
    if home.organisation is None:
        return False
    if body.get("is_ext_shared_channel") is False:
        return True
    return _ask(config.slack, user, _period()).organisation == home.organisation


def _period() -> int:
    return int(time.monotonic() // _KEPT_SECONDS)


@lru_cache(maxsize=4096)
def _ask(slack: Slack | None, user: str | None, _period: int) -> Installation:
    """Ask Slack where a user belongs, or with None, the bot. The answer is kept until the period ends."""
    try:
        client = copy.copy(web_client(slack))
        client.timeout = _PATIENCE_SECONDS
        if user is None:
            bot = client.auth_test()
            return Installation(bot.get("team_id"), bot.get("enterprise_id"))
        found = client.users_info(user=user)["user"]
    except CALL_ERRORS as error:
        cause = Failure.of(error).cause
        log.warning("Slack did not say which company a user is of", user=user, cause=cause)
        if cause in _FINAL_ANSWERS:
            return Installation(None)
        raise PeopleUnavailable(f"Slack did not say which company a user is of: {cause}") from None
    return Installation(found.get("team_id"), (found.get("enterprise_user") or {}).get("enterprise_id"))
