"""Asks someone who belongs to several tenants which of them a question is for."""

import re

from sayso.db import held_questions, jobs, outbox
from sayso.db.held_questions import HeldQuestion
from sayso.db.outbox import Address
from sayso.db.transaction import Transaction
from sayso.errors import BadInput, Forbidden, NotFound
from sayso.jsondata import JsonObject
from sayso.messages import translator_for
from sayso.models.job import Done, JobResult, Lease, Task
from sayso.runtime import Runtime
from sayso.slack import blocks
from sayso.slack.identity import Sender, slack_actor
from sayso.slack.notices import body_of
from sayso_orchestrator.runs.start import checked_text
from sayso_orchestrator.slack.asking import Said, ask

ACTION = re.compile("^pick_tenant:")

_BUTTONS_IN_A_MESSAGE = 15
# Longer than Slack goes on delivering an event, so that a late copy finds the first.
_KEPT_FOR_MS = 25 * 3_600_000


def offer(runtime: Runtime, tenants: list[str], said: Said) -> None:
    keeper = tenants[0]
    text, say = checked_text(runtime.config, keeper, said.text), translator_for(runtime.config, keeper)
    question_id = runtime.keys.digest("held question", said.key)[:24]
    held = HeldQuestion(question_id, said.user, tenants, vars(said.place), text)
    with runtime.ledger.write(keeper) as tx:
        if held_questions.lock(tx, held.id):
            return
        held_questions.insert(tx, held)
        jobs.schedule(tx, Task.FORGET_QUESTION, held.id, at=tx.now() + _KEPT_FOR_MS)
        for key, offered in _messages(held).items():
            buttons = [
                blocks.button(name, f"pick_tenant:{name}", f"{keeper} {held.id} {name}") for name in offered
            ]
            content = [blocks.plain_section(say("pick_tenant")), blocks.actions(*buttons)]
            outbox.put(tx, key, said.place, body_of(say("pick_tenant"), content))


def pick(runtime: Runtime, body: JsonObject, keeper: str, question_id: str, tenant_id: str) -> None:
    """The first choice stands. If its run was lost with a process, any later click starts it."""
    say, user = translator_for(runtime.config, keeper), Sender.of(body).user
    asker = slack_actor(runtime, tenant_id, body)
    with runtime.ledger.write(keeper) as tx:
        if (held := held_questions.lock(tx, question_id)) is None:
            raise NotFound(say("pick_expired"))
        if held.slack_user != user:
            raise Forbidden(say("pick_refused"))
        if held.chosen is None:
            if asker is None or tenant_id not in held.offered:
                raise Forbidden(say("not_listed"))
            held_questions.choose(tx, held.id, tenant_id)
    if held.text is None:
        return
    chosen = held.chosen or tenant_id
    if (asker := asker if chosen == tenant_id else slack_actor(runtime, chosen, body)) is None:
        raise Forbidden(say("not_listed"))
    try:
        ask(runtime, asker, Said(f"slack/picked/{held.id}", user, held.text, Address(**held.reply_to)))
        outcome = say("picked", tenant=chosen)
    except BadInput as refusal:
        outcome = f"{chosen}: {refusal}"
    with runtime.ledger.write(keeper) as tx:
        held_questions.drop_text(tx, held.id)
        _close(tx, held, outcome)


def forget_question(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    if (held := held_questions.lock(tx, lease.subject)) and held.text is not None:
        _close(tx, held, translator_for(runtime.config, lease.tenant_id)("pick_expired"))
    held_questions.delete(tx, lease.subject)
    return Done()


def _close(tx: Transaction, held: HeldQuestion, words: str) -> None:
    for key in _messages(held):
        outbox.put(tx, key, Address(**held.reply_to), body_of(words))


def _messages(held: HeldQuestion) -> dict[str, list[str]]:
    """Each message's outbox key, and the tenants that it offers."""
    starts = range(0, len(held.offered), _BUTTONS_IN_A_MESSAGE)
    return {f"picker:{held.id}:{at}": held.offered[at : at + _BUTTONS_IN_A_MESSAGE] for at in starts}
