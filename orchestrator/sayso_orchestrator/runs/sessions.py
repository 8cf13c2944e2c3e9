"""An outside agent's session is a run. This builds one, notes what it has read, and ends it.

Each call is one step, and the agent need not wait for one call before it proposes the next. No planner is
ever asked, so the run's step job is only a timer (`RunState.settle`).
"""

from sayso.config.model import Config
from sayso.db import Ledger, Transaction, run_store, token_history
from sayso.errors import Unauthenticated
from sayso.messages import translator_for
from sayso.models import EXTERNAL, Done, JobResult, OutsideAgent, Run, RunState, StopReason, content_keys
from sayso.queue.run_job import RunJob
from sayso.runtime import Runtime
from sayso_orchestrator.runs import creation, finish
from sayso_orchestrator.runs.history import ThreadHistory
from sayso_orchestrator.runs.provenance import Tracer

_EXAMINED = content_keys.Key[list[int]]("examined steps")


def new_run(config: Config, agent: OutsideAgent, session_key: str | None = None) -> Run:
    """Build a session's run. Sayso cannot see what the agent has read, so the run begins as untrusted."""
    tenant = config.tenants.get(agent.tenant_id)
    if tenant is None or (settings := tenant.outside_agent(agent.name)) is None:
        raise Unauthenticated("The token's agent is no longer configured.")
    return creation.new_run(
        config,
        creation.Route(EXTERNAL, agent.name, settings.budget),
        tenant=agent.tenant_id,
        person=agent.actor.person,
        token_id=agent.token_id,
        session_key=session_key,
        untrusted=True,
        request_digest="",
        created_at=0,
    )


def store_run(tx: Transaction, config: Config, run: Run) -> None:
    title = translator_for(config, run.tenant)("outside_title", agent=run.planner)
    run_store.insert(tx, creation.new_state(config, run, title, {}))


def examine_results(ledger: Ledger, config: Config, state: RunState) -> Tracer:
    """Record what the results since the last look vouch for, and any signs of injection in them."""
    examined = set(state.get(_EXAMINED) or ())
    fresh = [call for call in state.calls if call.step not in examined and not call.status.is_open]
    tracer = Tracer(ledger, config, state, ThreadHistory(), fresh)
    if fresh:
        tracer.store(state)
        state.keep(_EXAMINED, sorted(examined | {call.step for call in fresh}))
    return tracer


def end_if_over(job: RunJob) -> JobResult:
    """Run a session's step job. A call that arrives or moves on sets the timer anew, and fences this out."""

    def transition(tx: Transaction, state: RunState) -> JobResult:
        if reason := _reason_to_end(state):
            if state.run.tenant in job.config.tenants:
                examine_results(job.runtime.ledger, job.config, state)
            finish.stop_early(tx, state, job.config, reason)
        return Done()

    return job.end(transition)


def _reason_to_end(state: RunState) -> StopReason | None:
    run = state.run
    if run.finished:
        return None
    if run.working_calls or run.waiting_calls:
        is_late = run.deadline_at is not None and state.now >= run.deadline_at
        return StopReason.DEADLINE_EXCEEDED if is_late else None
    return StopReason.IDLE if run.steps_left > 0 else StopReason.MAX_STEPS_EXCEEDED


def cancel_sessions(runtime: Runtime, tenant_id: str, token_id: str) -> None:
    """Stop a revoked token's runs, so that nobody is asked about a call that could no longer be sent."""
    with runtime.ledger.read(tenant_id) as tx:
        run_ids = token_history.open_runs(tx, token_id)
    for run_id in run_ids:
        with runtime.ledger.write(tenant_id) as tx, run_store.locked(tx, run_id) as state:
            if not state.run.finished:
                finish.stop_early(tx, state, runtime.config, StopReason.CANCELLED)
