"""Turns what a person typed in Slack into a run, first asking which tenant it is for if they have several."""

import html
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import cast

import structlog

from sayso.config.model import Config
from sayso.db import Transaction, held_questions, jobs, outbox, runs
from sayso.db.outbox import Address
from sayso.errors import BadInput, Conflict, Forbidden, NotFound
from sayso.jsondata import JsonObject
from sayso.messages import translator_for
from sayso.models import Actor, Done, JobResult, Lease, Task
from sayso.runtime import Runtime
from sayso.slack import blocks
from sayso.slack.identity import Click, slack_actor
from sayso.slack.material import Material
from sayso.slack.notices import body_of, is_direct, tell
from sayso_orchestrator.console import sessions
from sayso_orchestrator.runs.creation import examples_of
from sayso_orchestrator.runs.mentions import without_labels
from sayso_orchestrator.runs.start import Question, checked_text, start_run

log = structlog.get_logger()


@dataclass(frozen=True)
class Incoming:
    key: str
    """The same however often Slack delivers it."""
    user: str
    text: str
    place: Address
    """Where a reply belongs."""
    in_shared_channel: bool = False
    material: Material | None = None
    mention_labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def wants_help(self) -> bool:
        words = self.text.casefold().rstrip("?!.")
        return words in ("help", "ajuda") or not (words or self.material)

    @property
    def wants_console(self) -> bool:
        return self.text.casefold() == "console"


def thread_name(place: Address, user: str) -> str:
    """Name the conversation. A person's direct messages and commands are one, threaded or not."""
    return f"slack/direct/{user}" if is_direct(place.channel) else f"slack/{place.lane}"


def ask(runtime: Runtime, asker: Actor, incoming: Incoming) -> None:
    """Start a run for a question. Raises `BadInput` with words for the asker."""
    question = Question(
        incoming.text,
        thread=thread_name(incoming.place, incoming.user),
        # The run never learns a shared channel's address, so nothing of it can be posted there.
        reply_to=Address(incoming.user) if incoming.in_shared_channel else incoming.place,
        slack_user=incoming.user,
        private=incoming.in_shared_channel,
        request_key=incoming.key,
        material=incoming.material,
        mention_labels=incoming.mention_labels,
        opens_thread=incoming.key.endswith(f"/{incoming.place.thread_ts}"),
    )
    try:
        run, _ = start_run(runtime, asker, question)
    except Conflict:
        log.info("a changed copy of a message was ignored", channel=incoming.place.channel)
        return
    if incoming.in_shared_channel:
        notice = translator_for(runtime.config, asker.tenant_id)("answering_privately")
        tell(runtime, asker.tenant_id, f"elsewhere:{run.id}", incoming.place, notice)


def was_asked(runtime: Runtime, asker: Actor, key: str) -> bool:
    with runtime.ledger.read(asker.tenant_id) as tx:
        return runs.by_request_key(tx, runtime.keys.request_key(asker.person, key)) is not None


def help_for(config: Config, tenants: list[str]) -> str:
    say = translator_for(config, tenants[0])
    lines = [say("help")]
    for tenant_id in tenants:
        tenant = config.tenants[tenant_id]
        offers = [say("try_asking"), *examples] if (examples := examples_of(tenant)) else []
        if tenant.own_agents:
            offers.append(say("help_anything"))
        heading = [f"{tenant_id}:"] if len(tenants) > 1 else []
        lines += ["", *heading, *(offers or [say("help_no_examples")])]
    return "\n".join(lines)


def console_links(runtime: Runtime, askers: list[Actor]) -> JsonObject:
    """Build sign-in links. They go only in a command's own reply, which is private and not stored."""
    text = translator_for(runtime.config, askers[0].tenant_id)("console_link", minutes=sessions.LINK_MINUTES)
    links = [f"<{blocks.escape(sessions.new_link(runtime, asker))}|{asker.tenant_id}>" for asker in askers]
    return body_of(text, [blocks.plain_section(text), blocks.mrkdwn_section("\n".join(links))])


PICK = "pick_tenant"

_BUTTONS_IN_A_MESSAGE = 15
# Longer than Slack goes on delivering an event, so that a late copy finds the first.
_KEPT_FOR_MS = 25 * 3_600_000


def offer_tenants(runtime: Runtime, tenants: list[str], incoming: Incoming) -> None:
    """Ask someone who belongs to several tenants which of them a question is for."""
    keeper = tenants[0]
    text = checked_text(runtime.config, keeper, incoming.text, may_be_empty=bool(incoming.material))
    say = translator_for(runtime.config, keeper)
    question_id = runtime.keys.digest("held question", incoming.key)[:24]
    held = held_questions.HeldQuestion(
        question_id, incoming.user, tenants, vars(incoming.place), text, incoming.material
    )
    with runtime.ledger.write(keeper) as tx:
        if held_questions.lock(tx, held.id):
            return
        held_questions.insert(tx, held)
        jobs.schedule(tx, Task.FORGET_QUESTION, held.id, at=tx.now() + _KEPT_FOR_MS)
        for key, offered in _messages(held).items():
            buttons = [
                blocks.button(name, f"{PICK}:{name}", f"{keeper} {held.id} {name}") for name in offered
            ]
            content = [blocks.plain_section(say("pick_tenant")), blocks.actions(*buttons)]
            outbox.put(tx, key, incoming.place, body_of(say("pick_tenant"), content))


def pick_tenant(click: Click, question_id: str, tenant_id: str) -> None:
    """Start a held question in the tenant first chosen. If that run was lost, a later click starts it."""
    runtime, keeper, say, user = click.runtime, click.tenant_id, click.say, click.sender.user
    asker = slack_actor(runtime, tenant_id, click.body)
    with runtime.ledger.write(keeper) as tx:
        if (held := held_questions.lock(tx, question_id)) is None:
            raise NotFound(say("pick_expired"))
        if held.slack_user != user:
            raise Forbidden(say("pick_refused"))
        if held.chosen is None:
            if asker is None or tenant_id not in held.offered:
                raise Forbidden(say("not_listed"))
            held_questions.update(tx, held.id, chosen=tenant_id)
    if held.text is None:
        return
    chosen = held.chosen or tenant_id
    if (asker := asker if chosen == tenant_id else slack_actor(runtime, chosen, click.body)) is None:
        raise Forbidden(say("not_listed"))
    try:
        place, material = Address(**held.reply_to), cast(Material | None, held.material)
        ask(runtime, asker, Incoming(f"slack/picked/{held.id}", user, held.text, place, material=material))
        outcome = say("picked", tenant=chosen)
    except BadInput as refusal:
        outcome = f"{chosen}: {refusal}"
    with runtime.ledger.write(keeper) as tx:
        held_questions.update(tx, held.id, text=None, material=None)
        _close(tx, held, outcome)


def forget_question(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    if (held := held_questions.lock(tx, lease.subject)) and held.text is not None:
        _close(tx, held, translator_for(runtime.config, lease.tenant_id)("pick_expired"))
    held_questions.delete(tx, lease.subject)
    return Done()


def _close(tx: Transaction, held: held_questions.HeldQuestion, words: str) -> None:
    for key in _messages(held):
        outbox.put(tx, key, Address(**held.reply_to), body_of(words))


def _messages(held: held_questions.HeldQuestion) -> dict[str, list[str]]:
    """Return each picker message's outbox key, with the tenants that it offers."""
    starts = range(0, len(held.offered), _BUTTONS_IN_A_MESSAGE)
    return {f"picker:{held.id}:{at}": held.offered[at : at + _BUTTONS_IN_A_MESSAGE] for at in starts}


_PERSON = re.compile(r"<@([A-Z0-9_]+)(?:\|[^<>]*)?>")
_LEADING_PERSON = re.compile(rf"\A\s*{_PERSON.pattern}[\s:,]*")
_MANY_PEOPLE = re.compile(r"<!(?:here|channel|everyone|subteam)\b")
_EVERYONE = re.compile(r"<!(here|channel|everyone)(?:\|[^<>]*)?>")
_LINK = re.compile(r"<(?:mailto:|tel:)?([^<>|@#!][^<>|]*)(?:\|([^<>]*))?>")


def mentioned(text: str) -> list[str]:
    return _PERSON.findall(text)


def mentions_anyone(text: str) -> bool:
    return bool(_PERSON.search(text) or _MANY_PEOPLE.search(text))


def as_typed(text: str, bot_users: Collection[str] = ()) -> str:
    """Recover what a person typed from Slack's markup, without the bot, or the names inside mentions."""

    def drop_bot(mention: re.Match[str]) -> str:
        return "" if mention[1] in bot_users else mention[0]

    def unlink(link: re.Match[str]) -> str:
        target, label = link[1], link[2]
        return label if label and target.endswith(label) else f"{label} ({target})" if label else target

    text = _EVERYONE.sub(r"@\1", without_labels(text))
    text = _LINK.sub(unlink, _PERSON.sub(drop_bot, _LEADING_PERSON.sub(drop_bot, text)))
    return re.sub("&(?:amp|lt|gt);", lambda entity: html.unescape(entity[0]), text).strip()
