"""`sayso audit`."""

import io
import json
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from sayso.audit import sealing, trail, verifying
from sayso.audit.trail import Seal, Sealed
from sayso.audit.verifying import AuditFinding, AuditReport
from sayso.errors import BadInput
from sayso.keys import Keyring
from sayso.runtime import Runtime
from sayso.settings import read_settings
from sayso_orchestrator.cli.session import choose, open_runtime
from sayso_orchestrator.cli.terminal import notify, show
from sayso_orchestrator.formats import plural

_MOST_SHOWN = 50
_LONGEST_KEY = 65_536


def verify(
    tenant_id: str | None,
    seal_files: Sequence[Path],
    file: Path | None,
    old_keys: Sequence[Path],
    *,
    as_json: bool,
) -> int:
    kept_seals = [sealed.seal for path in seal_files for sealed in _read(path)]
    keys, named = [_key_in(path) for path in old_keys], {seal.tenant for seal in kept_seals}
    if tenant_id and kept_seals and tenant_id not in named:
        raise BadInput(f"No kept seal is of the tenant {tenant_id}. They are of: {', '.join(sorted(named))}.")
    if file:
        reports = _verify_export(file, tenant_id, [Keyring(read_settings().secret()), *keys], kept_seals)
    else:
        with open_runtime() as runtime:
            keys.append(runtime.keys)
            tenants = _tenants(runtime, tenant_id, named)
            reports = [verifying.verify(runtime.ledger, tenant, keys, kept_seals) for tenant in tenants]
    is_intact = not any(report.findings for report in reports)
    if as_json:
        show(json.dumps({"intact": is_intact, "tenants": [asdict(report) for report in reports]}))
    else:
        for report in reports:
            _show(report)
        if is_intact and not kept_seals:
            notify("Only a seal kept elsewhere can show that the end was cut off: see --seal.")
    return 0 if is_intact else 1


def export(tenant_id: str | None, after: int, output: Path | None, *, seal_only: bool) -> None:
    if after and seal_only:
        raise BadInput("Give --after or --seal-only, not both.")
    with open_runtime() as runtime:
        tenants = _tenants(runtime, tenant_id)
        if after and len(tenants) > 1:
            raise BadInput("Each tenant numbers its own seals, so --after needs --tenant.")
        lines = (line for tenant in tenants for line in _lines(runtime, tenant, after, seal_only))
        if output:
            _save(lines, output)
        else:
            sys.stdout.writelines(lines)


def _tenants(runtime: Runtime, only: str | None, more: Collection[str] = ()) -> list[str]:
    known = sorted({*runtime.config.tenants, *trail.tenants(runtime.ledger), *more})
    return known if only is None else [choose("tenant", only, known)]


def _verify_export(
    file: Path, only: str | None, keys: list[Keyring], kept_seals: list[Seal]
) -> list[AuditReport]:
    def checker(tenant_id: str) -> verifying.Checker:
        return verifying.Checker(tenant_id, keys, kept_seals, partial=True)

    checkers = {tenant_id: checker(tenant_id) for tenant_id in {seal.tenant for seal in kept_seals}}
    for sealed in _read(file):
        if (tenant_id := sealed.seal.tenant) not in checkers:
            checkers[tenant_id] = checker(tenant_id)
        checkers[tenant_id].check(sealed)
    if only is not None and only not in checkers:
        raise BadInput(f"{file} has nothing of the tenant {only}.")
    return [checkers[tenant_id].conclude() for tenant_id in sorted(checkers) if only in (None, tenant_id)]


def _lines(runtime: Runtime, tenant_id: str, after: int, seal_only: bool) -> Iterator[str]:
    last = _latest(runtime, tenant_id)
    # A shell with the wrong key would otherwise leave seals that never verify.
    if last is None or last.key_id == trail.id_of_key(runtime.keys):
        while sealing.seal_batch(runtime.ledger, runtime.keys, tenant_id):
            pass
        last = _latest(runtime, tenant_id)
    else:
        notify(f"{tenant_id}: the latest seal is under another key, so nothing more was sealed.")
    if after > (last.number if last else 0):
        raise BadInput(f"{tenant_id} has no seal {after}. If it once had, run `sayso audit verify --seal`.")
    if last is None:
        notify(f"{tenant_id}: nothing to export.")
        return
    for sealed in [Sealed(last, [])] if seal_only else trail.in_order(runtime.ledger, tenant_id, after=after):
        yield from trail.export_lines(sealed)
        last = sealed.seal
    notify(f"{tenant_id}: exported up to seal {last.number}.")


def _latest(runtime: Runtime, tenant_id: str) -> Seal | None:
    with runtime.ledger.read(tenant_id) as tx:
        return trail.latest_seal(tx)


def _save(lines: Iterable[str], output: Path) -> None:
    """Write a new file, or nothing if that fails. An earlier export is evidence, so none is overwritten."""
    try:
        with output.open("x", encoding="ascii", newline="\n") as file:
            try:
                file.writelines(lines)
                file.flush()
            except BaseException:
                output.unlink()
                raise
    except OSError as error:
        raise BadInput(f"{output} cannot be written: {error.strerror}.") from None


def _read(path: Path) -> Iterator[Sealed]:
    is_empty = True
    try:
        with path.open("rb") as file:
            # PowerShell's `>` writes UTF-16.
            encoding = json.detect_encoding(file.peek(4)[:4])
            for sealed in trail.read_export(io.TextIOWrapper(file, encoding, errors="replace")):
                is_empty = False
                yield sealed
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}.") from None
    if is_empty:
        raise BadInput(f"{path} holds no seal.")


def _key_in(path: Path) -> Keyring:
    try:
        with path.open("rb") as file:
            return Keyring(file.read(_LONGEST_KEY).rstrip(b"\r\n"))
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None


def _show(report: AuditReport) -> None:
    verdict = plural(len(report.findings), "problem") if report.findings else "intact"
    parts = [f"{report.tenant}: {verdict}."]
    if report.last_seal is None:
        parts.append("No seals.")
    else:
        runs, events = plural(report.runs, "run"), plural(report.events, "event")
        covered = f"{runs}, {events} and {plural(report.actions, 'action')}"
        parts.append(f"Seals {report.first_seal} to {report.last_seal} cover {covered}.")
    if report.waiting or report.unfinished:
        parts.append(
            f"Not sealed yet: {report.unfinished:,} unfinished, {report.waiting:,} waiting for a worker."
        )
    show(" ".join(parts), bold=bool(report.findings))
    for finding in report.findings[:_MOST_SHOWN]:
        show(f"  {_place(finding)}: {finding.detail}")
    if (more := len(report.findings) - _MOST_SHOWN) > 0:
        show(f"  And {more:,} more, which --json lists.")


def _place(finding: AuditFinding) -> str:
    places = {name: getattr(finding, name) for name in ("seal", "run", "event", "action")}
    return ", ".join(f"{name} {value}" for name, value in places.items() if value is not None)
