"""Slack listeners that turn a mention into a run. They store it, and only then is Slack answered."""

import html
import re

import structlog
from slack_bolt import App

from orchestrator.loop.intake import Question, start_run
from sayso.config.model import Config
from sayso.errors import BadInput, Conflict
from sayso.jsondata import JsonObject
from sayso.ledger import outbox
from sayso.ledger.outbox import Address
from sayso.messages import voice_of
from sayso.people import person_for_slack_user
from sayso.runtime import Runtime
from sayso.slack.notices import body_of

log = structlog.get_logger()

_LEADING_MENTION = re.compile(r"\A\s*<@[A-Z0-9_]+(?:\|[^<>]*)?>[\s:,]*")
_LINK = re.compile(r"<(?:mailto:|tel:)?([^<>|@#!][^<>|]*)(?:\|([^<>]*))?>")


def listen(app: App, runtime: Runtime) -> None:
    @app.event("app_mention")
    def mentioned(body: JsonObject, event: JsonObject) -> None:
        if event.get("bot_id") or event.get("edited"):
            return
        channel, user, ts = event["channel"], event["user"], event["ts"]
        config = runtime.config
        if (tenant := _tenant_for(config, body["team_id"], channel)) is None:
            log.warning(
                "mention from an unknown workspace or channel", workspace=body["team_id"], channel=channel
            )
            return
        thread = Address(channel, event.get("thread_ts") or ts)
        # One message can arrive under many event ids, but it has only one channel and time.
        key = f"slack/{channel}/{ts}"
        person = person_for_slack_user(config.tenants[tenant], user)
        try:
            if person is None or (asker := runtime.actor(tenant, person)) is None:
                raise BadInput(voice_of(config, tenant)("not_listed"))
            text = _as_typed(event["text"], body)
            start_run(
                runtime,
                asker,
                Question(text, thread=f"slack/{thread.lane}", reply_to=thread, request_key=key),
            )
        except Conflict:
            log.info("a changed copy of a message was ignored", channel=channel)
        except BadInput as refusal:
            with runtime.ledger.write(tenant) as tx:
                outbox.put(tx, key, Address(channel, event.get("thread_ts"), user), body_of(str(refusal)))


def _tenant_for(config: Config, workspace: str, channel: str) -> str | None:
    """A tenant that lists the channel wins over one that takes the whole workspace."""
    here = {
        name: site.slack
        for name, site in config.tenants.items()
        if site.slack and site.slack.team_id == workspace
    }
    listing = [name for name, slack in here.items() if channel in slack.channels]
    return next(iter(listing or [name for name, slack in here.items() if not slack.channels]), None)


def _as_typed(text: str, body: JsonObject) -> str:
    """Undo Slack's markup, and drop the mention of the bot."""
    text = _LEADING_MENTION.sub("", text)
    for installation in body.get("authorizations") or ():
        text = text.replace(f"<@{installation.get('user_id')}>", "")

    def unlink(link: re.Match[str]) -> str:
        target, label = link[1], link[2]
        return label if label and target.endswith(label) else f"{label} ({target})" if label else target

    return re.sub("&(?:amp|lt|gt);", lambda entity: html.unescape(entity[0]), _LINK.sub(unlink, text)).strip()
