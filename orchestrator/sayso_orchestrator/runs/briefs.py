"""What one run leaves for the next: a sealed brief, for an agent or for a person who replies."""

import re
from dataclasses import dataclass

from sayso.config.model import Tenant
from sayso.config.planners import ANY_PERSON
from sayso.db import Transaction, contents, runs
from sayso.jsondata import JsonObject, readable
from sayso.keys import Keyring
from sayso.messages import Translator
from sayso.models import Actor, EventType, Link, Run, RunState, StopReason, content_keys
from sayso.times import moment
from sayso_orchestrator.planners.base import Coverage
from sayso_orchestrator.planners.untrusted import label
from sayso_orchestrator.runs.answers import HANDOFF_NUMBER
from sayso_orchestrator.runs.readers import restrict, stored_readers
from sayso_orchestrator.runs.summary import in_brief
from sayso_orchestrator.runs.unread import note_coverage

VERSION = 1
OWN_QUESTION = "Work toward that objective, as far as your own instructions and tools allow, and then answer."
"""Stands in for the asker's question, which a delegate's planner never sees."""

_INTRODUCTIONS = {
    Link.HANDOFF: "Another agent has handed work to you. Its `ledger` and `evidence` are the host's record.",
    Link.INVESTIGATION: "A workflow needs something found out.",
    Link.REPLY: "This work was left for a person to decide on. Their reply follows it.",
}
_AFTER_ASKING_BACK = (
    "You asked this person something. This is the host's record of what you had found and done by then. "
    "If what they write next is a reply, carry on from there."
)
# Not the one in a link's address, or at the end of a string in JSON.
_QUESTION_MARK = re.compile(r"[?\uff1f](?:[\s*_)]|$)")
_FOR_THE_HOST = ("version", "checksum", "run")
_TOLD_TO_A_PERSON = ("objective", "done", "blocked", "next")
_LINE_LENGTH = 400


def sealed(keys: Keyring, tenant_id: str, fields: JsonObject) -> JsonObject:
    brief = {"version": VERSION, **fields}
    return brief | {"checksum": _checksum(keys, tenant_id, brief)}


def is_intact(keys: Keyring, state: RunState) -> bool:
    """Whether the run has the brief that it should, unchanged, and in a version that this one reads."""
    if state.run.link not in _INTRODUCTIONS:
        return True
    brief = state.get(content_keys.HANDOFF_TAKEN) or {}
    checksum = _checksum(keys, state.run.tenant, brief)
    return brief.get("version") == VERSION and brief.get("checksum") == checksum


def for_planner(state: RunState) -> str:
    run = state.run
    if run.link is None or run.link not in _INTRODUCTIONS:
        return ""
    brief = state[content_keys.HANDOFF_TAKEN]
    shown = {name: value for name, value in brief.items() if name not in _FOR_THE_HOST}
    introduction = _AFTER_ASKING_BACK if "asked_back" in brief else _INTRODUCTIONS[run.link]
    lines = [introduction, label(readable(shown), "handoff", moment(run.created_at))]
    if brief.get("evidence"):
        lines.append(f"If you cite that evidence, its `observation` number is {HANDOFF_NUMBER}.")
    return "\n".join(lines)


def was_answered_by_an_agent(run: Run) -> bool:
    return run.stop_reason is StopReason.ACCEPTED and run.planner_kind != "workflow" and not run.mandate


def asks_back(run: Run, answer: str) -> bool:
    """Whether a run ended with an agent's question to its asker."""
    return was_answered_by_an_agent(run) and _QUESTION_MARK.search(answer) is not None


def for_person(say: Translator, brief: JsonObject, *, named: bool) -> str:
    lines = [
        say(f"brief_{name}", text=text)
        for name in _TOLD_TO_A_PERSON
        if (text := in_brief(brief[name], _LINE_LENGTH))
    ]
    opening = say("brief_for", person=brief["to"]) if named else say("stop_human_decision_required")
    return "\n\n".join([opening, "\n".join(f"- {line}" for line in lines), say("brief_reply")])


def _checksum(keys: Keyring, tenant_id: str, brief: JsonObject) -> str:
    fields = {name: value for name, value in brief.items() if name != "checksum"}
    return keys.digest("handoff", tenant_id, fields)


@dataclass(frozen=True)
class OpenHandoff:
    run: Run
    brief: JsonObject


def open_handoff(tx: Transaction, tenant: Tenant, thread: str | None) -> OpenHandoff | None:
    if thread is None or not any(agent.handoffs for agent in tenant.agents.values()):
        return None
    run = runs.last_left_to_a_person(tx, thread)
    if run is None or run.planner not in tenant.agents:
        return None
    brief = contents.get(tx, run.id, content_keys.HANDOFF_TO_A_PERSON)
    taken = any(member.parent_id == run.id and member.link is Link.REPLY for member in runs.family(tx, run))
    return OpenHandoff(run, brief) if brief and not taken else None


def lock_open_handoff(
    tx: Transaction, tenant: Tenant, thread: str | None, asker: Actor
) -> OpenHandoff | None:
    """Return the thread's open handoff if this person may take it up, locked until the commit."""
    if (waiting := open_handoff(tx, tenant, thread)) is None or not is_for(waiting, asker.person):
        return None
    runs.get(tx, waiting.run.id, lock=True)
    again = open_handoff(tx, tenant, thread)
    return again if again and again.run.id == waiting.run.id else None


def is_for(waiting: OpenHandoff, person: str) -> bool:
    """Return True if this person may take up the handoff.

    Its asker always may. Others may not if it was private or secret, or names someone else.
    """
    run, to = waiting.run, waiting.brief["to"]
    return person == run.person or (not (run.private or run.secret) and to in (person, ANY_PERSON))


def take_up(tx: Transaction, state: RunState, waiting: OpenHandoff) -> None:
    run, brief = waiting.run, waiting.brief
    state.keep(content_keys.HANDOFF_TAKEN, brief)
    state.record(EventType.HANDOFF, taken_from=run.id, version=brief["version"], checksum=brief["checksum"])
    shortened = [item["tool"] for item in brief.get("evidence", ()) if "cut" in item]
    note_coverage(state, Coverage(partly_read=shortened, attachments_read=()))
    state.expose(untrusted=run.untrusted or run.person != state.run.person, secret=run.secret)
    if run.private:
        restrict(state, stored_readers(tx, run))
