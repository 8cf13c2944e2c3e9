"""Who may read a fact that holds a planner's words, which could repeat anything that it has been shown."""

from memory_service.facts import Readers, readers_of
from orchestrator.loop.history import History, earlier_in_thread
from orchestrator.memory.shown import SHOWN, parse
from sayso.config.model import Tenant
from sayso.ledger import contents
from sayso.ledger.scope import Tx
from sayso.people import Actor
from sayso.states import CallStatus


def readers_of_all_seen(tx: Tx, site: Tenant, history: History, asker: Actor, *, before_step: int) -> Readers:
    answered = (call for call in history.calls if call.status.has_result or call.status is CallStatus.FAILED)
    tools = (site.tools.get(call.tool) for call in answered if call.step < before_step)
    acls = [list(tool.roles) for tool in tools if tool]
    acls += [list(acl) for fact in parse(history.stored.get(SHOWN)) for acl in fact.readers]
    if history.run.private and _has_heard_from_another_run(tx, history):
        # Whatever that run had read, the asker's roles opened it.
        acls += [[role] for role in asker.roles]
    return readers_of(*acls)


def _has_heard_from_another_run(tx: Tx, history: History) -> bool:
    """By a brief, by a delegate's result, or by a private answer earlier in the thread."""
    return (
        contents.HANDOFF_TAKEN in history.stored
        or any(call.delegates for call in history.calls)
        or earlier_in_thread(tx, history.run, hooked=False).private
    )
