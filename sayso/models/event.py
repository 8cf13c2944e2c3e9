"""The audit trail's events, which are chained by hash within a run, and what hooks said."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

from sayso.authoring import HookPoint
from sayso.jsondata import JsonObject, canonical


class EventType(StrEnum):
    RUN_STARTED = auto()
    ATTACHED = auto()
    CONTEXT_COMPOSED = auto()
    MEMORY_RETRIEVED = auto()
    MEMORY_REJECTED = auto()
    MEMORY_WRITTEN = auto()
    INTENT_RECORDED = auto()
    CALL_PROPOSED = auto()
    PROPOSAL_REFUSED = auto()
    POLICY_DENIED = auto()
    HOOK_REMARKED = auto()
    APPROVAL_REQUESTED = auto()
    APPROVAL_VOTED = auto()
    APPROVAL_STAGE_OPENED = auto()
    APPROVAL_EDITED = auto()
    APPROVAL_REMINDED = auto()
    APPROVAL_ESCALATED = auto()
    APPROVAL_DECIDED = auto()
    GRANT_GIVEN = auto()
    GRANT_USED = auto()
    GRANT_REVOKED = auto()
    DECISION_REFUSED = auto()
    READING_REFUSED = auto()
    PRECHECK = auto()
    NAMES_READ = auto()
    HELD = auto()
    RELEASED = auto()
    WRITE_STARTED = auto()
    TOOL_OBSERVATION = auto()
    IDEMPOTENT_REPLAY = auto()
    OUTCOME_UNKNOWN = auto()
    LOOKUP = auto()
    INJECTION_FLAGGED = auto()
    INCIDENT_REPORTED = auto()
    INCIDENT_REVIEWED = auto()
    DRILL = auto()
    REQUESTER_SLOWED = auto()
    SIGN_IN_REQUESTED = auto()
    ANSWER_REFUSED = auto()
    HANDOFF = auto()
    ROLLBACK = auto()
    AGENT_SWITCHED_OFF = auto()
    STOP = auto()
    CONTENT_ERASED = auto()


@dataclass(frozen=True)
class Event:
    seq: int
    type: str
    at: int
    data: JsonObject
    hash: str


def link(tenant_id: str, run_id: str, previous: str, seq: int, kind: str, at: int, data: JsonObject) -> str:
    return hashlib.sha256(canonical([previous, tenant_id, run_id, seq, kind, at, data]).encode()).hexdigest()


@dataclass(frozen=True)
class HookResult:
    hook: str
    on: HookPoint
    decision: Literal["deny", "ask", "flag"]
    reason: str
    failed: bool = False
    """The hook gave no usable result, which denies."""


def first_with(results: Iterable[HookResult], decision: str) -> HookResult | None:
    return next((result for result in results if result.decision == decision), None)
