"""The `remember` tool. The model chooses a subject and an attribute. The host decides all else."""

from sayso.db.transaction import Transaction
from sayso.errors import BadInput, NotNow, ToolError
from sayso.jsondata import JsonObject
from sayso.models import content_keys
from sayso.models.event import EventType
from sayso.models.run import Actor
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus
from sayso_memory import service, store
from sayso_memory.models import Claim, Origin
from sayso_orchestrator.runs.answers import cited_call
from sayso_orchestrator.runs.memory.evidence import could_be_echo, holds
from sayso_orchestrator.runs.memory.restrictions import readers_of_all_seen
from sayso_workers.job import CallJob


def remember(job: CallJob, tx: Transaction, state: RunState, asker: Actor) -> JsonObject:
    try:
        claim = _claim(job, tx, state, asker)
        if not store.try_lock(tx):
            raise NotNow
        written = service.write_one(tx, job.config, claim)
    except BadInput as refusal:
        state.record(EventType.MEMORY_REJECTED, call=job.call.id, reason="refused", cause=str(refusal))
        raise ToolError(f"Not remembered. {refusal}") from None
    state.record(
        EventType.MEMORY_WRITTEN,
        call=job.call.id,
        fact=written.fact.id,
        origin=Origin.PROPOSED,
        cited=claim.call_id,
    )
    # The same whether or not it was known, which the asker may have no right to learn.
    return {"remembered": True}


def _claim(job: CallJob, tx: Transaction, state: RunState, asker: Actor) -> Claim:
    """No refusal quotes the proposal, since it goes into the trail."""
    proposed = job.arguments
    cited = cited_call(state.calls, int(proposed["observation"]), before_step=job.call.step)
    # A replay's result may be much older than its call.
    if cited is None or cited.status is not CallStatus.SUCCEEDED:
        raise BadInput("This run has seen no such result. Cite the `observation` number in a result's tag.")
    if cited.is_built_in:
        raise BadInput("Only a result from another system can be cited, and memory's own cannot.")
    tool = job.tenant.tools.get(cited.tool)
    # The subject and the attribute are the model's words, and could carry anything that it has read.
    if tool is None or tool.secret or state.run.secret:
        raise BadInput("Nothing may be remembered once a secret tool has been read, nor from a removed tool.")
    if not holds(state.result(cited), proposed["value"]):
        raise BadInput("That result does not hold the value, as a whole field or phrase.")
    # What a run has written, it can read back, and so can whoever takes over from it.
    writes = [call for call in state.calls if call.is_write and not call.is_built_in]
    said = [state.arguments(call) for call in (cited, *writes) if call.step <= cited.step]
    said += [entry["arguments"] for entry in (state.get(content_keys.HANDOFF_TAKEN) or {}).get("ledger", ())]
    if could_be_echo(said, proposed["value"]):
        raise BadInput("The value is in this run's own arguments, so the result may only be repeating it.")
    return Claim(
        subject=proposed["subject"],
        attribute=proposed["attribute"],
        value=proposed["value"],
        system=cited.source or "",
        record=cited.tool,
        observed_at=cited.closed_at,
        readers=readers_of_all_seen(tx, job.tenant, state, asker, before_step=job.call.step),
        untrusted=tool.untrusted_text or state.run.untrusted,
        origin=Origin.PROPOSED,
        written_by=asker.person,
        run_id=cited.run_id,
        call_id=cited.id,
    )
