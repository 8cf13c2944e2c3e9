"""Slack listeners for the buttons on a card."""

import re

import structlog
from slack_bolt import Ack, App

from approvals.deciding import Decision, decide
from sayso.errors import Conflict, Forbidden, NotFound
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.ledger import outbox
from sayso.people import Actor, person_for_slack_user
from sayso.runtime import Runtime
from sayso.slack.identity import slack_actor
from sayso.slack.notices import body_of

log = structlog.get_logger()


def listen(app: App, runtime: Runtime) -> None:
    @app.action(re.compile("^(approve|reject)$"))
    def clicked(ack: Ack, body: JsonObject, action: JsonObject) -> None:
        tenant, approval_id, digest = action["value"].split(" ")
        user, site = body["user"], runtime.config.tenants.get(tenant)
        workspace = (body.get("team") or {}).get("id") or user.get("team_id")
        if site is None or site.slack is None or site.slack.team_id != workspace:
            log.warning("click from an unknown workspace", workspace=workspace)
            ack()
            return
        # A stranger gets no roles, so the usual check refuses them and records that they tried.
        actor = slack_actor(runtime, tenant, body, fresh=True) or Actor(
            tenant, person_for_slack_user(site, user["id"]), frozenset()
        )
        try:
            decide(runtime, actor, approval_id, Decision(verdict=action["action_id"], digest=digest))
        except (Forbidden, Conflict, NotFound) as refusal:
            address = outbox.Address(
                body["container"]["channel_id"], body["message"].get("thread_ts"), user["id"]
            )
            with runtime.ledger.write(tenant) as tx:
                outbox.put(tx, new_id("refusal"), address, body_of(str(refusal)))
        ack()
