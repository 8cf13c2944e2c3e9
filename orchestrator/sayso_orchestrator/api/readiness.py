"""Finds out whether a question can be stored, by storing one."""

import secrets
import threading
from datetime import timedelta

import sqlalchemy as sa
import structlog

from sayso.config.planners import WorkflowBudget
from sayso.db import schema, scope, tables
from sayso.db.engine import cause
from sayso.errors import SetupError
from sayso.keys import new_id
from sayso.runtime import Runtime
from sayso_orchestrator.runs.creation import Route, new_run, new_state, store_run

log = structlog.get_logger()

_NO_TENANT = "*"  # no tenant can have this name
_ROUTE = Route("workflow", "readiness", WorkflowBudget.model_construct(max_steps=1, deadline=timedelta(0)))
_DELETIONS = [scope.delete(table) for table in (tables.work, tables.events, tables.contents, tables.runs)]
# More than a page of PostgreSQL's, which would compress a text with a pattern into next to nothing.
_RANDOM_BYTES = 8192
# The route takes no token, so its callers together get one connection.
_one_at_a_time = threading.Lock()


def require_ready(runtime: Runtime) -> None:
    """Store a long question and delete it, in one commit. Raises `SetupError` if that fails.

    A rollback need not reach the disk, and overwriting a row needs no room on it.
    """
    config = runtime.config
    text = secrets.token_urlsafe(_RANDOM_BYTES).ljust(config.limits.question_bytes)
    asked = dict.fromkeys(("thread", "reply_to", "request_key"))
    try:
        with _one_at_a_time:
            schema.require_current(runtime.ledger.engine)
            with runtime.ledger.write(_NO_TENANT) as tx:
                run = new_run(
                    config,
                    _ROUTE,
                    id=new_id("run"),
                    tenant=_NO_TENANT,
                    person="",
                    request_digest="",
                    created_at=tx.now(),
                    **asked,
                )
                store_run(tx, config, new_state(config, run, text, {}))
                for deletion in _DELETIONS:
                    tx.run(deletion)
    except sa.exc.SQLAlchemyError as error:
        log.warning("a question cannot be stored", cause=cause(error))
        raise SetupError("The database cannot store a question. Sayso's log has the cause.") from None
