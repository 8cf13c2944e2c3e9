"""Who is behind something that Slack sent: an event, a command, a click or a submission."""

import time
from dataclasses import dataclass

from sayso.config.model import Config
from sayso.db.memberships import TRUSTED_FOR_MS
from sayso.jsondata import JsonObject
from sayso.models.run import Actor
from sayso.people import listed_actor, person_for_slack_user
from sayso.runtime import Runtime
from sayso.slack.groups import GroupsUnavailable, ensure_read

_FRESH_MS = 60_000
# Slack waits 3 s for its answer.
_PATIENCE_SECONDS = 1.5


@dataclass(frozen=True)
class Sender:
    user: str
    workspace: str | None
    """Where the app is installed."""
    is_outsider: bool = False
    """They belong to another company, and speak through Slack Connect."""

    @classmethod
    def of(cls, body: JsonObject) -> "Sender":
        if event := body.get("event"):
            user, workspace = event["user"], body["team_id"]
            own_team = event.get("user_team") or event.get("team")
        elif "command" in body:
            user, workspace, own_team = body["user_id"], body["team_id"], None
        else:
            user, own_team = body["user"]["id"], body["user"].get("team_id")
            installed = (body.get("view") or {}).get("app_installed_team_id")
            workspace = installed or (body.get("team") or {}).get("id") or own_team
        if not isinstance(user, str) or not user.isascii() or not user.isidentifier():
            raise ValueError("This is not a Slack user's id.")
        # In an Enterprise organisation, a person's team may be given as the organisation.
        organisation = body.get("enterprise_id") or (body.get("enterprise") or {}).get("id")
        return cls(user, workspace, is_outsider=own_team not in (None, workspace, organisation))


def tenants_in(config: Config, workspace: str | None) -> list[str]:
    return [
        name for name, tenant in config.tenants.items() if tenant.slack and tenant.slack.team_id == workspace
    ]


def slack_actor(runtime: Runtime, tenant_id: str, body: JsonObject, *, fresh: bool = False) -> Actor | None:
    """None for a stranger, an outsider or another workspace. Call it outside any transaction.

    With `fresh`, no role rests on a membership that was read more than a minute ago.
    Raises `GroupsUnavailable` when the answer depends on a group that Slack cannot be asked about.
    """
    sender = Sender.of(body)
    if sender.is_outsider or tenant_id not in tenants_in(runtime.config, sender.workspace):
        return None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    if not fresh and (actor := _actor(runtime, tenant_id, sender.user, TRUSTED_FOR_MS, deadline)):
        return actor
    return _actor(runtime, tenant_id, sender.user, _FRESH_MS, deadline)


def slack_actors(runtime: Runtime, sender: Sender) -> list[Actor]:
    """The sender, in each of the workspace's tenants that they belong to. Raises as `slack_actor` does."""
    tenants = [] if sender.is_outsider else tenants_in(runtime.config, sender.workspace)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for max_age_ms in (TRUSTED_FOR_MS, _FRESH_MS):
        found = (_actor(runtime, tenant_id, sender.user, max_age_ms, deadline) for tenant_id in tenants)
        if actors := [actor for actor in found if actor]:
            return actors
    return []


def _actor(runtime: Runtime, tenant_id: str, user: str, max_age_ms: int, deadline: float) -> Actor | None:
    if (tenant := runtime.config.tenants.get(tenant_id)) is None:
        return None
    person = person_for_slack_user(tenant, user)
    try:
        if tenant.user_groups:
            ensure_read(runtime, tenant_id, max_age_ms, deadline)
    except GroupsUnavailable:
        actor = runtime.actor(tenant_id, person)
        # An outage does not lock out someone whose roles need no list that is too old for this purpose.
        if actor and (max_age_ms == TRUSTED_FOR_MS or actor == listed_actor(tenant_id, tenant, person)):
            return actor
        raise
    return runtime.actor(tenant_id, person)
