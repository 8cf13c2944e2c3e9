"""Faults of the set-up, which would otherwise be reported as a design's."""

from collections.abc import Iterable, Mapping, Sequence

from sayso.config.model import Config, Tenant
from sayso.errors import SetupError
from sayso.models.run import Run
from sayso.models.states import StopReason
from sayso.usercode import load_function
from sayso_orchestrator.evals.suite import Suite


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
