"""Fixed proposals in place of a model, for tests and evaluations."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from sayso.config.planners import ScriptedStep
from sayso.jsondata import readable
from sayso_orchestrator.planners.base import Answer, Calls, Meter, PlannerInput, Proposal, ProposedCall


@dataclass(frozen=True)
class ScriptedPlanner:
    script: Sequence[ScriptedStep]

    def propose(self, planner_input: PlannerInput, meter: Meter) -> Proposal:
        step = self.script[min(len(planner_input.turns), len(self.script) - 1)]
        if step.answer is not None:
            return Answer(readable(step.answer))
        return Calls([ProposedCall(call.tool, deepcopy(call.arguments)) for call in step.calls])
