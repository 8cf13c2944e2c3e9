"""Builds a new run, whether a person or another run starts it."""

from decimal import Decimal
from typing import Any

from sayso.config.model import Config
from sayso.config.values import milliseconds
from sayso.db import run_store
from sayso.db.transaction import Transaction
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.models import content_keys
from sayso.models.event import EventType
from sayso.models.run import MICROS_PER_USD, Run
from sayso.models.run_state import RunState
from sayso.models.states import Link
from sayso_orchestrator.runs.progress import put_progress
from sayso_orchestrator.runs.routing import Route


def new_run(config: Config, route: Route, **asked: Any) -> Run:
    """With the route's whole budget."""
    return Run(
        planner_kind=route.kind,
        planner=route.name,
        config_version=config.fingerprint,
        max_steps=route.budget.max_steps,
        max_repeats=route.budget.max_repeats,
        max_cost=int((route.budget.max_cost or Decimal(0)) * MICROS_PER_USD),
        time_left=milliseconds(route.budget.deadline),
        **asked,
    )


def successor_of(state: RunState, config: Config, route: Route, link: Link) -> Run:
    """For the same asker, in the same place."""
    parent = state.run
    same = ("tenant", "person", "thread", "reply_to", "slack_user", "private", "request_digest", "storage")
    run = new_run(
        config,
        route,
        id=new_id("run"),
        request_key=None,
        created_at=state.now,
        position=parent.position + parent.last_seq,
        **{name: getattr(parent, name) for name in same},
    )
    link_to(parent, run, link)
    return run


def link_to(parent: Run, run: Run, link: Link) -> None:
    run.root_id, run.parent_id, run.link = parent.root, parent.id, link


def new_state(config: Config, run: Run, text: str, arguments: JsonObject) -> RunState:
    """Return a new run's state, with its question and its first event."""
    state = RunState(run, run.created_at)
    state.record(
        EventType.RUN_STARTED,
        person=run.person,
        planner=run.planner,
        planner_kind=run.planner_kind,
        config=config.fingerprint,
        parent=run.parent_id,
        link=run.link,
        question_digest=state.keep(
            content_keys.QUESTION, content_keys.QuestionContent(text=text, arguments=arguments)
        ),
    )
    return state


def store_run(tx: Transaction, config: Config, state: RunState) -> None:
    """Store a new run, its first step, and the message that shows its progress."""
    run_store.insert(tx, state)
    put_progress(tx, config, state.run)
