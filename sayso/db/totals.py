"""Running totals over the ledger's calls.

There is no counter to keep right: a call's own status says whether it counts. One that is open always
does, so a long wait for approval cannot carry it out of the window; one that succeeded, or may have,
counts for a window from then. Amounts are stored as text, because SQLite would add them as floats.
"""

from collections.abc import Sequence
from decimal import Decimal
from functools import reduce
from itertools import islice
from typing import Any

import sqlalchemy as sa

from sayso.db import contents, scope
from sayso.db.tables import calls, optional, required, runs, tenant_table
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject
from sayso.models import Call, CallStatus, RunState, content_keys
from sayso.policy.totals import EXACT, ZERO, Amount, Tally, Totals, add

# Apart from the arguments, so that erasing those gives no room back.
amounts = tenant_table(
    "amounts",
    required("call_id", key=True),
    required("path", key=True),
    optional("amount"),
    sa.ForeignKeyConstraint(["tenant", "call_id"], ["calls.tenant", "calls.id"], name="amounts_call"),
)

_COUNTING = [
    status
    for status in CallStatus
    if status is CallStatus.SUCCEEDED or (status.is_open and status is not CallStatus.FOLLOWING)
]
_ARGUMENTS_AT_ONCE = 200
_INSERT = scope.insert(amounts)
_row = calls.c
_repeat = calls.alias("repeat").c
_SINCE_SUCCEEDED = sa.exists().where(
    _repeat.tenant == _row.tenant,
    _repeat.write_key == _row.write_key,
    _repeat.proposal_key == _row.proposal_key,
    _repeat.status == CallStatus.SUCCEEDED,
    _repeat.closed_at >= _row.closed_at,
)


class StepTotals:
    """The totals as one step's calls find them, each call counting for those after it."""

    def __init__(self, tx: Transaction, state: RunState, without: Call | None = None) -> None:
        self._tx, self._state = tx, state
        self._without = without
        self._totals: dict[Tally, Amount] = {}

    def now(self, tallies: Sequence[Tally]) -> Totals:
        """Return the totals. They are exact if the caller holds their `gate_locks`."""
        tx, state = self._tx, self._state
        for tally in tallies:
            if tally not in self._totals:
                self._totals[tally] = read(tx, tally, state.run.person, state.now, without=self._without)
        return {tally: self._totals[tally] for tally in tallies}

    def count(self, seen: Totals, arguments: JsonObject) -> None:
        for tally, total in seen.items():
            self._totals[tally] = add(total, tally.taken_by(arguments))


def reserve(tx: Transaction, state: RunState, call: Call, arguments: JsonObject, seen: Totals) -> None:
    """Store what the call adds, and the totals that it was judged by."""
    if seen:
        taken = {tally.measure: tally.taken_by(arguments) for tally in seen if tally.measure}
        rows = [{"call_id": call.id, "path": path, "amount": _text(amount)} for path, amount in taken.items()]
        tx.run_each(_INSERT, rows)
        state.keep(_judged_by(call), {tally.name: _text(total) for tally, total in seen.items()})


def release(tx: Transaction, state: RunState, call: Call, revision: int) -> None:
    """Undo `reserve`, for a call whose arguments are being replaced."""
    tx.run(scope.delete(amounts).where(amounts.c.call_id == call.id))
    name = _judged_by(call)
    state.rename(name, content_keys.superseded(name, revision))


def as_judged(tx: Transaction, call: Call, person: str, tallies: Sequence[Tally]) -> Totals:
    """Return the totals that the call was judged by. One that policy has gained since is read afresh."""
    stored = contents.get(tx, call.run_id, _judged_by(call)) or {}
    return {
        tally: _amount(stored[tally.name])
        if tally.name in stored
        else read(tx, tally, person, call.created_at, before=call)
        for tally in tallies
    }


def read(
    tx: Transaction,
    tally: Tally,
    person: str,
    now: int,
    *,
    before: Call | None = None,
    without: Call | None = None,
) -> Amount:
    counted = scope.select_real(calls, sa.func.count()).where(
        _row.tool.in_(tally.tools),
        _row.status.in_(_COUNTING) | (_row.possibly_done & ~_SINCE_SUCCEEDED),
        _row.closed_at.is_(None) | (_row.closed_at > now - tally.window),
    )
    if tally.by == "person":
        its_run = (runs.c.tenant == _row.tenant) & (runs.c.id == _row.run_id)
        counted = counted.join(runs, its_run).where(runs.c.person == person)
    if without:
        counted = counted.where(_row.id != without.id)
    if before:
        order = ("created_at", "run_id", "step", "position")
        place = sa.tuple_(*(sa.literal(getattr(before, name), _row[name].type) for name in order))
        counted = counted.where(sa.tuple_(*(_row[name] for name in order)) < place)
    return Decimal(tx.run(counted).scalar_one()) if tally.path is None else _sum(tx, tally, counted)


def _sum(tx: Transaction, tally: Tally, counted: sa.Select[*tuple[Any, ...]]) -> Amount:
    row = amounts.c
    its_amount = (row.tenant == _row.tenant) & (row.call_id == _row.id) & (row.path == tally.measure)
    # Equal amounts come as one row. A call made before the rule existed has none, and comes by itself.
    groups = (row.amount, *(sa.case((row.path.is_(None), column)) for column in (_row.run_id, _row.id)))
    rows = tx.run(counted.outerjoin(amounts, its_amount).add_columns(*groups).group_by(*groups)).all()
    total: Amount = ZERO
    for times, amount, _, call_id in rows:
        if call_id is None:
            total = add(total, amount and EXACT.multiply(Decimal(amount), times))
    older = ((run_id, call_id) for _, _, run_id, call_id in rows if call_id)
    while batch := list(islice(older, _ARGUMENTS_AT_ONCE)):
        judged = contents.judged_arguments(tx, batch)
        total = reduce(add, (None if found is None else tally.taken_by(found) for found in judged), total)
    return total


def _judged_by(call: Call) -> content_keys.Key[dict[str, str | None]]:
    return content_keys.Key(f"totals:{call.id}")


def _text(amount: Amount) -> str | None:
    return None if amount is None else str(amount)


def _amount(text: str | None) -> Amount:
    return None if text is None else Decimal(text)
