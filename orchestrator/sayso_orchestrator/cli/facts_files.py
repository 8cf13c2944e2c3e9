"""`sayso facts import` and `sayso facts export`."""

import gc
import io
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, timedelta, tzinfo
from pathlib import Path
from typing import IO
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from rich.console import Console
from rich.progress import Progress

from sayso.config.values import parse_duration
from sayso.db.actions import COMMAND_LINE
from sayso.errors import BadInput, Forbidden
from sayso.runtime import Runtime
from sayso_memory.access import Reader
from sayso_memory.import_export.exporting import export_facts
from sayso_memory.import_export.importing import Mode, Watcher, import_facts
from sayso_memory.import_export.options import Format, Options
from sayso_memory.import_export.rows import BadFile, open_text
from sayso_memory.service import Tally
from sayso_memory.versions import Outcome
from sayso_orchestrator.cli import terminal
from sayso_orchestrator.cli.session import choose_actor, choose_tenant, open_runtime

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_LABELS = {
    "added": "added",
    "superseded": "superseding an earlier reading",
    "renewed": "renewed",
    "unchanged": "unchanged",
    "late": "older than what is known, and kept as history",
    "expired": "already expired, so never recalled",
    "conflicts_opened": "conflicts opened",
    "conflicts_closed": "conflicts settled",
}
_ALWAYS_SHOWN = ("added", "superseded", "unchanged", "conflicts_opened")


def import_file(
    file: str,
    tenant_id: str | None,
    person: str | None,
    options: Options,
    encoding: str | None,
    *,
    dry_run: bool,
    in_parts: bool,
    as_json: bool,
) -> int:
    mode = Mode.DRY_RUN if dry_run else Mode.IN_PARTS if in_parts else Mode.AT_ONCE
    gc.set_threshold(50_000)  # rows make no cycles, and the usual 700 would search each batch many times
    sys.setswitchinterval(0.0005)  # or each packet to the database waits 5 ms for the other thread
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        writer = _writer(runtime, tenant_id, person)
        try:
            with _opened(file) as stream, open_text(stream, encoding) as text, _watched() as watcher:
                tally = import_facts(runtime, tenant_id, writer, text, options, mode, watcher)
        except BadFile as error:
            terminal.remark(f"Nothing was imported.\n{error}")
            return 1
    _report(tally, dry_run, as_json)
    return 0


def export_file(tenant_id: str | None, person: str | None, form: Format | None, output: Path | None) -> None:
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
            _save(stored, output)
        elif sys.stdout.isatty():
            for line in stored:
                terminal.show(line.decode().rstrip("\r\n"))
        else:
            shutil.copyfileobj(stored, sys.stdout.buffer)
            sys.stdout.buffer.flush()
    terminal.remark(f"Exported {_facts(count)}.")


def duration(written: str | None) -> timedelta | None:
    try:
        return None if written is None else parse_duration(written)
    except ValueError as error:
        raise BadInput(f"--valid-for: {error}.") from None


def zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"There is no time zone {name}. Name it like America/Sao_Paulo.") from None


def _writer(runtime: Runtime, tenant_id: str, person: str | None) -> str:
    if person is None:
        return COMMAND_LINE
    if not choose_actor(runtime, tenant_id, person).is_ops:
        raise Forbidden(f"Writing facts needs the role ops, which {person} does not have.")
    return person


def _opened(file: str) -> AbstractContextManager[IO[bytes]]:
    if file == "-":
        return nullcontext(sys.stdin.buffer)
    try:
        return Path(file).open("rb")
    except OSError as error:
        raise BadInput(f"{file} cannot be read: {error.strerror}.") from None


def _save(draft: IO[bytes], output: Path) -> None:
    try:
        with output.open("wb") as saved:
            shutil.copyfileobj(draft, saved)
    except OSError as error:
        raise BadInput(f"{output} cannot be written: {error.strerror}.") from None


@contextmanager
def _watched() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield Watcher(lambda *_: None, terminal.remark)
        return
    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Checking", total=None)
        yield Watcher(
            lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total),
            lambda note: bar.console.print(note, markup=False, highlight=False),
        )


def _report(tally: Tally, dry_run: bool, as_json: bool) -> None:
    total = tally.outcomes.total()
    counts = {
        "added": tally.outcomes[Outcome.ADDED],
        "superseded": tally.outcomes[Outcome.REPLACED],
        "renewed": tally.outcomes[Outcome.RENEWED],
        "unchanged": tally.outcomes[Outcome.UNCHANGED],
        "late": tally.outcomes[Outcome.LATE],
        "expired": tally.expired,
        "conflicts_opened": tally.conflicts_opened,
        "conflicts_closed": tally.conflicts_closed,
    }
    if as_json:
        terminal.show(json.dumps({"dry_run": dry_run, "facts": total, **counts}))
        return
    terminal.show(
        f"Dry run of {_facts(total)}. Nothing was stored." if dry_run else f"Imported {_facts(total)}."
    )
    for name, count in counts.items():
        if count or name in _ALWAYS_SHOWN:
            terminal.show(f"  {count:>{len(f'{total:,}')},} {_LABELS[name]}")


def _facts(count: int) -> str:
    return "1 fact" if count == 1 else f"{count:,} facts"
