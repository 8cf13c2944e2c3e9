"""Queries on calls. To change one, use `run_store`."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.paging import Page, Window, newest_first
from sayso.db.tables import calls, runs
from sayso.db.transaction import Transaction
from sayso.errors import NotFound
from sayso.models import HOST_STEP, Call, CallStatus

_row = calls.c
_THIS = _row.id == sa.bindparam("call_id")
_GET = scope.select(calls).where(_THIS)
_OF_RUNS = (
    scope.select(calls)
    .where(_row.run_id.in_(sa.bindparam("run_ids", expanding=True)), _row.step != HOST_STEP)
    .order_by(_row.run_id, _row.step, _row.position)
)
_BY_IDS = scope.select(calls).where(_row.id.in_(sa.bindparam("call_ids", expanding=True)))
_HOLDER = scope.select(calls).where(_row.write_key == sa.bindparam("key"), sa.text("holds_key"))
_POSSIBLY_DONE = _row.write_key == sa.bindparam("key"), _row.possibly_done
_OLDEST_KEY_ID = (
    scope.select(calls, _row.key_id)
    .where(_row.tool == sa.bindparam("this_tool"), _row.closed_at > sa.bindparam("since"))
    .where(_row.holds_key | _row.possibly_done, _row.key_id.is_not(None))
    .order_by(_row.closed_at)
    .limit(1)
)
_FOLLOWERS = scope.select(calls, _row.id).where(
    _row.leader_id.in_(sa.bindparam("call_ids", expanding=True)), _row.status == CallStatus.FOLLOWING
)
_RELEASE_KEY = (
    scope.update(calls).where(_THIS, _row.attempts == sa.bindparam("tries")).values(holds_key=False)
)
_COUNT = scope.select(calls, sa.func.count())
_TIMES_DONE = _COUNT.where(_row.write_key == sa.bindparam("key"), _row.status == CallStatus.SUCCEEDED)
_IN_DOUBT = (
    scope.select(calls, _row.tool)
    .join(runs, (runs.c.tenant == _row.tenant) & (runs.c.id == _row.run_id))
    .where(_row.status == CallStatus.UNKNOWN, runs.c.thread == sa.bindparam("in_thread"))
)


def get(tx: Transaction, call_id: str) -> Call:
    if (row := tx.run(_GET, call_id=call_id).first()) is None:
        raise NotFound("There is no such call.")
    return Call(**row._mapping)


def by_ids(tx: Transaction, call_ids: Collection[str]) -> dict[str, Call]:
    return {row.id: Call(**row._mapping) for row in tx.run(_BY_IDS, call_ids=list(call_ids))}


def of_runs(tx: Transaction, run_ids: Collection[str]) -> list[Call]:
    """Return the planners' calls. Within each run, they are in the order proposed."""
    return [Call(**row._mapping) for row in tx.run(_OF_RUNS, run_ids=list(run_ids))]


def host_reads_of(tx: Transaction, run_ids: Collection[str]) -> list[Call]:
    """Return the reads that the host made for these runs' intents."""
    query = scope.select(calls).where(_row.run_id.in_(list(run_ids)), _row.step == HOST_STEP)
    return [Call(**row._mapping) for row in tx.run(query.order_by(_row.created_at, _row.position))]


def holder_of(tx: Transaction, write_key: str) -> Call | None:
    row = tx.run(_HOLDER, key=write_key).first()
    return Call(**row._mapping) if row else None


def possibly_done(tx: Transaction, write_key: str) -> list[Call]:
    """Return the failed calls with this key that may have taken effect."""
    return [Call(**row._mapping) for row in tx.run(scope.select(calls).where(*_POSSIBLY_DONE), key=write_key)]


def rule_out(tx: Transaction, write_key: str) -> None:
    """Note that no failed call with this key took effect, of those whose attempt has ended."""
    ended = scope.update(calls).where(*_POSSIBLY_DONE, _row.ended_at.is_not(None))
    tx.run(ended.values(possibly_done=False), key=write_key)


def oldest_key_id(tx: Transaction, tool: str, since: int) -> str | None:
    """Return the `key_id` of the first write with this tool that has closed since then."""
    return tx.run(_OLDEST_KEY_ID, this_tool=tool, since=since).scalar()


def times_done(tx: Transaction, write_key: str) -> int:
    return int(tx.run(_TIMES_DONE, key=write_key).scalar_one())


def tools_in_doubt(tx: Transaction, thread: str) -> set[str]:
    """Return the tools that have a write of unknown outcome in this thread."""
    return set(tx.run(_IN_DOUBT, in_thread=thread).scalars())


def followers_of(tx: Transaction, call_ids: Collection[str]) -> Sequence[str]:
    return tx.run(_FOLLOWERS, call_ids=list(call_ids)).scalars().all()


def release_key(tx: Transaction, holder: Call) -> bool:
    """Take the key from any run's call. Return False if the call has been sent since it was read."""
    return bool(tx.run(_RELEASE_KEY, call_id=holder.id, tries=holder.attempts).rowcount)


def page(tx: Transaction, window: Window, *, status: CallStatus | None) -> Page[Call]:
    query = scope.select_real(calls)
    return newest_first(tx, calls, query.where(_row.status == status) if status else query, window, Call)
