"""The names and types of a run's content: what people, models and tools said.

Content lies beside the event chain, so it can be erased alone. These names are stored. A service that
has content of its own declares its `Key` beside the code that uses it.
"""

from typing import Generic, NotRequired, TypedDict, TypeVar

from sayso.jsondata import Json, JsonObject

T = TypeVar("T")


class Key(str, Generic[T]):
    """A content's name, with the type of its value."""

    __slots__ = ()


class QuestionContent(TypedDict):
    text: str
    arguments: JsonObject
    """What a workflow's pattern captured."""


class TurnContent(TypedDict):
    memo: Json
    feedback: NotRequired[str]
    refused_answer: NotRequired[str]


class ProposedCallContent(TypedDict):
    tool: str
    arguments: JsonObject | str


class HeldProposal(TypedDict):
    calls: list[ProposedCallContent]
    memo: Json


class OutcomeContent(TypedDict):
    result: Json
    """The tool's result, or a sentence for the planner on why there is none."""
    note: str | None


class CheckedAnswer(TypedDict):
    value: Json
    citations: list[str]


class PrecheckState(TypedDict):
    tool: str
    value: Json
    read_at: int


QUESTION = Key[QuestionContent]("question")
ANSWER = Key[str]("answer")
WITHHELD_ANSWER = Key[str]("withheld answer")
VERIFIED = Key[CheckedAnswer]("verified answer")
"""An accepted answer's typed value and its citations, where the agent has to give them."""
RECALLED = Key[str]("recalled")
"""The remembered facts for the run's first context, already labelled."""
HANDOFF_TO_A_PERSON = Key[JsonObject]("handoff to a person")
HANDOFF_TAKEN = Key[JsonObject]("handoff taken")

HOOK_RESULTS_PREFIX = "remarks:"
HOOKS_ON_QUESTION = Key[list[JsonObject]](f"{HOOK_RESULTS_PREFIX}question")
HOOKS_ON_THREAD = Key[list[JsonObject]](f"{HOOK_RESULTS_PREFIX}thread")
"""Copied from the earlier questions that the run's model was shown."""
HOOKS_ON_ANSWER = Key[list[JsonObject]](f"{HOOK_RESULTS_PREFIX}answer")


def hooks_on_call(call_id: str) -> Key[list[JsonObject]]:
    return Key(f"{HOOK_RESULTS_PREFIX}{call_id}")


def turn(step: int) -> Key[TurnContent]:
    return Key(f"turn:{step}")


def held_proposal(step: int) -> Key[HeldProposal]:
    """A step's calls, kept unjudged while the configuration is being saved."""
    return Key(f"held proposal:{step}")


def arguments(call_id: str) -> Key[Json]:
    """The arguments as they are sent. Those that the gate could not read are kept as text."""
    return Key(f"arguments:{call_id}")


def with_defaults(call_id: str) -> Key[JsonObject]:
    """The arguments as they were judged. It is kept only if they hold a default that is not sent."""
    return Key(f"with defaults:{call_id}")


def outcome(call_id: str) -> Key[OutcomeContent]:
    return Key(f"outcome:{call_id}")


def overturned(call_id: str) -> Key[OutcomeContent]:
    """The outcome that was recorded first, and proved wrong."""
    return Key(f"overturned:{call_id}")


def late_result(call_id: str, attempt: int) -> Key[Json]:
    return Key(f"late:{call_id}:{attempt}")


def doubt(call_id: str, attempt: int) -> Key[str]:
    """Why an attempt's outcome is unknown."""
    return Key(f"doubt:{call_id}:{attempt}")


def shown_state(call_id: str) -> Key[PrecheckState]:
    """What the call's precheck read for its approvers."""
    return Key(f"state:{call_id}")


def state_changes(call_id: str) -> Key[list[JsonObject]]:
    """How that had changed by the time that the call was to be sent."""
    return Key(f"state changes:{call_id}")


def edit_note(call_id: str) -> Key[str]:
    """Tells the planner how approvers changed the call."""
    return Key(f"edit note:{call_id}")


def rejection(call_id: str) -> Key[str]:
    return Key(f"rejection:{call_id}")


def vouchers(call_id: str) -> Key[JsonObject]:
    """The trusted values in the call's result."""
    return Key(f"vouchers:{call_id}")


def origins(call_id: str) -> Key[list[JsonObject]]:
    """Where the call's targets came from."""
    return Key(f"origins:{call_id}")


def superseded(key: Key[T], revision: int) -> Key[T]:
    """Where an edit leaves what it replaces, with its salt, so that the trail's digests still match."""
    return Key(f"{key}@{revision}")
