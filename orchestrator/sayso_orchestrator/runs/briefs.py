"""What one run leaves for the next: sealed when it is given, and shown to the taker as data."""

from sayso.jsondata import JsonObject, readable
from sayso.keys import Keyring
from sayso.messages import Translator
from sayso.models import content_keys
from sayso.models.run_state import RunState
from sayso.models.states import Link
from sayso.times import moment
from sayso_orchestrator.planners.untrusted import label
from sayso_orchestrator.runs.answers import HANDOFF_NUMBER
from sayso_orchestrator.runs.summary import in_brief

VERSION = 1
OWN_QUESTION = "Work toward that objective, as far as your own instructions and tools allow, and then answer."
"""Stands in for the asker's question, which a delegate's planner never sees."""

_INTRODUCTIONS = {
    Link.HANDOFF: "Another agent has handed work to you. Its `ledger` and `evidence` are the host's record.",
    Link.INVESTIGATION: "A workflow needs something found out.",
    Link.REPLY: "This work was left for a person to decide on. Their reply follows it.",
}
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
    lines = [_INTRODUCTIONS[run.link], label(readable(shown), "handoff", moment(run.created_at))]
    if brief.get("evidence"):
        lines.append(f"If you cite that evidence, its `observation` number is {HANDOFF_NUMBER}.")
    return "\n".join(lines)


def for_person(say: Translator, brief: JsonObject, *, named: bool) -> str:
    lines = [
        say(f"brief_{name}", text=text)
        for name in _TOLD_TO_A_PERSON
        if (text := in_brief(brief[name], _LINE_LENGTH))
    ]
    opening = say("brief_for", person=brief["to"]) if named else say("stop_human_decision_required")
    return "\n\n".join([opening, "\n".join(f"- {line}" for line in lines), say("brief_reply")])


def _checksum(keys: Keyring, tenant_id: str, brief: JsonObject) -> str:
    return keys.digest(
        "handoff", tenant_id, {name: value for name, value in brief.items() if name != "checksum"}
    )
