"""Stores a new run together with its first step, whether a person or another run starts it."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from sayso.config.model import Config
from sayso.config.values import milliseconds
from sayso.db import jobs, runs
from sayso.db.change import RunChange
from sayso.db.scope import Transaction
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.models import content_keys
from sayso.models.event import EventType
from sayso.models.job import Task
from sayso.models.run import MICROS_PER_USD, Run
from sayso.models.states import Link
from sayso_orchestrator.runs.progress import put_progress
from sayso_orchestrator.runs.routing import Route


def new_run(config: Config, route: Route, **asked: Any) -> Run:
    """With the route's whole budget."""
    return Run(
        id=new_id("run"),
        planner_kind=route.kind,
        planner=route.name,
        config_version=config.fingerprint,
        max_steps=route.budget.max_steps,
        max_repeats=route.budget.max_repeats,
        max_cost=int((route.budget.max_cost or Decimal(0)) * MICROS_PER_USD),
        time_left=milliseconds(route.budget.deadline),
        **asked,
    )


def successor_of(change: RunChange, config: Config, route: Route, link: Link) -> Run:
    """For the same asker, in the same place."""
    parent = change.run
    same = ("tenant", "person", "thread", "reply_to", "slack_user", "private", "request_digest", "storage")
    run = new_run(
        config,
        route,
        request_key=None,
        created_at=change.now,
        position=parent.position + parent.last_seq,
        **{name: getattr(parent, name) for name in same},
    )
    link_to(parent, run, link)
    return run


def link_to(parent: Run, run: Run, link: Link) -> None:
    run.root_id, run.parent_id, run.link = parent.root, parent.id, link


@contextmanager
def opening(
    tx: Transaction, config: Config, run: Run, text: str, arguments: JsonObject
) -> Iterator[RunChange]:
    """Yields the run's first change, for whatever else it begins with."""
    if run.thread is not None:
        run.position = runs.last_position(tx, run.thread) + 1
    runs.insert(tx, run)
    change = RunChange(tx, run, run.created_at)
    change.record(
        EventType.RUN_STARTED,
        person=run.person,
        planner=run.planner,
        planner_kind=run.planner_kind,
        config=config.fingerprint,
        parent=run.parent_id,
        link=run.link,
        question_digest=change.keep(content_keys.QUESTION, {"text": text, "arguments": arguments}),
    )
    yield change
    change.store()
    put_progress(tx, config, run)
    # One that another run started is work under way, and goes ahead of new questions.
    jobs.schedule(tx, Task.STEP, run.id, new_run=run.link in (None, Link.REPLY))
