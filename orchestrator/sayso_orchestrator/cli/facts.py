"""`sayso facts`: search, history, erase, quarantine, import and export."""

import gc
import io
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, tzinfo
from pathlib import Path
from typing import IO, Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import typer
from rich.console import Console
from rich.progress import Progress

from sayso.db.actions import COMMAND_LINE
from sayso.db.paging import Window
from sayso.errors import BadInput, Forbidden
from sayso.files.text import BadFile, open_text
from sayso.jsondata import clean_text
from sayso.runtime import Runtime
from sayso_memory import erasure, quarantine, views
from sayso_memory.import_export.exporting import export_facts
from sayso_memory.import_export.importing import Mode, Watcher, import_facts
from sayso_memory.import_export.values import DateOrder, DecimalMark, Format, Options
from sayso_memory.models import ChangedSinceShown, QuarantineKind, Reader, Rules, WriteOutcome
from sayso_memory.service import WriteCounts
from sayso_orchestrator.cli.options import AsJson, PersonOption, TenantOption
from sayso_orchestrator.cli.session import (
    choose_actor,
    choose_tenant,
    duration_of,
    file_errors_explained,
    open_runtime,
)
from sayso_orchestrator.cli.terminal import is_interactive, notify, show
from sayso_orchestrator.formats import plural
from sayso_orchestrator.runs.finish import cancel_for_erasure

app = typer.Typer()

WithRolesOf = Annotated[
    str | None, typer.Option(help="Read with this person's roles. By default, with no roles.")
]

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_ALWAYS_SHOWN = ("added", "superseded", "unchanged", "conflicts_opened")


@app.command()
def search(
    text: Annotated[str, typer.Argument(help="Words, or a whole question.")],
    tenant_id: TenantOption = None,
    person: WithRolesOf = None,
    limit: Annotated[int, typer.Option(min=1, max=500, help="The most facts to show.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show the facts that relate to a text.

    Only current facts are shown, the most relevant first.
    """
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        reader = _reader(runtime, tenant_id, person)
        with runtime.ledger.read(tenant_id) as tx:
            page = views.search_page(tx, reader, Window(limit), text)
    _show_facts(page.items, person, as_json)
    if page.next:
        notify("There are more. Raise --limit, or ask more exactly.")


@app.command()
def history(
    subject: Annotated[str, typer.Argument(metavar="SUBJECT", help="What the facts are about.")],
    tenant_id: TenantOption = None,
    person: WithRolesOf = None,
    as_json: AsJson = False,
) -> None:
    """Show a subject's past and present facts, newest first."""
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        reader = _reader(runtime, tenant_id, person)
        with runtime.ledger.read(tenant_id) as tx:
            pages = [views.history(tx, reader, Window(500), subject)]
            while cursor := pages[-1].next:
                pages.append(views.history(tx, reader, Window(500, cursor), subject))
    _show_facts([fact for page in pages for fact in page.items], person, as_json)


@app.command()
def erase(
    fact_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The id of the fact to erase.")
    ] = None,
    subject: Annotated[str | None, typer.Option(help="Erase every fact about this subject.")] = None,
    tenant_id: TenantOption = None,
    person: WithRolesOf = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be erased.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Erase without asking.")] = False,
    digest: Annotated[
        str | None, typer.Option(help="With --yes, erase only what the preview with this digest showed.")
    ] = None,
) -> None:
    """Erase a fact, or all facts about a subject.

    The content of every run that saw them is erased too. The command first shows what would be erased,
    and asks. See docs/reference/memory.md#erasure.
    """
    if (fact_id is None) == (subject is None):
        raise BadInput("Give either a fact's id or --subject.")
    choose = erasure.of_subject(subject or "") if fact_id is None else erasure.of_fact(clean_text(fact_id))
    with open_runtime() as runtime:
        eraser = erasure.Eraser(runtime, choose_tenant(runtime, tenant_id), cancel_for_erasure)
        reader = _reader(runtime, eraser.tenant_id, person)
        by = f"{person} {COMMAND_LINE}" if person else COMMAND_LINE
        while True:
            preview = eraser.preview(choose, reader)
            _show_preview(preview)
            if dry_run:
                notify(f"To erase only this, give --yes --digest {preview.digest}")
                return
            if not yes:
                if not is_interactive():
                    raise BadInput(
                        "There is no terminal to confirm on. "
                        f"Read the list above, then give --yes --digest {preview.digest}"
                    )
                typer.confirm("It cannot be undone. Erase?", abort=True)
                digest = preview.digest
            try:
                show(f"Erased {_extent(eraser.erase(choose, by=by, digest=digest))}.")
                return
            except ChangedSinceShown as change:
                if yes:
                    raise
                notify(str(change))


def _show_preview(preview: erasure.Erasure) -> None:
    if not preview.facts:
        raise BadInput("There is no fact about that subject. `sayso facts search` shows how it is spelled.")
    unshown = preview.facts - len(preview.shown)
    lines = [*map(_describe, preview.shown), *([f"And {unshown} not shown here."] if unshown else [])]
    show("\n".join([*lines, f"This would erase {_extent(preview)}."]))


@app.command("quarantine")
def set_quarantine(
    source: Annotated[str | None, typer.Option(help="The facts from this one of `memory.sources`.")] = None,
    run: Annotated[str | None, typer.Option(help="The facts from the run with this id.")] = None,
    release: Annotated[bool, typer.Option("--release", help="Put the facts back into use.")] = False,
    tenant_id: TenantOption = None,
) -> None:
    """Take the facts from a source or a run out of use.

    With neither --source nor --run, the command lists what is out of use.
    """
    named: dict[QuarantineKind, str | None] = {"source": source, "run": run}
    if release and source is None and run is None:
        raise BadInput("Say what to release, with --source or --run.")
    change = quarantine.release if release else quarantine.impose
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        for kind, name in named.items():
            if name is not None:
                change(runtime, tenant_id, kind, clean_text(name), by=COMMAND_LINE)
        names = [f"{entry.kind} {entry.name}" for entry in quarantine.in_force(runtime, tenant_id)]
    show(f"In quarantine in {tenant_id}: {', '.join(names) or 'nothing'}.")


def _reader(runtime: Runtime, tenant_id: str, person: str | None) -> Reader:
    roles = () if person is None else choose_actor(runtime, tenant_id, person).roles
    return Reader(Rules.of(runtime.config, tenant_id), roles)


def _show_facts(facts: Sequence[views.FactView], person: str | None, as_json: bool) -> None:
    if as_json:
        show(json.dumps([fact.model_dump(mode="json") for fact in facts], indent=2))
    else:
        hint = "" if person else " Restricted ones are shown only with --person."
        show("\n".join(map(_describe, facts)) or f"No facts.{hint}")


def _describe(fact: views.FactView) -> str:
    marks = [name for name in ("disputed", "outranked", "untrusted") if getattr(fact, name)]
    standing = f"valid until {fact.valid_until:%Y-%m-%d}" if fact.status == "live" else fact.status
    about = [fact.source.system, fact.confidence, f"observed {fact.source.observed_at:%Y-%m-%d}", standing]
    statement = " ".join(f"{fact.subject} / {fact.attribute}: {fact.value}".split())
    return f"{statement}\n  {fact.id}: {', '.join([*about, *marks])}"


def _extent(result: erasure.Erasure) -> str:
    cancelled = f", cancelling {len(result.cancelled_runs)} of them" if result.cancelled_runs else ""
    return (
        f"{plural(result.facts, 'fact')}, {plural(result.conflicts, 'conflict')}, "
        f"and all content of {plural(len(result.runs), 'run')}{cancelled}"
    )


@app.command("import")
def import_file(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A CSV or JSON Lines file, or - for standard input.")
    ],
    tenant_id: TenantOption = None,
    person: Annotated[
        str | None, typer.Option(help="Who is recorded as the writer. They need the role `ops`.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    source: Annotated[str | None, typer.Option(help="The source, for rows that name none.")] = None,
    key: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The column that names each row's subject. Other columns are attributes."
        ),
    ] = None,
    record: Annotated[
        str | None, typer.Option(help="The record in the source, for rows that name none.")
    ] = None,
    observed_at: Annotated[
        str | None, typer.Option(help="A date, or `now`, for rows with no observed time.")
    ] = None,
    valid_for: Annotated[
        str | None,
        typer.Option(
            help="How long a fact holds after it was observed, such as 90d, if its row does not say."
        ),
    ] = None,
    acl: Annotated[
        list[str] | None, typer.Option(help="A role that may read the rows that name none. May be repeated.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to skip. May be repeated.")] = None,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="How to read a date such as 01/02/2026.")
    ] = None,
    decimal: Annotated[
        DecimalMark | None, typer.Option(help="The decimal mark, which decides how to read 1.234.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The time zone for times that name none. By default, UTC.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The file's text encoding. By default, Sayso detects it.")
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="The file's format. By default, Sayso detects it.")
    ] = None,
    in_parts: Annotated[
        bool,
        typer.Option(
            "--in-parts", help="Check the whole file, then store it in parts so that others can write too."
        ),
    ] = False,
    as_json: AsJson = False,
) -> int:
    """Import facts from a file: all of them, or none.

    See docs/how-to/facts-files.md.
    """
    options = Options(
        format=form,
        key=key,
        source=source,
        record=record,
        observed_at=observed_at,
        valid_for=None if valid_for is None else duration_of("--valid-for", valid_for),
        acl=tuple(acl or ()),
        ignored=tuple(ignore or ()),
        date_order=date_order,
        decimal=decimal,
        zone=_zone(timezone),
    )
    mode = Mode.DRY_RUN if dry_run else Mode.IN_PARTS if in_parts else Mode.AT_ONCE
    gc.set_threshold(50_000)  # rows make no cycles, and the usual 700 would search each batch many times
    sys.setswitchinterval(0.0005)  # or each packet to the database waits 5 ms for the other thread
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        if person is not None and not choose_actor(runtime, tenant_id, person).is_ops:
            raise Forbidden(f"Writing facts needs the role ops, which {person} does not have.")
        try:
            with _opened(file) as stream, open_text(stream, encoding) as text, _watched() as watcher:
                tally = import_facts(runtime, tenant_id, person or COMMAND_LINE, text, options, mode, watcher)
        except BadFile as error:
            notify(f"Nothing was imported.\n{error}")
            return 1
    _report(tally, dry_run, as_json)
    return 0


@app.command("export")
def export_file(
    tenant_id: TenantOption = None,
    person: PersonOption = None,
    form: Annotated[
        Format | None,
        typer.Option("--format", help="The format. By default, as the output file's name says, or else CSV."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="The file to write. By default, standard output.")
    ] = None,
) -> None:
    """Export the current facts that a person may read.

    See docs/how-to/facts-files.md#export.
    """
    form = form or (Format.JSONL if output and output.suffix.lower() in _JSON_SUFFIXES else Format.CSV)
    # Excel needs a BOM to read UTF-8, and programs that read a pipe do not expect one.
    encoding = "utf-8-sig" if output and form is Format.CSV else "utf-8"
    # A slow reader of the output must not hold a transaction open, so the facts go to disk first.
    with tempfile.TemporaryFile() as stored, io.TextIOWrapper(stored, encoding, newline="") as draft:
        with open_runtime() as runtime:
            actor = choose_actor(runtime, tenant_id, person)
            with runtime.ledger.read(actor.tenant_id) as tx:
                count = export_facts(tx, Reader.of(runtime.config, actor), form, draft)
        draft.flush()
        stored.seek(0)
        if output:
            with file_errors_explained(output, "written"), output.open("wb") as saved:
                shutil.copyfileobj(stored, saved)
        elif sys.stdout.isatty():
            for line in stored:
                show(line.decode().rstrip("\r\n"))
        else:
            shutil.copyfileobj(stored, sys.stdout.buffer)
            sys.stdout.buffer.flush()
    notify(f"Exported {plural(count, 'fact')}.")


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"There is no time zone {name}. Name it like America/Sao_Paulo.") from None


def _opened(file: str) -> AbstractContextManager[IO[bytes]]:
    if file == "-":
        return nullcontext(sys.stdin.buffer)
    with file_errors_explained(file, "read"):
        return Path(file).open("rb")


@contextmanager
def _watched() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield Watcher(lambda *_: None, notify)
        return
    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Checking", total=None)
        yield Watcher(
            lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total),
            lambda note: bar.console.print(note, markup=False, highlight=False),
        )


def _report(tally: WriteCounts, dry_run: bool, as_json: bool) -> None:
    outcomes, total = tally.outcomes, tally.outcomes.total()
    rows = [
        ("added", outcomes[WriteOutcome.ADDED], "added"),
        ("superseded", outcomes[WriteOutcome.REPLACED], "superseding an earlier reading"),
        ("renewed", outcomes[WriteOutcome.RENEWED], "renewed"),
        ("unchanged", outcomes[WriteOutcome.UNCHANGED], "unchanged"),
        ("late", outcomes[WriteOutcome.LATE], "older than what is known, and kept as history"),
        ("expired", tally.expired, "already expired, so never recalled"),
        ("conflicts_opened", tally.conflicts_opened, "conflicts opened"),
        ("conflicts_closed", tally.conflicts_closed, "conflicts settled"),
    ]
    if as_json:
        show(json.dumps({"dry_run": dry_run, "facts": total} | {key: count for key, count, _ in rows}))
        return
    facts = plural(total, "fact")
    show(f"Dry run of {facts}. Nothing was stored." if dry_run else f"Imported {facts}.")
    for key, count, label in rows:
        if count or key in _ALWAYS_SHOWN:
            show(f"  {count:>{len(f'{total:,}')},} {label}")
