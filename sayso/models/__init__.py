"""Plain data: runs, calls, events, jobs and a run's state. Nothing here touches a database."""

from sayso.models.attachment import Attachment
from sayso.models.call import (
    BUILT_IN_SOURCE,
    DRILL,
    HANDOFF,
    HOST_STEP,
    INVESTIGATE,
    READ_RESULT,
    UNLISTED_TOOL,
    WAIT_TOOL,
    Call,
    Observation,
    Turn,
)
from sayso.models.contract import ANY_ARGUMENTS, Contract
from sayso.models.event import Event, EventType, HookResult, first_with, link
from sayso.models.job import Done, JobResult, Lease, Queue, RetryIn, RunAt, Task, WaitFor, WakeUp
from sayso.models.run import EXTERNAL, MICROS_PER_USD, OPS_ROLE, Actor, Delegation, OutsideAgent, Run
from sayso.models.run_state import Content, Pending, RunState
from sayso.models.states import CallStatus, Link, RunStatus, StopReason
