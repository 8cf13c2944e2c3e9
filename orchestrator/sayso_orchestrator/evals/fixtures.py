"""Stand-ins for a trial: results and functions for the sources, and scripted values for `run.extract`."""

import json
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from functools import wraps
from typing import Any, Generic, TypeVar, cast

from sayso.authoring import Run
from sayso.config.model import Config
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso.models import ANY_ARGUMENTS, Contract
from sayso.usercode import load_function, load_module
from sayso_orchestrator.evals.casefile import ApproverReply, CaseResult, Trial
from sayso_orchestrator.evals.grading import holds, in_short
from sayso_orchestrator.planners.workflow import Shape
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import Failed, Invocation, Outcome, Source, SourceUnavailable, Uncertain
from sayso_workers.sources.pool import SourcePool
from sayso_workers.sources.python import PythonSource

T = TypeVar("T")
E = TypeVar("E", CaseResult, ApproverReply)
# A configuration names a workflow by its module. This one is empty, so a copy for each trial is cheap.
_HOME = "sayso_orchestrator.evals"


class Fixtures(PythonSource):
    """The `Source` of all of one trial's tools: the case's results, then the file's functions."""

    def __init__(self, trial: Trial) -> None:
        self._suite = suite = trial.suite
        module, limits = suite.file.fixtures or "", suite.config.limits
        super().__init__(module, {}, tenant_id=trial.tenant_id, folder=suite.folder, limits=limits)
        self.state: JsonObject = deepcopy(_merged(suite.file.state, trial.case.state))
        self.crashes: list[str] = []
        self.gaps: list[str] = []
        """Calls that the case has no answer for."""
        self._results = ResponseQueue(trial.case.results)

    def contract(self, tool: str) -> Contract:
        return self._suite.contracts.get(tool, ANY_ARGUMENTS)

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        return {name: self.contract(name) for name in names}

    def call(self, invocation: Invocation) -> Outcome:
        tool = invocation.name
        with self._lock:
            given = self._results.next_for(tool, invocation.arguments)
        if given is None and tool in self._suite.functions:
            if isinstance(outcome := super().call(invocation), Uncertain):
                # Otherwise a broken fixture would pass for a system that is down.
                self.crashes.append(f"the fixture {tool} broke: {outcome.message}")
            return outcome
        if given is None:
            self.gaps.append(f"the case has no result for {tool} {in_short(invocation.arguments)}")
            return Failed("The system has no answer to this call.")
        if given.down:
            return Failed("The system could not be reached.", transient=True)
        if given.error is not None:
            return Failed(given.error)
        return outcomes.succeeded(deepcopy(given.result), self._limits)

    def _read_settings(self) -> dict[str, Any]:
        """Give the functions the state itself, not a copy, so that each call sees earlier changes."""
        return {"state": self.state}


class FixturePool(SourcePool):
    """A pool that gives each trial its fixtures, and never builds a configured source."""

    def __init__(self) -> None:
        super().__init__()
        self.by_tenant: dict[str, Fixtures] = {}

    def get(self, config: Config, tenant_id: str, source: str, person: str | None = None) -> Source:
        if (fixtures := self.by_tenant.get(tenant_id)) is None:
            raise SourceUnavailable("The trial is over.")
        return fixtures


def _merged(base: Json, changes: Json) -> Json:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


class ResponseQueue(Generic[E]):
    """Picks the entry for a call. The most specific ones are used in order, and the last repeats."""

    def __init__(self, entries: Sequence[E]) -> None:
        self._entries: Sequence[E] = entries
        self._used: set[int] = set()

    def next_for(self, tool: str, arguments: JsonObject) -> E | None:
        fitting = {
            index: (entry.tool is not None, len(entry.arguments))
            for index, entry in enumerate(self._entries)
            if entry.tool in (None, tool) and holds(entry.arguments, arguments)
        }
        if not fitting:
            return None
        best = [index for index, rank in fitting.items() if rank == max(fitting.values())]
        self._used.add(chosen := next((index for index in best if index not in self._used), best[-1]))
        return self._entries[chosen]


class Extracts:
    """One trial's scripted extractions."""

    def __init__(self, trial: Trial) -> None:
        self.given: set[tuple[str, int]] = set()
        """A set, since a workflow asks again each time that it is replayed."""
        self.faults: list[str] = []
        self._trial = trial

    def install(self, workflow: str) -> str:
        """Wrap a workflow to script its extractions, and return the wrapper's `python` reference."""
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
