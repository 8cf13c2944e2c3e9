"""A tenant's past calls in the order proposed, each with what the gate knew then and what became of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from sayso.db import contents, runs, scope, tables
from sayso.db.tables import calls
from sayso.db.totals import amounts
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.event import EventType, HookResult
from sayso_approvals import store, votes
from sayso_approvals.store import Approval

_AT_ONCE = 200


@dataclass(frozen=True)
class Outcome:
    verdict: str
    approvers: str | None = None
    rule: str | None = None

    def differs_from(self, other: "Outcome") -> bool:
        return (self.verdict, self.approvers) != (other.verdict, other.approvers)


@dataclass(frozen=True, kw_only=True)
class PastCall:
    call: Call
    person: str
    planner: str
    recorded: Outcome | None
    """For the planner's own proposal. None if it never reached the rules."""
    arguments: JsonObject | None
    """As proposed, with the defaults of that day. None once erased."""
    edits: Sequence[tuple[int, JsonObject | None]]
    """When approvers changed the arguments, and to what."""
    amounts: dict[str, str | None]
    """What it added to running sums, by path. This outlasts erasure."""
    remarks: Sequence[HookResult]
    question_remarks: Sequence[HookResult]
    approval: Approval | None

    @property
    def shown_approval(self) -> Approval | None:
        """One that closed before its precheck was read took nobody's attention."""
        return self.approval if self.approval and self.approval.asked_at is not None else None


def past_calls(tx: Transaction, since: int, until: int, lookback: int) -> Iterator[PastCall]:
    """Also those from before `since` that a total with a window of `lookback` may still count."""
    row = calls.c
    query = (
        scope.select(calls, *calls.columns, tables.runs.c.person, tables.runs.c.planner)
        .join(tables.runs, (tables.runs.c.tenant == row.tenant) & (tables.runs.c.id == row.run_id))
        .where(row.created_at <= until, row.closed_at.is_(None) | (row.closed_at >= since - lookback))
        .order_by(row.created_at, row.run_id, row.step, row.position)
        .execution_options(yield_per=_AT_ONCE)
    )
    with tx.run(query) as rows:
        for batch in rows.mappings().partitions(_AT_ONCE):
            yield from _completed(tx, batch)


def _completed(tx: Transaction, batch: Sequence[sa.RowMapping]) -> Iterator[PastCall]:
    ids, run_ids = [row["id"] for row in batch], {row["run_id"] for row in batch}
    asked = tx.run(scope.select(store.approvals).where(store.approvals.c.call_id.in_(ids)))
    approvals = {row.call_id: Approval(**row._mapping) for row in asked}
    edits = {call_id: each.edits for call_id, each in approvals.items()}
    cast = votes.of_approvals(tx, [each.id for each in approvals.values() if each.edits])
    versions = {call_id: _argument_versions(call_id, edits.get(call_id, 0)) for call_id in ids}
    stored = contents.named(
        tx, run_ids, [name for pairs in versions.values() for pair in pairs for name in pair]
    )
    said = contents.hook_results_of(tx, run_ids)
    added: dict[str, dict[str, str | None]] = defaultdict(dict)
    for amount in tx.run(scope.select(amounts).where(amounts.c.call_id.in_(ids))):
        added[amount.call_id][amount.path] = amount.amount
    for row in batch:
        call = Call(**{name: row[name] for name in calls.columns.keys()})  # noqa: SIM118
        approval, of_run = approvals.get(call.id), said[call.run_id]
        proposed, *edited = (
            stored.get((call.run_id, judged), stored.get((call.run_id, sent)))
            for judged, sent in versions[call.id]
        )
        times = [vote.created_at for vote in cast[approval.id] if vote.verdict == "edit"] if approval else []
        yield PastCall(
            call=call,
            person=row["person"],
            planner=row["planner"],
            recorded=_recorded(tx, call, was_edited=bool(edited)),
            arguments=proposed if isinstance(proposed, dict) else None,
            edits=list(zip(times, edited, strict=False)),
            amounts=added[call.id],
            remarks=of_run.get(_versions(content_keys.hooks_on_call(call.id), len(edited))[0], ()),
            question_remarks=[
                *of_run.get(content_keys.HOOKS_ON_QUESTION, ()),
                *of_run.get(content_keys.HOOKS_ON_THREAD, ()),
            ],
            approval=approval,
        )


def _argument_versions(call_id: str, edits: int) -> list[tuple[str, str]]:
    """For each version of a call's arguments, the name that it is stored under with defaults, and without."""
    judged, sent = content_keys.with_defaults(call_id), content_keys.arguments(call_id)
    return list(zip(_versions(judged, edits), _versions(sent, edits), strict=True))


def _versions(name: content_keys.Key[Any], edits: int) -> list[str]:
    return [*(content_keys.superseded(name, revision) for revision in range(edits)), name]


def _recorded(tx: Transaction, call: Call, *, was_edited: bool) -> Outcome | None:
    if call.verdict is None:
        return None
    # An edit overwrites the call's rule and group. The trail keeps the first ones.
    for event in runs.events_of(tx, call.run_id) if was_edited else ():
        if event.type == EventType.APPROVAL_REQUESTED and event.data["call"] == call.id:
            return Outcome(call.verdict, event.data["approvers"], event.data.get("rule"))
    return Outcome(call.verdict, call.approvers, call.rule)
