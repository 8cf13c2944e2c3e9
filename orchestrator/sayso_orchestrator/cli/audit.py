"""`sayso audit`."""

import io
import json
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sayso.audit import sealing, trail, verifying
from sayso.audit.archives import ArchiveFolder
from sayso.audit.trail import Seal, Sealed
from sayso.errors import BadInput
from sayso.keys import Keyring
from sayso.runtime import Runtime
from sayso.settings import read_settings
from sayso_orchestrator.cli.options import AsJson, TenantFilter
from sayso_orchestrator.cli.session import choose, file_errors_explained, open_runtime
from sayso_orchestrator.cli.terminal import notify, show
from sayso_orchestrator.formats import plural

app = typer.Typer()


_MOST_SHOWN = 50
_LONGEST_KEY = 65_536


@app.command()
def verify(
    tenant_id: TenantFilter = None,
    seal: Annotated[
        list[Path] | None,
        typer.Option(help="A seal or an export that you kept elsewhere. The trail must contain it."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--export", help="Check this exported file in place of the database.")
    ] = None,
    old_key: Annotated[
        list[Path] | None, typer.Option(help="A file that holds an earlier secret key.")
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Check the audit trail for changes.

    The command says where anything was edited, removed or reordered, and changes nothing.
    See docs/how-to/audit.md#verifying.
    """
    kept_seals = [sealed.seal for path in seal or () for sealed in _read(path)]
    keys, named = [_key_in(path) for path in old_key or ()], {seal.tenant for seal in kept_seals}
    if tenant_id and kept_seals and tenant_id not in named:
        raise BadInput(f"No kept seal is of the tenant {tenant_id}. They are of: {', '.join(sorted(named))}.")
    if file:
        reports = _verify_export(file, tenant_id, [Keyring(read_settings().secret()), *keys], kept_seals)
    else:
        with open_runtime() as runtime:
            keys.append(runtime.keys)
            tenants = tenants_with_a_trail(runtime, tenant_id, named)
            archives = runtime.settings.archives
            reports = [
                verifying.verify(runtime.ledger, tenant, keys, kept_seals, archives) for tenant in tenants
            ]
    is_intact = not any(report.findings for report in reports)
    if as_json:
        show(json.dumps({"intact": is_intact, "tenants": [asdict(report) for report in reports]}))
    else:
        for report in reports:
            _show(report)
        if is_intact and not kept_seals:
            notify("Only a seal kept elsewhere can show that the end was cut off: see --seal.")
    return 0 if is_intact else 1


@app.command()
def export(
    tenant_id: TenantFilter = None,
    after: Annotated[
        int,
        typer.Option(
            min=0,
            max=2**62,
            metavar="NUMBER",
            help="Export only what follows the tenant's seal with this number.",
        ),
    ] = 0,
    seal_only: Annotated[
        bool, typer.Option("--seal-only", help="Export only each tenant's latest seal.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option(help="A new file to write. By default, standard output.")
    ] = None,
) -> None:
    """Export the sealed audit trail as JSON Lines.

    The export ends with the latest seal, and holds no content of runs. See docs/how-to/audit.md#exporting.
    """
    if after and seal_only:
        raise BadInput("Give --after or --seal-only, not both.")
    with open_runtime() as runtime:
        tenants = tenants_with_a_trail(runtime, tenant_id)
        if after and len(tenants) > 1:
            raise BadInput("Each tenant numbers its own seals, so --after needs --tenant.")
        lines = (line for tenant in tenants for line in _lines(runtime, tenant, after, seal_only))
        if output:
            _save(lines, output)
        else:
            sys.stdout.writelines(lines)


def tenants_with_a_trail(runtime: Runtime, only: str | None, more: Collection[str] = ()) -> list[str]:
    known = sorted({*runtime.config.tenants, *trail.tenants(runtime.ledger), *more})
    return known if only is None else [choose("tenant", only, known)]


def _verify_export(
    file: Path, only: str | None, keys: list[Keyring], kept_seals: list[Seal]
) -> list[verifying.AuditReport]:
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
    chosen = [Sealed(last, [])] if seal_only else trail.in_order(runtime.ledger, tenant_id, after=after)
    with closing(ArchiveFolder(runtime.settings.archives, tenant_id)) as folder:
        for sealed in chosen:
            yield from trail.export_lines(folder.completed(sealed))
            last = sealed.seal
    notify(f"{tenant_id}: exported up to seal {last.number}.")


def _latest(runtime: Runtime, tenant_id: str) -> Seal | None:
    with runtime.ledger.read(tenant_id) as tx:
        return trail.latest_seal(tx)


def _save(lines: Iterable[str], output: Path) -> None:
    """Write a new file, or nothing if that fails. An earlier export is evidence, so none is overwritten."""
    with file_errors_explained(output, "written"), output.open("x", encoding="ascii", newline="\n") as file:
        try:
            file.writelines(lines)
            file.flush()
        except BaseException:
            output.unlink()
            raise


def _read(path: Path) -> Iterator[Sealed]:
    is_empty = True
    with file_errors_explained(path, "read"), path.open("rb") as file:
        # PowerShell's `>` writes UTF-16.
        encoding = json.detect_encoding(file.peek(4)[:4])
        try:
            for sealed in trail.read_export(io.TextIOWrapper(file, encoding, errors="replace")):
                is_empty = False
                yield sealed
        except BadInput as error:
            raise BadInput(f"{path}: {error}.") from None
    if is_empty:
        raise BadInput(f"{path} holds no seal.")


def _key_in(path: Path) -> Keyring:
    with file_errors_explained(path, "read"), path.open("rb") as file:
        return Keyring(file.read(_LONGEST_KEY).rstrip(b"\r\n"))


def _show(report: verifying.AuditReport) -> None:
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
        places = {name: getattr(finding, name) for name in ("seal", "run", "event", "action")}
        place = ", ".join(f"{name} {value}" for name, value in places.items() if value is not None)
        show(f"  {place}: {finding.detail}")
    if (more := len(report.findings) - _MOST_SHOWN) > 0:
        show(f"  And {more:,} more, which --json lists.")
