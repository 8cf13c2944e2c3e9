"""`sayso facts search`, `history`, `erase` and `quarantine`."""

import json
from collections.abc import Sequence

import typer

from sayso.db.actions import COMMAND_LINE
from sayso.db.paging import Window
from sayso.errors import BadInput
from sayso.jsondata import clean_text
from sayso.runtime import Runtime
from sayso_memory import erasure, quarantine, reading
from sayso_memory.access import Reader
from sayso_memory.digests import ChangedSinceShown
from sayso_memory.erasure import Eraser, Erasure
from sayso_memory.quarantine import Target
from sayso_memory.rules import Rules
from sayso_memory.views import FactView
from sayso_orchestrator.cli.session import choose_actor, choose_tenant, open_runtime
from sayso_orchestrator.cli.terminal import is_interactive, remark, show
from sayso_orchestrator.runs.finish import cancel_for_erasure


def search(text: str, tenant_id: str | None, person: str | None, limit: int, as_json: bool) -> None:
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        reader = _reader(runtime, tenant_id, person)
        with runtime.ledger.read(tenant_id) as tx:
            page = reading.search_page(tx, reader, Window(limit), text)
    _show_facts(page.items, person, as_json)
    if page.next:
        remark("There are more. Raise --limit, or ask more exactly.")


def history(subject: str, tenant_id: str | None, person: str | None, as_json: bool) -> None:
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        reader = _reader(runtime, tenant_id, person)
        with runtime.ledger.read(tenant_id) as tx:
            pages = [reading.history(tx, reader, Window(500), subject)]
            while cursor := pages[-1].next:
                pages.append(reading.history(tx, reader, Window(500, cursor), subject))
    _show_facts([fact for page in pages for fact in page.items], person, as_json)


def erase(
    fact_id: str | None,
    subject: str | None,
    tenant_id: str | None,
    person: str | None,
    *,
    dry_run: bool,
    yes: bool,
    digest: str | None,
) -> None:
    if (fact_id is None) == (subject is None):
        raise BadInput("Give either a fact's id or --subject.")
    choose = erasure.of_subject(subject or "") if fact_id is None else erasure.of_fact(clean_text(fact_id))
    with open_runtime() as runtime:
        eraser = Eraser(runtime, choose_tenant(runtime, tenant_id), cancel_for_erasure)
        reader = _reader(runtime, eraser.tenant_id, person)
        by = f"{person} {COMMAND_LINE}" if person else COMMAND_LINE
        while True:
            preview = eraser.preview(choose, reader)
            _show_preview(preview)
            if dry_run:
                remark(f"To erase only this, give --yes --digest {preview.digest}")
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
                remark(str(change))


def _show_preview(preview: Erasure) -> None:
    if not preview.facts:
        raise BadInput("There is no fact about that subject. `sayso facts search` shows how it is spelled.")
    unshown = preview.facts - len(preview.shown)
    lines = [*map(_describe, preview.shown), *([f"And {unshown} not shown here."] if unshown else [])]
    show("\n".join([*lines, f"This would erase {_extent(preview)}."]))


def set_quarantine(source: str | None, run: str | None, tenant_id: str | None, *, release: bool) -> None:
    named: dict[Target, str | None] = {"source": source, "run": run}
    if release and source is None and run is None:
        raise BadInput("Say what to release, with --source or --run.")
    change = quarantine.release if release else quarantine.impose
    with open_runtime() as runtime:
        tenant_id = choose_tenant(runtime, tenant_id)
        for kind, name in named.items():
            if name is not None:
                change(runtime, tenant_id, kind, clean_text(name), by=COMMAND_LINE)
        held = [f"{each.kind} {each.name}" for each in quarantine.in_force(runtime, tenant_id)]
    show(f"In quarantine in {tenant_id}: {', '.join(held) or 'nothing'}.")


def _reader(runtime: Runtime, tenant_id: str, person: str | None) -> Reader:
    roles = () if person is None else choose_actor(runtime, tenant_id, person).roles
    return Reader(Rules.of(runtime.config, tenant_id), roles)


def _show_facts(facts: Sequence[FactView], person: str | None, as_json: bool) -> None:
    if as_json:
        show(json.dumps([fact.model_dump(mode="json") for fact in facts], indent=2))
    else:
        hint = "" if person else " Restricted ones are shown only with --person."
        show("\n".join(map(_describe, facts)) or f"No facts.{hint}")


def _describe(fact: FactView) -> str:
    marks = [name for name in ("disputed", "outranked", "untrusted") if getattr(fact, name)]
    standing = f"valid until {fact.valid_until:%Y-%m-%d}" if fact.status == "live" else fact.status
    about = [fact.source.system, fact.confidence, f"observed {fact.source.observed_at:%Y-%m-%d}", standing]
    said = " ".join(f"{fact.subject} / {fact.attribute}: {fact.value}".split())
    return f"{said}\n  {fact.id}: {', '.join([*about, *marks])}"


def _extent(done: Erasure) -> str:
    def counted(number: int, thing: str) -> str:
        return f"{number} {thing}{'' if number == 1 else 's'}"

    cancelled = f", cancelling {len(done.cancelled_runs)} of them" if done.cancelled_runs else ""
    return (
        f"{counted(done.facts, 'fact')}, {counted(done.conflicts, 'conflict')}, "
        f"and all content of {counted(len(done.runs), 'run')}{cancelled}"
    )
