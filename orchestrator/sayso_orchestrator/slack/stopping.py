"""Cancels runs from Slack: with a Cancel button of Sayso's, or with Slack's own stop button on a thread."""

from slack_bolt import App

from sayso.db import outbox, runs
from sayso.db.outbox import Address
from sayso.errors import Forbidden
from sayso.jsondata import JsonObject
from sayso.messages import translator_for
from sayso.models import Actor, Run
from sayso.runtime import Runtime
from sayso.slack import agent
from sayso.slack.identity import Click, Sender, slack_actor, tenants_in
from sayso.slack.notices import body_of, is_direct
from sayso_orchestrator.runs.finish import cancel
from sayso_orchestrator.slack import home
from sayso_orchestrator.slack.questions import thread_name


def listen(app: App, runtime: Runtime) -> None:
    @app.event("agent_session_stopped")
    def pressed_stop(body: JsonObject) -> None:
        _stop(runtime, body)


def cancel_clicked(click: Click, run_id: str) -> None:
    actor = slack_actor(click.runtime, click.tenant_id, click.body)
    with click.runtime.ledger.read(click.tenant_id) as tx:
        run = runs.get(tx, run_id)
    if actor is None or not _may_cancel(actor, run):
        raise Forbidden(click.say("cancel_refused"))
    cancel(click.runtime, actor, run_id)
    if click.body["container"].get("type") == "view":
        home.request(click.runtime, click.sender)


def _stop(runtime: Runtime, body: JsonObject) -> None:
    """Cancel those of a thread's runs that the person may. Anyone who sees the thread can press stop."""
    event, sender = body["event"], Sender.of(runtime.config, body)
    place = Address(event["channel"], event["thread_ts"])
    thread, name = thread_name(place, sender.user), f"stop/{place.channel}/{event['event_ts']}"
    found: list[Run] = []
    if not (tenants := tenants_in(runtime.config, sender.workspace)):
        return
    for tenant_id in tenants:
        with runtime.ledger.read(tenant_id) as tx:
            if outbox.get_status(tx, name):
                return  # Slack has delivered it again, and a later question may be at work by now
            found += agent.open_runs(tx, thread, place)
    # The button is about what works now, so a question that waits for an approval beside it is kept.
    meant = [run for run in found if agent.status_of(run) is agent.Status.PROCESSING] or found
    refused = False
    for run in meant:
        if (actor := slack_actor(runtime, run.tenant, body)) and _may_cancel(actor, run):
            cancel(runtime, actor, run.id)
        else:
            refused = True
    with runtime.ledger.write(meant[0].tenant if meant else tenants[0]) as tx:
        if refused:
            reader = Address(
                place.channel, place.thread_ts, None if is_direct(place.channel) else sender.user
            )
            words = translator_for(runtime.config, tx.tenant_id)("cancel_refused")
            outbox.put(tx, name, reader, body_of(words))
        agent.restate(tx, name, place, thread)  # Slack leaves it to the app to set the status after a stop


def _may_cancel(actor: Actor, run: Run) -> bool:
    return actor.person == run.person or actor.is_ops
