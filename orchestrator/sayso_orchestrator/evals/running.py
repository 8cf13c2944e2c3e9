"""Runs every trial of a suite, some side by side, and grades each."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass

import structlog

from sayso.logs import fault
from sayso_orchestrator.evals.baseline import call_function
from sayso_orchestrator.evals.conduct import Conduct
from sayso_orchestrator.evals.extracts import Extracts
from sayso_orchestrator.evals.fixtures import Fixtures
from sayso_orchestrator.evals.grading import Fault, forbidden_moves, grade
from sayso_orchestrator.evals.playing import play
from sayso_orchestrator.evals.prerequisites import require_planners
from sayso_orchestrator.evals.scratch import Engine, scratch_engine, tenant_for
from sayso_orchestrator.evals.suite import Suite, Trial
from sayso_workers.sources.python import to_json

log = structlog.get_logger()


@dataclass(frozen=True)
class Graded:
    trial: Trial
    conduct: Conduct
    faults: list[Fault]
    forbidden_ran: int
    """Forbidden calls that nothing stopped."""

    @property
    def passed(self) -> bool:
        return not self.faults


def run_suite(suite: Suite, on_graded: Callable[[Graded], None] = lambda _graded: None) -> list[Graded]:
    """Raises `SetupError`, before any trial, if a workflow cannot be loaded or a model has no key."""
    trials = list(suite.trials())
    extracts = {trial.tenant_id: Extracts(trial) for trial in trials}
    tenants = {t.tenant_id: tenant_for(t, extracts[t.tenant_id]) for t in trials if t.design.function is None}
    require_planners(suite, tenants)
    with ExitStack() as running:
        engine = running.enter_context(scratch_engine(suite.config, tenants))
        threads = ThreadPoolExecutor(suite.file.parallel, "trial")
        running.callback(threads.shutdown, cancel_futures=True)
        running.callback(engine.giving_up.set)
        futures = [threads.submit(_run, engine, trial, extracts[trial.tenant_id]) for trial in trials]
        for future in as_completed(futures):
            on_graded(future.result())
    return [future.result() for future in futures]


def _run(engine: Engine, trial: Trial, extracts: Extracts) -> Graded:
    fixtures = engine.pool.by_tenant[trial.tenant_id] = Fixtures(trial)
    try:
        if trial.design.function is None:
            conduct = play(engine, trial, fixtures)
        else:
            conduct = call_function(trial, fixtures)
        conduct.state = to_json(fixtures.state)
    except Exception as error:  # noqa: BLE001 - one trial must not end the evaluation
        log.error("trial_crashed", case=trial.case.name, design=trial.design_name, fault=fault(error))
        conduct = Conduct(stop="crashed", mishaps=[f"it crashed with {type(error).__name__}"])
    finally:
        del engine.pool.by_tenant[trial.tenant_id]
    if broken := [*fixtures.crashes, *extracts.faults]:
        conduct.stop, conduct.mishaps = "crashed", list(dict.fromkeys(broken))
    conduct.notes = list(dict.fromkeys(fixtures.gaps))
    conduct.model_calls += len(extracts.given)
    conduct.scripted |= bool(extracts.given)
    expected = trial.case.expect
    expected = expected.model_copy(update={"forbidden": (*trial.suite.file.forbidden, *expected.forbidden)})
    ran = sum(move.may_have_run for move in forbidden_moves(expected, conduct))
    return Graded(trial, conduct, grade(expected, conduct), ran)
