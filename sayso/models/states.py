"""The states of runs and calls. docs/reasons/architecture.md draws the moves between them."""

from enum import StrEnum, auto


class RunStatus(StrEnum):
    RUNNING = auto()
    WAITING = auto()
    FINISHED = auto()


class StopReason(StrEnum):
    ACCEPTED = auto()
    MAX_STEPS_EXCEEDED = auto()
    DEADLINE_EXCEEDED = auto()
    COST_EXCEEDED = auto()
    LOOP_DETECTED = auto()
    UNKNOWN_TOOL = auto()
    TOOL_NOT_ALLOWLISTED = auto()
    CROSS_TENANT_DENIED = auto()
    SCHEMA_INVALID = auto()
    TOO_MANY_DENIALS = auto()
    APPROVAL_DENIED = auto()
    APPROVAL_EXPIRED = auto()
    INVALID_ANSWER = auto()
    INVALID_HANDOFF = auto()
    HUMAN_DECISION_REQUIRED = auto()
    DEPENDENCY_UNAVAILABLE = auto()
    PROVIDER_BLOCKED = auto()
    CANCELLED = auto()
    IDLE = auto()
    """An outside agent's session has made no call for a while."""


class Link(StrEnum):
    """Why a run was started from another."""

    HANDOFF = auto()
    INVESTIGATION = auto()
    FALLBACK = auto()
    REPLY = auto()
    """It takes up a handoff to a person."""


class CallStatus(StrEnum):
    # A worker has to act.
    CHECKING = auto()
    QUEUED = auto()
    SENDING = auto()
    # Someone or something else has to act, so the run's deadline stands still.
    PENDING = auto()
    FOLLOWING = auto()
    HELD = auto()
    UNKNOWN = auto()
    DELEGATED = auto()
    CLEARED = auto()
    """An outside agent may run it in its own process, and has yet to report the outcome."""
    # Closed with a result.
    SUCCEEDED = auto()
    REPLAYED = auto()
    # Closed, and nothing was changed, unless the call is `possibly_done`.
    FAILED = auto()
    INVALID = auto()
    DENIED = auto()
    REJECTED = auto()
    EXPIRED = auto()
    CANCELLED = auto()

    @property
    def is_working(self) -> bool:
        return self in (CallStatus.CHECKING, CallStatus.QUEUED, CallStatus.SENDING)

    @property
    def is_waiting(self) -> bool:
        return self in _WAITING

    @property
    def is_open(self) -> bool:
        return self.is_working or self.is_waiting

    @property
    def has_result(self) -> bool:
        return self in (CallStatus.SUCCEEDED, CallStatus.REPLAYED)


_WAITING = {
    CallStatus.PENDING,
    CallStatus.FOLLOWING,
    CallStatus.HELD,
    CallStatus.UNKNOWN,
    CallStatus.DELEGATED,
    CallStatus.CLEARED,
}
