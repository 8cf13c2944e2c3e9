"""Finds out whether a question can be stored now, and says so in time even if the database is frozen."""

import asyncio
import secrets
import threading
from concurrent.futures import Future
from datetime import timedelta

import sqlalchemy as sa
import structlog

from sayso.config.planners import WorkflowBudget
from sayso.db import schema, scope, tables
from sayso.db.engine import cause
from sayso.errors import SetupError
from sayso.runtime import Runtime
from sayso.times import on_own_thread
from sayso_orchestrator.runs.creation import Route, new_run, new_state, store_run

log = structlog.get_logger()

_PATIENCE_SECONDS = 4
_NO_TENANT = "*"  # no tenant can have this name
_ROUTE = Route("workflow", "readiness", WorkflowBudget.model_construct(max_steps=1, deadline=timedelta(0)))
_DELETIONS = [scope.delete(table) for table in (tables.work, tables.events, tables.contents, tables.runs)]
# More than a page of PostgreSQL's, which would compress a text with a pattern into next to nothing.
_RANDOM_BYTES = 8192


class Readiness:
    """Its callers need no token, so those that come together share one trial, and one connection."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._starting = threading.Lock()
        self._trial: Future[None] | None = None

    async def require(self) -> None:
        """Raise `SetupError` unless a question can be stored. Any thread's event loop may call it."""
        try:
            await asyncio.wait_for(asyncio.wrap_future(self._current_trial()), _PATIENCE_SECONDS)
        except TimeoutError:
            reason = f"no answer in {_PATIENCE_SECONDS} s"
        except sa.exc.SQLAlchemyError as error:
            reason = cause(error)
        else:
            return
        log.warning("a question cannot be stored", cause=reason)
        raise SetupError("The database cannot store a question. Sayso's log has the cause.")

    def _current_trial(self) -> Future[None]:
        with self._starting:
            if self._trial is None or self._trial.done():
                # Not a pool's thread: a frozen database holds all of those, and the exit would wait for it.
                self._trial = on_own_thread(lambda: _store_and_delete(self._runtime), "readiness")
            return self._trial


def _store_and_delete(runtime: Runtime) -> None:
    """Store a long question and delete it, in one commit.

    A rollback need not reach the disk, and overwriting a row needs no room on it.
    """
    config = runtime.config
    text = secrets.token_urlsafe(_RANDOM_BYTES).ljust(config.limits.question_bytes)
    schema.require_current(runtime.ledger.engine)
    with runtime.ledger.write(_NO_TENANT) as tx:
        run = new_run(config, _ROUTE, tenant=_NO_TENANT, person="", request_digest="", created_at=tx.now())
        store_run(tx, config, new_state(config, run, text, {}))
        for deletion in _DELETIONS:
            tx.run(deletion)
