"""Moves old runs' events, content and reads from the ledger to archive files, and reads one run back.

A run's own row stays, and so do its seals, its approvals, and the calls that later ones are judged by. So
keys, totals, erasure and retention work on an archived run as on any other, and never open a file.

A batch is copied with no lock held, written, and read back. One commit then removes those of its runs that
have not changed meanwhile. A file counts only once that commit names it, so a crash leaves at most a spare
file.
"""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import Any

import sqlalchemy as sa

from sayso import grants
from sayso.audit import archives, trail
from sayso.audit.archives import CONTENT_KEY, ArchiveFolder, RunCopy
from sayso.audit.trail import Sealed
from sayso.audit.verifying import ChainSegment
from sayso.config.model import Config
from sayso.db import Ledger, Transaction, contents, runs, scope, tables
from sayso.db.actions import COMMAND_LINE, ActionType, record
from sayso.db.tables import NOT_ARCHIVED, NOW
from sayso.db.totals import amounts
from sayso.errors import BadInput
from sayso.jsondata import JsonObject, compact
from sayso.keys import new_token
from sayso.models import Content, RunStatus, Task
from sayso.policy.rules import tallies_for
from sayso_approvals.store import approvals, incidents
from sayso_orchestrator.metrics import rollups

BATCH = 200
BATCH_BYTES = 16 * 2**20

_run, _call, _content, _file = tables.runs.c, tables.calls.c, tables.contents.c, tables.files.c
_linked, _work, _message = tables.runs.alias("linked").c, tables.work.c, tables.outbox.c
_IDS = sa.bindparam("ids", type_=sa.Text, expanding=True)
_BEFORE = sa.bindparam("before", type_=sa.BigInteger)


def _of_run(table: sa.Table) -> sa.ColumnElement[bool]:
    return (table.c.tenant == _run.tenant) & (table.c.run_id == _run.id)


def _has_job(subject: sa.Column[str]) -> sa.Exists:
    # Naming every task lets the primary key find the subject.
    is_its_own = _work.tenant == scope.TENANT, _work.task.in_(list(Task)), _work.subject == subject
    return sa.exists().where(*is_its_own).correlate_except(tables.work)


def _total_length(table: sa.Table, *columns: sa.Column[Any]) -> sa.ColumnElement[int]:
    lengths = [sa.func.coalesce(sa.func.sum(sa.func.length(column)), 0) for column in columns]
    return sa.select(sum(lengths[1:], lengths[0])).where(_of_run(table)).scalar_subquery()


_UNFINISHED = sa.exists().where(_linked.tenant == _run.tenant, _linked.status != RunStatus.FINISHED)
_IS_AT_REST = sa.and_(
    _run.archive.is_(None),
    ~_run.unsealed,
    _run.working_calls + _run.waiting_calls == 0,
    ~_has_job(_run.id),
    ~sa.exists().where(_of_run(tables.calls), (_call.closed_at >= _BEFORE) | _has_job(_call.id)),
    ~sa.exists().where(_of_run(tables.outbox), _message.owed),
    # A linked run that is still at work may read this one's content. So do a grant and a reviewer.
    ~_UNFINISHED.where(_linked.root_id == sa.func.coalesce(_run.root_id, _run.id)),
    ~_UNFINISHED.where(_linked.id == _run.root_id),
    _run.id.not_in(
        scope.select(grants.grants, grants.grants.c.run_id).where(grants.grants.c.expires_at > NOW)
    ),
    _run.id.not_in(
        scope.select(incidents, approvals.c.run_id).join(approvals).where(incidents.c.reviewed_at.is_(None))
    ),
)
_PLACE = (_run.finished_at, _run.id)
_NEXT = (
    scope.select(tables.runs, *_PLACE)
    .where(sa.text(NOT_ARCHIVED), _run.finished_at < _BEFORE)
    .where(sa.tuple_(*_PLACE) > sa.tuple_(*(sa.bindparam(f"last_{c.name}", type_=c.type) for c in _PLACE)))
    .order_by(*_PLACE)
    .limit(BATCH)
)
_SIZE = _total_length(tables.contents, _content.body) + _total_length(tables.files, _file.data, _file.reading)
_SIZES = scope.select(tables.runs, _run.id, _SIZE.label("size")).where(_run.id.in_(_IDS))
_READY = scope.select(tables.runs, _run.id, _run.version, _run.last_seq).where(_run.id.in_(_IDS), _IS_AT_REST)
_LOCK = _READY.with_for_update(of=tables.runs, key_share=True, skip_locked=True)
_MARK = (
    scope.update(tables.runs)
    .where(_run.id.in_(_IDS))
    .values(archive=sa.bindparam("name"), archived_at=NOW, version=_run.version + 1)
)
_NOTHING_RESTS_ON_IT = sa.and_(
    *(column.is_(None) for column in (_call.write_key, _call.request_key, _call.leader_id, _call.grant_id)),
    _call.verdict.is_distinct_from("ask"),
    *(
        ~sa.exists().where(table.c.tenant == _call.tenant, table.c.call_id == _call.id)
        for table in (amounts, approvals)
    ),
)
_DELETIONS = [
    *(
        scope.delete(table).where(table.c.run_id.in_(_IDS))
        for table in (tables.events, tables.contents, tables.files)
    ),
    scope.delete(tables.calls).where(_call.run_id.in_(_IDS), _NOTHING_RESTS_ON_IT),
]
_CALLS = scope.select(tables.calls).where(_call.run_id.in_(_IDS)).order_by(_call.step, _call.position)
_CONTENTS = scope.select(tables.contents, _content.run_id, _content.name, _content.salt, _content.body).where(
    _content.run_id.in_(_IDS)
)
_FILES = scope.select(tables.files).where(_file.run_id.in_(_IDS))


@dataclass
class ArchiveReport:
    tenant: str
    before: int
    """It covers the runs that finished before this time."""
    runs: int = 0
    files: int = 0
    left: int = 0
    """Those that something still needs, that changed meanwhile, or that another archiver took."""
    damaged: list[str] = field(default_factory=list)
    """Those that stay because their events are not what was sealed."""
    awaits_metrics: bool = False
    """Whether `before` is earlier than was asked, because the metrics have not counted later runs yet."""


def lookback_ms(config: Config, tenant_id: str) -> int:
    """Return how far back running totals and outside agents' limits read calls."""
    tenant = config.tenants[tenant_id]
    windows = [tally.window for tool in tenant.tools for tally in tallies_for(config, tenant_id, tool)]
    periods = [tenant.period_ms(name) for name in tenant.agents if tenant.outside_agent(name)]
    return max([0, *windows, *periods])


def archive_runs(
    ledger: Ledger, config: Config, tenant_id: str, folder: ArchiveFolder, age_ms: int
) -> ArchiveReport:
    """Archive the runs that finished at least this long ago, oldest first."""
    with ledger.read(tenant_id) as tx:
        if runs.archived_until(tx) is not None:
            folder.require_earlier_files()
        asked = tx.now() - max(age_ms, lookback_ms(config, tenant_id))
        report = ArchiveReport(tenant_id, min(asked, rollups.mark(tx)))
        uncounted = tx.run(_NEXT, before=asked, last_finished_at=report.before, last_id="").first()
        report.awaits_metrics = uncounted is not None
    for ids in _batches(ledger, tenant_id, report.before):
        with ledger.snapshot(tenant_id) as tx:
            ready = {row.id: row for row in tx.run(_READY, ids=ids, before=report.before)}
            copies = _copies(tx, ready)
        damaged = [run_id for run_id, copy in copies.items() if not _is_whole(copy, ready[run_id].last_seq)]
        for run_id in damaged:
            del copies[run_id]
        moved = _move(ledger, report, folder, copies, {row.id: row.version for row in ready.values()})
        report.runs += moved
        report.files += bool(moved)
        report.left += len(ids) - moved - len(damaged)
        report.damaged += damaged
    return report


def _batches(ledger: Ledger, tenant_id: str, before: int) -> Iterator[list[str]]:
    """Yield old runs' ids, as many at a time as fit in memory."""
    last: Sequence[Any] = (-1, "")
    while True:
        with ledger.read(tenant_id) as tx:
            if not (page := tx.run(_NEXT, before=before, last_finished_at=last[0], last_id=last[1]).all()):
                return
            sizes = {row.id: row.size for row in tx.run(_SIZES, ids=[row.id for row in page])}
        groups = defaultdict(list)
        for row, total in zip(page, accumulate(sizes[row.id] for row in page), strict=True):
            groups[total // BATCH_BYTES].append(row.id)
        yield from groups.values()
        last = page[-1]


def _copies(tx: Transaction, ids: Collection[str]) -> dict[str, RunCopy]:
    chains, seals = trail.events_of(tx, ids), trail.seals_of(tx, ids)
    calls, stored, files = (_by_run(tx, query, ids) for query in (_CALLS, _CONTENTS, _FILES))
    for file in chain.from_iterable(files.values()):
        file["data"] = b64encode(file["data"]).decode()
    copies = {}
    for run_id in ids:
        events = chains[run_id]
        sealed = [Sealed(seal, trail.between(events, seal.after, seal.through)) for seal in seals[run_id]]
        content = {"contents": stored[run_id], "files": files[run_id]}
        has_content = any(content.values())
        copy = RunCopy(
            sealed, calls[run_id], *((content, archives.new_key()) if has_content else (None, None))
        )
        # An event that no seal covers is in no part of the copy, which is then left empty, to be refused.
        copies[run_id] = copy if copy.events == events else RunCopy([], [], None, None)
    return copies


def _by_run(tx: Transaction, query: sa.Executable, ids: Collection[str]) -> dict[str, list[JsonObject]]:
    found = defaultdict(list)
    for row in tx.run(query, ids=list(ids)).mappings():
        found[row["run_id"]].append({name: row[name] for name in row if name not in ("tenant", "run_id")})
    return found


def _is_whole(copy: RunCopy, last_seq: int) -> bool:
    """Whether the copy has all of the run's events, as they were sealed."""
    return len(copy.events) == last_seq > 0 and not any(
        ChainSegment.under(sealed.seal).damage(sealed.entries) for sealed in copy.trail
    )


def _move(
    ledger: Ledger,
    report: ArchiveReport,
    folder: ArchiveFolder,
    copies: Mapping[str, RunCopy],
    versions: Mapping[str, int],
) -> int:
    """Write the copies, and remove from the ledger those that are still true. Return their number."""
    if not copies:
        return 0
    name = folder.write(copies)
    with ledger.write(report.tenant) as tx:
        locked = tx.run(_LOCK, ids=list(copies), before=report.before)
        if ids := [row.id for row in locked if row.version == versions[row.id]]:
            for deletion in _DELETIONS:
                tx.run(deletion, ids=ids)
            tx.run(_MARK, ids=ids, name=name)
            keys = [
                {"run_id": run_id, "salt": new_token(), "body": compact(key), "version": versions[run_id] + 1}
                for run_id in ids
                if (key := copies[run_id].key)
            ]
            tx.run_each(scope.insert(tables.contents).values(name=str(CONTENT_KEY)), keys)
            record(tx, ActionType.RUNS_ARCHIVED, by=COMMAND_LINE, file=name, count=len(ids))
    # After an error the file stays, since the commit may have happened all the same.
    if not ids:
        folder.remove(name)
    return len(ids)


def read_back(ledger: Ledger, tenant_id: str, folder: ArchiveFolder, run_id: str) -> JsonObject:
    """Return an archived run whole: what its file holds, and what has happened to it since."""
    with ledger.snapshot(tenant_id) as tx:
        run, since = runs.get(tx, run_id), trail.events_of(tx, [run_id])[run_id]
        stored = contents.of_run(tx, run_id)
        live_calls = {call["id"]: call for call in _by_run(tx, _CALLS, [run_id])[run_id]}
    if run.archive is None:
        raise BadInput("That run has not been archived. The console and the API show it.")
    copy = folder.read(run.archive, run_id, stored.pop(CONTENT_KEY, None))
    events = [*copy.events, *since]
    if damage := ChainSegment(tenant_id, run_id, 0, "", run.last_seq, run.last_hash).damage(events):
        raise archives.UnreadableArchive(f"{run.archive}, event {damage.event}: {damage.detail}")
    content = copy.content or {"contents": [], "files": []}
    archived = {row["name"]: Content(row["salt"], row["body"]).value for row in content["contents"]}
    return {
        "run": vars(run),
        "events": events,
        "calls": [live_calls.get(call["id"], call) for call in copy.calls],
        "content": archived | stored,
        "files": content["files"],
    }
