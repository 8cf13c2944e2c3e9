"""Queries on what an agent token has done lately, across all of its sessions.

A call is recent while it is open, and until its agent's `period` has passed since it closed.
"""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.batch import Batch, only_row
from sayso.db.tables import NOW, calls, runs, tokens
from sayso.db.transaction import Transaction
from sayso.models import Call, CallStatus


class Standing(NamedTuple):
    run_id: str | None
    """The session's run, if it has one that is unfinished and has steps left."""
    most_steps: int
    """The steps of the token's recent runs. It has made no more calls than this within the period."""
    has_fetched_secret: bool
    """Within the period, the token was given the outcome of a `secret` tool, however old that call is."""
    now: int


_run, _call = runs.c, calls.c
_TOKEN = sa.bindparam("token", type_=sa.Text)
_SINCE = NOW - sa.bindparam("period", type_=sa.BigInteger)


def _recent(table: sa.Table, ended_at: sa.Column[int]) -> sa.ColumnElement[bool]:
    # With the token named on both sides, SQLite too reads two ranges of the index, and not all of it.
    is_own = table.c.token_id == _TOKEN
    return (is_own & ended_at.is_(None)) | (is_own & (ended_at > _SINCE))


_IS_RECENT = _recent(calls, _call.closed_at)
_TAKES_CALLS = sa.and_(
    _run.session_key == sa.bindparam("session"), _run.finished_at.is_(None), _run.steps < _run.max_steps
)
_NOTE_SECRET = scope.update(tokens).where(tokens.c.id == _TOKEN).values(secret_shown_at=NOW)
_HAS_FETCHED_SECRET = scope.select(tokens).where(tokens.c.id == _TOKEN, tokens.c.secret_shown_at > _SINCE)
_STANDING = Batch(
    lambda _: scope.select(
        runs,
        sa.func.max(sa.case((_TAKES_CALLS, _run.id))).label("run_id"),
        sa.func.coalesce(sa.func.sum(_run.steps), 0).label("most_steps"),
        _HAS_FETCHED_SECRET.exists().label("has_fetched_secret"),
        NOW.label("now"),
    ).where(_recent(runs, _run.finished_at))
)
_STEPS = scope.select(calls, sa.func.count()).where(_IS_RECENT, _call.created_at > _SINCE)
_RECENT = scope.select(calls).where(_IS_RECENT).order_by(_call.created_at, _call.step)
_PRECEDENTS = _RECENT.where(
    _call.write_key.is_not(None)
    | (_call.verdict == "ask")
    | _call.tool.in_(sa.bindparam("tools", expanding=True))
)
_CLEARED = scope.select(calls).where(
    _call.token_id == _TOKEN, _call.closed_at.is_(None), _call.status == CallStatus.CLEARED
)
_TAKEN = _RECENT.where(_call.taken_by == sa.bindparam("attempt"))
_BY_REQUEST_KEY = scope.select(calls).where(_call.request_key == sa.bindparam("key"))
_OPEN_RUNS = scope.select(runs, _run.id).where(_run.token_id == _TOKEN, _run.finished_at.is_(None))


def standing(tx: Transaction, token_id: str, session_key: str, period_ms: int) -> Standing:
    return Standing(**only_row(_STANDING.run(tx, token=token_id, session=session_key, period=period_ms)))


def note_secret_fetched(tx: Transaction, token_id: str) -> None:
    tx.run(_NOTE_SECRET, token=token_id)


def steps_taken(tx: Transaction, token_id: str, period_ms: int) -> int:
    return int(tx.run(_STEPS, token=token_id, period=period_ms).scalar_one())


def precedents(tx: Transaction, token_id: str, period_ms: int, tools: Collection[str]) -> list[Call]:
    """Return the recent writes, asks, and calls of these tools, oldest first."""
    rows = tx.run(_PRECEDENTS, token=token_id, period=period_ms, tools=list(tools))
    return [Call(**row._mapping) for row in rows]


def cleared(tx: Transaction, token_id: str) -> list[Call]:
    """Return the calls that the client may run, and has not reported on."""
    return [Call(**row._mapping) for row in tx.run(_CLEARED, token=token_id)]


def taken_by(tx: Transaction, token_id: str, period_ms: int, attempt: str) -> Call | None:
    rows = tx.run(_TAKEN, token=token_id, period=period_ms, attempt=attempt).all()
    return Call(**rows[-1]._mapping) if rows else None


def by_request_key(tx: Transaction, key: str) -> Call | None:
    row = tx.run(_BY_REQUEST_KEY, key=key).first()
    return Call(**row._mapping) if row else None


def open_runs(tx: Transaction, token_id: str) -> list[str]:
    return list(tx.run(_OPEN_RUNS, token=token_id).scalars())
