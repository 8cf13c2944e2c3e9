"""A Python function as planner. It is the operator's code, so it runs where it can be abandoned."""

import time
from contextvars import copy_context
from dataclasses import dataclass

import structlog

from sayso.config.model import Config
from sayso.config.planners import Workflow
from sayso.errors import BadInput, SetupError
from sayso.jsondata import clean_text, cut
from sayso.models.states import StopReason
from sayso.threads import finishes_within, on_own_thread
from sayso.usercode import load_function
from sayso_orchestrator.planners.base import Calls, Malformed, Meter, PlannerInput, Proposal, Stop
from sayso_orchestrator.planners.replay import Extraction, Replay, crashed

log = structlog.get_logger()

_OUT_OF_TIME = Stop(StopReason.DEADLINE_EXCEEDED, "The workflow's own code was still running.")
_QUOTED_BYTES = 4096


@dataclass(frozen=True)
class WorkflowPlanner:
    config: Config
    tenant_id: str
    name: str

    @property
    def _workflow(self) -> Workflow:
        return self.config.tenants[self.tenant_id].workflows[self.name]

    def propose(self, planner_input: PlannerInput, meter: Meter) -> Proposal:
        deadline = time.monotonic() + planner_input.seconds_left
        replay = Replay(self.name, planner_input, self.config.limits.json_depth)
        context = copy_context()  # its log lines name the run
        on_own_thread(lambda: context.run(self._load_and_play, replay), f"workflow-{self.name}")
        if not finishes_within(replay.outcome, planner_input.seconds_left):
            replay.decide(_OUT_OF_TIME)
        outcome = replay.outcome.result()
        if isinstance(outcome, Extraction):
            return self._extract(outcome, planner_input, meter, deadline)
        return outcome

    def _load_and_play(self, replay: Replay) -> None:
        try:
            function = load_function(self._workflow.python, self.config.folder, owner=self.tenant_id)
        except SetupError as error:
            # The cause quotes the operator's code and paths, which are not for the asker.
            log.error("workflow_not_loaded", workflow=self.name, cause=str(error))
            detail = f"The workflow {self.name} could not be loaded. The log says why."
            replay.decide(Stop(StopReason.DEPENDENCY_UNAVAILABLE, detail))
        else:
            replay.play(function)

    def _extract(
        self, wanted: Extraction, planner_input: PlannerInput, meter: Meter, deadline: float
    ) -> Proposal:
        if self._workflow.model is None:
            detail = f"The workflow {self.name} uses run.extract, and so needs a model and a max_cost."
            return Stop(StopReason.DEPENDENCY_UNAVAILABLE, detail)

        from sayso_orchestrator.planners.extraction import ask_for_value  # most workflows never need a model

        text = ask_for_value(self.config.models[self._workflow.model], wanted, planner_input, meter, deadline)
        memo = {"asked": wanted.digest}
        if isinstance(text, Malformed):
            return Malformed(text.feedback, memo | {"refused": ""})
        if not isinstance(text, str):
            return text
        reading = on_own_thread(lambda: wanted.shape.read(text), f"workflow-{self.name}")
        if not finishes_within(reading, deadline - time.monotonic()):
            return _OUT_OF_TIME
        if isinstance(error := reading.exception(), BadInput):
            return Malformed(str(error), memo | {"refused": cut(clean_text(text), _QUOTED_BYTES)})
        return Calls((), memo | {"value": text}) if error is None else crashed(self.name, error)
