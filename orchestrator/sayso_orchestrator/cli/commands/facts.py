"""`sayso facts`."""

from pathlib import Path
from typing import Annotated

import typer

from sayso_memory.import_export.options import DateOrder, DecimalMark, Format, Options
from sayso_orchestrator.cli.commands.options import AsJson, Person, Tenant, WithRolesOf, group

app = group("Look after the facts in memory.")


@app.command("search")
def search_facts(
    text: Annotated[str, typer.Argument(help="Words, or a whole question.")],
    tenant: Tenant = None,
    person: WithRolesOf = None,
    limit: Annotated[int, typer.Option(min=1, max=500)] = 20,
    as_json: AsJson = False,
) -> None:
    """Show the live facts that bear on a text, the most relevant first."""
    from sayso_orchestrator.cli import facts

    facts.search(text, tenant, person, limit, as_json)


@app.command("history")
def show_fact_history(
    subject: Annotated[str, typer.Argument(metavar="SUBJECT")],
    tenant: Tenant = None,
    person: WithRolesOf = None,
    as_json: AsJson = False,
) -> None:
    """Show all that has been said of a subject, newest first."""
    from sayso_orchestrator.cli import facts

    facts.history(subject, tenant, person, as_json)


@app.command("erase")
def erase_facts(
    fact_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    subject: Annotated[str | None, typer.Option(help="Erase every fact about it.")] = None,
    tenant: Tenant = None,
    person: WithRolesOf = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    digest: Annotated[
        str | None, typer.Option(help="With --yes: erase only what that preview showed.")
    ] = None,
) -> None:
    """Erase a fact or a subject, and the content of every run that saw it."""
    from sayso_orchestrator.cli import facts

    facts.erase(fact_id, subject, tenant, person, dry_run=dry_run, yes=yes, digest=digest)


@app.command("quarantine")
def quarantine_facts(
    source: Annotated[str | None, typer.Option(help="One of memory.sources.")] = None,
    run: Annotated[str | None, typer.Option(help="A run's id.")] = None,
    release: Annotated[bool, typer.Option("--release", help="Lift the quarantine.")] = False,
    tenant: Tenant = None,
) -> None:
    """Set aside all facts from a source or a run. With neither, list what is set aside."""
    from sayso_orchestrator.cli import facts

    facts.set_quarantine(source, run, tenant, release=release)


@app.command("import")
def import_facts(
    file: Annotated[str, typer.Argument(metavar="FILE", help="CSV or JSON Lines; - for standard input.")],
    tenant: Tenant = None,
    person: Annotated[str | None, typer.Option(help="Who is recorded as the writer. Needs ops.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count what would change.")] = False,
    source: Annotated[str | None, typer.Option(help="For rows that name none.")] = None,
    record: Annotated[str | None, typer.Option(help="For rows that name none.")] = None,
    observed_at: Annotated[str | None, typer.Option(help="A date, or now, for rows with none.")] = None,
    valid_for: Annotated[
        str | None, typer.Option(help="Such as 90d from the observed time, for rows with no valid_until.")
    ] = None,
    acl: Annotated[list[str] | None, typer.Option(help="A role that may read rows that name none.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to pass over.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="Settles 01/02/2026.")] = None,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark. Settles 1.234.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For times with no zone. UTC by default.")] = None,
    encoding: Annotated[str | None, typer.Option(help="By default, it is detected.")] = None,
    form: Annotated[Format | None, typer.Option("--format", help="By default, it is detected.")] = None,
    in_parts: Annotated[
        bool, typer.Option("--in-parts", help="Check it all, then commit a little at a time.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import facts from a file: all of them, or none."""
    from sayso_orchestrator.cli import facts_files

    options = Options(
        format=form,
        source=source,
        record=record,
        observed_at=observed_at,
        valid_for=facts_files.duration(valid_for),
        acl=tuple(acl or ()),
        ignored=tuple(ignore or ()),
        date_order=date_order,
        decimal=decimal,
        zone=facts_files.zone(timezone),
    )
    raise typer.Exit(
        facts_files.import_file(
            file, tenant, person, options, encoding, dry_run=dry_run, in_parts=in_parts, as_json=as_json
        )
    )


@app.command("export")
def export_facts(
    tenant: Tenant = None,
    person: Person = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="By default CSV, or as the output's name says.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="A file. By default, standard output.")] = None,
) -> None:
    """Export the live facts that a person may read."""
    from sayso_orchestrator.cli import facts_files

    facts_files.export_file(tenant, person, form, output)
