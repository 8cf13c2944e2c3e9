"""What Slack sends to an app, whichever way it is delivered."""

import re
import time

from tests.fakes.slack_limits import nodes

_TOKEN = "legacy-verification-token"
_ENVELOPE_KEYS = {"team_id", "enterprise_id", "api_app_id", "authorizations", "is_ext_shared_channel"}
_ADDRESS = re.compile(r"https?://\S*[^\s.,;:!?)]|(?P<email>(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+)")


def as_typed(text):
    """What Slack makes of a person's text: three characters escaped, and addresses turned into links."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _ADDRESS.sub(lambda m: f"<mailto:{m[0]}|{m[0]}>" if m["email"] else f"<{m[0]}>", escaped)


def message_object(workspace, message, all_metadata=True):
    shown = {"type": "message", "user": message.user, "ts": message.ts, "text": message.text}
    shown |= _present(blocks=message.blocks, thread_ts=message.thread_ts) | message.extras
    if message.user == workspace.bot_user_id:
        shown |= {"bot_id": workspace.bot_id, "app_id": workspace.app_id}
    if message.metadata:
        shown["metadata"] = (
            message.metadata if all_metadata else {"event_type": message.metadata["event_type"]}
        )
    return shown


def message_event(workspace, kind, message):
    team, channel = workspace.team_of(message.user), workspace.channels[message.channel]
    event = message_object(workspace, message)
    event |= {"type": kind, "channel": channel.id, "event_ts": message.ts, "team": team}
    if channel.is_ext_shared or team != workspace.team_id:
        event |= {"user_team": team, "source_team": team}
    if kind == "message":
        event["channel_type"] = "im" if channel.is_im else "group" if channel.is_private else "channel"
    return event


def event_callback(workspace, event, event_id=None, **overrides):
    """An override goes to the envelope if it names one of its fields, and otherwise to the event."""
    outer = {key: value for key, value in overrides.items() if key in _ENVELOPE_KEYS}
    inner = {key: value for key, value in overrides.items() if key not in _ENVELOPE_KEYS}
    team = outer.get("team_id", workspace.team_id)
    channel = workspace.channels.get(event.get("channel"))
    installation = {"enterprise_id": workspace.enterprise_id, "team_id": team, "is_enterprise_install": False}
    return {
        "type": "event_callback",
        "token": _TOKEN,
        "team_id": team,
        "api_app_id": workspace.app_id,
        "event_id": event_id or workspace.new_id("Ev"),
        "event_time": int(time.time()),
        "authorizations": [{**installation, "user_id": workspace.bot_user_id, "is_bot": True}],
        "is_ext_shared_channel": bool(channel and channel.is_ext_shared),
        "event": event | inner,
        **outer,
    }


def slash_command(workspace, interaction, command, text, response_url):
    return {
        "token": _TOKEN,
        "api_app_id": workspace.app_id,
        "team_id": workspace.team_of(interaction.user),
        "team_domain": "stand-in",
        "channel_id": interaction.channel,
        "channel_name": interaction.channel.lower(),
        "user_id": interaction.user,
        "user_name": interaction.user.lower(),
        "command": command,
        "text": as_typed(text),
        "response_url": response_url,
        "trigger_id": interaction.id,
        "is_enterprise_install": "false",
    }


def message_click(workspace, interaction, message, action_id, response_url):
    container = {"type": "message", "channel_id": message.channel, "message_ts": message.ts}
    container |= {"is_ephemeral": message.is_ephemeral, **_present(thread_ts=message.thread_ts)}
    return _click(workspace, interaction, message.blocks, action_id) | {
        "container": container,
        "channel": {"id": message.channel, "name": message.channel.lower()},
        "response_url": response_url,
        # Slack keeps no copy of an ephemeral message, so it cannot send one back.
        **({} if message.is_ephemeral else {"message": message_object(workspace, message)}),
    }


def view_click(workspace, interaction, view, action_id):
    container = {"type": "view", "view_id": view.payload["id"]}
    click = _click(workspace, interaction, view.blocks, action_id)
    return click | {"container": container, "view": view.payload}


def view_submission(workspace, interaction, view, values):
    inputs = {block["block_id"]: block for block in view.blocks if block["type"] == "input"}
    if unknown := values.keys() - inputs.keys():
        raise LookupError(f"The view has no input {sorted(unknown)}, only {list(inputs)}")
    state = {block_id: _input_state(block, values) for block_id, block in inputs.items()}
    submitted = view.payload | {"state": {"values": state}}
    return _interaction(workspace, interaction, "view_submission") | {"view": submitted}


def _input_state(block, values):
    element, block_id = block["element"], block["block_id"]
    if isinstance(values.get(block_id), dict):
        return values[block_id]
    if element["type"] == "checkboxes":
        key, value = (
            "selected_options",
            [each for each in element["options"] if each["value"] == values.get(block_id)],
        )
    elif "options" in element:
        options = {option["value"]: option for option in element["options"]}
        chosen = options[values[block_id]] if block_id in values else element.get("initial_option")
        key, value = "selected_option", chosen
    else:
        key, value = "value", values.get(block_id, element.get("initial_value")) or None
    if value is None and not block.get("optional"):
        raise ValueError(f"Slack would not submit the view while {block_id} is empty")
    return {element.get("action_id", "generated"): {"type": element["type"], key: value}}


def _click(workspace, interaction, blocks, action_id):
    for block in blocks:
        for element in nodes(block):
            if element.get("action_id") == action_id:
                action = element | {"block_id": block["block_id"], "action_ts": workspace.new_ts()}
                base = _interaction(workspace, interaction, "block_actions")
                return base | {"actions": [action], "state": {"values": {}}}
    raise LookupError(f"There is no {action_id} to click")


def _interaction(workspace, interaction, kind):
    user = interaction.user
    return {
        "type": kind,
        "token": _TOKEN,
        "api_app_id": workspace.app_id,
        "team": {"id": workspace.team_id, "domain": "stand-in"},
        "enterprise": workspace.enterprise_id and {"id": workspace.enterprise_id},
        "is_enterprise_install": False,
        "user": {"id": user, "username": user.lower(), "team_id": workspace.team_of(user)},
        "trigger_id": interaction.id,
    }


def _present(**fields):
    return {key: value for key, value in fields.items() if value}
