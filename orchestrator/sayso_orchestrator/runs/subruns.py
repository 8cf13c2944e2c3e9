"""Starts a run that works for another, on that one's budget and within its permissions.

The parent's call waits as `delegated`, so cancelling, erasing and following the parent go on working.
"""

from collections.abc import Sequence

from sayso.config.builtins import REMEMBER
from sayso.db import Transaction, agent_switches, runs
from sayso.errors import ToolError
from sayso.jsondata import JsonObject
from sayso.models import Call, CallStatus, Delegation, EventType, Link, Run, RunState, content_keys
from sayso_orchestrator.runs.answers import Terms
from sayso_orchestrator.runs.attachments import attach, attachments_of
from sayso_orchestrator.runs.creation import new_state, store_run, successor_of, to_agent
from sayso_orchestrator.runs.memory import SHOWN, note_shown, parse_shown
from sayso_orchestrator.runs.readers import pass_on
from sayso_orchestrator.runs.unread import take_over_unread
from sayso_workers.job import CallJob

# Cancelling locks the whole chain in one commit.
_LONGEST_CHAIN = 50


def delegate(
    tx: Transaction,
    state: RunState,
    job: CallJob,
    link: Link,
    brief: JsonObject,
    tools: Sequence[str],
    terms: Terms,
) -> None:
    """Start the brief's addressee. Raises `ToolError`, having changed nothing, if it cannot."""
    config, tenant, call = job.config, job.tenant, job.call
    parent, agent = state.run, brief["to"]
    above = parent.mandate["planners"] if parent.mandate else []
    if agent in agent_switches.switched(tx):
        raise ToolError(f"The agent {agent} is switched off.")
    if len(above) >= _LONGEST_CHAIN:
        raise ToolError(f"This work has been handed over {_LONGEST_CHAIN} times, and may not be again.")
    run = successor_of(state, config, to_agent(tenant, agent), link)
    run.untrusted, run.secret = parent.untrusted, parent.secret
    run.max_steps = min(run.max_steps, parent.steps_left)
    run.max_cost = max(min(run.max_cost, parent.cost_left), 0)
    run.time_left = max(min(run.time_left, parent.start_clock(state.now) - state.now), 0)
    steps_above = parent.mandate["steps_before"] if parent.mandate else 0
    run.mandate = Delegation(
        front_id=parent.front_id,
        call_id=call.id,
        # It could not tell who may read a fact that it drew from the brief.
        tools=[tool for tool in tools if not (parent.private and tool == REMEMBER)],
        planners=[*above, parent.planner],
        answer_schema=terms.schema,
        must_cite=terms.cite,
        steps_before=steps_above + parent.steps + parent.lent_steps,
        time_given=run.time_left,
    )
    state.move_call(call, CallStatus.DELEGATED)
    record_handoff(state, call, brief, to=agent, link=link, successor=run.id)
    # The question is for hooks, approvers and provenance. The planner sees the brief in its place.
    first = new_state(config, run, state.question, {})
    pass_on(state, first)
    first.keep(content_keys.HANDOFF_TAKEN, brief)
    first.inherit(state, SHOWN, content_keys.INTENT)
    if link is Link.HANDOFF:
        attach(first, config, attachments_of(state))
    store_run(tx, config, first)


def record_handoff(state: RunState, call: Call, brief: JsonObject, **details: str) -> None:
    seal = {"version": brief["version"], "checksum": brief["checksum"]}
    state.record(EventType.HANDOFF, call=call.id, **seal, **details)


def delegate_for(tx: Transaction, state: RunState, call: Call) -> Run:
    linked = runs.linked_to(tx, [state.run.root])
    return next(run for run in linked if run.mandate and run.mandate["call_id"] == call.id)


def absorb(state: RunState, delegate: RunState) -> None:
    """Charge the parent what a finished delegate spent, and mark it with all that the delegate saw."""
    parent, theirs = state.run, delegate.run
    parent.lent_steps += theirs.steps + theirs.lent_steps
    parent.lent_cost += theirs.cost + theirs.lent_cost
    if theirs.mandate:
        parent.stop_clock(state.now)
        parent.time_left = max(parent.time_left - (theirs.mandate["time_given"] - theirs.time_left), 0)
    state.expose(untrusted=theirs.untrusted, secret=theirs.secret)
    pass_on(delegate, state)
    take_over_unread(state, delegate)
    if facts := parse_shown(delegate.get(SHOWN)):
        note_shown(state, facts)
