"""Who may read a fact that holds a planner's words, which could repeat anything that it has been shown."""

from memory_service.facts import Readers, readers_of
from orchestrator.loop.history import History, earlier_in_thread
from orchestrator.memory.shown import SHOWN, parse
from sayso.config.model import Tenant
from sayso.ledger.scope import Tx
from sayso.people import Actor
from sayso.states import CallStatus


def readers_of_all_seen(tx: Tx, site: Tenant, history: History, asker: Actor, *, before_step: int) -> Readers:
    answered = (call for call in history.calls if call.status.has_result or call.status is CallStatus.FAILED)
    tools = (site.tools.get(call.tool) for call in answered if call.step < before_step)
    acls = [list(tool.roles) for tool in tools if tool]
    acls += [list(acl) for fact in parse(history.stored.get(SHOWN)) for acl in fact.readers]
    if history.run.private and earlier_in_thread(tx, history.run, hooked=False).private:
        # Whatever a private earlier answer held, the asker's roles opened it.
        acls += [[role] for role in asker.roles]
    return readers_of(*acls)
