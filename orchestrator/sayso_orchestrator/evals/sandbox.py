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
from sayso.db import Ledger, Transaction, schema
from sayso.db.engine import open_engine
from sayso.errors import SetupError
from sayso.keys import Keyring
from sayso.models import Run, StopReason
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
    def write(self, tenant_id: str, *, queueing: bool = True) -> Iterator[Transaction]:
        with super().write(tenant_id, queueing=queueing) as tx:
            yield tx
        if event := self._changed.get(tenant_id):
            event.set()


@dataclass(frozen=True)
class TrialSandbox:
    runtime: Runtime
    pool: FixturePool
    changed: Mapping[str, threading.Event]
    """An event for each tenant, set at each commit. Polling would cost as much as the trials themselves."""
    giving_up: threading.Event = field(default_factory=threading.Event)


@contextmanager
def open_sandbox(suite: Suite, extracts: Mapping[str, Extracts]) -> Iterator[TrialSandbox]:
    """Start the engine, with a tenant for each trial that needs one. `extracts` is by tenant."""
    trials = [trial for trial in suite.trials() if trial.design.function is None]
    tenants = {trial.tenant_id: _tenant_for(trial, extracts[trial.tenant_id]) for trial in trials}
    _require_planners(suite, trials, tenants)
    pool, changed = FixturePool(), {name: threading.Event() for name in tenants}
    # With a second model, an outage would put its answers in the verdict on the first.
    models = {name: each.model_copy(update={"fallback": None}) for name, each in suite.config.models.items()}
    config = suite.config.model_copy(update={"slack": None, "models": models, "tenants": tenants})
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
    """Turn off syncing to disk, since this database does not outlive the process."""
    connection.execute("PRAGMA synchronous = OFF")


def _tenant_for(trial: Trial, extracts: Extracts) -> Tenant:
    """Copy the tenant for a trial, with its tools, rules, hooks and budgets, but no outside connection."""
    tenant, asker = trial.suite.tenant, trial.asker
    workflows, agents = _reachable(trial)
    roles = tuple({group.role for group in tenant.approvers.values()})
    most_votes = sum(group.quorum for group in tenant.approvers.values())  # each stage needs its own people
    people = {name: Person(roles=person.roles) for name, person in tenant.people.items()}
    people |= {f"{APPROVER}{number}": Person(roles=roles) for number in range(1, most_votes + 1)}
    changes = {
        "slack": None,
        "webhooks": (),
        "fatigue": None,
        "intent_model": None if trial.design.model else tenant.intent_model,
        "people": people | {asker.person: Person(roles=tuple(asker.roles))},
        "sources": {
            name: SourceConfig(max_concurrent=source.max_concurrent)
            for name, source in tenant.sources.items()
        },
        "tools": {name: tool_for(trial, name) for name in tenant.tools},
        "workflows": {name: _workflow(trial, name, extracts) for name in workflows},
        "agents": {name: _agent(trial, name) for name in agents},
    }
    return tenant.model_copy(update=changes)


def tool_for(trial: Trial, name: str) -> Tool:
    """Copy a tool for a trial. Fixtures use the tenant's name for it, and get the real tenant's id."""
    tool = trial.suite.tenant.tools[name]
    fixed = {
        key: trial.suite.tenant_id if value == FROM_TENANT else value for key, value in tool.fixed.items()
    }
    # Nobody reads a trial's cards, and looking up their names would use up the case's results.
    changes = {"name": None, "fixed": fixed, "timeout": _capped(trial, tool.timeout), "show": {}}
    return tool.model_copy(update=changes)


def _reachable(trial: Trial) -> tuple[list[str], list[str]]:
    """List the design's workflows and agents, and those that they can pass work to."""
    tenant, design = trial.suite.tenant, trial.design
    workflows = dict.fromkeys(design.workflow)
    agents = dict.fromkeys([design.agent] if design.agent else [])
    while True:
        before = len(workflows) + len(agents)
        named = [agent for name in workflows for agent in tenant.workflows[name].agents]
        named += [target for name in agents for target in tenant.agents[name].handoffs]
        agents |= dict.fromkeys(name for name in named if name in tenant.agents)
        fallbacks = (tenant.agents[name].fallback for name in agents)
        workflows |= dict.fromkeys(fallback.workflow for fallback in fallbacks if fallback)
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
    """Cap a time limit, so that whatever hangs frees its thread soon after its trial times out."""
    return min(limit, trial.suite.file.timeout + _GRACE)


def _require_planners(suite: Suite, trials: Sequence[Trial], tenants: Mapping[str, Tenant]) -> None:
    """Raise `SetupError` if a workflow cannot load, or a model that a design names has no key.

    Other planners' keys are not needed yet, as a trial may never reach them.
    """
    models: set[str | None] = set()
    for trial in trials:
        tenant = tenants[trial.tenant_id]
        models.update(tenant.workflows[name].model for name in trial.design.workflow)
        models.add(tenant.agents[trial.design.agent].model if trial.design.agent else None)
    for name in sorted({name for tenant in tenants.values() for name in tenant.workflows}):
        load_function(suite.tenant.workflows[name].python, suite.config.folder, suite.tenant_id)
    if cause := _unusable(suite.config, models):
        raise SetupError(cause)


def missing_model(config: Config, family: Sequence[Run]) -> str | None:
    """Return the error if one of a trial's runs stopped because its model has no key."""
    tenant = config.tenants[family[0].tenant]
    models = (
        (tenant.workflows if run.planner_kind == "workflow" else tenant.agents)[run.planner].model
        for run in family
        if run.stop_reason is StopReason.DEPENDENCY_UNAVAILABLE
    )
    return _unusable(config, models)


def _unusable(config: Config, models: Iterable[str | None]) -> str | None:
    for name in sorted(filter(None, models)):
        from sayso_orchestrator.planners.llm.client import client_for  # slow to import

        try:
            client_for(config.models[name])
        except SetupError as error:
            return f"The model {name} is needed, as no script stands in for it. {error}"
    return None
