"""Makes a run private, and keeps the roles that open what it has seen.

The roles are noted when the run is given something, and pass on with its answer, brief or result. So they
outlast any later change to the asker's roles, or to a tool's. Each list of roles is kept once, and a
public run keeps nothing.
"""

from sayso.config.model import Tenant
from sayso.db import Transaction, contents
from sayso.models import Run, RunState, content_keys
from sayso_memory.models import Readers, readers_of

Noted = list[tuple[int, list[str]]]

READERS = content_keys.Key[Noted | None]("readers")
"""Each list of roles, with the first step that needed it. It is None if no roles would be safe.

A private run from before release 0.2.0 lacks it, which counts as None.
"""


def restrict(state: RunState, readers: Readers | None, *, step: int = 0) -> None:
    """Make the run private, no later than the commit that lets it see what these readers may."""
    noted = state.get(READERS) if state.run.private else []
    state.run.private = True
    if noted is None:
        return
    known = readers_of(*(acl for since, acl in noted if since <= step))
    if readers is None:
        state.keep(READERS, None)
    elif (added := [acl for acl in readers if acl not in known]) or READERS not in state:
        state.keep(READERS, [*noted, *((step, list(acl)) for acl in added)])


def pass_on(giver: RunState, taker: RunState) -> None:
    """Restrict a run as the one whose work it is given."""
    if giver.run.private:
        restrict(taker, parse_readers(giver.get(READERS)))


def parse_readers(noted: Noted | None, *, before_step: int | None = None) -> Readers | None:
    if noted is None:
        return None
    return readers_of(*(acl for step, acl in noted if before_step is None or step < before_step))


def stored_readers(tx: Transaction, run: Run) -> Readers | None:
    """Return who may read all that a private run has seen."""
    return parse_readers(contents.get(tx, run.id, READERS))


def readers_of_tool(tenant: Tenant, tool: str) -> Readers | None:
    """Return who may read a tool's result, or its lookup's. No role stands for one person's sign-in."""
    names = [tool, *([lookup.tool] if (lookup := tenant.tools[tool].lookup) else [])]
    if any(map(tenant.is_personal, names)):
        return None
    return readers_of(*(tenant.tools[name].roles for name in names))
