"""Plans with a Python function, by replaying it from the top at every step.

Calls that were already made return their stored results. The first new one becomes the step's proposal,
and an exception unwinds the function. Its own `except` and `finally` blocks may catch that exception,
so the proposal is handed over first, and nothing that the function does afterwards counts.

A turn's memo holds `asked`, a digest of what the function asked for, and for an extraction either
the `value` or the `refused` text.
"""

import asyncio
import hashlib
import inspect
import json
import pickle
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn, TypeVar, cast, get_type_hints

import structlog
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from sayso.config.model import Config
from sayso.config.planners import Workflow, with_fallback
from sayso.errors import BadInput, CallDenied, CallError, CallFailed, CallRejected, SetupError
from sayso.jsondata import Json, JsonObject, clean_text, cut, parse, readable
from sayso.models import INVESTIGATE, CallStatus, StopReason, Turn
from sayso.times import finishes_within, on_own_thread
from sayso.usercode import load_function
from sayso_orchestrator.planners import base, untrusted

T = TypeVar("T")

log = structlog.get_logger()

_DIVERGED = base.Stop(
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
_MAX_SUSPENSIONS = 1000
_LOGGED_FRAMES = 8
_OUT_OF_TIME = base.Stop(StopReason.DEADLINE_EXCEEDED, "The workflow's own code was still running.")
_QUOTED_BYTES = 4096
_LISTED_PROBLEMS = 8
_PROBLEM_BYTES = 300


class Shape:
    """The type that `run.extract` or `run.investigate` asks for, with its JSON Schema."""

    def __init__(self, annotation: Any, max_depth: int) -> None:
        self.annotation = annotation
        self._adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        self.max_depth = max_depth
        schema = self._adapter.json_schema()
        # A tool's arguments are always an object.
        self._is_wrapped = schema.get("type") != "object"
        if self._is_wrapped:
            definitions = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            schema = {"type": "object", "properties": {"value": schema}, "required": ["value"], **definitions}
        self.schema = schema

    def read(self, text: str) -> Any:
        """Parse and validate JSON. Raises `BadInput` with what the model should correct."""
        value = parse(text, self.max_depth)
        if self._is_wrapped:
            if not isinstance(value, dict) or "value" not in value:
                raise BadInput('Expected an object with the key "value".')
            value = value["value"]
        try:
            return self._adapter.validate_json(json.dumps(value))
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc'])) or 'value'}: {problem['msg']}."
                for problem in error.errors()[:_LISTED_PROBLEMS]
            )
            raise BadInput(" ".join(cut(clean_text(line), _PROBLEM_BYTES) for line in problems)) from None


@dataclass(frozen=True)
class Extraction:
    """A `run.extract` that has no value yet."""

    shape: Shape
    text: str
    digest: str
    refused: Sequence[Turn]


Outcome = base.Calls | base.Answer | base.Stop | Extraction


@dataclass(frozen=True)
class WorkflowPlanner:
    """Runs the operator's function on a thread of its own, which is abandoned at the deadline."""

    config: Config
    tenant_id: str
    name: str

    @property
    def _workflow(self) -> Workflow:
        return self.config.tenants[self.tenant_id].workflows[self.name]

    def propose(self, planner_input: base.PlannerInput, meter: base.Meter) -> base.Proposal:
        deadline = time.monotonic() + planner_input.seconds_left
        replay = Replay(self.name, planner_input, self.config.limits.json_depth)
        context = copy_context()  # its log lines name the run
        on_own_thread(lambda: context.run(self._load_and_run, replay), f"workflow-{self.name}")
        if not finishes_within(replay.outcome, planner_input.seconds_left):
            replay.decide(_OUT_OF_TIME)
        outcome = replay.outcome.result()
        if isinstance(outcome, Extraction):
            return self._extract(outcome, planner_input, meter, deadline)
        return outcome

    def _load_and_run(self, replay: "Replay") -> None:
        try:
            function = load_function(self._workflow.python, self.config.folder, owner=self.tenant_id)
        except SetupError as error:
            # The cause quotes the operator's code and paths, which are not for the asker.
            log.error("workflow_not_loaded", workflow=self.name, cause=str(error))
            detail = f"The workflow {self.name} could not be loaded. The log says why."
            replay.decide(base.Stop(StopReason.DEPENDENCY_UNAVAILABLE, detail))
        else:
            replay.run(function)

    def _extract(
        self, extraction: Extraction, planner_input: base.PlannerInput, meter: base.Meter, deadline: float
    ) -> base.Proposal:
        if self._workflow.model is None:
            detail = f"The workflow {self.name} uses run.extract, and so needs a model and a max_cost."
            return base.Stop(StopReason.DEPENDENCY_UNAVAILABLE, detail)

        from sayso_orchestrator.planners import agent  # slow to import, and most workflows need no model

        models = with_fallback(self.config.models, self._workflow.model)
        source = untrusted.label(extraction.text, "workflow", planner_input.started_at)
        prompt = agent.extraction_prompt(extraction.shape.schema, source, extraction.refused)
        text = agent.extract_value(models, prompt, meter, deadline=deadline, attempt=planner_input.attempt)
        memo = {"asked": extraction.digest}
        if isinstance(text, base.Malformed):
            return base.Malformed(text.feedback, memo | {"refused": ""})
        if not isinstance(text, str):
            return text
        validation = on_own_thread(lambda: extraction.shape.read(text), f"workflow-{self.name}")
        if not finishes_within(validation, deadline - time.monotonic()):
            return _OUT_OF_TIME
        if isinstance(error := validation.exception(), BadInput):
            return base.Malformed(str(error), memo | {"refused": cut(clean_text(text), _QUOTED_BYTES)})
        return base.Calls((), memo | {"value": text}) if error is None else _crashed(self.name, error)


class _ReplayedCall(NamedTuple):
    """A call that succeeded, in the form that is quickest to replay again."""

    turn: Turn
    signature: tuple[str, str]
    """The tool, and the `repr` of the arguments, which unlike `==` tells 1 from True."""
    pickled: bytes
    """The arguments as sent, and the result. Each replay gets its own copy, and may change it."""


class _Suspended(BaseException):
    """Unwinds the workflow. It is called again once the step's result is stored."""


class Replay:
    """The `sayso.Run` that a workflow receives."""

    def __init__(self, workflow: str, planner_input: base.PlannerInput, max_depth: int) -> None:
        self.outcome: Future[Outcome] = Future()
        self.sent: JsonObject = {}
        self._workflow = workflow
        self._planner_input = planner_input
        self._max_depth = max_depth
        self._turns = tuple(planner_input.turns)
        self._position = 0
        self._is_decided = False
        # Both are keyed by position, and an entry is checked before it is used.
        self._calls: dict[int, _ReplayedCall] = planner_input.cache.setdefault(_ReplayedCall, {})
        self._shapes: dict[int, Shape] = planner_input.cache.setdefault(Shape, {})
        self._stops_if_uncaught: dict[BaseException, base.Stop] = {}
        self._suspensions = 0

    @property
    def input(self) -> str:
        return self._planner_input.question

    def call(self, tool: str, /, **arguments: Any) -> Any:
        if not isinstance(tool, str):
            raise TypeError("run.call takes the tool's name first.")
        plain = to_jsonable_python(arguments)
        signature, position = (tool, repr(plain)), self._position
        call = self._calls.get(position)
        if call and call.signature == signature and call.turn is self._peek():
            self._position += 1
        else:
            turn = self._successful_turn(tool, plain)
            [observation] = turn.observations
            pickled = pickle.dumps((deepcopy(observation.arguments), observation.result))
            call = self._calls[position] = _ReplayedCall(turn, signature, pickled)
        self.sent, result = pickle.loads(call.pickled)  # noqa: S301 - pickled above, and never stored
        return result

    def extract(self, shape: type[T], text: str, /) -> T:
        expected, text = self._shape(shape), readable(text)
        digest = _digest("extract", expected.schema, text)
        refused = []
        while (turn := self._next_turn(digest)) and "value" not in turn.memo:
            refused.append(turn)
        if turn is None:
            self._suspend(Extraction(expected, text, digest, refused))
        try:
            return cast(T, expected.read(turn.memo["value"]))
        except BadInput:
            self._suspend(_DIVERGED)

    def investigate(self, shape: type[T], agent: str, task: str, /) -> T:
        expected = self._shape(shape)
        result = self.call(INVESTIGATE, agent=agent, task=readable(task), schema=json.dumps(expected.schema))
        try:
            return cast(T, expected.read(json.dumps(result)))
        except BadInput as error:
            # The agent was held to the schema, which says nothing of the type's own validators.
            self._fail(INVESTIGATE, CallStatus.FAILED, f"The result of {agent} is not usable. {error}")

    def run(self, function: Callable[..., Any]) -> None:
        """Call the workflow's function, and set `outcome` however it ends."""
        try:
            outcome = self._answer(function)
        except BaseException as error:  # noqa: BLE001 - even SystemExit ends only this run
            if self.outcome.done():
                return
            is_ours = isinstance(error, CallError) and error in self._stops_if_uncaught
            outcome = self._stops_if_uncaught[error] if is_ours else _crashed(self._workflow, error)
        else:
            if isinstance(outcome, base.Answer) and self._peek():
                outcome = _DIVERGED
        self.decide(outcome)

    def decide(self, outcome: Outcome) -> None:
        """Set the step's outcome, unless it has one already."""
        with suppress(InvalidStateError):
            self.outcome.set_result(outcome)
        self._is_decided = True

    def _answer(self, function: Callable[..., Any]) -> base.Answer | base.Stop:
        try:
            arguments = _bind(function, self._planner_input.arguments)
        except BadInput as error:
            return base.Stop(StopReason.INVALID_ANSWER, str(error))
        value = function(self, **arguments)
        if inspect.iscoroutine(value):
            value = asyncio.run(value)
        plain = value if isinstance(value, str) else to_jsonable_python(value)
        if plain in (None, [], {}) or not readable(plain).strip():
            return base.Stop(StopReason.INVALID_ANSWER, f"The workflow {self._workflow} returned no answer.")
        return base.Answer(clean_text(readable(plain)))

    def _shape(self, annotation: Any) -> Shape:
        shape = self._shapes.get(self._position)
        if shape is None or (shape.annotation, shape.max_depth) != (annotation, self._max_depth):
            shape = self._shapes[self._position] = Shape(annotation, self._max_depth)
        return shape

    def _successful_turn(self, tool: str, arguments: JsonObject) -> Turn:
        """Return the call's stored turn. Suspend if the call is new, and raise if it gave no result."""
        digest = _digest("call", tool, arguments)
        self.sent = {}
        turn = self._next_turn(digest)
        if turn is None:
            self._suspend(base.Calls([base.ProposedCall(tool, arguments)], {"asked": digest}))
        if turn.feedback is not None:
            self._fail(tool, CallStatus.INVALID, turn.feedback)
        [observation] = turn.observations
        if not observation.status.has_result:
            self._fail(tool, observation.status, readable(observation.result))
        return turn

    def _peek(self) -> Turn | None:
        """Return the next turn to replay, or None if there is none or the step is over."""
        if self._is_decided or self._position == len(self._turns):
            return None
        return self._turns[self._position]

    def _next_turn(self, digest: str) -> Turn | None:
        if (turn := self._peek()) is None:
            return None
        self._position += 1
        if (turn.memo or {}).get("asked") != digest:
            self._suspend(_DIVERGED)
        return turn

    def _suspend(self, outcome: Outcome) -> NoReturn:
        self.decide(outcome)
        self._suspensions += 1
        if self._suspensions > _MAX_SUSPENSIONS:
            # An endless retry around a bare `except` never unwinds. Blocked, it at least uses no CPU.
            log.error("workflow_never_unwinds", workflow=self._workflow)
            threading.Event().wait()
        raise _Suspended

    def _fail(self, tool: str, status: CallStatus, sentence: str) -> NoReturn:
        kind, reason = _FAILURES[status]
        error = kind(tool, sentence)
        self._stops_if_uncaught[error] = _DIVERGED if self._peek() else base.Stop(reason, sentence)
        raise error


def _crashed(workflow: str, error: BaseException) -> base.Stop:
    """Log the exception's type and place, and stop the run. Its message may quote a result."""
    frames = traceback.extract_tb(error.__traceback__)[-_LOGGED_FRAMES:]
    places = [f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames]
    kind = type(error).__name__
    log.error("workflow_failed", workflow=workflow, error=kind, places=places)
    return base.Stop(
        StopReason.INVALID_ANSWER, f"The workflow {workflow} failed with {kind}. The log says where."
    )


def _digest(*request: Json) -> str:
    # Not `canonical`, which refuses NaN: that is for the gate to do, and to explain.
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def _bind(function: Callable[..., Any], captured: JsonObject) -> dict[str, Any]:
    """Convert the groups that the pattern captured into the function's arguments.

    A group that matched nothing is None. Raises `BadInput`, with a sentence for the asker.
    """
    values = {name: deepcopy(value) for name, value in captured.items() if value is not None}
    run, *parameters = inspect.signature(function).parameters.values()
    arguments: dict[str, Any] = {}
    for parameter in parameters:
        name = parameter.name
        if parameter.kind is parameter.VAR_KEYWORD:
            values.pop(run.name, None)
            return values | arguments
        if name in values:
            try:
                arguments[name] = _converter(function, parameter).validate_python(values[name])
            except ValidationError as error:
                raise BadInput(f"The question's {name} cannot be used: {error.errors()[0]['msg']}.") from None
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise BadInput(f"The workflow needs a value for {name}, and the question did not give one.")
    return arguments


def _converter(function: Callable[..., Any], parameter: inspect.Parameter) -> TypeAdapter[Any]:
    if parameter.annotation is parameter.empty:
        return TypeAdapter(Any)
    # Resolved alone, as the others may name types that are imported only for type checkers.
    alone = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return TypeAdapter(get_type_hints(alone, namespace, include_extras=True)[parameter.name])
