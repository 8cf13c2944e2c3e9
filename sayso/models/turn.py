"""A past step as its planner sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sayso.jsondata import Json
from sayso.models.states import CallStatus


@dataclass(frozen=True)
class Observation:
    """How one proposed call ended."""

    call_id: str
    tool: str
    source: str | None
    status: CallStatus
    result: Json
    """The tool's result when `status.has_result`, and otherwise a sentence that says what happened."""
    at: datetime
    note: str | None = None
    """The host's own remark on a result, such as that an approver changed the arguments."""
    arguments: Json = None
    """As they were after any edit. They include the host's own, so no model may be shown them."""


@dataclass(frozen=True)
class Turn:
    memo: Json
    observations: Sequence[Observation] = ()
    """One for each proposed call, in the order proposed. Empty when there is `feedback`."""
    feedback: str | None = None
    """Why the whole proposal was refused. None of its calls ran."""
    refused_answer: str | None = None
    """The answer that `feedback` is about, if it failed the host's checks."""

    @property
    def is_malformed(self) -> bool:
        """Whether the proposal, or one of its calls, could not be used. A refused answer is not counted."""
        if self.refused_answer is not None:
            return False
        return bool(self.feedback) or any(seen.status is CallStatus.INVALID for seen in self.observations)
