"""What stands in for every source during a trial: the case's results, then the file's functions."""

import threading
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any

from sayso.config.model import Config
from sayso.jsondata import Json, JsonObject
from sayso.models.contract import ANY_ARGUMENTS, Contract
from sayso_orchestrator.evals.matching import Playlist, in_short
from sayso_orchestrator.evals.suite import Trial
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import (
    Failed,
    Invocation,
    Offer,
    Outcome,
    Source,
    SourceUnavailable,
    Uncertain,
)
from sayso_workers.sources.pool import SourcePool
from sayso_workers.sources.python import PythonSource


class Fixtures:
    """One trial's world. It is the `Source` of all its tools."""

    def __init__(self, trial: Trial) -> None:
        self.state: JsonObject = deepcopy(_merged(trial.suite.file.state, trial.case.state))
        self.crashes: list[str] = []
        self.gaps: list[str] = []
        """Calls that the case has no answer for."""
        self._suite = trial.suite
        self._results = Playlist(trial.case.results)
        self._functions = _Functions(trial, self.state)
        self._lock = threading.Lock()

    def contract(self, tool: str) -> Contract:
        return self._suite.contracts.get(tool, ANY_ARGUMENTS)

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        return {name: self.contract(name) for name in names}

    def discover(self) -> Sequence[Offer]:
        return [Offer(name, contract, None, False) for name, contract in self._suite.contracts.items()]

    def call(self, invocation: Invocation) -> Outcome:
        tool = invocation.name
        with self._lock:
            given = self._results.next_for(tool, invocation.arguments)
        if given is None and tool in self._suite.functions:
            if isinstance(outcome := self._functions.call(invocation), Uncertain):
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
        return outcomes.succeeded(deepcopy(given.result), self._suite.config.limits)

    def close(self) -> None:
        """Nothing is held open."""


class FixturePool(SourcePool):
    """It builds no source, whatever the configuration declares."""

    def __init__(self) -> None:
        super().__init__()
        self.by_tenant: dict[str, Fixtures] = {}

    def get(self, config: Config, tenant_id: str, source: str) -> Source:
        if (fixtures := self.by_tenant.get(tenant_id)) is None:
            raise SourceUnavailable("The trial is over.")
        return fixtures


class _Functions(PythonSource):
    def __init__(self, trial: Trial, state: JsonObject) -> None:
        suite = trial.suite
        reference = suite.file.fixtures or ""
        super().__init__(
            reference, {}, tenant_id=trial.tenant_id, folder=suite.folder, limits=suite.config.limits
        )
        self._state = state

    def _read_settings(self) -> dict[str, Any]:
        """Not a copy: what one call changes, the next must see."""
        return {"state": self._state}


def _merged(base: Json, changes: Json) -> Json:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
