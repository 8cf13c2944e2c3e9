"""What operators did, outside any one run's chain."""

from enum import StrEnum, auto

from sayso.db import scope
from sayso.db.tables import NOW, actions
from sayso.db.transaction import Transaction
from sayso.jsondata import Json
from sayso.keys import new_id

COMMAND_LINE = "(command line)"


class ActionType(StrEnum):
    PAUSED = auto()
    RESUMED = auto()
    CALL_RESOLVED = auto()
    CONTRACT_ACCEPTED = auto()
    TOKEN_CREATED = auto()
    TOKEN_REVOKED = auto()
    MESSAGE_RETRIED = auto()
    MESSAGE_DROPPED = auto()
    FACTS_IMPORTED = auto()
    FACTS_QUARANTINED = auto()
    FACTS_RELEASED = auto()
    FACTS_ERASED = auto()
    CONFLICT_SETTLED = auto()
    FALLBACK_SWITCHED = auto()
    COVER_SET = auto()
    COVER_ENDED = auto()
    AUTOMATION_PAUSED = auto()
    AUTOMATION_RESUMED = auto()
    SOURCE_SIGNED_IN = auto()
    SOURCE_SIGNED_OUT = auto()
    RUNS_ARCHIVED = auto()
    CONSOLE_SIGNED_IN = auto()


_INSERT = scope.insert(actions).values(at=NOW, unsealed=True)


def record(tx: Transaction, kind: ActionType, /, *, by: str, **data: Json) -> None:
    """Call it in the action's own transaction. It takes no lock.

    `data` is kept for ever, so it holds names, ids and counts, and never content.
    """
    present = {name: value for name, value in data.items() if value is not None}
    tx.run(_INSERT, id=new_id("act"), type=kind.value, person=by, data=present)
