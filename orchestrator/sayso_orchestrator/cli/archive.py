"""`sayso archive`."""

import json
from contextlib import closing
from dataclasses import asdict
from datetime import timedelta
from typing import Annotated

import typer

from sayso.audit.archives import ArchiveFolder
from sayso.config.values import format_duration, milliseconds
from sayso.errors import SetupError
from sayso.jsondata import clean_text
from sayso_orchestrator import archiving
from sayso_orchestrator.cli.audit import tenants_with_a_trail
from sayso_orchestrator.cli.options import AsJson, TenantFilter, TenantOption
from sayso_orchestrator.cli.session import choose, duration_of, file_errors_explained, open_runtime
from sayso_orchestrator.cli.terminal import show
from sayso_orchestrator.formats import plural

app = typer.Typer()

_MOST_SHOWN = 10


@app.command()
def move(
    older_than: Annotated[
        str,
        typer.Option(metavar="AGE", help="Move the runs that finished longer ago than this, such as 90d."),
    ],
    tenant_id: TenantFilter = None,
    as_json: AsJson = False,
) -> int:
    """Move the events and content of old runs to archive files.

    The files go to SAYSO_ARCHIVE_DIR. Workers can keep running. See docs/how-to/archives.md.
    """
    age = milliseconds(duration_of("--older-than", older_than))
    reports = []
    with open_runtime() as runtime:
        if (root := runtime.settings.archives) is None:
            raise SetupError(
                "SAYSO_ARCHIVE_DIR is required with SAYSO_DATABASE_URL. "
                "Name a folder that lasts, and that is backed up: it will hold the only copy."
            )
        # Creating it would put the only copy on whatever disk lies under a volume that is not mounted.
        with file_errors_explained(root, "written"):
            is_missing = runtime.settings.archive_dir is not None and not root.exists()
        if is_missing:
            raise SetupError(f"SAYSO_ARCHIVE_DIR names {root}, which is not there. Mount it, or create it.")
        config = runtime.config
        for tenant in config.tenants if tenant_id is None else [choose("tenant", tenant_id, config.tenants)]:
            with file_errors_explained(root, "written"), closing(ArchiveFolder(root, tenant)) as folder:
                reports.append(report := archiving.archive_runs(runtime.ledger, config, tenant, folder, age))
            if not as_json:
                lookback = archiving.lookback_ms(config, tenant)
                _show(report, lookback if lookback > age else None)
    if as_json:
        show(json.dumps({"tenants": [asdict(report) for report in reports]}))
    return int(any(report.damaged for report in reports))


@app.command("show")
def show_run(
    run_id: Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")],
    tenant_id: TenantOption = None,
) -> None:
    """Print an archived run as JSON, with its events, calls and content."""
    with open_runtime() as runtime:
        tenant = choose("tenant", tenant_id, tenants_with_a_trail(runtime, None))
        with closing(ArchiveFolder(runtime.settings.archives, tenant)) as folder:
            show(
                json.dumps(archiving.read_back(runtime.ledger, tenant, folder, clean_text(run_id)), indent=2)
            )


def _show(report: archiving.ArchiveReport, lookback: int | None) -> None:
    show(f"{report.tenant}: archived {plural(report.runs, 'run')} in {plural(report.files, 'file')}.")
    if lookback:
        span = format_duration(timedelta(milliseconds=lookback))
        show(f"  Runs of the last {span} stay, as a running total or an outside agent's period counts them.")
    if report.awaits_metrics:
        show("  Some runs stay until a step worker has counted them for the metrics. Try again later.")
    if report.left:
        show(f"  Left for next time, as still in use: {plural(report.left, 'run')}.")
    if report.damaged:
        named = ", ".join(report.damaged[:_MOST_SHOWN])
        count = plural(len(report.damaged), "run")
        show(
            f"  Left, as not what was sealed: {count}, such as {named}. Run `sayso audit verify`.", bold=True
        )
