"""The task that brings a finished delegate's outcome to the run that waits for it."""

from collections.abc import Sequence

from sayso.config.model import Config
from sayso.db import calls, contents, hook_results, jobs, runs
from sayso.db.change import RunChange, changing_run
from sayso.jsondata import Json
from sayso.messages import translator_for
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.hook_result import HookResult
from sayso.models.job import Lease
from sayso.models.run import Run
from sayso.models.states import CallStatus, Link, StopReason
from sayso.runtime import Runtime
from sayso_orchestrator.runs.finish import finish
from sayso_orchestrator.runs.subruns import absorb

_ADOPTED = (
    content_keys.VERIFIED,
    content_keys.WITHHELD_ANSWER,
    content_keys.HANDOFF_TO_A_PERSON,
    content_keys.HOOKS_ON_ANSWER,
)


def collect(runtime: Runtime, lease: Lease) -> None:
    with runtime.ledger.write(lease.tenant_id) as tx:
        delegate = runs.get(tx, lease.subject)
        if delegate.parent_id and delegate.mandate:
            with changing_run(tx, delegate.parent_id) as change:
                call = calls.get(tx, delegate.mandate["call_id"])
                # Otherwise the parent was stopped, and has settled with its delegate.
                if call.status is CallStatus.DELEGATED:
                    absorb(change, delegate)
                    settle = _adopt if delegate.link is Link.HANDOFF else _report
                    settle(change, runtime.config, call, delegate, contents.of_run(tx, delegate.id))
        jobs.finish(tx, lease)


def _adopt(change: RunChange, config: Config, call: Call, successor: Run, stored: dict[str, Json]) -> None:
    """The asker follows the first run, so it ends as its successor did."""
    change.close_call(call, CallStatus.SUCCEEDED, "Handed over.", successor=successor.id)
    for name in _ADOPTED:
        if name in stored:
            change.keep(name, stored[name])
    _adopt_remarks(change, hook_results.parse(stored.get(content_keys.HOOKS_ON_QUESTION)))
    text = stored.get(content_keys.ANSWER) or translator_for(config, successor.tenant)("erased")
    reason = successor.stop_reason if successor.stop_reason and stored else StopReason.CANCELLED
    finish(change, config, reason, calls.of_runs(change.tx, [change.run.id]), text, adopted_from=successor.id)


def _adopt_remarks(change: RunChange, theirs: Sequence[HookResult]) -> None:
    """Add what hooks told the successor about the question, since follow-ups read only the first run."""
    tx, run_id = change.tx, change.run.id
    own = hook_results.parse(contents.get(tx, run_id, content_keys.HOOKS_ON_QUESTION))
    if added := [remark for remark in theirs if remark not in own]:
        # The trail has the digest of the present list, so that list must be kept.
        contents.rename(
            tx, run_id, content_keys.HOOKS_ON_QUESTION, f"before handoff:{content_keys.HOOKS_ON_QUESTION}"
        )
        hook_results.keep(change, content_keys.HOOKS_ON_QUESTION, [*own, *added])


def _report(change: RunChange, _config: Config, call: Call, agent: Run, stored: dict[str, Json]) -> None:
    if verified := stored.get(content_keys.VERIFIED):
        change.close_call(call, CallStatus.SUCCEEDED, verified["value"], successor=agent.id)
    else:
        sentence = f"The agent {agent.planner} stopped with no result ({agent.stop_reason})."
        change.close_call(call, CallStatus.FAILED, sentence, successor=agent.id)
