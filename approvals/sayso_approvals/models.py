"""The plain data of approvals: an approval, its requests to groups, its votes, and refusals."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

from sayso.errors import BadInput, SaysoError
from sayso.jsondata import clean_text
from sayso.models import Actor, Call
from sayso.redaction import scrub

LONGEST_REASON = 3000

Door = Literal["slack", "api", "cli", "console"]
Verdict = Literal["approve", "reject", "edit"]


class ApprovalStatus(StrEnum):
    CHECKING = auto()
    PENDING = auto()
    APPROVED = auto()
    REJECTED = auto()
    EXPIRED = auto()
    WITHDRAWN = auto()

    @property
    def is_open(self) -> bool:
        return self in (ApprovalStatus.CHECKING, ApprovalStatus.PENDING)


@dataclass(frozen=True, kw_only=True)
class Approval:
    tenant: str
    id: str
    run_id: str
    call_id: str
    tool: str
    digest: str
    """Names what its readers are shown. It is the call's own digest until the first edit."""
    requester: str
    approvers: str
    """The first group that the rules ask. `asks` has every group that it was put to."""
    rule: str | None
    """The one that asked about the planner's proposal. After an edit, the call has the one that applies."""
    reason: str
    cause: str
    """What first made it an ask, in a word. An edit leaves it."""
    created_at: int
    expires_at: int
    status: ApprovalStatus = ApprovalStatus.CHECKING
    edits: int = 0
    asked_at: int | None = None
    """When its present version was put to approvers. Until the first was, nobody can read it."""
    stages: str | None = None
    """Who decides on its present version, such as `default then finance`. None is all that are asked now."""
    decided_by: str | None = None
    closed_at: int | None = None
    is_drill: bool = False
    """Nobody asked for it, and its call cannot run. Its readers are not told so until it has closed."""
    day: int | None = None
    """The database works it out."""

    @property
    def event_fields(self) -> dict[str, str]:
        """The fields that every event about this approval has."""
        return {"approval": self.id, "call": self.call_id, "tool": self.tool}

    def next_digest(self, call: Call) -> str:
        """Return its digest after an edit. It is chained, so undoing an edit revives no old decision."""
        return hashlib.sha256(f"{self.digest} {call.digest}".encode()).hexdigest()


@dataclass(frozen=True)
class GroupRequest:
    """The request to one group of approvers, with that group's timers."""

    approval_id: str
    approvers: str
    channel: str | None
    """Where its card is, whatever the configuration says later. None is where the asker asked."""
    decides: bool
    """Its stage is the present one. False for a backup, and for a group that has passed the request on."""
    asked_at: int
    remind_at: int | None = None
    """None once the reminder has gone."""
    escalate_at: int | None = None
    backup: str | None = None
    """Set on escalation: the group that may stand in for this one."""
    batch: str | None = None
    """Names the requests of one step that share a card. None is a call that has a card of its own."""

    @property
    def card_key(self) -> str:
        """The outbox key of its card. Groups in one channel share a card."""
        return f"card:{self.batch or self.approval_id}:{self.channel or ''}"

    @property
    def timers(self) -> list[int]:
        return [at for at in (self.remind_at, None if self.backup else self.escalate_at) if at is not None]


@dataclass(frozen=True, kw_only=True)
class Vote:
    """One person's decision. It is never deleted: one that no longer counts is marked as superseded."""

    approval_id: str
    number: int
    person: str
    approvers: str
    """The group through which they were asked."""
    verdict: Verdict
    digest: str
    """For an edit, that of the new version."""
    door: Door
    asked_at: int
    """When the version that they read was put to their group."""
    created_at: int
    superseded_at: int | None = None
    stage: int = 1
    """The only stage in which it counts."""
    on_behalf_of: str | None = None
    """The person who was away, and whose right the voter used."""
    is_extra: bool = False
    """It is not the first vote of its click. The measures of fatigue count a click once."""
    grant_for: int | None = None
    """With `grant_times`, the longest grant that the voter agrees to, in milliseconds."""
    grant_times: int | None = None


@dataclass(frozen=True)
class Cover:
    """A time in which a delegate may decide in the place of someone who is away."""

    absent: Actor
    delegate: str
    starts_at: int
    ends_at: int
    has_begun: bool


def as_reason(typed: str | None) -> str | None:
    return scrub(clean_text(typed or "")).strip()[:LONGEST_REASON] or None


class DecisionRefused(Exception):
    """Raised before anything is changed. The trail gets the `cause`, and the person the `error`."""

    def __init__(self, cause: str, error: SaysoError) -> None:
        super().__init__(cause)
        self.cause = cause
        self.error = error


class UnfitEdit(BadInput):
    """Edited arguments that the tool does not take."""

    def __init__(self, message: str, by_path: Mapping[str, str]) -> None:
        super().__init__(message)
        self.by_path = by_path
