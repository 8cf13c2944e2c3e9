"""The Web API's methods, over a workspace. Each returns its answer or raises Refusal."""

import json
import time
from dataclasses import asdict
from decimal import Decimal, InvalidOperation

from tests.fakes.slack_agent import set_status
from tests.fakes.slack_hazards import block_hazards, message_hazards
from tests.fakes.slack_limits import Refusal, check_message, check_view
from tests.fakes.slack_payloads import message_object
from tests.fakes.slack_workspace import Message, View


class WebApi:
    def __init__(self, workspace, sockets):
        self._workspace = workspace
        self._methods = {
            "agents.sessions.setStatus": (lambda arguments: set_status(workspace, arguments), "chat:write"),
            "apps.connections.open": (lambda _arguments: {"url": sockets.new_url()}, None),
            "auth.test": (self._auth_test, None),
            "chat.postMessage": (self._post, "chat:write"),
            "chat.update": (self._update, "chat:write"),
            "chat.delete": (self._delete, "chat:write"),
            "chat.postEphemeral": (self._post_ephemeral, "chat:write"),
            "conversations.history": (self._history, None),
            "conversations.replies": (self._replies, None),
            "conversations.open": (self._open_conversation, "im:write"),
            "conversations.info": (self._conversation_info, None),
            "files.info": (self._file_info, "files:read"),
            "users.info": (self._user_info, "users:read"),
            "usergroups.users.list": (self._group_members, "usergroups:read"),
            "views.open": (self._open_view, None),
            "views.update": (self._update_view, None),
            "views.publish": (self._publish_view, None),
        }

    def call(self, method, arguments, token):
        if method not in self._methods:
            raise Refusal("unknown_method")
        workspace = self._workspace
        if token in workspace.revoked_tokens:
            raise Refusal("token_revoked")
        if token not in (workspace.bot_token, workspace.app_token):
            raise Refusal("invalid_auth" if token else "not_authed")
        if (token == workspace.app_token) != (method == "apps.connections.open"):
            raise Refusal("not_allowed_token_type")
        handler, scope = self._methods[method]
        if scope:
            self._require(scope)
        return handler(arguments)

    def respond(self, interaction_id, arguments):
        """A post to an interaction's `response_url`."""
        workspace = self._workspace
        interaction = workspace.interactions.get(interaction_id)
        if interaction is None or time.monotonic() - interaction.at > 30 * 60:
            raise Refusal("expired_url")
        if interaction.responses == 5:
            raise Refusal("used_url")
        text, blocks = self._content(arguments)
        interaction.responses += 1
        if interaction.message and _is_true(arguments.get("replace_original")):
            interaction.message.update(text, blocks)
        elif arguments.get("response_type") == "in_channel":
            return self._post({**arguments, "channel": interaction.channel})
        else:
            self._whisper(interaction.channel, interaction.user, text, blocks, arguments.get("thread_ts"))
        return {}

    def _auth_test(self, _arguments):
        workspace = self._workspace
        ids = {"team_id": workspace.team_id, "user_id": workspace.bot_user_id, "bot_id": workspace.bot_id}
        ids |= {"enterprise_id": workspace.enterprise_id} if workspace.enterprise_id else {}
        return {**ids, "team": "Stand-in", "user": "sayso", "is_enterprise_install": False}

    def _post(self, arguments):
        workspace = self._workspace
        if arguments.get("channel") in workspace.users:
            arguments = {**arguments, "channel": workspace.direct_channel(arguments["channel"])}
        channel = self._writable_channel(arguments)
        text, blocks = self._content(arguments)
        if not all(_is_false(arguments.get(flag)) for flag in ("unfurl_links", "unfurl_media")):
            workspace.violations.append("a post without both unfurl flags false")
        if len(text) > 4000:
            workspace.violations.append("text over 4000 characters may be split into several messages")
        message = Message(channel.id, workspace.new_ts(), workspace.bot_user_id, text[:40_000], blocks)
        message.thread_ts, message.metadata = arguments.get("thread_ts"), _metadata(arguments)
        if workspace.drops_metadata:
            message.metadata = None
        workspace.store(message)
        return {"channel": channel.id, "ts": message.ts, "message": message_object(workspace, message)}

    def _update(self, arguments):
        message = self._own_message(arguments, "cant_update_message")
        if len(arguments.get("text") or "") > 4000:
            raise Refusal("msg_too_long")
        metadata = _metadata(arguments) or message.metadata
        message.update(*self._content(arguments))
        message.metadata = None if self._workspace.drops_metadata else metadata
        answer = {"channel": message.channel, "ts": message.ts, "text": message.text}
        return {**answer, "message": message_object(self._workspace, message)}

    def _delete(self, arguments):
        message = self._own_message(arguments, "cant_delete_message")
        del self._workspace.history[message.channel, message.ts]
        return {"channel": message.channel, "ts": message.ts}

    def _post_ephemeral(self, arguments):
        channel = self._writable_channel(arguments)
        user = self._user(arguments.get("user"), "user_not_in_channel")
        message = self._whisper(channel.id, user.id, *self._content(arguments), arguments.get("thread_ts"))
        return {"message_ts": message.ts}

    def _history(self, arguments):
        messages = [message for message in self._readable(arguments) if message.thread_ts is None]
        return self._page(_in_range(messages, arguments)[::-1], arguments, default=100, most=999)

    def _replies(self, arguments):
        messages, ts = self._readable(arguments), arguments.get("ts")
        parent = [message for message in messages if message.ts == ts]
        replies = [message for message in messages if ts and message.thread_ts == ts]
        if not parent and not replies:
            raise Refusal("thread_not_found")
        # The parent comes first whatever `oldest` says.
        return self._page(parent + _in_range(replies, arguments), arguments, default=1000, most=1000)

    def _open_conversation(self, arguments):
        user = self._user(arguments.get("users"))
        return {"channel": {"id": self._workspace.direct_channel(user.id)}}

    def _conversation_info(self, arguments):
        channel = self._channel(arguments)
        if not channel.is_im:
            self._require("groups:read" if channel.is_private else "channels:read")
        name = channel.name or channel.id.lower()
        return {"channel": asdict(channel) | {"name": name, "is_shared": channel.is_ext_shared}}

    def _file_info(self, arguments):
        if arguments.get("file") not in self._workspace.files:
            raise Refusal("file_not_found")
        return {"file": self._workspace.files[arguments["file"]].described()}

    def _user_info(self, arguments):
        user = self._user(arguments.get("user"))
        shown = asdict(user) | {"name": user.id.lower(), "team_id": self._workspace.team_of(user.id)}
        if organisation := shown.pop("enterprise_id"):
            shown["enterprise_user"] = {"id": user.id, "enterprise_id": organisation}
        shown["profile"] = {"display_name": shown.pop("display_name")}
        return {"user": shown}

    def _group_members(self, arguments):
        if arguments.get("usergroup") not in self._workspace.groups:
            raise Refusal("no_such_subteam")
        return {"users": self._workspace.groups[arguments["usergroup"]]}

    def _open_view(self, arguments):
        payload = self._view(arguments, "modal")
        interaction = self._workspace.use_trigger(arguments.get("trigger_id"))
        self._workspace.views.append(View(interaction.user, payload))
        return {"view": payload}

    def _update_view(self, arguments):
        shown = {view.payload["id"]: view for view in self._workspace.views}.get(arguments.get("view_id"))
        if shown is None:
            raise Refusal("not_found")
        shown.payload = self._view(arguments, "modal") | {"id": shown.payload["id"]}
        return {"view": shown.payload}

    def _publish_view(self, arguments):
        user = self._user(arguments.get("user_id"))
        shown = self._workspace.homes.get(user.id)
        if shown and arguments.get("hash") not in (None, shown.payload["hash"]):
            raise Refusal("hash_conflict")
        payload = self._view(arguments, "home")
        self._workspace.homes[user.id] = View(user.id, payload)
        return {"view": payload}

    def _require(self, scope):
        if scope not in self._workspace.scopes:
            raise Refusal("missing_scope", scope)

    def _user(self, user_id, error="user_not_found"):
        if user_id not in self._workspace.users:
            raise Refusal(error, user_id)
        return self._workspace.users[user_id]

    def _channel(self, arguments):
        channel = self._workspace.channels.get(arguments.get("channel"))
        if channel is None or (channel.is_private and not channel.is_member):
            raise Refusal("channel_not_found", arguments.get("channel"))
        return channel

    def _joined_channel(self, arguments):
        channel = self._channel(arguments)
        if not channel.is_member:
            raise Refusal("not_in_channel", channel.id)
        return channel

    def _writable_channel(self, arguments):
        channel = self._joined_channel(arguments)
        if channel.is_archived:
            raise Refusal("is_archived", channel.id)
        return channel

    def _readable(self, arguments):
        channel = self._joined_channel(arguments)
        self._require(f"{'im' if channel.is_im else 'groups' if channel.is_private else 'channels'}:history")
        return self._workspace.everything_in(channel.id)

    def _own_message(self, arguments, error):
        message = self._workspace.history.get((self._writable_channel(arguments).id, arguments.get("ts")))
        if message is None:
            raise Refusal("message_not_found")
        if message.user != self._workspace.bot_user_id:
            raise Refusal(error)
        return message

    def _content(self, arguments):
        workspace = self._workspace
        text, markdown = arguments.get("text") or "", arguments.get("markdown_text")
        blocks = _decoded(arguments, "blocks", "invalid_blocks_format") or []
        check_message(text, blocks, markdown)
        if not workspace.has_plans and any(block["type"] == "plan" for block in blocks):
            raise Refusal("invalid_blocks", "unsupported type: plan")
        blocks = [{"type": "markdown", "text": markdown}] if markdown else blocks
        workspace.violations.extend(message_hazards(text, blocks, workspace.allowed_hosts))
        if _is_true(arguments.get("link_names")) or arguments.get("parse") == "full":
            workspace.violations.append("link_names and parse=full turn bare names into pings")
        if arguments.get("attachments"):
            workspace.violations.append("attachments are not checked for pings or links")
        return text, self._with_ids(blocks)

    def _view(self, arguments, kind):
        workspace = self._workspace
        view = _decoded(arguments, "view", "invalid_arguments")
        check_view(view, kind)
        workspace.violations.extend(block_hazards(view["blocks"], workspace.allowed_hosts))
        ids = {"id": workspace.new_id("V"), "hash": workspace.new_id("H"), "app_id": workspace.app_id}
        teams = {"team_id": workspace.team_id, "app_installed_team_id": workspace.team_id}
        blocks = self._with_ids(view["blocks"])
        return {"callback_id": "", "private_metadata": "", **view, **ids, **teams, "blocks": blocks}

    def _with_ids(self, blocks):
        return [{"block_id": self._workspace.new_id("b"), **block} for block in blocks]

    def _whisper(self, channel, user, text, blocks, thread_ts):
        message = Message(channel, self._workspace.new_ts(), user, text, blocks, thread_ts, is_ephemeral=True)
        self._workspace.ephemerals.append(message)
        return message

    def _page(self, messages, arguments, default, most):
        cursors = [f"from:{message.ts}" for message in messages]
        cursor = arguments.get("cursor")
        if cursor and cursor not in cursors:
            raise Refusal("invalid_cursor")
        start = cursors.index(cursor) if cursor else 0
        end = start + min(int(arguments.get("limit") or default), most)
        all_metadata = _is_true(arguments.get("include_all_metadata"))
        page = [message_object(self._workspace, message, all_metadata) for message in messages[start:end]]
        has_more = end < len(messages)
        paging = {"response_metadata": {"next_cursor": cursors[end]}} if has_more else {}
        return {"messages": page, "has_more": has_more, **paging}


def _in_range(messages, arguments):
    oldest, latest = _bound(arguments, "oldest", "0"), _bound(arguments, "latest", "Infinity")
    ends = (oldest, latest) if _is_true(arguments.get("inclusive")) else ()
    return [each for each in messages if oldest < Decimal(each.ts) < latest or Decimal(each.ts) in ends]


def _bound(arguments, key, default):
    try:
        return Decimal(str(arguments.get(key) or default))
    except InvalidOperation:
        raise Refusal(f"invalid_ts_{key}") from None


def _metadata(arguments):
    metadata = _decoded(arguments, "metadata", "invalid_metadata_format")
    match metadata:
        case None | {"event_type": str(), "event_payload": dict()}:
            return metadata
    raise Refusal("invalid_metadata_schema")


def _decoded(arguments, key, error):
    """In a form, structured arguments arrive as JSON text."""
    value = arguments.get(key)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise Refusal(error) from None


def _is_true(flag):
    return flag in (True, "1", "true")


def _is_false(flag):
    return flag in (False, "0", "false")
