"""The SQL that loads and writes a run's state, for `run_store` alone. Each batch is built once."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa

from sayso.db import jobs, scope, storage
from sayso.db.batch import Batch, Results, insert_json, json_rows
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

CHANGING = (
    *("status", "stop_reason", "config_version", "mandate", "untrusted", "secret", "private"),
    *("steps", "cost", "model_calls", "lent_steps", "lent_cost", "time_left", "deadline_at"),
    *("working_calls", "waiting_calls", "last_seq", "last_hash", "finished_at", "erased_at", "unsealed"),
    "version",
)
"""The columns of `runs` that a transition may change."""
_AS_TEXT = ("status", "stop_reason", "reply_to", "mandate")

Guard = Literal["new", "leased", "held", "locked"]

_run, _call, _content = runs.c, calls.c, contents.c
_RUN_ID = sa.bindparam("this_run", type_=sa.Text)
_SINCE = sa.bindparam("since", type_=sa.Integer)
_VERSION = sa.bindparam("new_version", type_=sa.Integer)
_ON_TIME = sa.func.abs(NOW - sa.bindparam("estimated_now", type_=sa.BigInteger)) < _CLOCK_TOLERANCE_MS
_RUN_OF_CALL = (
    scope.select(calls, _call.run_id).where(_call.id == sa.bindparam("this_subject")).correlate(None)
)
_SWITCHED_OFF = scope.select(standings, standings.c.agent).where(
    standings.c.agent == sa.bindparam("this_planner"), standings.c.switched_at.is_not(None)
)

_RUN = scope.select(runs).add_columns(NOW.label("now")).where(_run.id == _RUN_ID)
LOCK = _RUN.with_for_update(of=runs, key_share=True)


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
    is_open_write = _call.write_key.is_not(None) & _call.closed_at.is_(None)
    own_contents = _content.run_id == run_id, allowed
    return {
        # The order keeps PostgreSQL to the right index, also before it has any statistics.
        "calls": scope.select(calls)
        .where(_call.run_id == run_id, (_call.version > _SINCE) | is_open_write, allowed)
        .order_by(_call.step, _call.position),
        "contents": scope.select(contents, _content.name, _content.salt, _content.body).where(
            *own_contents, _content.version > _SINCE
        ),
        "stored": scope.select(contents, sa.func.count().label("contents")).where(*own_contents),
    }


@cache
def load() -> Batch:
    return Batch(_RUN, lambda _, allowed: _rows_of(_RUN_ID, allowed))


@cache
def claim(task: Task) -> Batch:
    """Lease a job and refill its queue's window. For a step or a call, load its run as well."""

    def parts(_dialect: str, allowed: sa.ColumnElement[bool]) -> dict[str, Any]:
        refill = {"published": jobs.REFILL_AFTER_CLAIM.where(allowed)}
        if not task.needs_run:
            return refill
        named = sa.bindparam("this_subject") if task is Task.STEP else _RUN_OF_CALL.scalar_subquery()
        run_id = sa.func.coalesce(_RUN_ID, named)
        run = scope.select(runs).where(_run.id == run_id, allowed)
        return {**refill, "run": run, **_rows_of(run_id, allowed), **_CONTROLS}

    return Batch(jobs.CLAIM, parts)


_ALWAYS = scope.mark(sa.select(NOW.label("now")))
_GUARDS: dict[Guard, Any] = {
    # The time is right, and the new run's agent is not switched off.
    "new": _ALWAYS.where(_ON_TIME, ~_SWITCHED_OFF.exists()),
    # The time is right, the run's version is unchanged, and the job is still held.
    "leased": scope.select(runs, _run.id)
    .join(work, (work.c.tenant == _run.tenant) & jobs.HELD & ~work.c.again)
    .where(_run.id == _RUN_ID, _run.version == _VERSION - 1, _ON_TIME)
    .with_for_update(of=[runs, work], key_share=True),
    # With these two, the caller has the run's lock.
    "held": scope.select(work, work.c.holder).where(jobs.HELD).with_for_update(key_share=True),
    "locked": _ALWAYS,
}


@cache
def write(guard: Guard, *kinds: str) -> Batch:
    """Write a run's row, and the given kinds of pending rows, each from the parameter `new_KIND`."""

    def parts(dialect: str, allowed: sa.ColumnElement[bool]) -> dict[str, Any]:
        return {kind: _WRITERS[kind](dialect, allowed) for kind in kinds} | _CONTROLS

    return Batch(_GUARDS[guard], parts)


def _insert_run(dialect: str, allowed: sa.ColumnElement[bool]) -> Any:
    given = json_rows(dialect, "new_start", {column.name: column.type for column in runs.c}).c
    last = scope.select(runs, sa.func.max(_run.position)).where(_run.thread == given.thread)
    values: dict[str, Any] = {name: value for name, value in given.items() if name != "tenant"}
    values["position"] = sa.func.coalesce(last.correlate_except(runs).scalar_subquery() + 1, given.position)
    values["storage"] = sa.func.coalesce(given.storage, storage.NAME[dialect])
    return scope.insert_from(dialect, runs, values, allowed)


def _update_run(_dialect: str, allowed: sa.ColumnElement[bool]) -> Any:
    kinds = {name: sa.Text() if name in _AS_TEXT else _run[name].type for name in CHANGING}
    values = {name: sa.bindparam(f"new_{name}", type_=kind) for name, kind in kinds.items()}
    return scope.update(runs).where(_run.id == _RUN_ID, allowed).values(values | {"version": _VERSION})


def _insert_events(dialect: str, allowed: sa.ColumnElement[bool]) -> Any:
    names = ("seq", "type", "at", "data", "hash")
    given = json_rows(dialect, "new_events", {name: events.c[name].type for name in names}).c
    return scope.insert_from(dialect, events, {"run_id": _RUN_ID, **dict(given.items())}, allowed)


def _delete_contents(dialect: str, allowed: sa.ColumnElement[bool]) -> Any:
    names = json_rows(dialect, "new_deletions", {"name": sa.Text()}).select()
    return scope.delete(contents).where(_content.run_id == _RUN_ID, _content.name.in_(names), allowed)


def _add_spend(dialect: str, allowed: sa.ColumnElement[bool]) -> Any:
    given = json_rows(dialect, "new_spend", {"day": sa.Integer(), "cost": sa.BigInteger()}).c
    insert = scope.insert_from(dialect, spend, dict(given.items()), allowed)
    total = {"cost": spend.c.cost + insert.excluded.cost}
    return insert.on_conflict_do_update(index_elements=list(spend.primary_key), set_=total)


_IS_STEP = (work.c.task == Task.STEP.value) & (work.c.subject == _RUN_ID)
_OWNED = {"run_id": _RUN_ID, "version": _VERSION}
_WRITERS: dict[str, Any] = {
    "start": _insert_run,
    "run": _update_run,
    "events": _insert_events,
    "calls": lambda dialect, allowed: insert_json(dialect, calls, "new_calls", allowed, **_OWNED),
    "contents": lambda dialect, allowed: insert_json(dialect, contents, "new_contents", allowed, **_OWNED),
    "deletions": _delete_contents,
    "spend": _add_spend,
    "done": lambda _, allowed: scope.delete(work).where(jobs.HELD, allowed),
    "step_done": lambda _, allowed: scope.delete(work).where(_IS_STEP, allowed),
    "jobs": lambda dialect, allowed: jobs.write_json(dialect, "new_jobs", allowed, replace=True),
    "scheduled": lambda dialect, allowed: jobs.write_json(dialect, "new_scheduled", allowed, replace=False),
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
