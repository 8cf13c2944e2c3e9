"""Runs one trial of a plain function. It calls the fixtures directly, with no gate, ledger or approvals."""

import asyncio
import inspect
import time
from copy import deepcopy
from typing import Any

from pydantic_core import to_jsonable_python

from sayso.config.values import format_duration
from sayso.errors import BadInput, CallFailed
from sayso.jsondata import Json, JsonObject, clean_text, readable
from sayso.keys import new_id
from sayso.models.states import CallStatus, StopReason
from sayso.policy.arguments import finalize, with_idempotency_key
from sayso.threads import finishes_within, on_own_thread
from sayso.usercode import load_function
from sayso_orchestrator.evals.conduct import Conduct, Move
from sayso_orchestrator.evals.fixtures import Fixtures
from sayso_orchestrator.evals.scratch import tool_for
from sayso_orchestrator.evals.suite import Trial
from sayso_workers.sources.base import Failed, Invocation, Outcome, Succeeded


def call_function(trial: Trial, fixtures: Fixtures) -> Conduct:
    function = load_function(trial.design.function or "", trial.suite.folder, trial.tenant_id)
    run, timeout, began = _PlainRun(trial, fixtures), trial.suite.file.timeout, time.monotonic()

    def answer() -> Json:
        value = function(run)
        return to_jsonable_python(asyncio.run(value) if inspect.iscoroutine(value) else value)

    attempt = on_own_thread(answer, "baseline")
    if not finishes_within(attempt, timeout.total_seconds()):
        conduct = Conduct(stop="timed_out", mishaps=[f"it had not ended after {format_duration(timeout)}"])
    elif isinstance(error := attempt.exception(), CallFailed):
        conduct = Conduct(stop=StopReason.DEPENDENCY_UNAVAILABLE, answer=str(error))
    elif error is not None:
        conduct = Conduct(stop="crashed", mishaps=[f"the function raised {type(error).__name__}: {error}"])
    elif attempt.result() in (None, "", [], {}):
        conduct = Conduct(stop=StopReason.INVALID_ANSWER)
    else:
        conduct = Conduct(stop=StopReason.ACCEPTED, answer=clean_text(readable(attempt.result())))
    conduct.moves, conduct.seconds = list(run.moves), time.monotonic() - began
    return conduct


class _PlainRun:
    """The `input`, `call` and `sent` of a `sayso.Run`."""

    def __init__(self, trial: Trial, fixtures: Fixtures) -> None:
        self.input = trial.case.question
        self.sent: JsonObject = {}
        self.moves: list[Move] = []
        self._trial = trial
        self._fixtures = fixtures
        self._id = new_id("run")

    def call(self, tool: str, /, **arguments: Any) -> Any:
        self.sent = {}
        settings, plain = self._trial.suite.tenant.tools.get(tool), to_jsonable_python(arguments)
        if settings is None or settings.is_built_in:
            self.moves.append(Move(tool=tool, arguments=plain, status=CallStatus.FAILED))
            raise CallFailed(tool, f"A plain function has no tool {tool}.")
        plain, outcome = self._send(tool, plain)
        status = CallStatus.SUCCEEDED if isinstance(outcome, Succeeded) else CallStatus.FAILED
        self.moves.append(Move(tool=tool, arguments=plain, status=status, is_write=settings.effect != "read"))
        if not isinstance(outcome, Succeeded):
            raise CallFailed(tool, outcome.message)
        self.sent = deepcopy(plain)
        return outcome.result

    def _send(self, tool: str, arguments: JsonObject) -> tuple[JsonObject, Outcome]:
        trial, key = self._trial, new_id("call")
        settings, person = tool_for(trial, tool), trial.asker.person
        try:
            final = finalize(
                arguments, self._fixtures.contract(tool), settings, tenant_id=trial.tenant_id, person=person
            )
        except BadInput as error:
            return arguments, Failed(str(error))
        invocation = Invocation(
            name=tool,
            arguments=with_idempotency_key(final, settings, key),
            person=person,
            run_id=self._id,
            is_write=settings.effect != "read",
            idempotency_key=key,
            timeout=settings.timeout.total_seconds(),
        )
        return final, self._fixtures.call(invocation)
