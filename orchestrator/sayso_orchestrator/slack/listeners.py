"""Slack listeners for questions, and for corrections to memory: a steward's Keep, and "This is wrong".

Each listener stores what it was sent before Slack is answered.
"""

import re
from collections.abc import Callable
from functools import partial

import structlog
from slack_bolt import Ack, App

from sayso.config.model import Config
from sayso.db import Transaction, outbox, runs
from sayso.db.outbox import Address
from sayso.errors import BadInput, Conflict, Forbidden, NotFound
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models import Actor
from sayso.people import find_actor, person_for_slack_user
from sayso.runtime import Runtime
from sayso.slack import blocks, identity
from sayso.slack.grid import installation_of
from sayso.slack.identity import Click, GroupsUnavailable, Sender, slack_actor, slack_actors, tenants_in
from sayso.slack.material import material_of, message_key
from sayso.slack.notices import body_of, is_direct, tell
from sayso_approvals.slack import away
from sayso_memory import conflicts
from sayso_memory.models import ChangedSinceShown
from sayso_orchestrator.runs import briefs
from sayso_orchestrator.runs.memory import shown_to
from sayso_orchestrator.runs.mentions import labels_in
from sayso_orchestrator.runs.progress import CANCEL
from sayso_orchestrator.runs.slack_answer import WRONG
from sayso_orchestrator.slack import edits, home, questions, stopping
from sayso_orchestrator.slack.questions import Incoming, ask, console_links, help_for, thread_name, was_asked
from sayso_orchestrator.slack.reviews import KEEP, NEITHER

log = structlog.get_logger()

# A plain message, one with a file attached, and a reply that was also sent to the channel.
_TYPED_BY_A_PERSON = (None, "file_share", "thread_broadcast")
_REPORT = "report_fact"
_FACTS_IN_A_MESSAGE = 10

_Response = Callable[..., str | None]
"""Handles a click, given the words of its button's value. It returns what to tell the person, if anything."""


def listen(app: App, runtime: Runtime) -> None:
    @app.event("app_mention")
    @app.event("message")
    def spoke(body: JsonObject, event: JsonObject) -> None:
        _hear(runtime, body, event)

    # An admin may have given the command another name.
    @app.command(re.compile("^/"))
    def commanded(ack: Ack, body: JsonObject) -> None:
        reply = _obey(runtime, body)
        ack(**(body_of(reply) if isinstance(reply, str) else reply))

    responses: dict[str, _Response] = {
        CANCEL: stopping.cancel_clicked,
        questions.PICK: questions.pick_tenant,
        KEEP: partial(_correct, _keep),
        WRONG: partial(_correct, _ask_which),
        _REPORT: partial(_correct, _report),
    }

    @app.action(re.compile(f"^(?:{'|'.join(responses)})(?::|$)"))
    def clicked(ack: Ack, body: JsonObject, action: JsonObject) -> None:
        tenant_id, *named = action["value"].split(" ")
        click, response = Click(runtime, body, tenant_id), responses[action["action_id"].partition(":")[0]]
        if words := click.answer(partial(response, click, *named)):
            tell(runtime, tenant_id, new_id("notice"), click.place, words)
        ack()

    @app.event("app_home_opened")
    def opened_home(body: JsonObject, event: JsonObject) -> None:
        if event.get("tab") == "home":
            home.request(runtime, Sender.of(runtime.config, body))

    @app.event("subteam_members_changed")
    def group_changed(body: JsonObject, event: JsonObject) -> None:
        config, group = runtime.config, event["subteam_id"]
        for tenant_id in tenants_in(config, installation_of(config, body).workspace):
            if group in config.tenants[tenant_id].user_groups:
                removed = list(map(str, event.get("removed_users") or ()))
                identity.note_change(runtime, tenant_id, group, removed)


def _hear(runtime: Runtime, body: JsonObject, event: JsonObject) -> None:
    event = edits.as_heard(event, _bot_users(body, event)) or {}
    body = body | {"event": event}
    if not event or event.get("subtype") not in _TYPED_BY_A_PERSON or event.get("bot_id"):
        return
    if event["user"] in (bot_users := _bot_users(body, event)):
        return
    config, sender = runtime.config, Sender.of(runtime.config, body)
    channel, ts, thread_ts, text = event["channel"], event["ts"], event.get("thread_ts"), event["text"]
    direct, tenant_id = is_direct(channel), _tenant_for(config, sender.workspace, channel)
    # Only a thread can have a status, so on the agent surface a direct message begins one too.
    in_thread = not direct or (config.slack and config.slack.agent)
    place = Address(channel, (thread_ts or ts) if in_thread else thread_ts)
    # A direct conversation holds only questions and answers, which the run is shown anyway.
    material = material_of(event, bot_users, with_thread=not direct)
    if not (direct or event["type"] == "app_mention" or bot_users.intersection(questions.mentioned(text))):
        has_content = text or (material and (material["files"] or material["forwards"]))
        is_reply = thread_ts and has_content and not questions.mentions_anyone(text)
        if not (is_reply and tenant_id and _is_awaited(runtime, tenant_id, place, sender.user)):
            return
    if not (here := tenants_in(config, sender.workspace)):
        log.warning("message from an unknown workspace", workspace=sender.workspace)
        return
    key, shared = message_key(channel, ts), bool(body.get("is_ext_shared_channel")) and not direct
    incoming = Incoming(
        key, sender.user, questions.as_typed(text, bot_users), place, shared, material, labels_in(text)
    )
    speaker = tenant_id or here[0]
    try:
        if tenant_id is None and not direct:
            raise Forbidden(translator_for(config, speaker)("unknown_channel"))
        askers = _askers(runtime, body, None if direct else tenant_id)
        if event.get("edited") and any(was_asked(runtime, asker, key) for asker in askers):
            return
        reply = _take(runtime, askers, incoming)
    except (BadInput, Forbidden) as refusal:
        reply = str(refusal)
    if reply:
        tell(runtime, speaker, key, Address(channel, thread_ts, None if direct else sender.user), reply)


def _bot_users(body: JsonObject, event: JsonObject) -> set[str]:
    named = {grant["user_id"] for grant in body.get("authorizations") or () if grant.get("is_bot", True)}
    return named or set(questions.mentioned(event["text"])[:1] if event["type"] == "app_mention" else ())


def _obey(runtime: Runtime, body: JsonObject) -> str | JsonObject:
    """Return what only the person sees. A command has no thread, so its run is in their direct messages."""
    config, sender, channel = runtime.config, Sender.of(runtime.config, body), body["channel_id"]
    here = tenants_in(config, sender.workspace)
    tenant_id = None if is_direct(channel) else _tenant_for(config, sender.workspace, channel)
    say = translator_for(config, tenant_id or next(iter(here), ""))
    if not here:
        log.warning("command from an unknown workspace", workspace=sender.workspace)
        return say("unknown_workspace")
    text = questions.as_typed(markup := body.get("text", ""))
    incoming = Incoming(
        f"slack/command/{body['trigger_id']}",
        sender.user,
        text,
        Address(sender.user),
        mention_labels=labels_in(markup),
    )
    try:
        askers = _askers(runtime, body, tenant_id)
        if incoming.wants_console:
            return console_links(runtime, askers)
        if command := away.read_command(text):
            return away.obey(runtime, askers, command)
        return _take(runtime, askers, incoming) or say("answering_privately")
    except (BadInput, Forbidden) as refusal:
        return str(refusal)
    except GroupsUnavailable:
        # Slack never delivers a command twice, so the person has to.
        return say("groups_unavailable")


def _askers(runtime: Runtime, body: JsonObject, tenant_id: str | None) -> list[Actor]:
    """Return the sender in this tenant, or else in each of theirs. Raises `Forbidden` if unknown."""
    sender = Sender.of(runtime.config, body)
    found = [slack_actor(runtime, tenant_id, body)] if tenant_id else slack_actors(runtime, sender)
    if askers := [actor for actor in found if actor]:
        return askers
    say = translator_for(runtime.config, tenant_id or tenants_in(runtime.config, sender.workspace)[0])
    raise Forbidden(say("outsider" if sender.is_outsider else "not_listed"))


def _take(runtime: Runtime, askers: list[Actor], incoming: Incoming) -> str | None:
    """Store a question, or return the reply to something that is not one."""
    tenants = [asker.tenant_id for asker in askers]
    if incoming.wants_help:
        return help_for(runtime.config, tenants)
    if incoming.wants_console:
        return translator_for(runtime.config, tenants[0])("console_by_command")
    if len(askers) == 1:
        ask(runtime, askers[0], incoming)
    else:
        questions.offer_tenants(runtime, tenants, incoming)
    return None


def _is_awaited(runtime: Runtime, tenant_id: str, place: Address, user: str) -> bool:
    """Whether the user has asked in this thread before, or work was left there for them."""
    tenant, thread = runtime.config.tenants[tenant_id], thread_name(place, user)
    with runtime.ledger.read(tenant_id) as tx:
        if runs.has_asked(tx, thread, user):
            return True
        waiting, person = briefs.open_handoff(tx, tenant, thread), person_for_slack_user(tenant, user)
        return bool(waiting and briefs.is_for(waiting, person) and find_actor(tx, tenant, person))


def _tenant_for(config: Config, workspace: str | None, channel: str) -> str | None:
    """Return a channel's tenant. One that lists no channels has its workspace to itself."""
    for name in tenants_in(config, workspace):
        if (slack := config.tenants[name].slack) and (not slack.channels or channel in slack.channels):
            return name
    return None


def _correct(correction: _Response, click: Click, *named: str) -> str | None:
    """Apply a correction to memory in one transaction, as the person who clicked."""
    if (actor := slack_actor(click.runtime, click.tenant_id, click.body, fresh=True)) is None:
        return click.say("not_listed")
    try:
        with click.runtime.ledger.write(click.tenant_id) as tx:
            return correction(tx, click, actor, *named)
    except (BadInput, Conflict, NotFound):
        return click.say("memory_out_of_date")


def _keep(
    tx: Transaction, click: Click, actor: Actor, conflict_id: str, keep: str, digest: str = ""
) -> str | None:
    try:
        conflicts.resolve(tx, click.config, actor, conflict_id, None if keep == NEITHER else keep, digest)
    except ChangedSinceShown:
        conflicts.announce(tx, [conflict_id])  # not every change redraws the card: an expiry does not
        return click.say("review_changed")
    except Forbidden:
        return click.say("review_refused", role=click.config.tenants[tx.tenant_id].memory.stewards.role)
    return None


def _ask_which(tx: Transaction, click: Click, actor: Actor, run_id: str) -> str | None:
    say = click.say
    if not _is_asker(tx, actor, run_id):
        return say("wrong_refused")
    facts = [fact for fact in shown_to(tx, run_id) if fact.is_for(actor.roles)]
    for start in range(0, len(facts), _FACTS_IN_A_MESSAGE):
        content = [blocks.plain_section(say("wrong_which"))]
        for number, fact in enumerate(facts[start : start + _FACTS_IN_A_MESSAGE]):
            value = f"{tx.tenant_id} {run_id} {fact.id}"
            button = blocks.button(say("wrong_this"), f"{_REPORT}:{number}", value)
            content.append(blocks.plain_section(f"{fact.about}: {fact.quoted}") | {"accessory": button})
        outbox.put(tx, new_id("facts"), click.place, body_of(say("wrong_which"), content), run_id=run_id)
    return None if facts else say("memory_out_of_date")


def _report(tx: Transaction, click: Click, actor: Actor, run_id: str, fact_id: str) -> str:
    if not _is_asker(tx, actor, run_id):
        return click.say("wrong_refused")
    conflicts.report_wrong(tx, click.config, actor, fact_id, run_id)
    return click.say("wrong_reported")


def _is_asker(tx: Transaction, actor: Actor, run_id: str) -> bool:
    """Whether the actor asked. It locks the run, so that erasure cannot miss a message stored next."""
    return runs.get(tx, run_id, lock=True).person == actor.person
