"""An event in a sentence. Those that a timeline's rows already show have none."""

from collections import defaultdict
from typing import NamedTuple

from sayso.jsondata import JsonObject
from sayso.models.event import Event, EventType
from sayso.models.states import Link

_SENTENCES: dict[str, str] = {
    EventType.MEMORY_REJECTED: "A fact was left out ({reason})",
    EventType.MEMORY_WRITTEN: "A fact was stored",
    EventType.PROPOSAL_REFUSED: "The proposal could not be used",
    EventType.HOOK_REMARKED: "The hook {hook} said {decision} on the {on}",
    EventType.APPROVAL_REQUESTED: "Put to the group {approvers}",
    EventType.APPROVAL_VOTED: "{by} voted to {verdict} ({door})",
    EventType.APPROVAL_REMINDED: "The group {approvers} was reminded",
    EventType.APPROVAL_ESCALATED: "The backup group {backup} was asked too",
    EventType.DECISION_REFUSED: "A decision by {by} was refused ({cause})",
    EventType.READING_REFUSED: "{by} tried to read an approval, and was refused",
    EventType.IDEMPOTENT_REPLAY: "It repeats an earlier write, and was given that one's result",
    EventType.OUTCOME_UNKNOWN: "It may or may not have happened",
    EventType.INJECTION_FLAGGED: "The {where} reads like an instruction to the model",
    EventType.INCIDENT_REPORTED: "{by} reported an incident",
    EventType.REQUESTER_SLOWED: "Slowed until {until}, as its asker has flooded approvers",
    EventType.ANSWER_REFUSED: "The answer was refused",
    EventType.ROLLBACK: "The workflow {workflow} took over from the agent {agent} ({cause})",
    EventType.AGENT_SWITCHED_OFF: "The agent was switched to its fallback",
    EventType.CONTENT_ERASED: "Its content was erased",
}
_WARNINGS = {
    EventType.OUTCOME_UNKNOWN,
    EventType.INJECTION_FLAGGED,
    EventType.INCIDENT_REPORTED,
    EventType.DECISION_REFUSED,
    EventType.READING_REFUSED,
    EventType.ROLLBACK,
    EventType.AGENT_SWITCHED_OFF,
}


class Note(NamedTuple):
    at: int
    text: str
    is_warning: bool


def note_on(event: Event) -> Note | None:
    sentence = _SENTENCES.get(event.type) or _by_outcome(event.type, event.data)
    if sentence is None:
        return None
    return Note(event.at, sentence.format_map(defaultdict(str, event.data)), event.type in _WARNINGS)


def _by_outcome(kind: str, data: JsonObject) -> str | None:
    match kind, data:
        case EventType.MEMORY_RETRIEVED, {"count": count} if count:
            return "Facts recalled from memory: {count}"
        case EventType.PRECHECK, {"changed": True}:
            return "{tool} showed that the state had changed since approvers saw it"
        case EventType.LOOKUP, {"answered": True, "found": found}:
            checker = "{resolved_by}" if "resolved_by" in data else "{tool}"
            return f"{checker} showed that it " + ("had happened" if found else "had not happened")
        case EventType.LOOKUP, _:
            return "{tool} could not tell whether it had happened"
        case EventType.WRITE_STARTED, {"attempt": attempt} if attempt > 1:
            return "Sent again (attempt {attempt})"
        case EventType.TOOL_OBSERVATION, {"resolved_by": _}:
            return "{resolved_by} checked, and settled it as {status}"
        case EventType.TOOL_OBSERVATION, {"late": True}:
            return "The tool's own answer came late: {status}"
        case EventType.HANDOFF, _:
            return _on_handoff(data)
        case EventType.STOP, {"by": _}:
            return "Cancelled by {by}"
    return None


def _on_handoff(data: JsonObject) -> str:
    if "taken_from" in data:
        return "It took up the work of an earlier run"
    if data.get("link") == Link.INVESTIGATION:
        return "The agent {to} was asked to investigate"
    return "The work was handed to {to}"
