"""The `investigate` tool, behind a workflow's `run.investigate`."""

from sayso.config.builtins import SEARCH_MEMORY
from sayso.db.change import RunChange
from sayso.errors import BadInput, ToolError
from sayso.jsondata import Json, JsonObject, parse
from sayso.models.actor import Actor
from sayso.models.states import Link
from sayso.policy.validation import fault_in_schema
from sayso_orchestrator.runs import briefs
from sayso_orchestrator.runs.answers import Terms
from sayso_orchestrator.runs.builtin_calls import MOVED
from sayso_orchestrator.runs.history import History
from sayso_orchestrator.runs.subruns import Errand, delegate
from sayso_workers.job import Job


def investigate(job: Job, change: RunChange, _asker: Actor) -> Json:
    run, tenant, agent = change.run, job.tenant, job.arguments["agent"]
    if run.planner_kind != "workflow" or agent not in tenant.workflows[run.planner].agents:
        raise ToolError("That agent is not in this workflow's `agents`.")
    reads = [
        name
        for name in tenant.agents[agent].tools
        if (tool := tenant.tools[name]).effect == "read" and (name == SEARCH_MEMORY or not tool.is_built_in)
    ]
    fields = {"run": run.id, "from": run.planner, "to": agent, "objective": job.arguments["task"]}
    brief = briefs.sealed(job.workshop.runtime.keys, run.tenant, fields)
    errand = Errand(Link.INVESTIGATION, agent, brief, reads, Terms(_schema(job)))
    delegate(change, job.config, History.load(change.tx, run), job.call, errand)
    return MOVED


def _schema(job: Job) -> JsonObject:
    try:
        schema = parse(job.arguments["schema"], job.config.limits.json_depth)
    except BadInput as fault:
        raise ToolError(f"The result's schema is not usable. {fault}") from None
    if problem := fault_in_schema(schema) if isinstance(schema, dict) else "it is not an object":
        raise ToolError(f"The result's schema is not usable: {problem}.")
    return dict(schema)
