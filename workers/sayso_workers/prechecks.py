"""Runs the reads that go with a write: its `lookup`, its `precheck`, and those that find names for its card.

No agent needs to have those tools. A precheck reads the state that an approval rests on: first for the
approvers, and again before the write.
"""

import time
from collections.abc import Callable
from dataclasses import replace

from sayso.config.tools import Companion
from sayso.db import Transaction, contents, pauses
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, shorten
from sayso.models import Call, CallStatus, Contract, EventType, JobResult, RunState, content_keys
from sayso.models.content_keys import FoundName
from sayso.name_lookups import NameRead, is_id, reads_for
from sayso.paths import MISSING, Difference, differences, for_planner, values_at
from sayso.policy.arguments import arguments_for, finalize, is_sent_defaults, picked
from sayso_workers.job import CallJob, Withheld
from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain

NOTHING: tuple[Json, ...] = (None, False, "", [], {})

_SECONDS_FOR_NAMES = 10
_LONGEST_NAME = 100


def read_for_approvers(job: CallJob) -> JobResult | Failed:
    """Store the state and the names, and pass the call on for approval. A failure is the caller's to end."""
    call, precheck = job.call, job.settings.precheck
    answer = read_about(job, precheck, call) if precheck and job.shown_state is None else None
    if precheck and isinstance(answer, Failed):
        return _unread(precheck.tool, answer)
    names_key = content_keys.found_names(call.id)
    names = {} if names_key in job.run_job.state else _find_names(job)

    def transition(_tx: Transaction, state: RunState) -> None:
        if names:
            failed = sum(found["failed"] for found in names.values())
            digest = state.keep_for_trail(names_key, names)
            state.record(EventType.NAMES_READ, call=call.id, failed=failed, result_digest=digest)
        if precheck and isinstance(answer, Succeeded):
            shown = content_keys.PrecheckState(tool=precheck.tool, value=answer.result, read_at=state.now)
            digest = state.keep_for_trail(content_keys.shown_state(call.id), shown)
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
        digest = state.keep_for_trail(key, list(map(vars, found))) if found and not earlier else None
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
    with job.runtime.ledger.read(job.run.tenant) as tx:
        (written,) = contents.judged_arguments(tx, [(write.run_id, write.id)])
    if written is None:
        return Failed("The write's arguments have been erased.")
    settings = job.tenant.tools[companion.tool]
    outcome = _read(
        job, companion.tool, lambda contract: arguments_for(companion, contract, settings, written), write
    )
    if isinstance(outcome, Failed):
        return outcome
    if not companion.fields:
        return outcome
    lacking = [path for path in companion.fields if MISSING in values_at(outcome.result, path)]
    if needs_every_field and lacking and outcome.result not in NOTHING:
        # A misspelt or renamed field must not read as "it did not happen".
        return Failed(f"The result of {companion.tool} has no {lacking[0]}.")
    paths = {path: path for path in companion.fields}
    return Succeeded(dict.fromkeys(paths) | picked(outcome.result, paths))


def _find_names(job: CallJob) -> dict[str, FoundName]:
    """Look up each id once. A name only helps the reader, so nothing is retried and the time is short."""
    if not job.settings.name_lookups:
        return {}
    arguments = job.run_job.state.get(content_keys.with_defaults(job.call.id)) or job.arguments
    deadline = time.monotonic() + _SECONDS_FOR_NAMES
    return {
        key: _find_name(job, read, deadline - time.monotonic())
        for key, read in reads_for(job.settings, arguments).items()
    }


def _find_name(job: CallJob, read: NameRead, seconds: float) -> FoundName:
    outcome = _read(job, read.tool, lambda _: read.arguments, job.call, seconds) if seconds > 0 else None
    if not isinstance(outcome, Succeeded):
        return FoundName(name=None, failed=True)
    found = values_at(outcome.result, read.field) if read.field else [outcome.result]
    if len(found) == 1 and is_id(found[0]):
        return FoundName(name=shorten(str(found[0]), _LONGEST_NAME), failed=False)
    # A misspelt field must not read as "there is no such vendor".
    return FoundName(name=None, failed=outcome.result not in NOTHING and any(v not in NOTHING for v in found))


def _read(
    job: CallJob,
    tool: str,
    arguments_by: Callable[[Contract], JsonObject],
    write: Call,
    most_seconds: float | None = None,
) -> Succeeded | Failed:
    with job.runtime.ledger.read(job.run.tenant) as tx:
        if pauses.is_paused(tx, tool):
            return Failed(f"An operator has paused {tool}.", transient=True)
    try:
        contract, settings = job.contract_of(tool), job.tenant.tools[tool]
        arguments = finalize(
            arguments_by(contract),
            contract,
            settings,
            tenant_id=job.run.tenant,
            person=job.run.person,
            defaults=is_sent_defaults(job.tenant, tool),
        )
    except (SourceUnavailable, Withheld, BadInput) as error:
        return Failed(str(error), transient=isinstance(error, SourceUnavailable))
    outcome = job.invoke(tool, arguments, key=write.idempotency_key, most_seconds=most_seconds)
    if isinstance(outcome, Uncertain):
        return Failed(outcome.message, transient=outcome.ended)
    if isinstance(outcome, Succeeded) and outcome.is_unchecked:
        # "No such order" must not read as a write that was found, or as a state that has not changed.
        return Failed(f"{tool} returned only text, instead of the result that its schema declares.")
    return Failed(outcome.unusable) if isinstance(outcome, Succeeded) and outcome.unusable else outcome


def _unread(tool: str, failure: Failed) -> Failed:
    return replace(failure, message=f"Nothing was sent: its precheck {tool} failed. {failure.message}")
