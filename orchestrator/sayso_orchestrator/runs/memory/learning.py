"""Stores the facts that a tool's `facts` find in its result.

The commit that closes the call makes this due, so it is done even if the run stops. The run's next
step does it first if it is still undone, so that the run finds what it has just read.
"""

from functools import cache, partial

from sayso.config.model import Config, Tenant
from sayso.config.tools import Tool
from sayso.config.values import milliseconds
from sayso.db import calls, contents, run_store
from sayso.db.transaction import Transaction
from sayso.jsondata import readable
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.event import EventType
from sayso.models.job import Done, JobResult, Lease, WaitFor
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus
from sayso.people import find_actor
from sayso.runtime import Runtime
from sayso.tracing.spans import follow
from sayso_memory import service, store, uses, validation
from sayso_memory.models import Claim, Origin, Readers, readers_of
from sayso_memory.rules import Rules
from sayso_orchestrator.runs.memory.evidence import holds
from sayso_orchestrator.runs.memory.readings import Reading, is_plain, quoted_arguments, readings_of
from sayso_orchestrator.runs.memory.restrictions import readers_of_all_seen

_MOST_FACTS_A_CALL = 500
_BUSY_SECONDS = 1


def learn_from_call(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    with run_store.locked(tx, calls.get(tx, lease.subject).run_id) as state:
        follow(state.run)
        return Done() if learn(tx, state, runtime.config) else WaitFor(_BUSY_SECONDS)


def unlearned(state: RunState) -> list[Call]:
    succeeded = (call for call in state.calls if call.has_facts and call.status is CallStatus.SUCCEEDED)
    return [call for call in succeeded if _mark(call) not in state]


def learn(tx: Transaction, state: RunState, config: Config) -> bool:
    """False if memory has another writer. An import may take minutes, and the run is not to wait for it."""
    if not store.try_lock(tx):
        return False
    try:
        uses.require_unerased(tx, [state.run.id])
    except uses.FactErased:
        return state.run.erased_at is not None
    tenant = config.tenants.get(state.run.tenant)
    for call in unlearned(state):
        state.keep(_mark(call), True)
        if tenant and (tool := tenant.tools.get(call.tool)) and tool.source == call.source:
            _store(tx, state, config, call, tool)
    return True


def _mark(call: Call) -> content_keys.Key[bool]:
    return content_keys.Key(f"learned:{call.id}")


def _store(tx: Transaction, state: RunState, config: Config, call: Call, tool: Tool) -> None:
    (arguments,) = contents.judged_arguments(tx, [(call.run_id, call.id)])
    result = state.result(call)
    readings = [each for mapping in tool.facts for each in readings_of(mapping, arguments, result)]
    rules, claims = Rules.of(config, call.tenant), []
    also_needed = cache(partial(_readers_of_arguments, tx, state, config.tenants[call.tenant], call))
    for reading in readings[:_MOST_FACTS_A_CALL]:
        readers = also_needed(*quoted_arguments(reading.mapping, arguments))
        claim = _claim(state, call, tool, reading, readers or ())
        if cause := _unusable(reading, readers) or validation.objection(rules, claim, state.now):
            state.record(EventType.MEMORY_REJECTED, call=call.id, reason="refused", cause=cause)
        else:
            claims.append(claim)
    if (surplus := len(readings) - _MOST_FACTS_A_CALL) > 0:
        cause = f"One result gives at most {_MOST_FACTS_A_CALL} facts."
        state.record(EventType.MEMORY_REJECTED, call=call.id, reason="refused", cause=cause, count=surplus)

    def note(written: service.Written) -> None:
        state.record(EventType.MEMORY_WRITTEN, call=call.id, fact=written.fact.id, origin=Origin.MAPPED)

    if claims:
        service.write(tx, config, claims, on_written=note)


def _readers_of_arguments(
    tx: Transaction, state: RunState, tenant: Tenant, call: Call, *quoted: str
) -> Readers | None:
    """Unless the asker typed them, they could repeat something restricted. None if no roles would do."""
    if not (quoted and state.run.private):
        return ()
    if all(holds(state.question, each) for each in quoted):
        return ()
    if state.run.secret or (asker := find_actor(tx, tenant, state.run.person)) is None:
        return None
    return readers_of_all_seen(tx, tenant, state, asker, before_step=call.step)


def _unusable(reading: Reading, readers: Readers | None) -> str | None:
    if readers is None:
        return "The mapping quotes an argument, and the run has read a secret tool or lost its asker."
    if reading.subject is None:
        return "A path in the mapping's subject gave no text or number."
    return None if is_plain(reading.value) else "The value is a list or an object."


def _claim(state: RunState, call: Call, tool: Tool, reading: Reading, readers: Readers) -> Claim:
    observed_at = call.closed_at or state.now
    return Claim(
        subject=reading.subject or "",
        attribute=reading.mapping.attribute,
        value=readable(reading.value),
        system=reading.mapping.source,
        record=reading.record or call.tool,
        observed_at=observed_at,
        valid_until=observed_at + milliseconds(reading.mapping.valid_for),
        readers=readers_of(tool.roles, *readers),
        untrusted=tool.untrusted_text or (state.run.untrusted and reading.mapping.quotes_arguments),
        origin=Origin.MAPPED,
        written_by=state.run.person,
        run_id=call.run_id,
        call_id=call.id,
    )
