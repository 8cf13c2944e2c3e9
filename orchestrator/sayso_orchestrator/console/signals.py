"""What every page tells its visitor, whatever they came for."""

from typing import NamedTuple

from sayso.db import heartbeats, pauses
from sayso.db.transaction import Transaction
from sayso.models.job import Queue
from sayso_approvals.reading import count_decidable
from sayso_orchestrator.console.guard import Visit
from sayso_orchestrator.metrics import attention

_MOST_COUNTED = 100
_STALLED = {Queue.STEPS: "No run can take a step", Queue.TOOLS: "No tool can be called"}


class Alarm(NamedTuple):
    tone: str
    headline: str
    advice: str


def badges_for(tx: Transaction, visit: Visit) -> dict[str, int]:
    badges = {"approvals": count_decidable(tx, visit.tenant, visit.actor, _MOST_COUNTED)}
    if visit.actor.is_ops:
        badges["attention"] = attention.read(tx, visit.tenant).total
    return badges


def pause_alarms(tx: Transaction) -> list[Alarm]:
    advice = "Questions are kept, and wait until it is resumed."
    return [Alarm("wait", f"{tx.tenant_id} is paused.", advice)] if pauses.is_paused(tx) else []


def worker_alarms(visit: Visit) -> list[Alarm]:
    if not visit.actor.is_ops:
        return []
    served = {queue for worker in heartbeats.live(visit.runtime.ledger) for queue in worker.queues}
    return [
        Alarm("bad", f"No worker serves the {queue} queue.", f"{stalled} until one starts. Nothing is lost.")
        for queue, stalled in _STALLED.items()
        if queue not in served
    ]
