"""Runs the reads that go with a write: its `lookup`, and its `precheck`. No agent needs to have those tools.

A precheck reads the state that an approval rests on: first for the approvers, and again before the write.
"""

from dataclasses import replace

from sayso.config.tools import Companion
from sayso.db import Transaction, contents, pauses
from sayso.errors import BadInput
from sayso.jsondata import Json
from sayso.models import Call, CallStatus, EventType, JobResult, RunState, content_keys
from sayso.paths import MISSING, Difference, differences, for_planner, values_at
from sayso.policy.arguments import arguments_for, finalize, is_sent_defaults, picked
from sayso_workers.job import CallJob, Withheld
from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain

NOTHING: tuple[Json, ...] = (None, False, "", [], {})


def read_for_approvers(job: CallJob) -> JobResult | Failed:
    """Store the state, and hand the call to the approval service. A failure is the caller's to end."""
    call, precheck = job.call, job.settings.precheck
    answer = read_about(job, precheck, call) if precheck and job.shown_state is None else None
    if precheck and isinstance(answer, Failed):
        return _unread(precheck.tool, answer)

    def transition(_tx: Transaction, state: RunState) -> None:
        if precheck and isinstance(answer, Succeeded):
            shown = content_keys.PrecheckState(tool=precheck.tool, value=answer.result, read_at=state.now)
            digest = state.keep(content_keys.shown_state(call.id), shown)
            state.record(EventType.PRECHECK, call=call.id, tool=precheck.tool, result_digest=digest)
        # Any move wakes the approval service, which opens the request once this job is gone.
        state.move_call(call, CallStatus.CHECKING)

    return job.end(transition)


def obstacle_to_sending(job: CallJob) -> Failed | None:
    """Return None if the state is still the one that approvers were shown, or they were shown none."""
    call, precheck = job.call, job.settings.precheck
    if precheck is None or job.shown_state is None:
        return None
    answer = read_about(job, precheck, call)
    if isinstance(answer, Failed):
        return _unread(precheck.tool, answer)
    key = content_keys.state_changes(call.id)
    # A worker that was lost just after the commit below has stored them already.
    earlier = [Difference(**change) for change in job.run_job.state.get(key) or ()]
    found = earlier or list(differences(job.shown_state["value"], answer.result))

    def transition(_tx: Transaction, state: RunState) -> None:
        digest = state.keep(key, list(map(vars, found))) if found and not earlier else None
        about = {"call": call.id, "tool": precheck.tool}
        state.record(EventType.PRECHECK, **about, changed=bool(found), changes_digest=digest)

    job.commit(transition)
    if not found:
        return None
    return Failed(f"Nothing was sent: the state changed after approvers saw it. {for_planner(found)}.")


def read_about(
    job: CallJob, companion: Companion, write: Call, *, needs_every_field: bool = False
) -> Succeeded | Failed:
    """Run the read for one write. With `fields`, the result maps each path to its value, or to null."""
    settings = job.tenant.tools[companion.tool]
    with job.runtime.ledger.read(job.run.tenant) as tx:
        if pauses.is_paused(tx, companion.tool):
            return Failed(f"An operator has paused {companion.tool}.", transient=True)
        (written,) = contents.judged_arguments(tx, [(write.run_id, write.id)])
    if written is None:
        return Failed("The write's arguments have been erased.")
    try:
        contract = job.contract_of(companion.tool)
        given = arguments_for(companion, contract, settings, written)
        defaults = is_sent_defaults(job.tenant, companion.tool)
        arguments = finalize(
            given, contract, settings, tenant_id=job.run.tenant, person=job.run.person, defaults=defaults
        )
    except (SourceUnavailable, Withheld, BadInput) as error:
        return Failed(str(error), transient=isinstance(error, SourceUnavailable))
    outcome = job.invoke(companion.tool, arguments, key=write.idempotency_key)
    if isinstance(outcome, Uncertain):
        return Failed(outcome.message, transient=outcome.ended)
    if isinstance(outcome, Failed):
        return outcome
    if outcome.unusable:
        return Failed(outcome.unusable)
    if not companion.fields:
        return outcome
    lacking = [path for path in companion.fields if MISSING in values_at(outcome.result, path)]
    if needs_every_field and lacking and outcome.result not in NOTHING:
        # A misspelt or renamed field must not read as "it did not happen".
        return Failed(f"The result of {companion.tool} has no {lacking[0]}.")
    paths = {path: path for path in companion.fields}
    return Succeeded(dict.fromkeys(paths) | picked(outcome.result, paths))


def _unread(tool: str, failure: Failed) -> Failed:
    return replace(failure, message=f"Nothing was sent: its precheck {tool} failed. {failure.message}")
