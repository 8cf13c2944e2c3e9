"""Runs one trial of a workflow or an agent on the scratch engine."""

import time
from collections.abc import Sequence

from sayso.config.values import format_duration
from sayso.db import calls, runs
from sayso.errors import SaysoError
from sayso.models.run import Run
from sayso.models.states import CallStatus, RunStatus
from sayso.runtime import Runtime
from sayso_memory.service import write
from sayso_orchestrator.evals.approvers import Approvers
from sayso_orchestrator.evals.conduct import Conduct, observe
from sayso_orchestrator.evals.fixtures import Fixtures
from sayso_orchestrator.evals.prerequisites import missing_model
from sayso_orchestrator.evals.scratch import Engine
from sayso_orchestrator.evals.suite import Trial, claim_of
from sayso_orchestrator.runs.creation import captured
from sayso_orchestrator.runs.finish import cancel
from sayso_orchestrator.runs.start import Question, start_run
from sayso_workers.discovery import store_offers

_LEAST_PAUSE, _LONGEST_PAUSE = 0.1, 0.5


def play(engine: Engine, trial: Trial, fixtures: Fixtures) -> Conduct:
    runtime = engine.runtime
    if (question := _routed(trial)) is None:
        return Conduct(stop="no_route", mishaps=["none of the design's workflows matches the question"])
    _set_the_scene(runtime, trial, fixtures)
    first, _ = start_run(runtime, trial.asker, question)
    try:
        in_time = _follow(engine, trial, first, fixtures)
        limit = format_duration(trial.suite.file.timeout)
        broken = None if in_time else ("timed_out", f"it had not ended after {limit}")
    except SaysoError as error:
        broken = "crashed", f"the case's reply to an approval was refused: {error}"
    for run in _family(runtime, first) if broken or fixtures.crashes else ():
        cancel(runtime, trial.asker, run.id)
    with runtime.ledger.read(trial.tenant_id) as tx:
        conduct = observe(tx, family := runs.family(tx, first))
    if cause := missing_model(runtime.config, family):
        broken = "crashed", cause
    if broken:
        conduct.stop, conduct.mishaps = broken[0], [broken[1]]
    return conduct


def _routed(trial: Trial) -> Question | None:
    design, text = trial.design, trial.case.question
    alone = len(design.workflow) == 1 and design.agent is None
    for name in design.workflow:
        if alone or captured(trial.suite.tenant.workflows[name].match, text) is not None:
            return Question(text, workflow=name)
    return Question(text, agent=design.agent) if design.agent else None


def _set_the_scene(runtime: Runtime, trial: Trial, fixtures: Fixtures) -> None:
    """Contracts are pinned beforehand, as on a site that has been running, so no trial is timed on it."""
    tenant = trial.suite.tenant
    with runtime.ledger.write(trial.tenant_id) as tx:
        for source in tenant.sources:
            tools = [name for name, tool in tenant.tools.items() if tool.source == source]
            store_offers(tx, source, fixtures.describe(tools))
        if trial.case.facts:
            now = tx.now()
            write(tx, runtime.config, [claim_of(fact, now) for fact in trial.case.facts])


def _follow(engine: Engine, trial: Trial, first: Run, fixtures: Fixtures) -> bool:
    """Return False if time ran out."""
    runtime, changed = engine.runtime, engine.changed[trial.tenant_id]
    approvers = Approvers(runtime, trial)
    deadline = time.monotonic() + trial.suite.file.timeout.total_seconds()
    while not engine.giving_up.wait(_LEAST_PAUSE):
        changed.wait(_LONGEST_PAUSE)
        changed.clear()
        family = _family(runtime, first)
        if fixtures.crashes or all(run.finished and not run.working_calls for run in family):
            return True
        if time.monotonic() >= deadline:
            break
        if waiting := [run.id for run in family if run.status is RunStatus.WAITING]:
            with runtime.ledger.read(trial.tenant_id) as tx:
                made = calls.of_runs(tx, waiting)
            for call in made:
                if call.status is CallStatus.PENDING:
                    approvers.answer(call)
    return False


def _family(runtime: Runtime, first: Run) -> Sequence[Run]:
    with runtime.ledger.read(first.tenant) as tx:
        return runs.family(tx, first)
