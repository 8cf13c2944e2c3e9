"""Chooses the workflow or agent that takes a question."""

from dataclasses import dataclass, field

import regex

from sayso.config.model import Config, Tenant
from sayso.config.planners import WorkflowBudget
from sayso.errors import BadInput
from sayso.jsondata import JsonObject
from sayso.messages import translator_for

# An innocent pattern can take minutes on a long question that somebody shaped for it.
_MATCH_SECONDS = 0.25


class NoRoute(BadInput):
    """No workflow matches the question, and no agent is there to take it."""


@dataclass(frozen=True)
class Route:
    kind: str
    name: str
    budget: WorkflowBudget
    arguments: JsonObject = field(default_factory=dict)

    @property
    def is_agent(self) -> bool:
        return self.kind != "workflow"


def route_for(config: Config, tenant_id: str, text: str, *, agent: str | None, workflow: str | None) -> Route:
    tenant = config.tenants[tenant_id]
    if agent is not None and workflow is not None:
        raise BadInput("Name an agent or a workflow, not both.")
    if agent is not None:
        return to_agent(tenant, agent)
    if workflow is not None:
        return _to_workflow(tenant, workflow, text)
    for name, each in tenant.workflows.items():
        if (arguments := captured(each.match, text)) is not None:
            return Route("workflow", name, each.budget, arguments)
    if tenant.agents:
        return to_agent(tenant, next(iter(tenant.agents)))
    raise no_route(config, tenant_id, "no_route")


def to_agent(tenant: Tenant, name: str) -> Route:
    if (agent := tenant.agents.get(name)) is None:
        raise BadInput(f"There is no such agent. There are: {', '.join(tenant.agents) or 'none'}.")
    return Route("scripted" if agent.script else "agent", name, agent.budget)


def to_fallback(tenant: Tenant, agent: str, text: str) -> Route | None:
    """None if the agent has none, or it is not for this question."""
    if agent not in tenant.agents or (fallback := tenant.agents[agent].fallback) is None:
        return None
    if not fallback.match:
        return _to_workflow(tenant, fallback.workflow, text)
    if (arguments := captured(fallback.match, text)) is None:
        return None
    return Route("workflow", fallback.workflow, tenant.workflows[fallback.workflow].budget, arguments)


def no_route(config: Config, tenant_id: str, why: str) -> NoRoute:
    say, examples = translator_for(config, tenant_id), examples_of(config.tenants[tenant_id])
    return NoRoute("\n".join([f"{say(why)} {say('try_asking')}", *examples]) if examples else say(why))


def examples_of(tenant: Tenant) -> list[str]:
    return [f"- {example}" for workflow in tenant.workflows.values() for example in workflow.examples]


def _to_workflow(tenant: Tenant, name: str, text: str) -> Route:
    if (workflow := tenant.workflows.get(name)) is None:
        raise BadInput(f"There is no such workflow. There are: {', '.join(tenant.workflows) or 'none'}.")
    return Route("workflow", name, workflow.budget, captured(workflow.match, text) or {})


def captured(patterns: tuple[str, ...], text: str) -> JsonObject | None:
    for pattern in patterns:
        try:
            match = regex.search(pattern, text, regex.IGNORECASE, timeout=_MATCH_SECONDS, concurrent=True)
        except TimeoutError:
            continue
        if match:
            return {name: value for name, value in match.groupdict().items() if value is not None}
    return None
