"""The files that people sent. They lie apart from a run's other content, which every step loads."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from sayso.db import jobs, scope
from sayso.db.tables import files, runs
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject
from sayso.models import Run, Task

_NO_RUN = ""
_row, _run = files.c, runs.c
_THIS = _row.id == sa.bindparam("this_id")
_OF_SENDER = _row.person == sa.bindparam("sender")
_OF_RUN = _row.run_id == sa.bindparam("this_run")
_ATTACHMENT = scope.select(files, _row.attachment).where(_THIS, _OF_SENDER).limit(1)
_COUNT = scope.select(files, sa.func.count()).where(_OF_RUN, _OF_SENDER)
_KEPT = [column for column in _row if column.name != "run_id"]
_COPY = scope.mark(
    sa.insert(files).from_select(
        [*_KEPT, _row.run_id],
        scope.select(files, *_KEPT, sa.bindparam("this_run", type_=sa.Text))
        .where(_THIS, _OF_SENDER)
        .limit(1),
    )
).returning(_row.id)
_IN_SIGHT = sa.exists().where(
    _run.tenant == _row.tenant,
    _run.id == _row.run_id,
    (sa.func.coalesce(_run.root_id, _run.id) == sa.bindparam("root"))
    | (_run.thread == sa.bindparam("in_thread")),
    _OF_SENDER | ~_run.private,
)


def insert(
    tx: Transaction, person: str, attachment: JsonObject, data: bytes, reading: str, until: int
) -> None:
    """Store an upload, which is deleted at `until` unless a run has it by then."""
    file_id = attachment["file"]
    row = {"person": person, "attachment": attachment, "data": data, "reading": reading}
    tx.run(scope.insert(files), id=file_id, run_id=_NO_RUN, **row)
    jobs.schedule(tx, Task.FORGET_UPLOAD, file_id, at=until)


def count_uploads(tx: Transaction, person: str) -> int:
    """Count the person's uploads that no run has."""
    return int(tx.run(_COUNT, this_run=_NO_RUN, sender=person).scalar_one())


def attachment_of(tx: Transaction, person: str, file_id: str) -> JsonObject | None:
    """Return the fields of a file's `Attachment`, if this person sent it."""
    return tx.run(_ATTACHMENT, this_id=file_id, sender=person).scalar()


def give_to_run(tx: Transaction, run: Run, file_id: str) -> bool:
    """Give the run a copy of its own, which is erased with it. Return False if its asker has no such file."""
    return tx.run(_COPY, this_id=file_id, sender=run.person, this_run=run.id).first() is not None


def discard_uploads(tx: Transaction, file_ids: Collection[str]) -> None:
    """Delete these uploads and their timers. Runs keep their copies."""
    for file_id in file_ids:
        delete_upload(tx, file_id)
        jobs.remove(tx, Task.FORGET_UPLOAD, file_id)


def delete_upload(tx: Transaction, file_id: str) -> None:
    tx.run(scope.delete(files).where(_THIS, _OF_RUN), this_id=file_id, this_run=_NO_RUN)


def erase_of_run(tx: Transaction, run_id: str) -> None:
    tx.run(scope.delete(files).where(_OF_RUN), this_run=run_id)


def original(tx: Transaction, run: Run, file_id: str) -> bytes | None:
    """Return the bytes as they were sent, if the file is in the run's sight."""
    data: bytes | None = _in_sight(tx, run, file_id, _row.data).scalar()
    return data


def reading(tx: Transaction, run: Run, file_id: str) -> str | None:
    """Return the file's whole `Reading` as JSON, if the file is in the run's sight."""
    stored: str | None = _in_sight(tx, run, file_id, _row.reading).scalar()
    return stored


def _in_sight(tx: Transaction, run: Run, file_id: str, column: sa.ColumnElement[Any]) -> sa.Result[Any]:
    """Select one column of a file, if the run may see it.

    A run sees the files of its family and its thread, but none from another person's private run.
    """
    query = scope.select(files, column).where(_THIS, _IN_SIGHT).limit(1)
    return tx.run(query, this_id=file_id, sender=run.person, root=run.root, in_thread=run.thread)
