"""Reads and stores a file that somebody sent, and turns it into an attachment for their question."""

import json
from collections.abc import Sequence
from dataclasses import replace

from sayso.config.values import milliseconds
from sayso.db import Transaction, files
from sayso.db.tables import DAY_MS
from sayso.errors import BacklogFull, BadInput
from sayso.files.content import Reading, Reason
from sayso.files.reading import plain_name, read_file
from sayso.jsondata import Json, compact_unicode
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models import Actor, Attachment, Done, JobResult, Lease, Run
from sayso.results.shortening import excerpt_of
from sayso.runtime import Runtime

MOST_FILES = 10
"""With one question."""
_MOST_UNATTACHED = 50


def store_file(runtime: Runtime, sender: Actor, name: str, data: bytes) -> Attachment:
    """Return the file as an attachment, which holds only as much as a model is shown.

    One that is over the limit is not stored, and its attachment has no `file`.
    """
    config, limits = runtime.config, runtime.config.limits
    if len(data) > limits.file_bytes:
        return too_large(name)
    with runtime.ledger.read(sender.tenant_id) as tx:
        if files.count_uploads(tx, sender.person) >= _MOST_UNATTACHED:
            raise BacklogFull(translator_for(config, sender.tenant_id)("too_many_uploads"))
    reading = read_file(name, data, limits.file_bytes)
    # No row takes less than eight bytes, so the rows that are not built here could not have been shown.
    start = excerpt_of(reading.value(limits.result_bytes_shown // 8), limits.result_bytes_shown)
    cuts = [vars(cut) for cut in start.cuts]
    attachment = Attachment(
        "file", plain_name(name), start.value, reading.unread, new_id("file"), reading.picture, cuts
    )
    retention = config.tenants[sender.tenant_id].retention
    kept_for = DAY_MS if retention is None else min(DAY_MS, max(milliseconds(retention), 60_000))
    whole = compact_unicode(vars(replace(reading, picture=None)))
    with runtime.ledger.write(sender.tenant_id) as tx:
        files.insert(tx, sender.person, vars(attachment), data, whole, until=tx.now() + kept_for)
    return attachment


def whole_content(tx: Transaction, run: Run, file_id: str) -> Json:
    """Return all of a file's text or rows. None if it has none, or the run may not see it."""
    stored = files.reading(tx, run, file_id)
    return Reading(**json.loads(stored)).value() if stored else None


def too_large(name: str) -> Attachment:
    """Name a file as unread, without having fetched it."""
    return Attachment("file", plain_name(name), unread=Reason.TOO_LARGE)


def uploaded(runtime: Runtime, sender: Actor, file_ids: Sequence[str]) -> list[Attachment]:
    """Return the attachments for files that this person has sent."""
    if not file_ids:
        return []
    with runtime.ledger.read(sender.tenant_id) as tx:
        found = [files.attachment_of(tx, sender.person, file_id) for file_id in dict.fromkeys(file_ids)]
    if None in found:
        raise _no_such_file()
    return [Attachment(**fields) for fields in found if fields]


def file_ids_of(attachments: Sequence[Attachment]) -> list[str]:
    return [item.file for item in attachments if item.file]


def give_files(tx: Transaction, run: Run, file_ids: Sequence[str]) -> None:
    for file_id in file_ids:
        if not files.give_to_run(tx, run, file_id):
            raise _no_such_file()
    files.discard_uploads(tx, file_ids)


def forget_upload(lease: Lease, tx: Transaction) -> JobResult:
    """Background job that deletes an upload which was never attached."""
    files.delete_upload(tx, lease.subject)
    return Done()


def _no_such_file() -> BadInput:
    return BadInput("You have sent no such file, or it is no longer kept. Upload it with POST /v1/files.")
