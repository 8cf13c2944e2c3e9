"""Gives a stopped agent's question to its workflow, and switches off an agent that keeps misbehaving."""

import structlog

from sayso.config.model import Config
from sayso.config.planners import Fallback
from sayso.db import Transaction, agent_switches, outbox
from sayso.messages import translator_for
from sayso.models import (
    OPS_ROLE,
    CallStatus,
    EventType,
    Link,
    Run,
    RunState,
    StopReason,
    content_keys,
    first_with,
)
from sayso.people import slack_users_with
from sayso.slack.notices import body_of
from sayso_orchestrator.runs.attachments import attach, attachments_of
from sayso_orchestrator.runs.creation import new_state, successor_of, to_fallback
from sayso_orchestrator.runs.readers import pass_on
from sayso_orchestrator.runs.slack_material import pass_on_material

log = structlog.get_logger()

_VIOLATIONS = {
    StopReason.UNKNOWN_TOOL,
    StopReason.TOOL_NOT_ALLOWLISTED,
    StopReason.CROSS_TENANT_DENIED,
    StopReason.SCHEMA_INVALID,
    StopReason.TOO_MANY_DENIALS,
    StopReason.APPROVAL_DENIED,
    StopReason.LOOP_DETECTED,
}
_BUDGETS = {StopReason.MAX_STEPS_EXCEEDED, StopReason.DEADLINE_EXCEEDED, StopReason.COST_EXCEEDED}


def successor(state: RunState, config: Config, reason: StopReason) -> RunState | None:
    """Build the run that takes over, if any. Call it before recording the stop, which ends a trail."""
    run = state.run
    if run.mandate or not _fallback_of(config, run) or not (reason in _BUDGETS or _violated(state, reason)):
        return None
    if (route := to_fallback(config.tenants[run.tenant], run.planner, state.question)) is None:
        return None
    next_run = successor_of(state, config, route, Link.FALLBACK)
    first = new_state(config, next_run, state.question, route.arguments)
    pass_on(state, first)
    attach(first, config, attachments_of(state))
    pass_on_material(state, first, config)
    first.inherit(state, content_keys.INTENT)
    about = {"agent": run.planner, "workflow": route.name, "cause": reason}
    state.record(EventType.ROLLBACK, **about, successor=first.run.id)
    first.record(EventType.ROLLBACK, **about)
    return first


def keep_score(tx: Transaction, state: RunState, config: Config, reason: StopReason) -> None:
    run = state.run
    handed_over = any(call.delegates and call.status is CallStatus.SUCCEEDED for call in state.calls)
    if (fallback := _fallback_of(config, run)) is None or handed_over:
        return
    if reason is StopReason.ACCEPTED:
        agent_switches.forgive(tx, run.planner)
    elif _violated(state, reason):
        count = agent_switches.count_violation(tx, run.planner)
        if count >= fallback.after_violations and agent_switches.switch(tx, run.planner, by=None):
            _tell_ops(tx, state, config, fallback, count)


def _fallback_of(config: Config, run: Run) -> Fallback | None:
    tenant = config.tenants.get(run.tenant)
    agent = tenant.agents.get(run.planner) if tenant and run.planner_kind != "workflow" else None
    return agent.fallback if agent else None


def _violated(state: RunState, reason: StopReason) -> bool:
    # A hook's denial of the question is not the agent's doing.
    on_question = state.hook_results(content_keys.HOOKS_ON_QUESTION)
    return reason in _VIOLATIONS and first_with(on_question, "deny") is None


def _tell_ops(tx: Transaction, state: RunState, config: Config, fallback: Fallback, count: int) -> None:
    run, tenant = state.run, config.tenants[state.run.tenant]
    state.record(EventType.AGENT_SWITCHED_OFF, agent=run.planner, violations=count)
    log.warning("agent switched off", tenant=run.tenant, agent=run.planner, violations=count)
    words = translator_for(config, run.tenant)(
        "agent_switched_itself", agent=run.planner, tenant=run.tenant, count=count, workflow=fallback.workflow
    )
    for user in sorted(slack_users_with(tx, tenant, OPS_ROLE)) if tenant.slack else ():
        outbox.put(tx, f"switched:{run.id}:{user}", outbox.Address(user), body_of(words))
