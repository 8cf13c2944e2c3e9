"""`sayso slack check`: asks Slack whether the app can do what the configuration expects. It posts nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from slack_sdk import WebClient

from sayso.config.loading import load_config
from sayso.config.model import Config, Slack, Tenant
from sayso.config.values import expand
from sayso.errors import SetupError
from sayso.slack.client import CALL_ERRORS, Failure, web_client
from sayso_orchestrator.cli.slack_manifest import scopes
from sayso_orchestrator.cli.terminal import show

_INVITE = "Type `/invite @Sayso` in it."
_FIXES = {
    "channel_not_found": f"Check its id. If it is private, the bot cannot see it until invited. {_INVITE}",
    "no_such_subteam": "Check its id, which starts with S.",
    "plan_upgrade_required": "User groups need a paid Slack plan. List these people under `people` instead.",
    "missing_scope": "Add the scopes named above first.",
    "ratelimited": "Run this again in a minute.",
}


@dataclass(frozen=True)
class Finding:
    text: str
    fix: str | None = None
    """Unset when all is well."""


def check(path: Path) -> int:
    config = load_config(path)
    if (slack := config.slack) is None:
        raise SetupError("Slack is not configured. Add a top-level `slack`, as docs/slack.md shows.")
    expand(slack.signing_secret or slack.app_token or "")
    faults = 0
    for finding in _findings(config, slack, web_client(slack)):
        show(f"FAIL  {finding.text}\n      {finding.fix}" if finding.fix else f"ok    {finding.text}")
        faults += finding.fix is not None
    show(f"\n{faults} to mend." if faults else "\nSlack is ready.")
    return int(faults > 0)


def _findings(config: Config, slack: Slack, client: WebClient) -> Iterator[Finding]:
    if slack.app_token:
        yield _app_token(client, expand(slack.app_token))
    try:
        identity = client.auth_test()
    except CALL_ERRORS as error:
        fix = "Copy the Bot User OAuth Token (xoxb-) from the app's OAuth & Permissions page."
        yield _failed("The bot token", error, fix)
        return
    yield Finding(f"The bot token is that of @{identity['user']}, in the workspace {identity['team_id']}.")
    headers = {name.lower(): value for name, value in identity.headers.items()}
    yield from _scopes(config, {scope.strip() for scope in headers.get("x-oauth-scopes", "").split(",")})
    if not any(tenant.slack for tenant in config.tenants.values()):
        yield Finding("No tenant uses Slack.", f"Give one `slack: {{team_id: {identity['team_id']}}}`.")
    for name, tenant in config.tenants.items():
        yield from _tenant(client, name, tenant, identity["team_id"])


def _app_token(client: WebClient, token: str) -> Finding:
    try:
        client.apps_connections_open(app_token=token)
    except CALL_ERRORS as error:
        fix = "Under Basic Information, make an app-level token (xapp-) with the scope connections:write."
        return _failed("The app token", error, fix, known={})
    return Finding("The app token can open a socket.")


def _scopes(config: Config, granted: set[str]) -> Iterator[Finding]:
    missing = {scope: purpose for scope, purpose in scopes(config).items() if scope not in granted}
    for scope, purpose in missing.items():
        fix = "Add it under OAuth & Permissions, and reinstall the app."
        yield Finding(f"The scope {scope} is missing. Sayso needs it to {purpose}.", fix)
    if not missing:
        yield Finding("The bot has every scope that it needs.")


def _tenant(client: WebClient, name: str, tenant: Tenant, workspace: str) -> Iterator[Finding]:
    if tenant.slack and tenant.slack.team_id != workspace:
        fix = f"Set its `slack.team_id` to {workspace}, or use that workspace's token."
        yield Finding(f"{name} expects the workspace {tenant.slack.team_id}.", fix)
        return
    internal = [group.channel for group in tenant.approvers.values() if group.channel]
    if tenant.fatigue and tenant.fatigue.digest_channel:
        internal.append(tenant.fatigue.digest_channel)
    for channel in dict.fromkeys([*(tenant.slack.channels if tenant.slack else ()), *internal]):
        yield _channel(client, f"{name}: the channel {channel}", channel, is_internal=channel in internal)
    for group in tenant.user_groups:
        yield _group(client, f"{name}: the user group {group}", group)


def _channel(client: WebClient, subject: str, channel: str, is_internal: bool) -> Finding:
    try:
        found = client.conversations_info(channel=channel)["channel"]
    except CALL_ERRORS as error:
        return _failed(subject, error, "Check its id.")
    if found.get("is_archived"):
        return Finding(f"{subject} is archived.", "Unarchive it, or name another.")
    if not found.get("is_member"):
        return Finding(f"{subject} does not have the bot as a member.", _INVITE)
    if is_internal and found.get("is_ext_shared"):
        text = f"{subject} is shared with another company, which would read every card or digest."
        return Finding(text, "Name a channel of your own instead.")
    return Finding(f"{subject} has the bot as a member.")


def _group(client: WebClient, subject: str, group: str) -> Finding:
    try:
        members = client.usergroups_users_list(usergroup=group)["users"]
    except CALL_ERRORS as error:
        return _failed(subject, error, "Check its id.")
    if not members:
        return Finding(f"{subject} is empty.", "Add people to it in Slack, or remove it from `slack.groups`.")
    return Finding(f"{subject} has members: {len(members)}.")


def _failed(subject: str, error: Exception, fix: str, known: dict[str, str] = _FIXES) -> Finding:
    failure = Failure.of(error)
    if not failure.refused:
        fix = "Check this machine's way to Slack, and `slack.api_url` if you set it."
        return Finding(f"{subject} could not be tested: Slack gave no proper answer ({failure.cause}).", fix)
    return Finding(f"{subject} was refused ({failure.cause}).", known.get(failure.cause, fix))
