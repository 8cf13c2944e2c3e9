"""`sayso slack manifest`: the app that Sayso needs, and no more."""

import json
from urllib.parse import urlsplit

from sayso.config.loading import load_config
from sayso.config.model import Config
from sayso.errors import BadInput
from sayso.jsondata import JsonObject
from sayso.settings import read_settings
from sayso_orchestrator.cli.terminal import show

_ROUTE = "/slack/events"
_SCOPES = {
    "app_mentions:read": "hear mentions",
    "chat:write": "post answers and cards",
    "commands": "take /sayso",
    "im:history": "hear direct messages",
    "im:write": "send private answers",
    "channels:history": "hear follow-ups in public channels, and check that a post is not made twice",
    "groups:history": "hear follow-ups in private channels, and check that a post is not made twice",
    "channels:read": "tell whether a public channel is joined, or shared with another company",
    "groups:read": "tell whether a private channel is joined, or shared with another company",
}
_GROUP_SCOPES = {"usergroups:read": "read the members of user groups"}
_EVENTS = ["app_home_opened", "app_mention", "message.channels", "message.groups", "message.im"]
_GROUP_EVENTS = ["subteam_members_changed"]


def print_manifest(socket_mode: bool, url: str | None) -> None:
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
    show(json.dumps(manifest(config, request_url), indent=2))


def scopes(config: Config) -> dict[str, str]:
    """Each with what it is for."""
    return _SCOPES | (_GROUP_SCOPES if _uses_groups(config) else {})


def manifest(config: Config, request_url: str | None) -> JsonObject:
    """With no URL, it is for Socket Mode."""
    delivery = {"request_url": request_url} if request_url else {}
    command = {"command": "/sayso", "description": "Ask Sayso", "usage_hint": "your question"}
    return {
        "display_information": {"name": "Sayso", "description": "Answers from your systems, and asks first."},
        "features": {
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "bot_user": {"display_name": "Sayso", "always_online": True},
            "slash_commands": [command | ({"url": request_url} if request_url else {})],
        },
        "oauth_config": {"scopes": {"bot": sorted(scopes(config))}},
        "settings": {
            "event_subscriptions": {
                **delivery,
                "bot_events": _EVENTS + (_GROUP_EVENTS if _uses_groups(config) else []),
            },
            "interactivity": {"is_enabled": True, **delivery},
            "org_deploy_enabled": False,
            "socket_mode_enabled": request_url is None,
            "token_rotation_enabled": False,
        },
    }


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
