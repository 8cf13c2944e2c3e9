"""Verifies one tenant's audit trail, from the ledger or from an export, and names each kind of damage."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from sayso.audit import trail
from sayso.audit.archives import CONTENT_KEY, ArchiveFolder, UnreadableArchive
from sayso.audit.trail import RUN, Seal, Sealed, plain
from sayso.db import Ledger, Transaction, scope
from sayso.db.tables import actions, contents, runs, seals
from sayso.jsondata import JsonObject
from sayso.keys import Keyring
from sayso.models import Content, EventType, link

# An event's field whose name ends in this holds the digest of a stored content.
_DIGEST_SUFFIX = "_digest"
# By event: what it says that the run's row repeats.
_REPEATED = {EventType.RUN_STARTED: ("person", "person"), EventType.STOP: ("reason", "stop_reason")}
_FIELDS = ("id", "person", "status", "stop_reason", "last_seq", "last_hash")
_RUNS = (
    scope.select(runs, runs.c.unsealed, runs.c.archive, *trail.as_stored(runs, *_FIELDS))
    .where(runs.c.id > sa.bindparam("beyond"))
    .order_by(runs.c.id)
    .limit(trail.PAGE)
)
_CONTENTS = scope.select(contents, contents.c.name, contents.c.salt, contents.c.body).where(
    contents.c.run_id == sa.bindparam("run_id")
)
_seal = seals.c
_ACTIONS = scope.select(actions, actions.c.id, actions.c.unsealed).where(
    ~sa.exists().where(_seal.tenant == actions.c.tenant, _seal.subject == actions.c.id)
)


class Fault(StrEnum):
    EDITED = auto()
    REMOVED = auto()
    REORDERED = auto()
    ADDED = auto()
    REWRITTEN = auto()
    UNSEALED = auto()
    UNKNOWN_KEY = auto()
    UNREADABLE = auto()


@dataclass(frozen=True)
class AuditFinding:
    fault: Fault
    detail: str
    seal: int | None = None
    run: str | None = None
    event: int | None = None
    action: str | None = None


@dataclass
class AuditReport:
    tenant: str
    findings: list[AuditFinding] = field(default_factory=list)
    first_seal: int | None = None
    last_seal: int | None = None
    runs: int = 0
    events: int = 0
    actions: int = 0
    waiting: int = 0
    """Finished runs and actions that the sealer has yet to reach."""
    unfinished: int = 0


@dataclass(frozen=True)
class ChainSegment:
    """Part of a run's chain, between two hashes that are known."""

    tenant: str
    run: str
    after: int
    start: str
    through: int
    head: str
    seal: int | None = None

    @classmethod
    def under(cls, seal: Seal) -> "ChainSegment":
        return cls(seal.tenant, seal.subject, seal.after, seal.start, seal.through, seal.head, seal.number)

    def damage(self, events: Sequence[JsonObject]) -> AuditFinding | None:
        """Find the first place at which these events differ from the ones that were written."""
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

    def _explain(self, events: Sequence[JsonObject], previous: str, seq: int) -> AuditFinding:
        hashes, here = {event["hash"] for event in events}, events[seq - self.after - 1]
        for other in events:
            if self._link(previous, seq, other) in hashes and (other is not here or other["seq"] != seq):
                detail = f"The event has been moved, to place {other['seq']}."
                return self._found(Fault.REORDERED, seq, detail)
        if here["seq"] != seq or len(events) < self.through - self.after:
            return self._found(Fault.REMOVED, seq, "The event has been removed.")
        return self._found(Fault.EDITED, seq, "The event has been edited.")

    def _link(self, previous: str, seq: int, event: JsonObject) -> str:
        return link(self.tenant, self.run, previous, seq, event["type"], event["at"], event["data"])

    def _found(self, fault: Fault, seq: int, detail: str) -> AuditFinding:
        return AuditFinding(fault, detail, self.seal, self.run, seq)


def verify(
    ledger: Ledger,
    tenant_id: str,
    keys: Iterable[Keyring],
    kept: Collection[Seal] = (),
    archives: Path | None = None,
) -> AuditReport:
    """Verify a tenant's trail. This only reads, and is safe while workers write.

    `kept` are seals that were stored outside the ledger, to compare with. `archives` is
    the folder of archive files.
    """
    checker = Checker(tenant_id, keys, kept)
    with closing(ArchiveFolder(archives, tenant_id)) as folder:
        for sealed in trail.in_order(ledger, tenant_id):
            try:
                checker.check(folder.completed(sealed))
            except UnreadableArchive as error:
                checker.check(sealed, _about(sealed.seal, Fault.UNREADABLE, str(error)))
        report = checker.conclude()
        _check_unsigned(ledger, folder, report)
    return report


class Checker:
    """Checks seals one by one, in order. A `partial` trail may begin at any number."""

    def __init__(
        self, tenant_id: str, keys: Iterable[Keyring], kept: Collection[Seal], *, partial: bool = False
    ) -> None:
        self._report = AuditReport(tenant_id)
        self._keys = {trail.id_of_key(keyring): keyring for keyring in keys}
        self._kept: dict[int, set[Seal]] = {}
        for seal in kept:
            if seal.tenant == tenant_id:
                self._kept.setdefault(seal.number, set()).add(seal)
        self._partial = partial
        self._last: Seal | None = None
        self._has_forked = False

    def check(self, sealed: Sealed, unread: AuditFinding | None = None) -> None:
        """`unread` says why the seal's entries could not be fetched."""
        seal, report = sealed.seal, self._report
        findings = (*self._of_order(seal), self._of_signature(seal), unread or _of_entries(sealed))
        report.findings += filter(None, findings)
        report.first_seal, report.last_seal = report.first_seal or seal.number, seal.number
        if seal.kind == RUN:
            report.runs += seal.after == 0
            report.events += len(sealed.entries)
        else:
            report.actions += 1
        self._last = seal

    def conclude(self) -> AuditReport:
        end, kept_end = self._report.last_seal or 0, max(self._kept, default=0)
        if kept_end > end:
            detail = f"{_span(end + 1, kept_end)} missing: the kept seal is number {kept_end}."
            self._report.findings.append(AuditFinding(Fault.REMOVED, detail, end + 1))
        return self._report

    def _of_order(self, seal: Seal) -> Iterator[AuditFinding]:
        last = self._last
        expected, previous = (last.number + 1, last.mac) if last else (1, "")
        if self._partial and last is None:
            expected, previous = seal.number, seal.previous
        if seal.number > expected:
            detail = f"{_span(expected, seal.number - 1)} missing, with whatever was sealed there."
            yield AuditFinding(Fault.REMOVED, detail, expected)
        elif (seal.number, seal.previous) != (expected, previous):
            yield _about(seal, Fault.REORDERED, "The seal does not follow the one before it.")
        # Every later seal differs too, so only the first is worth telling.
        if self._kept.get(seal.number, {seal}) != {seal} and not self._has_forked:
            self._has_forked = True
            detail = "It is not the kept seal. The trail has been replaced, from here or earlier."
            yield AuditFinding(Fault.REWRITTEN, detail, seal.number)

    def _of_signature(self, seal: Seal) -> AuditFinding | None:
        if keys := self._keys.get(seal.key_id):
            return None if seal.is_signed_by(keys) else _about(seal, Fault.EDITED, "The seal is not genuine.")
        if self._last and self._last.key_id == seal.key_id:
            return None
        detail = (
            f"Seals from here are under another key, {seal.key_id}. If it was yours, give it with --old-key."
        )
        return AuditFinding(Fault.UNKNOWN_KEY, detail, seal.number)


def _of_entries(sealed: Sealed) -> AuditFinding | None:
    seal, entries = sealed.seal, sealed.entries
    if not entries and not seal.after:
        return _about(seal, Fault.REMOVED, f"The {RUN if seal.kind == RUN else 'action'} has been removed.")
    if seal.kind == RUN:
        return ChainSegment.under(seal).damage(entries)
    if [trail.digest_of_action(seal.tenant, entry) for entry in entries] != [seal.head]:
        return _about(seal, Fault.EDITED, "The action has been edited.")
    return None


def _about(seal: Seal, fault: Fault, detail: str) -> AuditFinding:
    if seal.kind == RUN:
        return AuditFinding(fault, detail, seal.number, run=seal.subject)
    return AuditFinding(fault, detail, seal.number, action=seal.subject)


def _span(first: int, last: int) -> str:
    return f"Seal {first} is" if first == last else f"Seals {first} to {last} are"


def _check_unsigned(ledger: Ledger, folder: ArchiveFolder, report: AuditReport) -> None:
    """Check what no seal covers: runs' rows and content, and events and actions that have no seal."""
    damaged, beyond = {finding.run for finding in report.findings}, ""
    while True:
        with ledger.snapshot(report.tenant) as tx:
            if not (page := tx.run(_RUNS, beyond=beyond).all()):
                break
            ids = [row.id for row in page]
            chains, sealed = trail.events_of(tx, ids), trail.seals_of(tx, ids)
            for row in page:
                report.waiting += row.unsealed
                report.unfinished += row.status != "finished"
                if row.id not in damaged:
                    run = {**plain(row), "unsealed": row.unsealed, "archive": row.archive}
                    finding = _of_stored(tx, folder, run, chains[row.id], sealed[row.id])
                    report.findings += [finding] if finding else []
        beyond = ids[-1]
    with ledger.read(report.tenant) as tx:
        for action_id, is_waiting in tx.run(_ACTIONS):
            report.waiting += is_waiting
            if not is_waiting:
                finding = AuditFinding(Fault.UNSEALED, "The action has no seal.", action=action_id)
                report.findings.append(finding)


def _of_stored(
    tx: Transaction, folder: ArchiveFolder, run: JsonObject, chain: list[JsonObject], seals: Sequence[Seal]
) -> AuditFinding | None:
    """Check one run, with whatever of it is in an archive."""
    rows = tx.run(_CONTENTS, run_id=run["id"]).all()
    stored = [Content(row.salt, row.body) for row in rows]
    if run["archive"] is not None:
        try:
            key = next((json.loads(row.body) for row in rows if row.name == CONTENT_KEY), None)
            copy = folder.read(str(run["archive"]), run["id"], key)
        except UnreadableArchive as error:
            return AuditFinding(Fault.UNREADABLE, str(error), run=run["id"])
        except ValueError:
            return AuditFinding(
                Fault.EDITED, "The key to its archived content has been edited.", run=run["id"]
            )
        chain = [*copy.events, *chain]
        if [event["seq"] for event in chain] != sorted({event["seq"] for event in chain}):
            return AuditFinding(Fault.ADDED, "An event is in both the ledger and the archive.", run=run["id"])
        stored += (
            [Content(row["salt"], row["body"]) for row in copy.content["contents"]] if copy.content else []
        )
    return _of_run(tx, run, chain, seals[-1] if seals else None) or _of_content(run["id"], chain, stored)


def _of_run(
    tx: Transaction, run: JsonObject, chain: list[JsonObject], seal: Seal | None
) -> AuditFinding | None:
    end, is_finished = run["last_seq"], run["status"] == "finished"
    after, start = (seal.through, seal.head) if seal else (0, "")
    finding = partial(AuditFinding, run=run["id"])
    if end < after or (end == after and run["last_hash"] != start) or (seal and not is_finished):
        return finding(Fault.EDITED, "The run's row does not end as its seal does.")
    if strays := [event["seq"] for event in chain if not 1 <= event["seq"] <= end]:
        return finding(Fault.ADDED, "The event has been added.", event=strays[0])
    rest = ChainSegment(tx.tenant_id, run["id"], after, start, end, run["last_hash"])
    if damage := rest.damage(trail.between(chain, after, end)):
        return damage
    if end > after and is_finished and not run["unsealed"]:
        return finding(Fault.UNSEALED, "No seal covers the run from this event on.", event=after + 1)
    for event in chain:
        key, column = _REPEATED.get(event["type"], ("", ""))
        if column and _data(event).get(key) != run[column]:
            return finding(Fault.EDITED, f"The run's {column} is not the event's.", event=event["seq"])
    return None


def _of_content(run_id: str, chain: Sequence[JsonObject], kept: Sequence[Content]) -> AuditFinding | None:
    stored = {content.digest for content in kept}
    if erasures := [event["seq"] for event in chain if event["type"] == EventType.CONTENT_ERASED]:
        detail = "The run has content, though this event erased it."
        return AuditFinding(Fault.ADDED, detail, run=run_id, event=erasures[0]) if stored else None
    for event in chain:
        for name, digest in _data(event).items():
            if name.endswith(_DIGEST_SUFFIX) and digest not in stored:
                kind = name.removesuffix(_DIGEST_SUFFIX)
                detail = f"The stored content ({kind}) has been edited or removed."
                return AuditFinding(Fault.EDITED, detail, run=run_id, event=event["seq"])
    return None


def _data(event: JsonObject) -> JsonObject:
    return event["data"] if isinstance(event["data"], dict) else {}
