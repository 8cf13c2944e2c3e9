"""Builds the planner for a run.

The model libraries cost seconds and over 100 MB, so they are imported only where a model is named.
"""

from contextlib import suppress

from sayso.config.model import Config
from sayso.config.planners import with_fallback
from sayso.errors import SetupError
from sayso.usercode import load_function
from sayso_orchestrator.planners.base import Planner
from sayso_orchestrator.planners.scripted import ScriptedPlanner
from sayso_orchestrator.planners.workflow import WorkflowPlanner


def planner_for(config: Config, tenant_id: str, kind: str, name: str) -> Planner:
    """Return the workflow's or agent's planner. Raises `SetupError` if it is no longer configured."""
    if tenant := config.tenants.get(tenant_id):
        workflow, agent = tenant.workflows.get(name), tenant.agents.get(name)
        if kind == "workflow" and workflow:
            return WorkflowPlanner(config, tenant_id, name)
        if kind == "scripted" and agent and agent.script:
            return ScriptedPlanner(agent.script)
        if kind == "agent" and agent and agent.model:
            from sayso_orchestrator.planners.agent import AgentPlanner

            return AgentPlanner(agent.instructions, with_fallback(config.models, agent.model), config.limits)
    raise SetupError(f"The {'workflow' if kind == 'workflow' else 'agent'} {name} is no longer configured.")


def preload(config: Config) -> None:
    """Import the workflows and model libraries at start-up, so that no run waits for them.

    What cannot be loaded is left for the runs that need it to report, so that the others go on.
    """
    models: set[str | None] = set()
    for tenant_id, tenant in config.tenants.items():
        models.update(agent.model for agent in tenant.agents.values())
        models.add(tenant.intent_model)
        for workflow in tenant.workflows.values():
            models.add(workflow.model)
            with suppress(SetupError):
                load_function(workflow.python, config.folder, owner=tenant_id)
    for name in filter(None, models):
        from sayso_orchestrator.planners.llm.request import warm_up

        for model in with_fallback(config.models, name):
            with suppress(SetupError):
                warm_up(model)
