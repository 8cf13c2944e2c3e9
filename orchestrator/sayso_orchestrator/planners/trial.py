"""Tries a model with real requests, made as an agent's are. No tool is run, and nothing is stored.

Importing this module loads pydantic-ai, so it is imported only where a model is used.
"""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sayso.config.model import Limits
from sayso.config.planners import Model
from sayso.errors import BadInput
from sayso.models import CallStatus, Contract, Observation, Turn
from sayso.policy.arguments import read_arguments
from sayso_orchestrator.planners import base
from sayso_orchestrator.planners.agent import WRITTEN_CALL, AgentPlanner

_TOOL, _ORDER = "read_order", "742"
_SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
_TOOLS = {_TOOL: Contract("Reads a work order.", _SCHEMA)}
_QUESTION = f"What is the part number on order {_ORDER}? Look it up with {_TOOL}."
_GREETING = "This is only a test of the connection. Call no tool, and reply with the word OK."
_USE_TOOLS = "Choose a model that can call tools, and turn on the server's parser for tool calls."
# High enough never to lower `max_output_tokens`, which is one of the things that a provider may refuse.
_BUDGET = 10**15


@dataclass
class _Meter:
    left: int = _BUDGET
    has_usage: bool = False

    def reserve(self, worst_case: int) -> None:
        self.has_usage = False

    def settle(self, actual: int) -> None:
        self.has_usage = True


class Trial:
    """Each `fault_…` method returns what is wrong and what to do about it, in sentences, or None."""

    def __init__(self, model: Model, limits: Limits) -> None:
        self.meter = _Meter()
        self._model = model.model_copy(update={"max_attempts": 1})
        self._limits = limits

    def fault_in_round_trip(self) -> str | None:
        """Have the model call a made-up tool, and answer from its result."""
        first = self._step(_QUESTION, _TOOLS)
        if not isinstance(first, base.Calls):
            return _describe(first)
        if not first.calls or not all(map(self._is_right, first.calls)):
            return f"It did not call the tool that it was given with the arguments asked for. {_USE_TOOLS}"
        part = f"P{secrets.randbelow(90_000) + 10_000}"
        result = Observation("trial", _TOOL, "trial", CallStatus.SUCCEEDED, {"part": part}, _now(), None)
        second = self._step(_QUESTION, _TOOLS, [Turn(first.memo, [result] * len(first.calls))])
        if isinstance(second, base.Stop | base.Malformed):
            return f"It called a tool, but failed once it was sent the result: {_describe(second)}"
        if not isinstance(second, base.Answer) or part not in second.text:
            return "It did not answer from the tool's result. Check the server's chat template."
        return None

    def fault_with_tools(self, tools: Mapping[str, Contract]) -> str | None:
        """Offer real tools. If the provider refuses them, find one that is to blame, by halving."""
        if not isinstance(refusal := self._step(_GREETING, tools), base.Stop):
            return None
        suspects = list(tools)
        while len(suspects) > 1:
            halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            refused = next((half for half in halves if self._refuses({n: tools[n] for n in half})), None)
            if refused is None:
                return f"The request failed with all {len(tools)} tools, but not with fewer: {refusal.detail}"
            suspects = refused
        # An outage would make every tool look guilty.
        if self._refuses(_TOOLS):
            return _describe(refusal)
        return f"The model refuses the tool {suspects[0]}. Simplify its schema, or take it from this agent."

    def _refuses(self, tools: Mapping[str, Contract]) -> bool:
        return isinstance(self._step(_GREETING, tools), base.Stop)

    def _is_right(self, call: base.ProposedCall) -> bool:
        try:
            arguments = read_arguments(call.arguments, self._limits)
        except BadInput:
            return False
        return call.tool == _TOOL and str(arguments.get("order_id")) == _ORDER

    def _step(
        self, question: str, tools: Mapping[str, Contract], turns: Sequence[Turn] = ()
    ) -> base.Proposal:
        seconds = 2 * self._model.timeout.total_seconds()
        planner_input = base.PlannerInput(question, "an operator", _now(), tools, seconds, turns)
        return AgentPlanner("", [self._model], self._limits).propose(planner_input, self.meter)


def _describe(proposal: base.Proposal) -> str:
    match proposal:
        case base.Stop(detail=str() as detail):
            return detail
        case base.Malformed(feedback) if feedback == WRITTEN_CALL:
            return f"It wrote its tool call as text. {_USE_TOOLS}"
        case base.Malformed(feedback):
            cause = feedback.partition(". ")[0]
            return f'Its reply was unusable ("{cause}"). Check max_output_tokens. {_USE_TOOLS}'
    return f"It answered without calling the tool that it was asked to use. {_USE_TOOLS}"


def _now() -> datetime:
    return datetime.now(UTC)
