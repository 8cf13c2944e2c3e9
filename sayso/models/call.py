"""A call is one use of a tool that a planner proposed. A turn is a past step, as its planner sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sayso.jsondata import Json
from sayso.models.job import Task
from sayso.models.states import CallStatus

# No name in a configuration file can begin with an @.
BUILT_IN_SOURCE = "@sayso"
HANDOFF = "handoff"
INVESTIGATE = "investigate"
READ_RESULT = "read_result"
WAIT_TOOL = "sayso_wait"
"""What `/mcp` offers beside an outside agent's tools. Calling it stores nothing."""
UNLISTED_TOOL = "(unknown)"
"""Stored in place of a name that the tenant does not list, as a model may have made it up."""
DRILL = "drill"
"""The verdict of a drill's call. The database queues only a call whose verdict is `allow` or `ask`."""
HOST_STEP = 0
"""The step of a read that the host makes to check a write against the intent. No planner sees such a read."""


@dataclass(frozen=True, kw_only=True)
class Call:
    tenant: str
    id: str
    run_id: str
    step: int
    position: int
    tool: str
    status: CallStatus
    created_at: int
    source: str | None = None
    effect: str | None = None
    has_facts: bool = False
    """Its tool maps its result to facts."""
    verdict: str | None = None
    rule: str | None = None
    approvers: str | None = None
    """Every group that must approve it, such as `purchasing, compliance`."""
    doubt: str | None = None
    """Why provenance would ask about it, whether or not a rule did too."""
    proposal_key: str | None = None
    """Equal for two proposals of the same tool with the same arguments, whoever asked."""
    original_key: str | None = None
    """The planner's own `proposal_key`, once an approver has edited the call."""
    digest: str | None = None
    """Binds the tenant, the tool's contract and the final arguments."""
    approved_digest: str | None = None
    write_key: str | None = None
    holds_key: bool = False
    """This is the one call that may carry out, or has carried out, the write with that key."""
    idempotency_key: str | None = None
    """What the tool is given, on every attempt."""
    leader_id: str | None = None
    """The holder, when this call repeats another."""
    attempts: int = 0
    """How often this write has been sent."""
    sent_at: int | None = None
    ended_at: int | None = None
    """When the latest attempt saw its own end. Until then it may still reach the system."""
    closed_at: int | None = None
    day: int | None = field(default=None, compare=False)
    """The database works it out."""
    version: int = field(default=0, compare=False)
    """The run's version when this row was last written. The store sets it."""
    possibly_done: bool = False
    """This write failed, but may have taken effect all the same, or may yet."""
    storage: str | None = None
    """After a restore, the name of the storage on which this write was made to wait for its lookup."""
    key_id: str | None = None
    """Names the secret key from which `write_key` was made."""
    grant_id: str | None = None
    """The grant that answered the rules' ask about it."""
    token_id: str | None = None
    """The token with which an outside agent proposed it."""
    request_key: str | None = None
    """A keyed digest of the `Idempotency-Key` that came with it."""
    request_digest: str | None = None
    """A keyed digest of the request that came with that key."""
    taken_by: str | None = None
    """For a tool that the client runs: a keyed digest of the client's id for its latest attempt."""

    @property
    def has_leave(self) -> bool:
        """Whether the rules allowed it, or approvers approved it as it stands."""
        return self.verdict == "allow" or (self.verdict == "ask" and self.approved_digest == self.digest)

    @property
    def is_write(self) -> bool:
        return self.effect not in (None, "read")

    @property
    def is_built_in(self) -> bool:
        return self.source == BUILT_IN_SOURCE

    @property
    def delegates(self) -> bool:
        """Another run may have been started for it."""
        return self.is_built_in and self.tool in (HANDOFF, INVESTIGATE)

    @property
    def task(self) -> Task:
        """What carries it out."""
        return Task.BUILT_IN_CALL if self.is_built_in else Task.CALL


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

    @property
    def is_built_in(self) -> bool:
        return self.source == BUILT_IN_SOURCE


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
