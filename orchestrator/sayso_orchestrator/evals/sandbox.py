"""The sandbox that trials run in: the real engine, with its own database, no sources and no Slack."""

import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sayso.config.live import LiveConfig
from sayso.config.model import Config, Person, Tenant
from sayso.config.planners import Agent, Workflow
from sayso.config.tools import SourceConfig, Tool
from sayso.db import schema
from sayso.db.engine import open_engine
from sayso.db.ledger import Ledger
from sayso.db.transaction import Transaction
from sayso.errors import SetupError
from sayso.keys import Keyring
from sayso.models.run import Run
from sayso.models.states import StopReason
from sayso.policy.arguments import FROM_TENANT
from sayso.runtime import Runtime
from sayso.settings import Settings
from sayso.usercode import load_function
from sayso_orchestrator.evals.casefile import Suite, Trial
from sayso_orchestrator.evals.fixtures import Extracts, FixturePool
from sayso_orchestrator.worker_app import running_worker

APPROVER = "evaluation.approver-"
_GRACE = timedelta(seconds=1)


class _FixedConfig(LiveConfig):
    def __init__(self, config: Config) -> None:
        self._config = config

    def current(self) -> Config:
        return self._config


class _WatchedLedger(Ledger):
    def __init__(self, engine: sa.Engine, changed: Mapping[str, threading.Event]) -> None:
        super().__init__(engine)
        self._changed = changed

    @contextmanager
    def write(
        self, tenant_id: str, *, queueing: bool = True, one_batch: bool = False
    ) -> Iterator[Transaction]:
        with super().write(tenant_id, queueing=queueing, one_batch=one_batch) as tx:
            yield tx
        if event := self._changed.get(tenant_id):
            event.set()


@dataclass(frozen=True)
class TrialSandbox:
    runtime: Runtime
    pool: FixturePool
    changed: Mapping[str, threading.Event]
    """By tenant, set at each commit. Polling would cost as much as the trials themselves."""
    giving_up: threading.Event = field(default_factory=threading.Event)


@contextmanager
def open_sandbox(config: Config, tenants: Mapping[str, Tenant]) -> Iterator[TrialSandbox]:
    pool, changed = FixturePool(), {name: threading.Event() for name in tenants}
    config = config.model_copy(update={"slack": None, "tenants": dict(tenants)})
    with tempfile.TemporaryDirectory(prefix="sayso-eval-") as folder:
        # Built without the environment, so that no real database or broker can be reached.
        settings = Settings.model_construct(data_dir=Path(folder))
        ledger = _WatchedLedger(open_engine(settings), changed)
        sa.event.listen(ledger.engine, "connect", _skip_syncing)
        with closing(Runtime(settings, _FixedConfig(config), ledger, Keyring(settings.secret()))) as runtime:
            schema.migrate(ledger.engine)
            with running_worker(runtime, pool=pool, housekeeping=False):
                yield TrialSandbox(runtime, pool, changed)


def _skip_syncing(connection: Any, _record: object) -> None:
    """Nothing here has to outlive the process."""
    connection.execute("PRAGMA synchronous = OFF")


def tenant_for(trial: Trial, extracts: Extracts) -> Tenant:
    """The tenant's own tools, rules, hooks and budgets, cut off from everything outside."""
    tenant, asker = trial.suite.tenant, trial.asker
    workflows, agents = _reachable(trial)
    roles = tuple({group.role for group in tenant.approvers.values()})
    seats = max((group.quorum for group in tenant.approvers.values()), default=0)
    people = {name: Person(roles=each.roles) for name, each in tenant.people.items()}
    people |= {f"{APPROVER}{seat}": Person(roles=roles) for seat in range(1, seats + 1)}
    changes = {
        "slack": None,
        "fatigue": None,
        "people": people | {asker.person: Person(roles=tuple(asker.roles))},
        "sources": {
            name: SourceConfig(max_concurrent=each.max_concurrent) for name, each in tenant.sources.items()
        },
        "tools": {name: tool_for(trial, name) for name in tenant.tools},
        "workflows": {name: _workflow(trial, name, extracts) for name in workflows},
        "agents": {name: _agent(trial, name) for name in agents},
    }
    return tenant.model_copy(update=changes)


def tool_for(trial: Trial, name: str) -> Tool:
    """Fixtures go by the tenant's name for a tool, and are given the real tenant's name."""
    tool = trial.suite.tenant.tools[name]
    fixed = {
        key: trial.suite.tenant_id if value == FROM_TENANT else value for key, value in tool.fixed.items()
    }
    return tool.model_copy(update={"name": None, "fixed": fixed, "timeout": _capped(trial, tool.timeout)})


def _reachable(trial: Trial) -> tuple[list[str], list[str]]:
    """The design's workflows and agents, and those that they can pass work to."""
    tenant, design = trial.suite.tenant, trial.design
    workflows = dict.fromkeys(design.workflow)
    agents = dict.fromkeys([design.agent] if design.agent else [])
    while True:
        before = len(workflows) + len(agents)
        named = [each for name in workflows for each in tenant.workflows[name].agents]
        named += [each for name in agents for each in tenant.agents[name].handoffs]
        agents |= dict.fromkeys(each for each in named if each in tenant.agents)
        workflows |= {each.workflow: None for name in agents if (each := tenant.agents[name].fallback)}
        if len(workflows) + len(agents) == before:
            return list(workflows), list(agents)


def _workflow(trial: Trial, name: str, extracts: Extracts) -> Workflow:
    workflow = trial.suite.tenant.workflows[name]
    changes = _with_capped_deadline(trial, workflow)
    if trial.design.model and workflow.model:
        changes["model"] = trial.design.model
    elif name in trial.case.extracts:
        changes |= {"model": None, "python": extracts.install(name)}
    return workflow.model_copy(update=changes)


def _agent(trial: Trial, name: str) -> Agent:
    agent = trial.suite.tenant.agents[name]
    changes = _with_capped_deadline(trial, agent)
    if trial.design.model:
        changes |= {"model": trial.design.model, "script": ()}
    elif name in trial.case.scripts:
        changes |= {"model": None, "script": trial.case.scripts[name]}
    return agent.model_copy(update=changes)


def _with_capped_deadline(trial: Trial, planner: Agent | Workflow) -> dict[str, Any]:
    return {"budget": planner.budget.model_copy(update={"deadline": _capped(trial, planner.budget.deadline)})}


def _capped(trial: Trial, limit: timedelta) -> timedelta:
    """So that what hangs frees its thread soon after its trial has been given up."""
    return min(limit, trial.suite.file.timeout + _GRACE)


def require_planners(suite: Suite, tenants: Mapping[str, Tenant]) -> None:
    """Only the planners that a design names need their keys now. A trial may never reach the others."""
    models: set[str | None] = set()
    for trial in suite.trials():
        if tenant := tenants.get(trial.tenant_id):
            models.update(tenant.workflows[name].model for name in trial.design.workflow)
            models.add(tenant.agents[trial.design.agent].model if trial.design.agent else None)
    for name in sorted({name for tenant in tenants.values() for name in tenant.workflows}):
        load_function(suite.tenant.workflows[name].python, suite.config.folder, suite.tenant_id)
    if cause := _unusable(suite.config, models):
        raise SetupError(cause)


def missing_model(config: Config, family: Sequence[Run]) -> str | None:
    """Whether one of a trial's runs stopped for want of a key."""
    tenant = config.tenants[family[0].tenant]
    stopped = (run for run in family if run.stop_reason is StopReason.DEPENDENCY_UNAVAILABLE)
    return _unusable(
        config,
        (
            (tenant.workflows if run.planner_kind == "workflow" else tenant.agents)[run.planner].model
            for run in stopped
        ),
    )


def _unusable(config: Config, models: Iterable[str | None]) -> str | None:
    for name in sorted(filter(None, models)):
        from sayso_orchestrator.planners.llm.client import (
            client_for,  # slow to import, and only a model needs it
        )

        try:
            client_for(config.models[name])
        except SetupError as error:
            return f"The model {name} is needed, as no script stands in for it. {error}"
    return None
