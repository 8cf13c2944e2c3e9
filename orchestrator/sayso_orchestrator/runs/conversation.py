"""Reads the questions and answers around a run in its thread, as far as the reader may see them."""

from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import Transaction, tables
from sayso.models import Actor, Run
from sayso_orchestrator.runs.search import visible_to

MOST_EITHER_SIDE = 20
_run = tables.runs.c
_ORDER = (_run.position, _run.created_at, _run.id)


@dataclass(frozen=True)
class Conversation:
    turns: list[Run]
    """Oldest first. The run that was asked for is one of them."""
    earlier_id: str | None = None
    """The run before the first turn, if the thread is longer than what is shown."""
    later_id: str | None = None


def conversation_around(tx: Transaction, reader: Actor, run: Run) -> Conversation:
    """Return the runs before and after this one in its thread that the reader may see.

    A run that works for another stands alone, as its answer went to that run and not to the asker.
    """
    if run.thread is None or run.mandate:
        return Conversation([run])
    asked = visible_to(reader).where(_run.thread == run.thread, _run.mandate.is_(None))
    asked = asked.limit(MOST_EITHER_SIDE + 1)
    place = sa.tuple_(*(sa.literal(getattr(run, column.name), column.type) for column in _ORDER))

    def nearest(query: sa.Select[*tuple[object, ...]]) -> tuple[list[Run], str | None]:
        found = [Run(**row._mapping) for row in tx.run(query)]
        return found[:MOST_EITHER_SIDE], found[-1].id if len(found) > MOST_EITHER_SIDE else None

    before, earlier_id = nearest(asked.where(sa.tuple_(*_ORDER) < place).order_by(*map(sa.desc, _ORDER)))
    after, later_id = nearest(asked.where(sa.tuple_(*_ORDER) > place).order_by(*_ORDER))
    return Conversation([*reversed(before), run, *after], earlier_id, later_id)
