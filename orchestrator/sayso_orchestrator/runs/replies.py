"""A handoff to a person waits in its thread, and the next question there takes it up."""

from dataclasses import dataclass

from sayso.config.model import Tenant
from sayso.config.planners import ANY_PERSON
from sayso.db import contents, runs
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject
from sayso.models import content_keys
from sayso.models.actor import Actor
from sayso.models.event import EventType
from sayso.models.run import Run
from sayso.models.run_state import RunState
from sayso.models.states import Link


@dataclass(frozen=True)
class Waiting:
    run: Run
    brief: JsonObject


def open_handoff(tx: Transaction, tenant: Tenant, thread: str | None) -> Waiting | None:
    if thread is None or not any(agent.handoffs for agent in tenant.agents.values()):
        return None
    run = runs.last_left_to_a_person(tx, thread)
    if run is None or run.planner not in tenant.agents:
        return None
    brief = contents.get(tx, run.id, content_keys.HANDOFF_TO_A_PERSON)
    taken = any(each.parent_id == run.id and each.link is Link.REPLY for each in runs.family(tx, run))
    return Waiting(run, brief) if brief and not taken else None


def awaiting(tx: Transaction, tenant: Tenant, thread: str | None, asker: Actor) -> Waiting | None:
    """The handoff that this person's question takes up. No one else can until the commit."""
    if (waiting := open_handoff(tx, tenant, thread)) is None or not is_for(waiting, asker.person):
        return None
    runs.get(tx, waiting.run.id, lock=True)
    again = open_handoff(tx, tenant, thread)
    return again if again and again.run.id == waiting.run.id else None


def is_for(waiting: Waiting, person: str) -> bool:
    """The asker may always go on. A brief that went to them alone, or names someone, is not for all."""
    run, to = waiting.run, waiting.brief["to"]
    return person == run.person or (not (run.private or run.secret) and to in (person, ANY_PERSON))


def take_up(state: RunState, waiting: Waiting) -> None:
    run, brief = waiting.run, waiting.brief
    state.keep(content_keys.HANDOFF_TAKEN, brief)
    state.record(EventType.HANDOFF, taken_from=run.id, version=brief["version"], checksum=brief["checksum"])
    state.expose(
        untrusted=run.untrusted or run.person != state.run.person, secret=run.secret, private=run.private
    )
