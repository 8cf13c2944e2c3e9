"""Follows a fact into the runs that hold it, and erases their content.

A model's history cannot be edited, and may paraphrase. So all of a run's content goes, and with it
that of the runs which were given its answer or one of its results.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager

import sqlalchemy as sa

from sayso.audit.retention import erase_content
from sayso.config.model import Config
from sayso.db import calls, run_store, runs, scope, tables
from sayso.db.transaction import Transaction
from sayso.messages import translator_for
from sayso.models.run import Run
from sayso.models.run_state import RunState
from sayso.models.states import CallStatus
from sayso.runtime import Runtime
from sayso_memory import store

StopRun = Callable[[Transaction, RunState, Config], None]
"""Cancels an unfinished run. The orchestrator supplies it."""

# A run's `erased_at` is read before its commit, so a question just after it may still have seen the answer.
_COMMIT_MS = 2000
_run, _call = tables.runs.c, tables.calls.c
_LATER_IN_THREAD = scope.select(tables.runs, _run.id).where(
    _run.thread == sa.bindparam("in_thread"),
    sa.tuple_(_run.position, _run.created_at)
    >= sa.tuple_(sa.bindparam("place"), sa.bindparam("since", type_=sa.BigInteger)),
    _run.planner_kind != "workflow",
)
_LATER_UNTIL = _LATER_IN_THREAD.where(_run.created_at <= sa.bindparam("until"))
_REPLAYING = scope.select(tables.calls, _call.run_id).where(
    _call.leader_id.in_(sa.bindparam("call_ids", expanding=True)), _call.status == CallStatus.REPLAYED
)


def users_of(tx: Transaction, fact_ids: Collection[str]) -> set[str]:
    sql = f"""SELECT fact_uses.id FROM {store.keyed(tx.dialect, "fact_uses", "fact_id")}
        WHERE tenant = :scope_tenant"""
    return set(tx.run(scope.by_hand(sql), keys=store.listed(fact_ids)).scalars())


def reached_from(
    reading: Callable[[], AbstractContextManager[Transaction]], run_ids: Collection[str]
) -> Iterator[Run]:
    """These runs and their heirs. A run's heirs are looked up only after the caller has dealt with it."""
    pending, seen = sorted(run_ids, reverse=True), set(run_ids)
    while pending:
        with reading() as tx:
            run = runs.get(tx, pending.pop())
        yield run
        with reading() as tx:
            heirs = _heirs(tx, run) - seen
        pending += heirs
        seen |= heirs


def erase_run(runtime: Runtime, tenant_id: str, run_id: str, stop_run: StopRun) -> None:
    """It stops in the same commit, so no step or result that is on its way can bring the value back."""
    config = runtime.config
    with runtime.ledger.write(tenant_id) as tx, run_store.locked(tx, run_id) as state:
        if state.run.erased_at is not None:
            return
        if not state.run.finished:
            stop_run(tx, state, config)
        erase_content(tx, state, translator_for(config, tenant_id)("erased"), reason="fact")


def _heirs(tx: Transaction, run: Run) -> set[str]:
    writes = [call.id for call in calls.of_runs(tx, [run.id]) if call.write_key]
    heirs = set(tx.run(_REPLAYING, call_ids=writes).scalars()) if writes else set()
    heirs.update(each.id for each in runs.family(tx, run))
    if run.thread is not None:
        after = {"in_thread": run.thread, "place": run.position, "since": run.created_at}
        if run.erased_at is None:
            heirs.update(tx.run(_LATER_IN_THREAD, **after).scalars())
        else:
            heirs.update(tx.run(_LATER_UNTIL, **after, until=run.erased_at + _COMMIT_MS).scalars())
    return heirs
