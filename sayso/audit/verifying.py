"""Checks one tenant's seals, and what they cover, whether they come from the ledger or from an export."""

from collections.abc import Collection, Iterable, Iterator

from sayso.audit import seals, trail, unsigned
from sayso.audit.findings import Fault, Finding, Report, Stretch
from sayso.audit.seals import RUN, Seal
from sayso.audit.trail import Sealed
from sayso.db.ledger import Ledger
from sayso.keys import Keyring


def verify(ledger: Ledger, tenant_id: str, keys: Iterable[Keyring], kept: Collection[Seal] = ()) -> Report:
    """It only reads, and is right while workers write. `kept` are seals that were kept elsewhere."""
    checker = Checker(tenant_id, keys, kept)
    for sealed in trail.in_order(ledger, tenant_id):
        checker.check(sealed)
    report = checker.conclude()
    unsigned.check(ledger, report)
    return report


class Checker:
    """It is given the seals in order. A `partial` trail may begin at any number."""

    def __init__(
        self, tenant_id: str, keys: Iterable[Keyring], kept: Collection[Seal], *, partial: bool = False
    ) -> None:
        self._report = Report(tenant_id)
        self._keys = {seals.id_of_key(each): each for each in keys}
        self._kept: dict[int, set[Seal]] = {}
        for seal in kept:
            if seal.tenant == tenant_id:
                self._kept.setdefault(seal.number, set()).add(seal)
        self._partial = partial
        self._last: Seal | None = None
        self._has_forked = False

    def check(self, sealed: Sealed) -> None:
        seal, report = sealed.seal, self._report
        report.findings += filter(
            None, (*self._of_order(seal), self._of_signature(seal), _of_entries(sealed))
        )
        report.first_seal, report.last_seal = report.first_seal or seal.number, seal.number
        if seal.kind == RUN:
            report.runs += seal.after == 0
            report.events += len(sealed.entries)
        else:
            report.actions += 1
        self._last = seal

    def conclude(self) -> Report:
        end, kept_end = self._report.last_seal or 0, max(self._kept, default=0)
        if kept_end > end:
            detail = f"{_span(end + 1, kept_end)} missing: the kept seal is number {kept_end}."
            self._report.findings.append(Finding(Fault.REMOVED, detail, end + 1))
        return self._report

    def _of_order(self, seal: Seal) -> Iterator[Finding]:
        last = self._last
        expected, previous = (last.number + 1, last.mac) if last else (1, "")
        if self._partial and last is None:
            expected, previous = seal.number, seal.previous
        if seal.number > expected:
            detail = f"{_span(expected, seal.number - 1)} missing, with whatever was sealed there."
            yield Finding(Fault.REMOVED, detail, expected)
        elif (seal.number, seal.previous) != (expected, previous):
            yield _about(seal, Fault.REORDERED, "The seal does not follow the one before it.")
        # Every later seal differs too, so only the first is worth telling.
        if self._kept.get(seal.number, {seal}) != {seal} and not self._has_forked:
            self._has_forked = True
            detail = "It is not the kept seal. The trail has been replaced, from here or earlier."
            yield Finding(Fault.REWRITTEN, detail, seal.number)

    def _of_signature(self, seal: Seal) -> Finding | None:
        if keys := self._keys.get(seal.key_id):
            return None if seal.is_signed_by(keys) else _about(seal, Fault.EDITED, "The seal is not genuine.")
        if self._last and self._last.key_id == seal.key_id:
            return None
        detail = (
            f"Seals from here are under another key, {seal.key_id}. If it was yours, give it with --old-key."
        )
        return Finding(Fault.UNKNOWN_KEY, detail, seal.number)


def _of_entries(sealed: Sealed) -> Finding | None:
    seal, entries = sealed.seal, sealed.entries
    if not entries and not seal.after:
        return _about(seal, Fault.REMOVED, f"The {RUN if seal.kind == RUN else 'action'} has been removed.")
    if seal.kind == RUN:
        ends = {name: getattr(seal, name) for name in ("tenant", "after", "start", "through", "head")}
        return Stretch(run=seal.subject, seal=seal.number, **ends).damage(entries)
    if [seals.digest_of_action(seal.tenant, entry) for entry in entries] != [seal.head]:
        return _about(seal, Fault.EDITED, "The action has been edited.")
    return None


def _about(seal: Seal, fault: Fault, detail: str) -> Finding:
    if seal.kind == RUN:
        return Finding(fault, detail, seal.number, run=seal.subject)
    return Finding(fault, detail, seal.number, action=seal.subject)


def _span(first: int, last: int) -> str:
    return f"Seal {first} is" if first == last else f"Seals {first} to {last} are"
