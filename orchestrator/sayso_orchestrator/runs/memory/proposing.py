"""The `remember` tool. The model chooses a subject and an attribute. The host decides all else."""

from sayso.db.change import RunChange
from sayso.errors import BadInput, ToolError
from sayso.jsondata import JsonObject
from sayso.models import content_keys
from sayso.models.actor import Actor
from sayso.models.event import EventType
from sayso.models.states import CallStatus
from sayso_memory import service, store
from sayso_memory.models import Claim, Origin
from sayso_orchestrator.runs.builtin_calls import NotNow
from sayso_orchestrator.runs.citing import cited_call
from sayso_orchestrator.runs.history import History
from sayso_orchestrator.runs.memory.evidence import could_be_echo, holds
from sayso_orchestrator.runs.memory.restrictions import readers_of_all_seen
from sayso_workers.job import Job


def remember(job: Job, change: RunChange, asker: Actor) -> JsonObject:
    try:
        claim = _claim(job, change, asker)
        if not store.try_lock(change.tx):
            raise NotNow
        written = service.write_one(change.tx, job.config, claim)
    except BadInput as refusal:
        change.record(EventType.MEMORY_REJECTED, call=job.call.id, reason="refused", cause=str(refusal))
        raise ToolError(f"Not remembered. {refusal}") from None
    change.record(
        EventType.MEMORY_WRITTEN,
        call=job.call.id,
        fact=written.fact.id,
        origin=Origin.PROPOSED,
        cited=claim.call_id,
    )
    # The same whether or not it was known, which the asker may have no right to learn.
    return {"remembered": True}


def _claim(job: Job, change: RunChange, asker: Actor) -> Claim:
    """No refusal quotes the proposal, since it goes into the trail."""
    proposed, history = job.arguments, History.load(change.tx, change.run)
    cited = cited_call(history.calls, int(proposed["observation"]), before_step=job.call.step)
    # A replay's result may be much older than its call.
    if cited is None or cited.status is not CallStatus.SUCCEEDED:
        raise BadInput("This run has seen no such result. Cite the `observation` number in a result's tag.")
    if cited.is_built_in:
        raise BadInput("Only a result from another system can be cited, and memory's own cannot.")
    tool = job.tenant.tools.get(cited.tool)
    # The subject and the attribute are the model's words, and could carry anything that it has read.
    if tool is None or tool.secret or history.run.secret:
        raise BadInput("Nothing may be remembered once a secret tool has been read, nor from a removed tool.")
    if not holds(history.result(cited), proposed["value"]):
        raise BadInput("That result does not hold the value, as a whole field or phrase.")
    # What a run has written, it can read back, and so can whoever takes over from it.
    writes = [call for call in history.calls if call.is_write and not call.is_built_in]
    said = [history.arguments(call) for call in (cited, *writes) if call.step <= cited.step]
    said += [
        entry["arguments"] for entry in history.stored.get(content_keys.HANDOFF_TAKEN, {}).get("ledger", ())
    ]
    if could_be_echo(said, proposed["value"]):
        raise BadInput("The value is in this run's own arguments, so the result may only be repeating it.")
    return Claim(
        subject=proposed["subject"],
        attribute=proposed["attribute"],
        value=proposed["value"],
        system=cited.source or "",
        record=cited.tool,
        observed_at=cited.closed_at,
        readers=readers_of_all_seen(change.tx, job.tenant, history, asker, before_step=job.call.step),
        untrusted=tool.untrusted_text or history.run.untrusted,
        origin=Origin.PROPOSED,
        written_by=asker.person,
        run_id=cited.run_id,
        call_id=cited.id,
    )
