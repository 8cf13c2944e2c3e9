"""Runs a read that goes with a write: its `lookup` or `precheck`. No agent needs to have that tool."""

from sayso.config.tools import Companion
from sayso.errors import BadInput
from sayso.policy.arguments import finalize
from sayso.policy.companions import arguments_for, picked
from workers.job import Job, Withheld
from workers.sources.base import Failed, SourceUnavailable, Succeeded, Uncertain


def consult(job: Job, companion: Companion) -> Succeeded | Failed:
    """With `fields`, the result is a map from each of those paths to its value, or to null."""
    settings = job.site.tools[companion.tool]
    try:
        contract = job.contract_of(companion.tool)
        given = arguments_for(companion, contract, settings, job.arguments)
        arguments = finalize(given, contract, settings, tenant=job.run.tenant, person=job.run.person)
    except (SourceUnavailable, Withheld, BadInput) as error:
        return Failed(str(error), transient=isinstance(error, SourceUnavailable))
    outcome = job.invoke(companion.tool, arguments)
    if isinstance(outcome, Uncertain):
        return Failed(outcome.message, transient=outcome.ended)
    if isinstance(outcome, Failed):
        return outcome
    if outcome.unusable:
        return Failed(outcome.unusable)
    if not companion.fields:
        return outcome
    paths = {path: path for path in companion.fields}
    return Succeeded(dict.fromkeys(paths) | picked(outcome.result, paths))
