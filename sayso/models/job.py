"""A job is one piece of due work, such as a step or a call. It has a name, a lease and a result."""

from dataclasses import dataclass, field
from enum import StrEnum

_MOST_LOSSES = 5


class Queue(StrEnum):
    STEPS = "steps"
    TOOLS = "tools"


class Task(StrEnum):
    """Celery task names. They are how the services reach each other, and they are stored."""

    STEP = "sayso.step"
    CALL = "sayso.call"
    LEARN = "sayso.learn"
    BUILT_IN_CALL = "sayso.built_in_call"
    COLLECT = "sayso.collect"
    DESCRIBE_SOURCE = "sayso.describe_source"
    REVOKE_SIGN_IN = "sayso.revoke_sign_in"
    TEND_APPROVAL = "sayso.tend_approval"
    DELIVER = "sayso.deliver"
    SEND_WEBHOOK = "sayso.send_webhook"
    REVIEW_CONFLICT = "sayso.review_conflict"
    SWEEP_MEMORY = "sayso.sweep_memory"
    SHOW_PROGRESS = "sayso.show_progress"
    PUBLISH_HOME = "sayso.publish_home"
    FORGET_QUESTION = "sayso.forget_question"
    FORGET_UPLOAD = "sayso.forget_upload"
    MAKE_DRILL = "sayso.make_drill"
    POST_DIGEST = "sayso.post_digest"
    REFRESH_GROUPS = "sayso.refresh_groups"
    ROLL_UP = "sayso.roll_up"

    @property
    def queue(self) -> Queue:
        return Queue.TOOLS if self in (Task.CALL, Task.DESCRIBE_SOURCE, Task.REVOKE_SIGN_IN) else Queue.STEPS

    @property
    def needs_run(self) -> bool:
        """Whether it is a step or a call, whose claim also loads the run's state."""
        return self in (Task.STEP, Task.CALL, Task.BUILT_IN_CALL)


@dataclass(frozen=True)
class WakeUp:
    """Names a job. It is all that a broker message holds."""

    tenant_id: str
    task: Task
    subject: str
    run_id: str | None = field(default=None, compare=False, kw_only=True)
    """The run of a step or a call, so that a worker can look for its state in the cache."""


@dataclass(frozen=True)
class Lease(WakeUp):
    holder: str
    claimed_at: int
    losses: int = 0
    """Earlier holders that vanished or crashed."""
    retries: int = 0
    """Earlier holders that asked to try again."""

    @property
    def keeps_being_lost(self) -> bool:
        """The work itself may be what kills its workers, so it is time to give it up."""
        return self.losses >= _MOST_LOSSES


@dataclass(frozen=True)
class Done:
    """The job is finished. If it was scheduled again meanwhile, it runs once more."""


@dataclass(frozen=True)
class RetryIn:
    """This attempt failed. Nothing shortens the wait, which the other side may have asked for."""

    seconds: float


@dataclass(frozen=True)
class WaitFor:
    """Wait without using up an attempt: until the time has passed, or the job is woken or scheduled."""

    seconds: float
    event: str | None = None
    """The name by which `jobs.wake` ends the wait."""


@dataclass(frozen=True)
class RunAt:
    """This round is finished, and the next is due at a time, with no losses or retries counted."""

    at: int


JobResult = Done | RetryIn | WaitFor | RunAt
