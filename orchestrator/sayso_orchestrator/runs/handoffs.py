"""The built-in tools that pass work on: `handoff` for an agent, and `investigate` for a workflow."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sayso.config.builtins import SEARCH_MEMORY
from sayso.config.model import Config, Tenant
from sayso.db import Transaction
from sayso.errors import BadInput, ToolError
from sayso.json_validation import fault_in_schema
from sayso.jsondata import Json, JsonObject, parse
from sayso.models import (
    HANDOFF,
    Actor,
    Call,
    CallStatus,
    Contract,
    Link,
    Run,
    RunState,
    StopReason,
    content_keys,
)
from sayso.policy.gate import permitted_tools
from sayso.results.shortening import excerpt_of
from sayso_orchestrator.runs import briefs
from sayso_orchestrator.runs.answers import HANDOFF_NUMBER, Terms, cited_call, is_evidence, terms_for
from sayso_orchestrator.runs.finish import stop_early
from sayso_orchestrator.runs.subruns import delegate, record_handoff
from sayso_orchestrator.runs.summary import own_arguments, result_for_models
from sayso_workers.job import CallJob

_REFUSED = (CallStatus.DENIED, CallStatus.REJECTED)
_LISTS = ("done", "decisions", "blocked", "artifacts", "next")
_SMALLEST_EXCERPT = 200


def naming_targets(contract: Contract, tenant: Tenant, run: Run) -> Contract:
    """Return the handoff tool's contract, with `to` limited to this agent's targets."""
    properties = contract.parameters["properties"]
    to = properties["to"] | {"enum": list(_targets(tenant, run))}
    return replace(contract, parameters=contract.parameters | {"properties": properties | {"to": to}})


def hand_off(job: CallJob, tx: Transaction, state: RunState, asker: Actor) -> Json:
    tenant, given = job.tenant, job.arguments
    try:
        brief = _checked(job, state, asker)
    except BadInput as fault:
        state.close_call(job.call, CallStatus.INVALID, str(fault))
        stop_early(tx, state, job.config, StopReason.INVALID_HANDOFF, str(fault))
        return None
    if given["to"] not in tenant.agents:
        # The next step posts it, since hooks have to see it first and none can run in here.
        state.keep(content_keys.HANDOFF_TO_A_PERSON, brief)
        record_handoff(state, job.call, brief, to=given["to"])
        return "Handed over."
    # A handoff touches no system, so an agent that is configured with `handoffs` keeps the tool.
    tools = [*given["permissions"], HANDOFF]
    delegate(tx, state, job, Link.HANDOFF, brief, tools, terms_for(tenant, state.run))
    return None


def _targets(tenant: Tenant, run: Run) -> Sequence[str]:
    return tenant.agents[run.planner].handoffs if run.planner_kind != "workflow" else ()


def _checked(job: CallJob, state: RunState, asker: Actor) -> JsonObject:
    """Check a handoff's arguments and return its brief. Raises `BadInput`.

    No error quotes the arguments, since no hook on answers has seen them.
    """
    given, tenant, run = job.arguments, job.tenant, state.run
    lists = {name: _as_list(given[name]) for name in _LISTS}
    if given["to"] not in _targets(tenant, run):
        raise BadInput("It is addressed to someone who is not in this agent's `handoffs`.")
    if not set(given["permissions"]) <= set(permitted_tools(tenant, run, asker)):
        raise BadInput("Its permissions name a tool that this run may not use.")
    refused = dict.fromkeys(call.tool for call in state.calls if call.status in _REFUSED)
    if hidden := [tool for tool in refused if not _names(lists["blocked"], tool)]:
        raise BadInput(f"It does not say that this was refused: {', '.join(hidden)}.")
    taken = state.get(content_keys.HANDOFF_TAKEN) or {}
    to_an_agent = given["to"] in tenant.agents
    fields = {
        "run": run.id,
        "from": run.planner,
        **{name: given[name] for name in ("to", "objective", "permissions")},
        **lists,
        "evidence": list({item["call"]: item for item in _evidence(job, state)}.values()),
        "ledger": [*taken.get("ledger", ()), *ledger_of(tenant, state)],
        "stop_reason": "handed_off" if to_an_agent else StopReason.HUMAN_DECISION_REQUIRED.value,
    }
    return briefs.sealed(job.runtime.keys, run.tenant, fields)


def _as_list(value: Json) -> list[str]:
    return [line for line in ([value] if isinstance(value, str) else value) if line.strip()]


def _names(entries: Sequence[str], tool: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(tool)}(?!\w)", "\n".join(entries), re.IGNORECASE))


def _evidence(job: CallJob, state: RunState) -> Iterator[JsonObject]:
    """Yield the results that a handoff cites, from the ledger, so that the model cannot alter them."""
    cited = job.arguments["evidence"]
    numbers: dict[Json, int] = {str(HANDOFF_NUMBER): HANDOFF_NUMBER}
    for number, call in enumerate(state.calls, start=1):
        numbers |= {str(number): number, call.id: number}
    inherited = (state.get(content_keys.HANDOFF_TAKEN) or {}).get("evidence")
    for reference in cited:
        number = numbers.get(str(reference), -1)
        if number == HANDOFF_NUMBER and inherited:
            yield from inherited
        elif (found := cited_call(state.calls, number, before_step=job.call.step)) is None:
            raise BadInput("Its evidence cites a call that never ran.")
        elif is_evidence(found):
            yield evidence_of(job.config, state, found, among=len(cited))


def evidence_of(config: Config, state: RunState, call: Call, *, among: int) -> JsonObject:
    """Return a call and its result for a brief, shortened to its share of the room."""
    tenant = config.tenants[state.run.tenant]
    room = max(config.limits.result_bytes_shown // among, _SMALLEST_EXCERPT)
    excerpt = excerpt_of(result_for_models(tenant.tools, state, call), room)
    cuts = {"cut": excerpt.cuts_in_words} if excerpt.cuts else {}
    return {"call": call.id, **_entry(tenant, state, call), "result": excerpt.value, **cuts}


def ledger_of(tenant: Tenant, state: RunState) -> list[JsonObject]:
    """List every write and refusal for a brief, whatever the agent says of them."""
    listed = (call for call in state.calls if call.is_write or call.status in _REFUSED)
    return [_entry(tenant, state, call) for call in listed if call.status is not CallStatus.INVALID]


def _entry(tenant: Tenant, state: RunState, call: Call) -> JsonObject:
    arguments = own_arguments(tenant.tools, state, call)
    return {"tool": call.tool, "arguments": arguments, "status": call.status.value}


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
    delegate(tx, state, job, Link.INVESTIGATION, brief, reads, Terms(_schema(job)))
    return None


def _schema(job: CallJob) -> JsonObject:
    try:
        schema = parse(job.arguments["schema"], job.config.limits.json_depth)
    except BadInput as fault:
        raise ToolError(f"The result's schema is not usable. {fault}") from None
    if problem := fault_in_schema(schema) if isinstance(schema, dict) else "it is not an object":
        raise ToolError(f"The result's schema is not usable: {problem}.")
    return dict(schema)
