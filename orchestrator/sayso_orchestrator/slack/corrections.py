"""Slack listeners for memory: a steward's Keep, and an asker's "This is wrong"."""

import re
from collections.abc import Callable

import structlog
from slack_bolt import Ack, App

from sayso.db import outbox, runs
from sayso.db.outbox import Address
from sayso.db.transaction import Transaction
from sayso.errors import BadInput, Conflict, Forbidden, NotFound
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models.run import Actor
from sayso.runtime import Runtime
from sayso.slack import blocks
from sayso.slack.groups import GroupsUnavailable
from sayso.slack.identity import Sender, slack_actor, tenants_in
from sayso.slack.notices import body_of, is_direct
from sayso_memory import conflicts
from sayso_memory.models import ChangedSinceShown
from sayso_orchestrator.runs.memory import shown_to
from sayso_orchestrator.runs.slack_answer import WRONG
from sayso_orchestrator.slack.asking import tell_privately
from sayso_orchestrator.slack.reviews import KEEP, NEITHER

log = structlog.get_logger()

_REPORT = "report_fact"
_FACTS_IN_A_MESSAGE = 10

_Response = Callable[..., str | None]
"""Given the runtime, who clicked, a place that only they see, and the button's value: what to tell them."""


def listen(app: App, runtime: Runtime) -> None:
    responses: dict[str, _Response] = {KEEP: _keep, WRONG: _ask_which, _REPORT: _report}

    @app.action(re.compile(f"^(?:{'|'.join(responses)})(?::|$)"))
    def clicked(ack: Ack, body: JsonObject, action: JsonObject) -> None:
        _respond(runtime, body, action["value"], responses[action["action_id"].partition(":")[0]])
        ack()


def _respond(runtime: Runtime, body: JsonObject, value: str, response: _Response) -> None:
    sender, (tenant_id, *named) = Sender.of(body), value.split(" ")
    if tenant_id not in tenants_in(runtime.config, sender.workspace):
        log.warning("click from an unknown workspace", workspace=sender.workspace)
        return
    say, container = translator_for(runtime.config, tenant_id), body["container"]
    channel = container["channel_id"]
    thread_ts = container.get("thread_ts") or (body.get("message") or {}).get("thread_ts")
    place = Address(channel, thread_ts, None if is_direct(channel) else sender.user)
    try:
        actor = slack_actor(runtime, tenant_id, body, fresh=True)
        words = response(runtime, actor, place, *named) if actor else say("not_listed")
    except GroupsUnavailable:
        words = say("groups_unavailable")
    except (BadInput, Conflict, NotFound):
        words = say("memory_out_of_date")
    if words:
        tell_privately(runtime, tenant_id, new_id("notice"), place, sender.user, words)


def _keep(
    runtime: Runtime, actor: Actor, _place: Address, conflict_id: str, keep: str, digest: str = ""
) -> str | None:
    config = runtime.config
    try:
        with runtime.ledger.write(actor.tenant_id) as tx:
            conflicts.resolve(tx, config, actor, conflict_id, None if keep == NEITHER else keep, digest)
    except ChangedSinceShown:
        # Not every change redraws the card: an expiry does not.
        with runtime.ledger.write(actor.tenant_id) as tx:
            conflicts.announce(tx, [conflict_id])
        return translator_for(config, actor.tenant_id)("review_changed")
    except Forbidden:
        role = config.tenants[actor.tenant_id].memory.stewards.role
        return translator_for(config, actor.tenant_id)("review_refused", role=role)
    return None


def _ask_which(runtime: Runtime, actor: Actor, place: Address, run_id: str) -> str | None:
    say = translator_for(runtime.config, actor.tenant_id)
    with runtime.ledger.write(actor.tenant_id) as tx:
        if not _is_asker(tx, actor, run_id):
            return say("wrong_refused")
        facts = [fact for fact in shown_to(tx, run_id) if fact.is_for(actor.roles)]
        for start in range(0, len(facts), _FACTS_IN_A_MESSAGE):
            content = [blocks.plain_section(say("wrong_which"))]
            for number, fact in enumerate(facts[start : start + _FACTS_IN_A_MESSAGE]):
                button = blocks.button(
                    say("wrong_this"), f"{_REPORT}:{number}", f"{tx.tenant_id} {run_id} {fact.id}"
                )
                content.append(blocks.plain_section(f"{fact.about}: {fact.quoted}") | {"accessory": button})
            outbox.put(tx, new_id("facts"), place, body_of(say("wrong_which"), content), run_id=run_id)
    return None if facts else say("memory_out_of_date")


def _report(runtime: Runtime, actor: Actor, _place: Address, run_id: str, fact_id: str) -> str:
    say = translator_for(runtime.config, actor.tenant_id)
    with runtime.ledger.write(actor.tenant_id) as tx:
        if not _is_asker(tx, actor, run_id):
            return say("wrong_refused")
        conflicts.report_wrong(tx, runtime.config, actor, fact_id, run_id)
    return say("wrong_reported")


def _is_asker(tx: Transaction, actor: Actor, run_id: str) -> bool:
    """It locks the run, so that its erasure cannot miss a message that is stored next."""
    return runs.get(tx, run_id, lock=True).person == actor.person
