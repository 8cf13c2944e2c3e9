"""The interface between the loop and a planner: its input, and the proposals that it can return.

Steps may run on different machines, so a planner cannot rely on its `cache`. What it needs later
goes into its proposal's `memo`, and comes back in that step's `Turn`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from sayso.jsondata import Json, JsonObject
from sayso.models import Contract, StopReason, Turn
from sayso.results.coverage import Reading
from sayso.results.shortening import Cut


@dataclass(frozen=True)
class Exchange:
    """An earlier question in the thread."""

    person: str
    question: str
    answer: str | None
    attached: str = ""
    """What came with the question, already labelled."""
    has_cuts: bool = False
    """Whether `attached` leaves something out."""


@dataclass(frozen=True)
class PlannerInput:
    question: str
    person: str
    started_at: datetime
    tools: Mapping[str, Contract]
    """The tools on offer, without their fixed arguments."""
    seconds_left: float
    """Until the run's deadline. The planner must return by then."""
    turns: Sequence[Turn] = ()
    """The earlier steps. Other threads share these objects, so they must not be changed."""
    earlier: Sequence[Exchange] = ()
    """Oldest first. Given at the first step only."""
    recalled: str = ""
    """Remembered facts, already labelled. A planner keeps the first that it is given."""
    handed_over: str = ""
    """What another run left for this one, already labelled. It is the same at every step."""
    attached: str = ""
    """What came with the question, already labelled. It is the same at every step."""
    pictures: Sequence[str] = ()
    """JPEGs in base64, which `attached` names in the same order."""
    cut_attachments: Mapping[int, Sequence[Cut]] = field(default_factory=dict)
    """What `attached` leaves out, by the attachment's number from 1."""
    reader: Contract | None = None
    """The built-in `read_result`, to be offered once something has been shortened."""
    select: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The only fields that a model may be shown, for the tools that list some."""
    answer_terms: str = ""
    """What the host will check in the answer."""
    arguments: JsonObject = field(default_factory=dict)
    """What a workflow's pattern captured."""
    attempt: int = 1
    """One more for each `TryLater` that this step has returned."""
    cache: dict[object, Any] = field(default_factory=dict)
    """For what the planner derives from `turns`. It usually comes back at the next step, but may be empty."""


class Meter(Protocol):
    """The run's cost budget, in millionths of a USD."""

    @property
    def left(self) -> int: ...

    def reserve(self, worst_case: int) -> None:
        """Charge this durably, before a request is sent. It stays charged unless it is settled."""

    def settle(self, actual: int) -> None:
        """Replace the last reservation with what the request really cost."""


@dataclass(frozen=True)
class ProposedCall:
    tool: str
    arguments: JsonObject | str
    """A string is JSON that the gate has yet to parse."""


@dataclass(frozen=True)
class Coverage:
    """How much a model has read of what was too long to show it."""

    partly_read: Sequence[str]
    """The tools that gave a result which it has not read in full."""
    attachments_read: Sequence[int]
    """The shortened attachments that it has read in full after all."""
    file_readings: Mapping[str, Sequence[Reading]] = field(default_factory=dict)
    """What it has read of files that it named by their ids."""


@dataclass(frozen=True)
class Calls:
    """Tool calls to make. With none, the step only stores its memo, and the next one follows at once."""

    calls: Sequence[ProposedCall]
    memo: Json = None
    coverage: Coverage | None = field(default=None, compare=False)
    """Given with a handoff, which ends the planner's part as an answer does."""


@dataclass(frozen=True)
class Answer:
    text: str
    memo: Json = field(default=None, compare=False)
    """Kept only if the answer is refused."""
    coverage: Coverage | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Malformed:
    """An unusable turn. It costs a step, and the third in a row stops the run."""

    feedback: str
    memo: Json = None


@dataclass(frozen=True)
class TryLater:
    """Retry the step after this long. It costs no step, and holds no worker meanwhile."""

    seconds: float


@dataclass(frozen=True)
class Stop:
    reason: StopReason
    detail: str | None = None
    """A sentence for the asker. It must hold no secret."""


Proposal = Calls | Answer | Malformed | TryLater | Stop


class Planner(Protocol):
    def propose(self, planner_input: PlannerInput, meter: Meter) -> Proposal: ...
