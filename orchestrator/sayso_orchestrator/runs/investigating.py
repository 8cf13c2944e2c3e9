"""The `investigate` tool, behind a workflow's `run.investigate`."""

from sayso.config.builtins import SEARCH_MEMORY
from sayso.db.transaction import Transaction
from sayso.errors import BadInput, ToolError
from sayso.jsondata import Json, JsonObject, parse
from sayso.models.actor import Actor
from sayso.models.run_state import RunState
from sayso.models.states import Link
from sayso.policy.validation import fault_in_schema
from sayso_orchestrator.runs import briefs
from sayso_orchestrator.runs.answers import Terms
from sayso_orchestrator.runs.subruns import Errand, delegate
from sayso_workers.job import CallJob


def investigate(job: CallJob, tx: Transaction, state: RunState, _asker: Actor) -> Json:
    run, tenant, agent = state.run, job.tenant, job.arguments["agent"]
    if run.planner_kind != "workflow" or agent not in tenant.workflows[run.planner].agents:
        raise ToolError("That agent is not in this workflow's `agents`.")
    reads = [
        name
        for name in tenant.agents[agent].tools
        if (tool := tenant.tools[name]).effect == "read" and (name == SEARCH_MEMORY or not tool.is_built_in)
    ]
    fields = {"run": run.id, "from": run.planner, "to": agent, "objective": job.arguments["task"]}
    brief = briefs.sealed(job.runtime.keys, run.tenant, fields)
    errand = Errand(Link.INVESTIGATION, agent, brief, reads, Terms(_schema(job)))
    delegate(tx, state, job.config, job.call, errand)
    return None


def _schema(job: CallJob) -> JsonObject:
    try:
        schema = parse(job.arguments["schema"], job.config.limits.json_depth)
    except BadInput as fault:
        raise ToolError(f"The result's schema is not usable. {fault}") from None
    if problem := fault_in_schema(schema) if isinstance(schema, dict) else "it is not an object":
        raise ToolError(f"The result's schema is not usable: {problem}.")
    return dict(schema)
