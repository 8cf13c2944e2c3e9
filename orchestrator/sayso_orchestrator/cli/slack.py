"""`sayso slack`: prints the app's manifest, and tests the installed app without posting anything."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

import typer
from slack_sdk import WebClient

from sayso.config.loading import load_config
from sayso.config.model import Config, Slack, Tenant
from sayso.config.values import expand
from sayso.errors import BadInput, SetupError
from sayso.jsondata import JsonObject
from sayso.settings import read_settings
from sayso.slack.client import CALL_ERRORS, Failure, web_client
from sayso_orchestrator.cli.terminal import show

app = typer.Typer()

_ROUTE = "/slack/events"
_SCOPES = {
    "app_mentions:read": "hear mentions",
    "chat:write": "post answers and cards",
    "commands": "take /sayso",
    "files:read": "read the files that come with a question",
    "im:history": "hear direct messages",
    "im:write": "send private answers",
    "channels:history": "read threads in public channels, and check that a post is not made twice",
    "groups:history": "read threads in private channels, and check that a post is not made twice",
    "channels:read": "tell whether a public channel is joined, or shared with another company",
    "groups:read": "tell whether a private channel is joined, or shared with another company",
    "users:read": "name the people whom a question mentions, and know colleagues in Enterprise Grid",
}
_GROUP_SCOPES = {"usergroups:read": "read the members of user groups"}
_EVENTS = ["app_home_opened", "app_mention", "message.channels", "message.groups", "message.im"]
_GROUP_EVENTS = ["subteam_members_changed"]
_AGENT_SCOPES = {"assistant:write": "show a status and a stop button, as `slack.agent` asks"}
_AGENT_EVENTS = ["agent_session_stopped"]
_DESCRIPTION = "Answers from your systems, and asks first."
_INVITE = "Type `/invite @Sayso` in it."
_FIXES = {
    "channel_not_found": f"Check its id. If it is private, the bot cannot see it until invited. {_INVITE}",
    "no_such_subteam": "Check its id, which starts with S.",
    "plan_upgrade_required": "User groups need a paid Slack plan. List these people under `people` instead.",
    "missing_scope": "Add the scopes named above first.",
    "ratelimited": "Run this again in a minute.",
}


@app.command("manifest")
def print_manifest(
    socket_mode: Annotated[
        bool, typer.Option("--socket-mode", help="Have Sayso connect to Slack, in Socket Mode.")
    ] = False,
    url: Annotated[str | None, typer.Option(help="Have Slack call Sayso at this HTTPS address.")] = None,
    agent: Annotated[
        bool, typer.Option("--agent", help="Declare the app as an agent, as `slack.agent` does.")
    ] = False,
) -> None:
    """Print the manifest from which Slack creates the app.

    See docs/how-to/slack.md.
    """
    if socket_mode and url is not None:
        raise BadInput("Give --socket-mode or --url, not both.")
    settings = read_settings()
    config = load_config(settings.config)
    if socket_mode or (url is None and config.slack and config.slack.app_token):
        request_url = None
    elif address := url or settings.public_url:
        request_url = _request_url(address)
    else:
        raise BadInput("Say how Slack reaches Sayso: --socket-mode, or --url https://YOUR-HOST.")
    show(json.dumps(manifest(config, request_url, agent or _is_agent(config)), indent=2))


def scopes(config: Config, agent: bool) -> dict[str, str]:
    """Return the OAuth scopes that the app needs, each with its purpose."""
    return _SCOPES | (_GROUP_SCOPES if _uses_groups(config) else {}) | (_AGENT_SCOPES if agent else {})


def manifest(config: Config, request_url: str | None, agent: bool) -> JsonObject:
    """Build the app's manifest. With no URL, it uses Socket Mode."""
    delivery = {"request_url": request_url} if request_url else {}
    events = _EVENTS + (_GROUP_EVENTS if _uses_groups(config) else []) + (_AGENT_EVENTS if agent else [])
    command = {
        "command": "/sayso",
        "description": "Ask Sayso",
        "usage_hint": "your question",
        "should_escape": True,
    }
    return {
        "display_information": {"name": "Sayso", "description": _DESCRIPTION},
        "features": {
            **({"agent_view": {"agent_description": _DESCRIPTION}} if agent else {}),
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "bot_user": {"display_name": "Sayso", "always_online": True},
            "slash_commands": [command | ({"url": request_url} if request_url else {})],
        },
        "oauth_config": {"scopes": {"bot": sorted(scopes(config, agent))}},
        "settings": {
            "event_subscriptions": {
                **delivery,
                "bot_events": events,
            },
            "interactivity": {"is_enabled": True, **delivery},
            "org_deploy_enabled": False,
            "socket_mode_enabled": request_url is None,
            "token_rotation_enabled": False,
        },
    }


def _is_agent(config: Config) -> bool:
    return bool(config.slack and config.slack.agent)


def _uses_groups(config: Config) -> bool:
    return any(tenant.user_groups for tenant in config.tenants.values())


def _request_url(address: str) -> str:
    try:
        url = urlsplit(address)
        is_usable = url.scheme == "https" and url.hostname and url.port != 0 and not url.query + url.fragment
    except ValueError:
        is_usable = False
    if not is_usable or not address.isprintable() or " " in address:
        raise BadInput(
            "Slack delivers only to a public HTTPS address. Write it like https://sayso.example.com."
        )
    return address.rstrip("/").removesuffix(_ROUTE) + _ROUTE


@dataclass(frozen=True)
class CheckResult:
    text: str
    fix: str | None = None
    """What to do about it. None if the check passed."""


@app.command()
def check() -> int:
    """Test the tokens, scopes, channels and user groups against Slack.

    The command says how to fix each problem.
    """
    config = load_config(read_settings().config)
    if (slack := config.slack) is None:
        raise SetupError("Slack is not configured. Add a top-level `slack`, as docs/how-to/slack.md shows.")
    expand(slack.signing_secret or slack.app_token or "")
    faults = 0
    for finding in _findings(config, slack, web_client(slack)):
        show(f"FAIL  {finding.text}\n      {finding.fix}" if finding.fix else f"ok    {finding.text}")
        faults += finding.fix is not None
    show(f"\n{faults} to mend." if faults else "\nSlack is ready.")
    return int(faults > 0)


def _findings(config: Config, slack: Slack, client: WebClient) -> Iterator[CheckResult]:
    if slack.app_token:
        yield _app_token(client, expand(slack.app_token))
    try:
        identity = client.auth_test()
    except CALL_ERRORS as error:
        fix = "Copy the Bot User OAuth Token (xoxb-) from the app's OAuth & Permissions page."
        yield _failed("The bot token", error, fix)
        return
    yield CheckResult(
        f"The bot token is that of @{identity['user']}, in the workspace {identity['team_id']}."
    )
    headers = {name.lower(): value for name, value in identity.headers.items()}
    yield from _scopes(config, {scope.strip() for scope in headers.get("x-oauth-scopes", "").split(",")})
    if not any(tenant.slack for tenant in config.tenants.values()):
        yield CheckResult("No tenant uses Slack.", f"Give one `slack: {{team_id: {identity['team_id']}}}`.")
    for name, tenant in config.tenants.items():
        yield from _tenant(client, name, tenant, identity["team_id"])


def _app_token(client: WebClient, token: str) -> CheckResult:
    try:
        client.apps_connections_open(app_token=token)
    except CALL_ERRORS as error:
        fix = "Under Basic Information, make an app-level token (xapp-) with the scope connections:write."
        return _failed("The app token", error, fix, known={})
    return CheckResult("The app token can open a socket.")


def _scopes(config: Config, granted: set[str]) -> Iterator[CheckResult]:
    needed = scopes(config, _is_agent(config))
    missing = {scope: purpose for scope, purpose in needed.items() if scope not in granted}
    for scope, purpose in missing.items():
        fix = "Add it under OAuth & Permissions, and reinstall the app."
        if scope in _AGENT_SCOPES:  # the scope alone would bring no stop button
            fix = "Paste what `sayso slack manifest` prints under App Manifest, and reinstall the app."
        yield CheckResult(f"The scope {scope} is missing. Sayso needs it to {purpose}.", fix)
    if not missing:
        yield CheckResult("The bot has every scope that it needs.")
    if not _is_agent(config) and granted >= _AGENT_SCOPES.keys():
        yield CheckResult(
            "The app may act as an agent. Set `slack.agent: true` for a status and a stop button."
        )


def _tenant(client: WebClient, name: str, tenant: Tenant, workspace: str) -> Iterator[CheckResult]:
    if tenant.slack and tenant.slack.team_id != workspace:
        fix = f"Set its `slack.team_id` to {workspace}, or use that workspace's token."
        yield CheckResult(f"{name} expects the workspace {tenant.slack.team_id}.", fix)
        return
    internal = [group.channel for group in tenant.approvers.values() if group.channel]
    internal += [
        each.channel for each in (*tenant.schedules.values(), *tenant.triggers.values()) if each.channel
    ]
    if tenant.fatigue and tenant.fatigue.digest_channel:
        internal.append(tenant.fatigue.digest_channel)
    for channel in dict.fromkeys([*(tenant.slack.channels if tenant.slack else ()), *internal]):
        yield _channel(client, f"{name}: the channel {channel}", channel, is_internal=channel in internal)
    for group in tenant.user_groups:
        yield _group(client, f"{name}: the user group {group}", group)


def _channel(client: WebClient, subject: str, channel: str, is_internal: bool) -> CheckResult:
    try:
        found = client.conversations_info(channel=channel)["channel"]
    except CALL_ERRORS as error:
        return _failed(subject, error, "Check its id.")
    if found.get("is_archived"):
        return CheckResult(f"{subject} is archived.", "Unarchive it, or name another.")
    if not found.get("is_member"):
        return CheckResult(f"{subject} does not have the bot as a member.", _INVITE)
    if is_internal and found.get("is_ext_shared"):
        text = f"{subject} is shared with another company, which would read every card or digest."
        return CheckResult(text, "Name a channel of your own instead.")
    return CheckResult(f"{subject} has the bot as a member.")


def _group(client: WebClient, subject: str, group: str) -> CheckResult:
    try:
        members = client.usergroups_users_list(usergroup=group)["users"]
    except CALL_ERRORS as error:
        return _failed(subject, error, "Check its id.")
    if not members:
        return CheckResult(
            f"{subject} is empty.", "Add people to it in Slack, or remove it from `slack.groups`."
        )
    return CheckResult(f"{subject} has members: {len(members)}.")


def _failed(subject: str, error: Exception, fix: str, known: dict[str, str] = _FIXES) -> CheckResult:
    failure = Failure.of(error)
    if not failure.refused:
        fix = "Check this machine's way to Slack, and `slack.api_url` if you set it."
        return CheckResult(
            f"{subject} could not be tested: Slack gave no proper answer ({failure.cause}).", fix
        )
    return CheckResult(f"{subject} was refused ({failure.cause}).", known.get(failure.cause, fix))
