"""Gives a workflow's `run.extract` the case's values, in place of a model's."""

import json
from collections.abc import Sequence
from functools import wraps
from typing import Any, TypeVar, cast

from sayso.authoring import Run
from sayso.errors import BadInput
from sayso.jsondata import Json
from sayso.usercode import load_function, load_module
from sayso_orchestrator.evals.suite import Trial
from sayso_orchestrator.planners.workflow import Shape

T = TypeVar("T")


class Extracts:
    """One trial's scripted extractions."""

    def __init__(self, trial: Trial) -> None:
        self.given: set[tuple[str, int]] = set()
        """A set, since a workflow asks again each time that it is replayed."""
        self.faults: list[str] = []
        self._trial = trial

    def install(self, workflow: str) -> str:
        """Return what the workflow's `python` has to be."""
        trial, folder = self._trial, self._trial.suite.config.folder
        function = load_function(trial.suite.tenant.workflows[workflow].python, folder, trial.tenant_id)

        @wraps(function)
        def scripted(run: Run, /, **arguments: Any) -> Any:
            return function(_ScriptedRun(run, self, workflow), **arguments)

        # Each tenant has its own copy of a module, so no other trial can find this function.
        name = f"workflow_{workflow.encode().hex()}"
        setattr(load_module(_HOME, folder, trial.tenant_id), name, scripted)
        return f"{_HOME}:{name}"

    def value(self, workflow: str, index: int, shape: type[T]) -> T:
        values: Sequence[Json] = self._trial.case.extracts[workflow]
        try:
            if index >= len(values):
                raise BadInput("The case gives no more values.")
            wanted, value = Shape(shape, self._trial.suite.config.limits.json_depth), values[index]
            self.given.add((workflow, index))
            return cast(T, wanted.read(json.dumps(value if isinstance(value, dict) else {"value": value})))
        except BadInput as error:
            self.faults.append(f"extraction {index + 1} of {workflow} cannot be scripted: {error}")
            raise


_HOME = "sayso_orchestrator.evals.scripted_workflows"


class _ScriptedRun:
    def __init__(self, run: Run, extracts: Extracts, workflow: str) -> None:
        self._run = run
        self._extracts = extracts
        self._workflow = workflow
        self._asked = 0

    def extract(self, shape: type[T], text: str, /) -> T:
        self._asked += 1
        return self._extracts.value(self._workflow, self._asked - 1, shape)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)
