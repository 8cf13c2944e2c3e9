"""Runs a read that goes with a write: its `lookup` or `precheck`. No agent needs to have that tool."""

from sayso.config.tools import Companion
from sayso.db import contents, pauses
from sayso.errors import BadInput
from sayso.jsondata import Json
from sayso.models.call import Call
from sayso.paths import MISSING, values_at
from sayso.policy.arguments import finalize, is_sent_defaults
from sayso.policy.companions import arguments_for, picked
from sayso_workers.job import Job, Withheld
from sayso_workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain

NOTHING: tuple[Json, ...] = (None, False, "", [], {})


def consult(
    job: Job, companion: Companion, *, about: Call, needs_every_field: bool = False
) -> Succeeded | Failed:
    """Run the read for one write. With `fields`, the result maps each path to its value, or to null."""
    settings = job.tenant.tools[companion.tool]
    with job.workshop.runtime.ledger.read(job.run.tenant) as tx:
        if pauses.is_paused(tx, companion.tool):
            return Failed(f"An operator has paused {companion.tool}.", transient=True)
        (written,) = contents.judged_arguments(tx, [(about.run_id, about.id)])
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
    outcome = job.invoke(companion.tool, arguments, key=about.idempotency_key)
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
