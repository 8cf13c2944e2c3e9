"""Who may read a fact that holds a planner's words, which could repeat anything that it has been shown."""

from sayso.config.model import Tenant
from sayso.db.transaction import Transaction
from sayso.models import content_keys
from sayso.models.run import Actor
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus
from sayso_memory.models import Readers, readers_of
from sayso_orchestrator.runs.history import earlier_in_thread
from sayso_orchestrator.runs.memory.shown import SHOWN, parse


def readers_of_all_seen(
    tx: Transaction, tenant: Tenant, state: RunState, asker: Actor, *, before_step: int
) -> Readers:
    answered = (call for call in state.calls if call.status.has_result or call.status is CallStatus.FAILED)
    tools = (tenant.tools.get(call.tool) for call in answered if call.step < before_step)
    acls = [list(tool.roles) for tool in tools if tool]
    acls += [list(acl) for fact in parse(state.get(SHOWN)) for acl in fact.readers]
    if state.run.private and _has_heard_from_another_run(tx, state):
        # Whatever that run had read, the asker's roles opened it.
        acls += [[role] for role in asker.roles]
    return readers_of(*acls)


def _has_heard_from_another_run(tx: Transaction, state: RunState) -> bool:
    """By a brief, by a delegate's result, or by a private answer earlier in the thread."""
    return (
        content_keys.HANDOFF_TAKEN in state
        or any(call.delegates for call in state.calls)
        or earlier_in_thread(tx, state.run, hooked=False).private
    )
