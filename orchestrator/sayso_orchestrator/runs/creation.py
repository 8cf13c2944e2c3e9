"""Chooses the workflow or agent for a question, and builds its run."""

from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import regex

from sayso.config.model import Config, Tenant
from sayso.config.planners import WorkflowBudget
from sayso.config.values import milliseconds
from sayso.db import Transaction, run_store
from sayso.errors import BadInput
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models import MICROS_PER_USD, EventType, Link, Run, RunState, content_keys
from sayso_orchestrator.runs.plain_text import readings_of
from sayso_orchestrator.runs.progress import put_progress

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


def own_thread(person: str, name: str) -> str:
    """Name a thread outside Slack. Only this person can ask in it."""
    return f"person/{person}/{name}"


def route_for(config: Config, tenant_id: str, text: str, *, agent: str | None, workflow: str | None) -> Route:
    tenant = config.tenants[tenant_id]
    if agent is not None and workflow is not None:
        raise BadInput("Name an agent or a workflow, not both.")
    if agent is not None:
        return to_agent(tenant, agent)
    if workflow is not None:
        return _to_workflow(tenant, workflow, text)
    for name, settings in tenant.workflows.items():
        if (arguments := captured(settings.match, text)) is not None:
            return Route("workflow", name, settings.budget, arguments)
    if tenant.own_agents:
        return to_agent(tenant, next(iter(tenant.own_agents)))
    raise no_route(config, tenant_id, "no_route")


def to_agent(tenant: Tenant, name: str) -> Route:
    if tenant.outside_agent(name):
        raise BadInput(f"{name} is an outside agent. It proposes its own calls, and takes no questions here.")
    if (agent := tenant.agents.get(name)) is None:
        raise BadInput(f"There is no such agent. There are: {', '.join(tenant.own_agents) or 'none'}.")
    return Route("scripted" if agent.script else "agent", name, agent.budget)


def to_fallback(tenant: Tenant, agent: str, text: str) -> Route | None:
    """Route a question to the agent's fallback workflow. Return None if it has none that matches."""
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
    """Return what the first pattern to match captures, however the text is formatted. None if none does."""
    readings = readings_of(text) if patterns else []
    for pattern in patterns:
        with suppress(TimeoutError):
            for words in readings:
                found = regex.search(pattern, words, regex.I, timeout=_MATCH_SECONDS, concurrent=True)
                if found:
                    return {name: value for name, value in found.groupdict().items() if value is not None}
    return None


def new_run(config: Config, route: Route, **asked: Any) -> Run:
    """Build a run that has the route's whole budget. It is not stored."""
    defaults: dict[str, Any] = {"id": new_id("run"), "thread": None, "reply_to": None, "request_key": None}
    return Run(
        planner_kind=route.kind,
        planner=route.name,
        config_version=config.fingerprint,
        max_steps=route.budget.max_steps,
        max_repeats=route.budget.max_repeats,
        max_cost=int((route.budget.max_cost or Decimal(0)) * MICROS_PER_USD),
        time_left=milliseconds(route.budget.deadline),
        **(defaults | asked),
    )


def successor_of(state: RunState, config: Config, route: Route, link: Link) -> Run:
    """Build the run that takes over from this one, for the same asker and thread.

    Call `pass_on` for its state before storing it.
    """
    parent = state.run
    same = ("tenant", "person", "thread", "reply_to", "slack_user", "request_digest", "storage")
    asked = {name: getattr(parent, name) for name in same}
    run = new_run(config, route, created_at=state.now, position=parent.position + parent.last_seq, **asked)
    link_to(parent, run, link)
    return run


def link_to(parent: Run, run: Run, link: Link) -> None:
    run.root_id, run.parent_id, run.link = parent.root, parent.id, link


def new_state(config: Config, run: Run, text: str, arguments: JsonObject) -> RunState:
    """Return a new run's state, with its question and its first event."""
    state = RunState(run, run.created_at)
    digest = state.keep_for_trail(
        content_keys.QUESTION, content_keys.QuestionContent(text=text, arguments=arguments)
    )
    state.record(
        EventType.RUN_STARTED,
        person=run.person,
        planner=run.planner,
        planner_kind=run.planner_kind,
        config=config.fingerprint,
        parent=run.parent_id,
        link=run.link,
        question_digest=digest,
    )
    return state


def store_run(tx: Transaction, config: Config, state: RunState) -> None:
    """Store a new run, its first step, and the message that shows its progress."""
    run_store.insert(tx, state)
    put_progress(tx, config, state.run)
