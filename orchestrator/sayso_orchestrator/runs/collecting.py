"""The task that brings a finished delegate's outcome to the run that waits for it."""

from collections.abc import Sequence
from typing import Any

from sayso.config.model import Config
from sayso.db import run_store
from sayso.db.transaction import Transaction
from sayso.messages import translator_for
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.job import Done, JobResult, Lease
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus, Link, StopReason
from sayso.runtime import Runtime
from sayso_orchestrator.runs.finish import finish
from sayso_orchestrator.runs.subruns import absorb

_ADOPTED: Sequence[content_keys.Key[Any]] = (
    content_keys.VERIFIED,
    content_keys.WITHHELD_ANSWER,
    content_keys.HANDOFF_TO_A_PERSON,
    content_keys.HOOKS_ON_ANSWER,
)


def collect(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    delegate = run_store.load(tx, lease.subject)
    if delegate.run.parent_id and delegate.run.mandate:
        with run_store.locked(tx, delegate.run.parent_id) as state:
            call = state.call(delegate.run.mandate["call_id"])
            # Otherwise the parent was stopped, and has settled with its delegate.
            if call.status is CallStatus.DELEGATED:
                absorb(state, delegate)
                if delegate.run.link is Link.HANDOFF:
                    _adopt(tx, state, runtime.config, call, delegate)
                else:
                    _report(state, call, delegate)
    return Done()


def _adopt(tx: Transaction, state: RunState, config: Config, call: Call, successor: RunState) -> None:
    """End the run as its successor did, since the asker follows the first run."""
    state.close_call(call, CallStatus.SUCCEEDED, "Handed over.", successor=successor.run.id)
    for key in _ADOPTED:
        if key in successor:
            state.keep(key, successor[key])
    # Follow-ups read what hooks said of the question from the first run alone.
    key = content_keys.HOOKS_ON_QUESTION
    own = state.hook_results(key)
    if added := [result for result in successor.hook_results(key) if result not in own]:
        # The trail has the digest of the present list, so that list must be kept.
        state.rename(key, content_keys.Key(f"before handoff:{key}"))
        state.keep_hook_results(key, [*own, *added])
    text = successor.get(content_keys.ANSWER) or translator_for(config, state.run.tenant)("erased")
    reason = successor.run.stop_reason if successor.contents else None
    finish(tx, state, config, reason or StopReason.CANCELLED, text, adopted_from=successor.run.id)


def _report(state: RunState, call: Call, agent: RunState) -> None:
    if verified := agent.get(content_keys.VERIFIED):
        state.close_call(call, CallStatus.SUCCEEDED, verified["value"], successor=agent.run.id)
    else:
        sentence = f"The agent {agent.run.planner} stopped with no result ({agent.run.stop_reason})."
        state.close_call(call, CallStatus.FAILED, sentence, successor=agent.run.id)
