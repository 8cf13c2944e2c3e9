"""A run is one question, with its budget and the head of its event chain. An actor is who asks or decides."""

from dataclasses import dataclass
from typing import TypedDict

from sayso.errors import Forbidden
from sayso.jsondata import JsonObject
from sayso.models.states import Link, RunStatus, StopReason

MICROS_PER_USD = 1_000_000
EXTERNAL = "external"
"""The `planner_kind` of an outside agent's session."""


class Delegation(TypedDict):
    """The terms on which a run works for another, which waits for it. Only its schema can be content."""

    front_id: str
    """The run that the asker follows, at the top of the chain."""
    call_id: str
    """The parent's call that waits."""
    tools: list[str]
    """It may use no others."""
    planners: list[str]
    """Those of the runs that wait for it, top first. Their rules bind it, as well as its own."""
    answer_schema: JsonObject | None
    must_cite: bool
    steps_before: int
    time_given: int


@dataclass(kw_only=True)
class Run:
    tenant: str
    id: str
    person: str
    thread: str | None
    reply_to: JsonObject | None
    """The Slack address that asked, if one did."""
    request_key: str | None
    request_digest: str
    planner_kind: str
    planner: str
    config_version: str
    """The fingerprint of the configuration that judged its latest step."""
    max_steps: int
    max_repeats: int
    max_cost: int
    time_left: int
    """What remained of the deadline when its clock last stood still."""
    created_at: int
    slack_user: str | None = None
    """Who asked, if it was in Slack."""
    root_id: str | None = None
    """The first of its linked runs, unless it is that one."""
    parent_id: str | None = None
    link: Link | None = None
    mandate: Delegation | None = None
    private: bool = False
    """What it finds is for the asker alone. Nothing clears it."""
    untrusted: bool = False
    """Its planner has seen text that an outsider may have written."""
    secret: bool = False
    status: RunStatus = RunStatus.RUNNING
    stop_reason: StopReason | None = None
    steps: int = 0
    cost: int = 0
    model_calls: int = 0
    lent_steps: int = 0
    """Taken from its budget by runs that worked for it."""
    lent_cost: int = 0
    deadline_at: int | None = None
    """None while the clock stands still."""
    working_calls: int = 0
    waiting_calls: int = 0
    last_seq: int = 0
    last_hash: str = ""
    finished_at: int | None = None
    erased_at: int | None = None
    """From then on it has no content, and keeps none."""
    unsealed: bool = False
    """It has finished, and has been saved since it was last sealed."""
    position: int = 0
    """Orders a thread's runs, and linked runs. The time cannot, since a clock can be set back."""
    storage: str | None = None
    """The name of the storage on which its question was accepted."""
    drill_of: str | None = None
    """It only holds a drill, and its content is a copy of that run's. It was never at work."""
    token_id: str | None = None
    """For an outside agent's session: the token that makes its calls."""
    session_key: str | None = None
    """A keyed digest of the id that its client gave that session."""
    archive: str | None = None
    """The name of the file that its events, content and reads were moved to."""
    archived_at: int | None = None
    version: int = 0
    """Rises with every write to the run, its calls or its content. It is 0 until the run is stored."""

    @property
    def has_content(self) -> bool:
        """Whether its content is still in the ledger, neither erased nor archived."""
        return self.erased_at is None and self.archive is None

    @property
    def finished(self) -> bool:
        return self.status is RunStatus.FINISHED

    @property
    def is_external(self) -> bool:
        return self.planner_kind == EXTERNAL

    @property
    def root(self) -> str:
        return self.root_id or self.id

    @property
    def front_id(self) -> str:
        return self.mandate["front_id"] if self.mandate else self.id

    @property
    def agents(self) -> list[str]:
        """Its own agent, and those that it works for. A workflow has none."""
        above = self.mandate["planners"] if self.mandate else []
        return [] if self.planner_kind == "workflow" else [*above, self.planner]

    @property
    def steps_left(self) -> int:
        return self.max_steps - self.steps - self.lent_steps

    @property
    def cost_left(self) -> int:
        return self.max_cost - self.cost - self.lent_cost

    def start_clock(self, now: int) -> int:
        """Return the deadline."""
        if self.deadline_at is None:
            self.deadline_at = now + self.time_left
        return self.deadline_at

    def stop_clock(self, now: int) -> None:
        if self.deadline_at is not None:
            self.time_left, self.deadline_at = max(self.deadline_at - now, 0), None


OPS_ROLE = "ops"


@dataclass(frozen=True)
class Actor:
    """A person in a tenant, with the roles that they have now."""

    tenant_id: str
    person: str
    roles: frozenset[str]

    @property
    def is_ops(self) -> bool:
        return OPS_ROLE in self.roles

    def require_ops(self) -> None:
        if not self.is_ops:
            raise Forbidden(f"This needs the role {OPS_ROLE}.")


@dataclass(frozen=True)
class OutsideAgent:
    """The holder of an agent token. It proposes one agent's calls, as one person, and can do nothing else."""

    actor: Actor
    name: str
    token_id: str
    hold: float
    """The seconds for which a request of its waits for a call to close."""

    @property
    def tenant_id(self) -> str:
        return self.actor.tenant_id
