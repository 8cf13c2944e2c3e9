"""The stand-in's agent sessions, after Slack's reference for `agents.sessions.setStatus`."""

from tests.fakes.slack_limits import Refusal

_STATUSES = ("active", "processing", "suspended", "closed")
_ARGUMENTS = {"channel_id", "thread_ts", "status", "title", "initiator_user_id"}


def set_status(workspace, arguments):
    if not workspace.has_agents:
        raise Refusal("feature_disabled")
    if unknown := arguments.keys() - _ARGUMENTS:
        raise Refusal("invalid_arguments", ", ".join(sorted(unknown)))
    channel, thread_ts = workspace.channels.get(arguments.get("channel_id")), arguments.get("thread_ts")
    if channel is None or (channel.is_private and not channel.is_member):
        raise Refusal("channel_not_found")
    if not channel.is_member or "assistant:write" not in workspace.scopes:
        raise Refusal("not_authorized")  # also reported for an app that is not declared as an agent
    if (status := arguments.get("status")) not in _STATUSES:
        raise Refusal("invalid_status")
    if not thread_ts:
        raise Refusal("thread_ts_required")
    root = workspace.history.get((channel.id, thread_ts))
    if root is None or root.thread_ts not in (None, thread_ts):
        workspace.violations.append("a session's thread_ts must be a thread's first message")
    workspace.sessions.setdefault((channel.id, thread_ts), []).append(status)
    return {"status": status, "agent_status": status}


def stop_event(workspace, user, channel, thread_ts):
    """The event for a press on stop. Slack does not change the session's status itself."""
    if workspace.status(thread_ts, channel) != "processing":
        raise LookupError("Slack shows the stop button only while a session is processing")
    workspace.team_of(user)  # whoever acts exists from then on
    place = {"channel": channel, "thread_ts": thread_ts, "streaming_message_ts": []}
    return {"type": "agent_session_stopped", "user": user, "event_ts": workspace.new_ts(), **place}
