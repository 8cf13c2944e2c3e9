"""Runs a read that goes with a write, such as its `lookup`. The host runs it, outside any agent's tools."""

from sayso.config.tools import Companion
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso.paths import EVERY, MISSING, split_path, values_at
from sayso.policy.arguments import finalize, offered
from workers.job import Job, Withheld
from workers.sources.base import Failed, SourceUnavailable, Succeeded


def consult(job: Job, companion: Companion) -> Succeeded | Failed:
    """With `fields`, the result is a map from each of those paths to its value."""
    settings = job.site.tools[companion.tool]
    try:
        contract = job.contract_of(companion.tool)
        declared = offered(contract, settings).parameters.get("properties", {})
        if companion.args is None:
            given = {name: value for name, value in job.arguments.items() if name in declared}
        else:
            given = _picked(job.arguments, companion.args)
        arguments = finalize(given, contract, settings, tenant=job.run.tenant, person=job.run.person)
    except (SourceUnavailable, Withheld, BadInput) as error:
        return Failed(str(error))
    outcome = job.invoke(companion.tool, arguments)
    if not isinstance(outcome, Succeeded):
        return Failed(outcome.message)
    if outcome.unusable:
        return Failed(outcome.unusable)
    if not companion.fields:
        return outcome
    return Succeeded(_picked(outcome.result, {path: path for path in companion.fields}))


def _picked(value: Json, paths: dict[str, str]) -> JsonObject:
    picked = {}
    for name, path in paths.items():
        if found := [each for each in values_at(value, path) if each is not MISSING]:
            picked[name] = found if EVERY in split_path(path) else found[0]
    return picked
