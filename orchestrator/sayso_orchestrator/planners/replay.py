"""Runs a workflow's function from the top, against its stored turns, until it needs something new.

The function is then unwound by an exception. Its own `except` and `finally` blocks may catch that,
so nothing depends on it: the first outcome is final, and is handed over before unwinding begins.

A turn's memo holds `asked`, a digest of what the function asked for, and for an extraction either
the `value` or the `refused` text.
"""

import asyncio
import hashlib
import inspect
import json
import threading
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import structlog
from pydantic_core import to_jsonable_python

from sayso.errors import BadInput, CallDenied, CallError, CallFailed, CallRejected
from sayso.jsondata import Json, JsonObject, clean_text, readable
from sayso.models.call import INVESTIGATE
from sayso.models.states import CallStatus, StopReason
from sayso.models.turn import Turn
from sayso_orchestrator.planners.base import Answer, Calls, PlannerInput, ProposedCall, Stop
from sayso_orchestrator.planners.binding import bind
from sayso_orchestrator.planners.shapes import Shape

T = TypeVar("T")

log = structlog.get_logger()

_DIVERGED = Stop(
    StopReason.INVALID_ANSWER,
    "The workflow took another path when it was replayed. "
    "Its code has changed, or it depends on something that does, such as the time.",
)
_FAILURES: dict[CallStatus, tuple[type[CallError], StopReason]] = {
    CallStatus.DENIED: (CallDenied, StopReason.TOO_MANY_DENIALS),
    CallStatus.REJECTED: (CallRejected, StopReason.APPROVAL_DENIED),
    CallStatus.EXPIRED: (CallRejected, StopReason.APPROVAL_EXPIRED),
    CallStatus.FAILED: (CallFailed, StopReason.DEPENDENCY_UNAVAILABLE),
    CallStatus.INVALID: (CallFailed, StopReason.SCHEMA_INVALID),
    CallStatus.CANCELLED: (CallFailed, StopReason.CANCELLED),
}
_MOST_SUSPENSIONS = 1000
_LOGGED_FRAMES = 8


@dataclass(frozen=True)
class Extraction:
    """A `run.extract` that has no value yet."""

    shape: Shape
    text: str
    digest: str
    refused: Sequence[Turn]


Outcome = Calls | Answer | Stop | Extraction


class _Suspended(BaseException):
    """Unwinds the workflow. It is called again once the step's result is stored."""


class Replay:
    """The `sayso.Run` that a workflow receives."""

    def __init__(self, workflow: str, planner_input: PlannerInput, max_depth: int) -> None:
        self.outcome: Future[Outcome] = Future()
        self.sent: JsonObject = {}
        self._workflow = workflow
        self._planner_input = planner_input
        self._max_depth = max_depth
        self._turns = deque(planner_input.turns)
        self._stops_if_uncaught: dict[BaseException, Stop] = {}
        self._suspensions = 0

    @property
    def input(self) -> str:
        return self._planner_input.question

    def call(self, tool: str, /, **arguments: Any) -> Any:
        if not isinstance(tool, str):
            raise TypeError("run.call takes the tool's name first.")
        plain = to_jsonable_python(arguments)
        digest = _digest("call", tool, plain)
        self.sent = {}
        turn = self._next_turn(digest)
        if turn is None:
            self._suspend(Calls([ProposedCall(tool, plain)], {"asked": digest}))
        if turn.feedback is not None:
            self._fail(tool, CallStatus.INVALID, turn.feedback)
        [observation] = turn.observations
        if not observation.status.has_result:
            self._fail(tool, observation.status, readable(observation.result))
        self.sent = deepcopy(observation.arguments)
        return deepcopy(observation.result)

    def extract(self, shape: type[T], text: str, /) -> T:
        wanted, text = Shape(shape, self._max_depth), readable(text)
        digest = _digest("extract", wanted.schema, text)
        refused = []
        while (turn := self._next_turn(digest)) and "value" not in turn.memo:
            refused.append(turn)
        if turn is None:
            self._suspend(Extraction(wanted, text, digest, refused))
        try:
            return cast(T, wanted.read(turn.memo["value"]))
        except BadInput:
            self._suspend(_DIVERGED)

    def investigate(self, shape: type[T], agent: str, task: str, /) -> T:
        wanted = Shape(shape, self._max_depth)
        found = self.call(INVESTIGATE, agent=agent, task=readable(task), schema=json.dumps(wanted.schema))
        try:
            return cast(T, wanted.read(json.dumps(found)))
        except BadInput as fault:
            # The agent was held to the schema, which says nothing of the type's own validators.
            self._fail(INVESTIGATE, CallStatus.FAILED, f"The result of {agent} is not usable. {fault}")

    def play(self, function: Callable[..., Any]) -> None:
        try:
            ending = self._call_through(function)
        except BaseException as error:  # noqa: BLE001 - even SystemExit ends only this run
            if self.outcome.done():
                return
            is_ours = isinstance(error, CallError) and error in self._stops_if_uncaught
            ending = self._stops_if_uncaught[error] if is_ours else crashed(self._workflow, error)
        else:
            if isinstance(ending, Answer) and self._turns:
                ending = _DIVERGED
        self.decide(ending)

    def decide(self, outcome: Outcome) -> None:
        """Only the first outcome counts."""
        with suppress(InvalidStateError):
            self.outcome.set_result(outcome)

    def _call_through(self, function: Callable[..., Any]) -> Answer | Stop:
        try:
            arguments = bind(function, self._planner_input.arguments)
        except BadInput as error:
            return Stop(StopReason.INVALID_ANSWER, str(error))
        value = function(self, **arguments)
        if inspect.iscoroutine(value):
            value = asyncio.run(value)
        plain = value if isinstance(value, str) else to_jsonable_python(value)
        if plain in (None, [], {}) or not readable(plain).strip():
            return Stop(StopReason.INVALID_ANSWER, f"The workflow {self._workflow} returned no answer.")
        return Answer(clean_text(readable(plain)))

    def _next_turn(self, digest: str) -> Turn | None:
        if self.outcome.done() or not self._turns:
            return None
        turn = self._turns.popleft()
        if (turn.memo or {}).get("asked") != digest:
            self._suspend(_DIVERGED)
        return turn

    def _suspend(self, outcome: Outcome) -> NoReturn:
        self.decide(outcome)
        self._suspensions += 1
        if self._suspensions > _MOST_SUSPENSIONS:
            # An endless retry around a bare `except` never unwinds. Parked, it at least burns no core.
            log.error("workflow_never_unwinds", workflow=self._workflow)
            threading.Event().wait()
        raise _Suspended

    def _fail(self, tool: str, status: CallStatus, sentence: str) -> NoReturn:
        kind, reason = _FAILURES[status]
        error = kind(tool, sentence)
        self._stops_if_uncaught[error] = _DIVERGED if self._turns else Stop(reason, sentence)
        raise error


def crashed(workflow: str, error: BaseException) -> Stop:
    """The exception's message may quote a result, so only its type and place are recorded."""
    frames = traceback.extract_tb(error.__traceback__)[-_LOGGED_FRAMES:]
    places = [f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames]
    kind = type(error).__name__
    log.error("workflow_failed", workflow=workflow, error=kind, places=places)
    return Stop(StopReason.INVALID_ANSWER, f"The workflow {workflow} failed with {kind}. The log says where.")


def _digest(*asked: Json) -> str:
    # Not `canonical`, which refuses NaN: that is for the gate to do, and to explain.
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()
