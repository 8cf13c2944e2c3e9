"""The names and types of a run's content: what people, models and tools said.

Content lies beside the event chain, so it can be erased alone. These names are stored. A service that
has content of its own declares its `Key` beside the code that uses it.
"""

from dataclasses import dataclass
from typing import Generic, NotRequired, TypedDict, TypeVar

from sayso.jsondata import Json, JsonObject

T = TypeVar("T")


class Key(str, Generic[T]):
    """A content's name, with the type of its value."""

    __slots__ = ()


@dataclass(frozen=True)
class Keys(Generic[T]):
    """A kind of content that each step or call has. Call it with the step's number or the call's id."""

    prefix: str

    def __call__(self, owner: str | int, attempt: int | None = None) -> Key[T]:
        return Key(f"{self.prefix}{owner}" if attempt is None else f"{self.prefix}{owner}:{attempt}")


class QuestionContent(TypedDict):
    text: str
    arguments: JsonObject
    """What a workflow's pattern captured."""


class TurnContent(TypedDict):
    memo: Json
    feedback: NotRequired[str]
    refused_answer: NotRequired[str]


class HeldProposal(TypedDict):
    calls: list[JsonObject]
    memo: Json


class OutcomeContent(TypedDict):
    result: Json
    """The tool's result, or a sentence for the planner on why there is none."""
    note: str | None


class StoredIntent(TypedDict):
    writes: list[JsonObject] | None
    """None if the request for it failed."""
    since: int
    """The position in the thread of the first question that it covers."""


class CheckedAnswer(TypedDict):
    value: Json
    citations: list[str]


class PrecheckState(TypedDict):
    tool: str
    value: Json
    read_at: int


class FoundName(TypedDict):
    name: str | None
    failed: bool


QUESTION = Key[QuestionContent]("question")
UNTYPED_ARGUMENTS = Key[JsonObject]("untyped arguments")
"""A workflow's arguments from a trigger's payload. They lie apart from the question, which vouches."""
ATTACHMENTS = Key[list[JsonObject]]("attachments")
"""Each `Attachment`, whole."""
ATTACHMENT_NAMES = Key[list[JsonObject]]("attachment names")
"""The `kind` and `name` of each, so that a page can list them without loading their content."""
ATTACHMENTS_SHOWN = Key[str]("attachments shown")
"""As much of them as a model is shown, already labelled."""
ATTACHMENT_CUTS = Key[dict[str, list[JsonObject]]]("attachment cuts")
"""Each `Cut` in what a model is shown of them, by the attachment's number from 1."""
UNREAD = Key[list[JsonObject]]("unread")
"""The `kind`, `name` and `why` of each that was not read in full."""
ANSWER = Key[str]("answer")
WITHHELD_ANSWER = Key[str]("withheld answer")
VERIFIED = Key[CheckedAnswer]("verified answer")
"""An accepted answer's typed value and its citations, where the agent has to give them."""
RECALLED = Key[str]("recalled")
"""The remembered facts for the run's first context, already labelled."""
INTENT = Key[StoredIntent]("intent")
HANDOFF_TO_A_PERSON = Key[JsonObject]("handoff to a person")
HANDOFF_TAKEN = Key[JsonObject]("handoff taken")

HOOK_RESULTS_PREFIX = "remarks:"
HOOKS_ON_QUESTION = Key[list[JsonObject]](f"{HOOK_RESULTS_PREFIX}question")
HOOKS_ON_THREAD = Key[list[JsonObject]](f"{HOOK_RESULTS_PREFIX}thread")
"""Copied from the earlier questions that the run's model was shown."""
HOOKS_ON_ANSWER = Key[list[JsonObject]](f"{HOOK_RESULTS_PREFIX}answer")

hooks_on_call = Keys[list[JsonObject]](HOOK_RESULTS_PREFIX)

turn = Keys[TurnContent]("turn:")
held_proposal = Keys[HeldProposal]("held proposal:")
"""A step's calls, kept unjudged while the configuration is being saved or the intent is being found."""

arguments = Keys[Json]("arguments:")
"""The arguments as they are sent. Those that the gate could not read are kept as text."""
with_defaults = Keys[JsonObject]("with defaults:")
"""The arguments as they were judged. It is kept only if they hold a default that is not sent."""
outcome = Keys[OutcomeContent]("outcome:")
overturned = Keys[OutcomeContent]("overturned:")
"""The outcome that was recorded first, and proved wrong."""
late_result = Keys[Json]("late:")
"""What an attempt returned after its call had closed."""
doubt = Keys[str]("doubt:")
"""Why an attempt's outcome is unknown."""
shown_state = Keys[PrecheckState]("state:")
"""What the call's precheck read for its approvers."""
found_names = Keys[dict[str, FoundName]]("names:")
"""The names behind the call's ids, for its approvers alone, by `NameRead.key`."""
state_changes = Keys[list[JsonObject]]("state changes:")
"""How that had changed by the time that the call was to be sent."""
edit_note = Keys[str]("edit note:")
"""Tells the planner how approvers changed the call."""
rejection = Keys[str]("rejection:")
vouchers = Keys[JsonObject]("vouchers:")
"""The trusted values in the call's result."""
origins = Keys[list[JsonObject]]("origins:")
"""Where the call's targets came from."""
mismatch = Keys[JsonObject]("mismatch:")
"""How the call differs from what its asker asked for."""


def superseded(key: Key[T], revision: int) -> Key[T]:
    """Where an edit leaves what it replaces, with its salt, so that the trail's digests still match."""
    return Key(f"{key}@{revision}")
