"""Checks what the ledger holds beside the sealed trail: runs' rows and content, and all that has no seal."""

from collections.abc import Sequence

import sqlalchemy as sa

from sayso.audit import seals, tables, trail
from sayso.audit.findings import Fault, Finding, Report, Stretch
from sayso.audit.seals import Seal
from sayso.audit.tables import actions
from sayso.db import scope
from sayso.db.ledger import Ledger
from sayso.db.tables import contents, runs
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject
from sayso.models.event import EventType
from sayso.models.run_state import Content

# The fields of events that are digests of content.
_DIGESTS = {
    f"{name}_digest": name
    for name in ("question", "arguments", "result", "answer", "reason", "cause", "note", "changes")
}
# By event: what it says that the run's row repeats.
_REPEATED = {EventType.RUN_STARTED: ("person", "person"), EventType.STOP: ("reason", "stop_reason")}
_FIELDS = ("id", "person", "status", "stop_reason", "last_seq", "last_hash")
_RUNS = (
    scope.select(runs, runs.c.unsealed, *trail.as_stored(runs, *_FIELDS))
    .where(runs.c.id > sa.bindparam("beyond"))
    .order_by(runs.c.id)
    .limit(trail.PAGE)
)
_CONTENTS = scope.select(contents, contents.c.name, contents.c.salt, contents.c.body).where(
    contents.c.run_id == sa.bindparam("run_id")
)
_seal = tables.seals.c
_ACTIONS = scope.select(actions, actions.c.id, actions.c.unsealed).where(
    ~sa.exists().where(_seal.tenant == actions.c.tenant, _seal.subject == actions.c.id)
)


def check(ledger: Ledger, report: Report) -> None:
    damaged, beyond = {finding.run for finding in report.findings}, ""
    while True:
        with ledger.snapshot(report.tenant) as tx:
            if not (page := tx.run(_RUNS, beyond=beyond).all()):
                break
            ids = [row.id for row in page]
            chains, sealed = trail.events_of(tx, ids), seals.latest_of(tx, ids)
            for row in page:
                run, chain = {**tables.plain(row), "unsealed": row.unsealed}, chains[row.id]
                report.waiting += row.unsealed
                report.unfinished += row.status != "finished"
                if row.id not in damaged:
                    finding = _of_run(tx.tenant_id, run, chain, sealed.get(row.id)) or _of_content(
                        tx, row.id, chain
                    )
                    report.findings += [finding] if finding else []
        beyond = ids[-1]
    with ledger.read(report.tenant) as tx:
        for action_id, is_waiting in tx.run(_ACTIONS):
            report.waiting += is_waiting
            if not is_waiting:
                report.findings.append(Finding(Fault.UNSEALED, "The action has no seal.", action=action_id))


def _of_run(tenant_id: str, run: JsonObject, chain: list[JsonObject], seal: Seal | None) -> Finding | None:
    run_id, end, is_finished = run["id"], run["last_seq"], run["status"] == "finished"
    after, start = (seal.through, seal.head) if seal else (0, "")
    if end < after or (end == after and run["last_hash"] != start) or (seal and not is_finished):
        return Finding(Fault.EDITED, "The run's row does not end as its seal does.", run=run_id)
    if strays := [event["seq"] for event in chain if not 1 <= event["seq"] <= end]:
        return Finding(Fault.ADDED, "The event has been added.", run=run_id, event=strays[0])
    rest = Stretch(tenant=tenant_id, run=run_id, after=after, start=start, through=end, head=run["last_hash"])
    if damage := rest.damage(trail.between(chain, after, end)):
        return damage
    if end > after and is_finished and not run["unsealed"]:
        return Finding(
            Fault.UNSEALED, "No seal covers the run from this event on.", run=run_id, event=after + 1
        )
    for event in chain:
        said, column = _REPEATED.get(event["type"], ("", ""))
        if column and _data(event).get(said) != run[column]:
            return Finding(
                Fault.EDITED, f"The run's {column} is not the event's.", run=run_id, event=event["seq"]
            )
    return None


def _of_content(tx: Transaction, run_id: str, chain: Sequence[JsonObject]) -> Finding | None:
    stored = [Content(row.salt, row.body).digest for row in tx.run(_CONTENTS, run_id=run_id)]
    if erasures := [event["seq"] for event in chain if event["type"] == EventType.CONTENT_ERASED]:
        detail = "The run has content, though this event erased it."
        return Finding(Fault.ADDED, detail, run=run_id, event=erasures[0]) if stored else None
    for event in chain:
        for name, digest in _data(event).items():
            if name in _DIGESTS and digest not in stored:
                detail = f"The stored {_DIGESTS[name]} has been edited or removed."
                return Finding(Fault.EDITED, detail, run=run_id, event=event["seq"])
    return None


def _data(event: JsonObject) -> JsonObject:
    return event["data"] if isinstance(event["data"], dict) else {}
