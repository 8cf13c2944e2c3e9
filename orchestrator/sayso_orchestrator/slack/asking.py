"""Something that a person said to the bot, by whichever way in, and what becomes of it in one tenant."""

from dataclasses import dataclass

import structlog

from sayso.config.model import Config
from sayso.db import outbox
from sayso.db.outbox import Address
from sayso.errors import Conflict
from sayso.jsondata import JsonObject
from sayso.messages import translator_for
from sayso.models.run import Actor
from sayso.runtime import Runtime
from sayso.slack import blocks
from sayso.slack.notices import body_of, is_direct
from sayso_orchestrator.console import sessions
from sayso_orchestrator.runs.creation import examples_of
from sayso_orchestrator.runs.start import Question, start_run

log = structlog.get_logger()


@dataclass(frozen=True)
class Said:
    key: str
    """The same however often Slack delivers it."""
    user: str
    text: str
    place: Address
    """Where a reply belongs."""
    in_shared_channel: bool = False

    @property
    def wants_help(self) -> bool:
        return self.text.casefold().rstrip("?!.") in ("", "help", "ajuda")

    @property
    def wants_console(self) -> bool:
        return self.text.casefold() == "console"


def thread_name(place: Address, user: str) -> str:
    """A person's direct messages and commands are one conversation, threaded or not."""
    return f"slack/direct/{user}" if is_direct(place.channel) else f"slack/{place.lane}"


def ask(runtime: Runtime, asker: Actor, said: Said) -> None:
    """Raises `BadInput` with words for the asker."""
    question = Question(
        said.text,
        thread=thread_name(said.place, said.user),
        # The run never learns a shared channel's address, so nothing of it can be posted there.
        reply_to=Address(said.user) if said.in_shared_channel else said.place,
        slack_user=said.user,
        private=said.in_shared_channel,
        request_key=said.key,
    )
    try:
        run, _ = start_run(runtime, asker, question)
    except Conflict:
        log.info("a changed copy of a message was ignored", channel=said.place.channel)
        return
    if said.in_shared_channel:
        notice = translator_for(runtime.config, asker.tenant_id)("answering_privately")
        with runtime.ledger.write(asker.tenant_id) as tx:
            outbox.put(tx, f"elsewhere:{run.id}", said.place, body_of(notice))


def help_for(config: Config, tenants: list[str]) -> str:
    say = translator_for(config, tenants[0])
    lines = [say("help")]
    for tenant_id in tenants:
        tenant = config.tenants[tenant_id]
        offers = [say("try_asking"), *examples] if (examples := examples_of(tenant)) else []
        if tenant.agents:
            offers.append(say("help_anything"))
        lines += [
            "",
            *([f"{tenant_id}:"] if len(tenants) > 1 else []),
            *(offers or [say("help_no_examples")]),
        ]
    return "\n".join(lines)


def console_links(runtime: Runtime, askers: list[Actor]) -> JsonObject:
    """Only for a command's own reply, which nobody else sees and the outbox does not keep."""
    text = translator_for(runtime.config, askers[0].tenant_id)("console_link", minutes=sessions.LINK_MINUTES)
    links = [f"<{blocks.escape(sessions.new_link(runtime, each))}|{each.tenant_id}>" for each in askers]
    return body_of(text, [blocks.plain_section(text), blocks.mrkdwn_section("\n".join(links))])


def tell_privately(runtime: Runtime, tenant_id: str, key: str, place: Address, user: str, text: str) -> None:
    address = place if is_direct(place.channel) else Address(place.channel, place.thread_ts, user)
    with runtime.ledger.write(tenant_id) as tx:
        outbox.put(tx, key, address, body_of(text))
