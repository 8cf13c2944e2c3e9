"""Runs. To change one, use `change.changing_run`."""

from collections.abc import Collection

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.paging import Page, Window, newest_first
from sayso.db.prepared import Later, Rows
from sayso.db.scope import Transaction
from sayso.db.tables import NOW, runs
from sayso.errors import NotFound
from sayso.jsondata import JsonObject
from sayso.models.run import Run
from sayso.models.states import RunStatus, StopReason

_CHANGING = [
    "untrusted",
    "secret",
    "config_version",
    "private",
    "status",
    "stop_reason",
    "steps",
    "cost",
    "model_calls",
    "lent_steps",
    "lent_cost",
    "time_left",
    "deadline_at",
    "working_calls",
    "waiting_calls",
    "last_seq",
    "last_hash",
    "finished_at",
    "erased_at",
]
_THIS = runs.c.id == sa.bindparam("run_id")
_INSERT = scope.prepared(scope.insert(runs))
_ONE = scope.select(runs).where(_THIS)
_GET = scope.prepared(_ONE)
_BY_IDS = scope.select(runs).where(runs.c.id.in_(sa.bindparam("run_ids", expanding=True)))
_LOCK = scope.prepared(_ONE.add_columns(NOW.label("now")).with_for_update(of=runs, key_share=True))
_SAVE = scope.prepared(scope.update(runs).where(_THIS))
_BY_REQUEST = scope.select(runs).where(runs.c.request_key == sa.bindparam("key"))
_AT_WORK = scope.select(runs, runs.c.id).where(runs.c.deadline_at.is_not(None)).with_for_update(read=True)
# Questions that arrive together can share a position.
_ORDER = (runs.c.position, runs.c.created_at, runs.c.id)
_NEWEST_FIRST = [column.desc() for column in _ORDER]
_IN_THREAD = runs.c.thread == sa.bindparam("in_thread")
_LAST_POSITION = scope.select(runs, sa.func.max(runs.c.position)).where(_IN_THREAD)
_EARLIER = (
    scope.select(runs)
    .where(
        _IN_THREAD,
        sa.tuple_(*_ORDER) < sa.tuple_(*(sa.bindparam(f"own_{c.name}", type_=c.type) for c in _ORDER)),
    )
    .order_by(*_NEWEST_FIRST)
    .limit(sa.bindparam("most"))
)
_ASKED_EARLIER = _EARLIER.where(runs.c.mandate.is_(None))
_LINKED = (
    scope.select(runs).where(runs.c.root_id.in_(sa.bindparam("roots", expanding=True))).order_by(*_ORDER)
)
_LEFT_TO_A_PERSON = (
    scope.select(runs)
    .where(
        runs.c.thread == sa.bindparam("in_thread"),
        runs.c.stop_reason == StopReason.HUMAN_DECISION_REQUIRED,
        runs.c.mandate.is_(None),
    )
    .order_by(*_NEWEST_FIRST)
    .limit(1)
)
_HAS_ASKED = (
    scope.select(runs, runs.c.id)
    .where(runs.c.thread == sa.bindparam("in_thread"), runs.c.slack_user == sa.bindparam("this_user"))
    .limit(1)
)


def insert(tx: Transaction, run: Run) -> None:
    tx.run(_INSERT, **{name: value for name, value in vars(run).items() if name != "tenant"})


def last_position(tx: Transaction, thread: str) -> int:
    return int(tx.run(_LAST_POSITION, in_thread=thread).scalar() or 0)


def get(tx: Transaction, run_id: str) -> Run:
    return get_later(tx, run_id)()


def get_later(tx: Transaction, run_id: str) -> Later[Run]:
    rows = tx.run(_GET, run_id=run_id)
    return lambda: Run(**_fields(rows))


def by_ids(tx: Transaction, run_ids: Collection[str]) -> dict[str, Run]:
    return {row.id: Run(**row._mapping) for row in tx.run(_BY_IDS, run_ids=list(run_ids))}


def lock(tx: Transaction, run_id: str) -> tuple[Run, int]:
    """The run, locked until commit, and the time."""
    return lock_later(tx, run_id)()


def lock_later(tx: Transaction, run_id: str) -> Later[tuple[Run, int]]:
    rows = tx.run(_LOCK, run_id=run_id)

    def locked() -> tuple[Run, int]:
        fields = _fields(rows)
        now = fields.pop("now")
        return Run(**fields), now

    return locked


def save(tx: Transaction, run: Run) -> None:
    tx.run(_SAVE, run_id=run.id, unsealed=run.finished, **{name: getattr(run, name) for name in _CHANGING})


def by_request_key(tx: Transaction, key: str) -> Run | None:
    row = tx.run(_BY_REQUEST, key=key).first()
    return Run(**row._mapping) if row else None


def count_at_work(tx: Transaction) -> int:
    """The count holds until commit, so a run that ends afterwards is sure to find the caller waiting."""
    tx.lock("admission")
    return len(tx.run(_AT_WORK).all())


def earlier_in_thread(tx: Transaction, run: Run, most: int, *, with_delegates: bool = True) -> list[Run]:
    """Oldest first."""
    if run.thread is None:
        return []
    query = _EARLIER if with_delegates else _ASKED_EARLIER
    own = {f"own_{column.name}": getattr(run, column.name) for column in _ORDER}
    rows = tx.run(query, in_thread=run.thread, most=most, **own).all()
    return [Run(**row._mapping) for row in reversed(rows)]


def linked_to(tx: Transaction, roots: Collection[str]) -> list[Run]:
    """All that were started from these, at any remove. Oldest first."""
    return [Run(**row._mapping) for row in tx.run(_LINKED, roots=list(roots))]


def family(tx: Transaction, run: Run) -> list[Run]:
    """The runs that share its root, as they are stored. Oldest first."""
    return [get(tx, run.root), *linked_to(tx, [run.root])]


def delegates(run: Run, linked: Collection[Run]) -> list[Run]:
    """Those that worked for the run, at any remove."""
    direct = [each for each in linked if each.parent_id == run.id and each.mandate]
    return [found for each in direct for found in (each, *delegates(each, linked))]


def kin(tx: Transaction, run: Run) -> list[Run]:
    """The rest of its family, if it was started from another run."""
    return [each for each in family(tx, run) if each.id != run.id] if run.root_id else []


def last_left_to_a_person(tx: Transaction, thread: str) -> Run | None:
    row = tx.run(_LEFT_TO_A_PERSON, in_thread=thread).first()
    return Run(**row._mapping) if row else None


def has_asked(tx: Transaction, thread: str, slack_user: str) -> bool:
    return tx.run(_HAS_ASKED, in_thread=thread, this_user=slack_user).first() is not None


def page(tx: Transaction, window: Window, *, person: str | None, status: RunStatus | None) -> Page[Run]:
    query = scope.select(runs)
    if person is not None:
        query = query.where(runs.c.person == person)
    if status is not None:
        query = query.where(runs.c.status == status)
    return newest_first(tx, runs, query, window, Run)


def _fields(rows: Rows) -> JsonObject:
    if (row := rows.first()) is None:
        raise NotFound("There is no such run.")
    return dict(zip(row._fields, row, strict=True))
