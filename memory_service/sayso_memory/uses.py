"""Which runs saw or produced a fact. Erasure follows these rows, so none may be missing."""

from collections.abc import Collection

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import runs
from sayso.db.transaction import Transaction
from sayso.errors import Conflict, NotNow
from sayso_memory import store
from sayso_memory.models import Ending
from sayso_memory.tables import fact_uses, facts

_IDS = sa.bindparam("ids", type_=sa.Text, expanding=True)
# Only erasure locks a fact strongly enough to be skipped here, and it waits for whoever was first.
_STILL_THERE = (
    scope.select(facts, facts.c.id)
    .where(facts.c.id.in_(_IDS), sa.func.coalesce(facts.c.ending, "") != Ending.ERASING.value)
    .with_for_update(read=True, key_share=True, skip_locked=True)
)
_ERASED = scope.select(runs, runs.c.id).where(runs.c.id.in_(_IDS), runs.c.erased_at.is_not(None))
_ABOUT_TO_BE = (
    scope.select(fact_uses, fact_uses.c.id)
    .join(facts, facts.c.id == fact_uses.c.fact_id)
    .where(fact_uses.c.id.in_(_IDS), facts.c.ending == Ending.ERASING.value)
)


class FactErased(Conflict, NotNow):
    """What was read from memory has been erased since, and must not be stored again."""


def record_use(tx: Transaction, run_id: str, fact_ids: Collection[str]) -> None:
    """Call it in the transaction that stores what the run saw, or in an earlier one.

    Raises `FactErased` if one has been erased since it was read. Search again, and store none of it.
    """
    if wanted := set(fact_ids):
        if len(tx.run(_STILL_THERE, ids=list(wanted)).all()) < len(wanted):
            raise FactErased("A fact was erased while it was being read.")
        insert(tx, {(run_id, fact_id) for fact_id in wanted}, tx.now())


def insert(tx: Transaction, runs_and_facts: Collection[tuple[str, str]], now: int) -> None:
    rows = [{"id": run_id, "fact_id": fact_id, "created_at": now} for run_id, fact_id in runs_and_facts]
    store.insert_rows(tx, "fact_uses", rows, "ON CONFLICT DO NOTHING")


def require_unerased(tx: Transaction, run_ids: Collection[str]) -> None:
    if run_ids and any(tx.run(query, ids=list(run_ids)).first() for query in (_ERASED, _ABOUT_TO_BE)):
        raise FactErased("The run saw a fact that has been erased, so it may write none.")
