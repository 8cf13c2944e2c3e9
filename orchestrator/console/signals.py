"""What every page tells its visitor, whatever they came for."""

from typing import NamedTuple

from approvals.reading import count_decidable
from orchestrator.console.guard import Visit
from sayso.ledger import pauses
from sayso.ledger.scope import Tx

_MOST_COUNTED = 100


class Alarm(NamedTuple):
    tone: str
    headline: str
    advice: str


def badges_for(tx: Tx, visit: Visit) -> dict[str, int]:
    return {"approvals": count_decidable(tx, visit.site, visit.actor, _MOST_COUNTED)}


def warnings_for(tx: Tx, visit: Visit) -> list[Alarm]:
    if pauses.is_paused(tx):
        return [Alarm("wait", f"{tx.tenant} is paused.", "Questions are kept, and wait until it is resumed.")]
    return []
