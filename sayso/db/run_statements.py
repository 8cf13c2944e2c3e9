"""The SQL that loads and writes a run's state, for `run_store` alone. Each batch is built once."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import sqlalchemy as sa

from sayso.db import jobs, scope, storage
from sayso.db.batch import Batch, Passed, Results, json_rows
from sayso.db.pins import VERSION
from sayso.db.tables import (
    NOW,
    calls,
    contents,
    events,
    pauses,
    pins,
    runs,
    source_health,
    spend,
    standings,
    work,
)
from sayso.jsondata import JsonObject, compact
from sayso.models import Call, CallStatus, Link, Run, RunStatus, StopReason, Task

# An event's hash needs its time beforehand, so that is an estimate. A commit refuses one that is further out.
_CLOCK_TOLERANCE_MS = 2000

_CHANGING = (
    *("status", "stop_reason", "config_version", "mandate", "untrusted", "secret", "private", "thread"),
    *("steps", "cost", "model_calls", "lent_steps", "lent_cost", "time_left", "deadline_at"),
    *("working_calls", "waiting_calls", "last_seq", "last_hash", "finished_at", "erased_at", "unsealed"),
    "version",
)
"""The columns of `runs` that a transition may change."""
_AS_TEXT = ("status", "stop_reason", "reply_to", "mandate")

_LEASE = ("task", "subject", "holder")

Guard = Literal["new", "leased", "held", "locked"]

_run, _call, _content = runs.c, calls.c, contents.c
_RUN_ID = sa.bindparam("this_run", type_=sa.Text)
_SINCE = sa.bindparam("since", type_=sa.Integer)
_RUN_OF_CALL = (
    scope.select(calls, _call.run_id).where(_call.id == sa.bindparam("this_subject")).correlate(None)
)

_RUN = scope.select(runs).add_columns(NOW.label("now")).where(_run.id == _RUN_ID)
_VERSION = _RUN.with_only_columns(_run.version, NOW.label("now"))
LOCK = Batch(lambda _: _VERSION.with_for_update(of=runs, key_share=True))


@dataclass(frozen=True)
class Controls:
    """What operators and failing sources have done to a tenant, as of a claim or a commit."""

    paused: frozenset[str]
    """The paused tools. The empty name stands for the whole tenant."""
    pins_version: int
    failures: dict[str, tuple[int, int]]
    """By source: the calls in a row that it did not answer, and the time of the last."""

    @classmethod
    def read(cls, results: Results) -> "Controls":
        failures = {row["source"]: (row["failures"], row["failed_at"]) for row in results["failing"]}
        paused = frozenset(row["tool"] for row in results["paused"])
        return cls(paused, results["clock"][0]["pins_version"], failures)


_CONTROLS = {
    "clock": scope.select(pins, NOW.label("now"), VERSION.label("pins_version")),
    "paused": scope.select(pauses, pauses.c.tool),
    "failing": scope.select(source_health),
}


def _rows_of(run_id: Any, allowed: sa.ColumnElement[bool]) -> dict[str, Any]:
    """Select the rows written after the version `since`, and the count that shows a deletion."""
    # Another run's transaction can take the key from an open write without raising this run's version.
    lacks_its_key = _call.write_key.is_not(None) & _call.closed_at.is_(None) & ~_call.holds_key
    own_contents = _content.run_id == run_id, allowed
    return {
        # The order keeps PostgreSQL to the right index, also before it has any statistics.
        "calls": scope.select(calls)
        .where(_call.run_id == run_id, (_call.version > _SINCE) | lacks_its_key, allowed)
        .order_by(_call.step, _call.position),
        "contents": scope.select(contents, _content.name, _content.salt, _content.body).where(
            *own_contents, _content.version > _SINCE
        ),
        "stored": scope.select(contents, sa.func.count().label("contents")).where(*own_contents),
    }


@cache
def load() -> Batch:
    return Batch(lambda _: _RUN, lambda _, passed: _rows_of(_RUN_ID, passed.exists()))


@cache
def claim(task: Task) -> Batch:
    """Lease a job and refill its queue's window. For a step or a call, load its run as well."""

    def parts(_dialect: str, passed: Passed) -> dict[str, Any]:
        allowed = passed.exists()
        refill = {"published": jobs.REFILL_AFTER_CLAIM.where(allowed)}
        if not task.needs_run:
            return refill
        named = sa.bindparam("this_subject") if task is Task.STEP else _RUN_OF_CALL.scalar_subquery()
        run_id = sa.func.coalesce(_RUN_ID, named)
        run = scope.select(runs).where(_run.id == run_id, allowed)
        return {**refill, "run": run, **_rows_of(run_id, allowed), **_CONTROLS}

    return Batch(lambda _: jobs.CLAIM, parts)


@cache
def write(guard: Guard, kinds: frozenset[str]) -> Batch:
    """Write the pending rows of one run or several, each kind from the parameter `new_KIND`.

    Every row names its `run_id`, and is written only if that run's row in `new_guards` passes the guard.
    """

    def parts(dialect: str, passed: Passed) -> dict[str, Any]:
        return {kind: build(dialect, passed) for kind, build in _WRITERS.items() if kind in kinds} | _CONTROLS

    return Batch(partial(_guard, guard), parts)


def _guard(guard: Guard, dialect: str) -> Any:
    texts = dict.fromkeys(("planner", "task", "subject", "holder"), sa.Text())
    given = _given(dialect, "guards", **texts, version=sa.Integer(), now=sa.BigInteger())
    is_on_time = sa.func.abs(NOW - given.now) < _CLOCK_TOLERANCE_MS
    is_switched_off = (standings.c.agent == given.planner) & standings.c.switched_at.is_not(None)
    held = scope.select(work, work.c.holder).where(*(work.c[name] == given[name] for name in _LEASE))
    unchanged = held.join(runs, (_run.tenant == work.c.tenant) & (_run.id == given.run_id)).where(
        _run.version == given.version, ~work.c.again
    )
    conditions: dict[Guard, list[Any]] = {
        "new": [is_on_time, ~scope.select(standings).where(is_switched_off).exists()],
        # A run that someone else has locked fails the guard, and so holds up none of its group.
        "leased": [is_on_time, unchanged.with_for_update(key_share=True, skip_locked=True).exists()],
        # With these two, the caller has the run's lock.
        "held": [held.with_for_update(key_share=True).exists()],
        "locked": [],
    }
    return scope.mark(sa.select(given.run_id).where(*conditions[guard]))


def _given(dialect: str, kind: str, **columns: Any) -> Any:
    return json_rows(dialect, f"new_{kind}", {"run_id": sa.Text(), **columns}).c


def _insert(table: sa.Table, kind: str, dialect: str, passed: Passed) -> Any:
    """Insert rows. A run, a call or a content that exists is changed instead."""
    types = {
        column.name: column.type for column in table.c if not column.computed and column.name != "tenant"
    }
    given = _given(dialect, kind, **types)
    values = {name: given[name] for name in types}
    if kind == "start":
        last = scope.select(runs, sa.func.max(_run.position)).where(_run.thread == given.thread)
        values["position"] = sa.func.coalesce(
            last.correlate_except(runs).scalar_subquery() + 1, given.position
        )
        values["storage"] = sa.func.coalesce(given.storage, storage.NAME[dialect])
    insert = scope.insert_from(dialect, table, values, given.run_id.in_(passed))
    if kind in ("start", "events"):
        return insert
    changing = _CHANGING if table is runs else [name for name in types if not table.c[name].primary_key]
    changes = {name: insert.excluded[name] for name in changing}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)


def _delete(table: sa.Table, kind: str, dialect: str, passed: Passed) -> Any:
    key = list(table.primary_key)
    given = _given(dialect, kind, **{column.name: column.type for column in key})
    # With the first condition and DISTINCT, PostgreSQL expects one row, and looks each up by its key.
    keys = sa.select(*(given[column.name] for column in key))
    keys = keys.where(given.tenant == scope.TENANT, given.run_id.in_(passed)).distinct()
    return scope.delete(table).where(sa.tuple_(*key).in_(keys))


def _add_spend(dialect: str, passed: Passed) -> Any:
    given = _given(dialect, "spend", day=sa.Integer(), cost=sa.BigInteger())
    sums = sa.select(given.day, sa.func.sum(given.cost).label("cost")).where(given.run_id.in_(passed))
    writer = sa.func.pg_backend_pid() if dialect == "postgresql" else sa.literal_column("0")
    values = {**dict(sums.group_by(given.day).subquery().c.items()), "writer": writer}
    insert = scope.insert_from(dialect, spend, values, sa.true())
    total = {"cost": spend.c.cost + insert.excluded.cost}
    return insert.on_conflict_do_update(index_elements=list(spend.primary_key), set_=total)


_WRITERS: dict[str, Callable[[str, Passed], Any]] = {
    "start": partial(_insert, runs, "start"),
    "run": partial(_insert, runs, "run"),
    "events": partial(_insert, events, "events"),
    "calls": partial(_insert, calls, "calls"),
    "contents": partial(_insert, contents, "contents"),
    "deletions": partial(_delete, contents, "deletions"),
    "spend": _add_spend,
    "jobs": partial(jobs.write_json, "new_jobs", replace=True),
    "scheduled": partial(jobs.write_json, "new_scheduled", replace=False),
    "ended": partial(_delete, work, "ended"),
}


def run_to_row(run: Run) -> JsonObject:
    given = {name: value for name in _AS_TEXT if (value := getattr(run, name))}
    return vars(run) | {
        name: str(value) if isinstance(value, str) else compact(value) for name, value in given.items()
    }


def run_from_row(row: JsonObject) -> Run:
    run = Run(**{name: value for name, value in row.items() if name != "now"})
    run.status = RunStatus(run.status)
    run.link = run.link and Link(run.link)
    run.stop_reason = run.stop_reason and StopReason(run.stop_reason)
    for name in ("reply_to", "mandate"):
        if isinstance(row[name], str):
            setattr(run, name, json.loads(row[name]))
    return run


def call_from_row(row: JsonObject) -> Call:
    fields: JsonObject = {**row, "status": CallStatus(row["status"])}
    return Call(**fields)
