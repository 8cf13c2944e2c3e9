"""`sayso audit`."""

from pathlib import Path
from typing import Annotated

import typer

from sayso_orchestrator.cli.commands.options import AsJson, group

app = group("Verify and export the audit trail.")

OneTenant = Annotated[str | None, typer.Option(help="Only this tenant's.")]


@app.command("verify")
def verify_trail(
    tenant: OneTenant = None,
    seal: Annotated[
        list[Path] | None,
        typer.Option(help="A seal or an export that was kept elsewhere. The trail must hold it."),
    ] = None,
    export: Annotated[Path | None, typer.Option(help="Check this export, and not the database.")] = None,
    old_key: Annotated[list[Path] | None, typer.Option(help="A file with an earlier secret key.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find what has been edited, removed or reordered, and say where. It changes nothing."""
    from sayso_orchestrator.cli import audit

    raise typer.Exit(audit.verify(tenant, seal or [], export, old_key or [], as_json=as_json))


@app.command("export")
def export_trail(
    tenant: OneTenant = None,
    after: Annotated[
        int,
        typer.Option(min=0, max=2**62, metavar="NUMBER", help="Only what follows this seal of the tenant's."),
    ] = 0,
    seal_only: Annotated[bool, typer.Option("--seal-only", help="Only each tenant's latest seal.")] = False,
    output: Annotated[Path | None, typer.Option(help="A new file. By default, standard output.")] = None,
) -> None:
    """Write the sealed trail as JSON Lines, ending with the latest seal. It holds no content."""
    from sayso_orchestrator.cli import audit

    audit.export(tenant, after, output, seal_only=seal_only)
