"""What a verification found, and how it tells one kind of damage to a chain from another."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

from sayso.jsondata import JsonObject
from sayso.models.event import link


class Fault(StrEnum):
    EDITED = auto()
    REMOVED = auto()
    REORDERED = auto()
    ADDED = auto()
    REWRITTEN = auto()
    UNSEALED = auto()
    UNKNOWN_KEY = auto()


@dataclass(frozen=True)
class Finding:
    fault: Fault
    detail: str
    seal: int | None = None
    run: str | None = None
    event: int | None = None
    action: str | None = None


@dataclass
class Report:
    tenant: str
    findings: list[Finding] = field(default_factory=list)
    first_seal: int | None = None
    last_seal: int | None = None
    runs: int = 0
    events: int = 0
    actions: int = 0
    waiting: int = 0
    """Finished runs and actions that the sealer has yet to reach."""
    unfinished: int = 0


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """Part of a run's chain, between two hashes that are known."""

    tenant: str
    run: str
    after: int
    start: str
    through: int
    head: str
    seal: int | None = None

    def damage(self, events: Sequence[JsonObject]) -> Finding | None:
        """The first place at which these events are not the ones that were written."""
        previous, length = self.start, self.through - self.after
        for seq, event in enumerate(events[:length], start=self.after + 1):
            if event["seq"] != seq or self._link(previous, seq, event) != event["hash"]:
                return self._explain(events, previous, seq)
            previous = event["hash"]
        if len(events) < length:
            return self._found(Fault.REMOVED, self.after + len(events) + 1, "The event has been removed.")
        if len(events) > length:
            return self._found(Fault.ADDED, self.through + 1, "The event has been added.")
        if previous != self.head:
            detail = f"The chain has been computed anew, from this event or a later one up to {self.through}."
            return self._found(Fault.REWRITTEN, self.after + 1, detail)
        return None

    def _explain(self, events: Sequence[JsonObject], previous: str, seq: int) -> Finding:
        hashes, here = {event["hash"] for event in events}, events[seq - self.after - 1]
        for other in events:
            if self._link(previous, seq, other) in hashes and (other is not here or other["seq"] != seq):
                return self._found(
                    Fault.REORDERED, seq, f"The event has been moved, to place {other['seq']}."
                )
        if here["seq"] != seq or len(events) < self.through - self.after:
            return self._found(Fault.REMOVED, seq, "The event has been removed.")
        return self._found(Fault.EDITED, seq, "The event has been edited.")

    def _link(self, previous: str, seq: int, event: JsonObject) -> str:
        return link(self.tenant, self.run, previous, seq, event["type"], event["at"], event["data"])

    def _found(self, fault: Fault, seq: int, detail: str) -> Finding:
        return Finding(fault, detail, self.seal, self.run, seq)
