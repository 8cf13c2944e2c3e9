"""Questions that wait for their author to say which tenant they are for.

One of the offered tenants keeps the row, so that a single update settles rival clicks.
"""

from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import held_questions
from sayso.db.transaction import Transaction
from sayso.jsondata import Json, JsonObject


@dataclass(frozen=True)
class HeldQuestion:
    id: str
    slack_user: str
    offered: list[str]
    reply_to: JsonObject
    text: str | None
    """None once a run has it."""
    material: Json = None
    """Its forwards and the names of its files, until a run has them."""
    chosen: str | None = None


_row = held_questions.c
_THIS = _row.id == sa.bindparam("this_id")
_GET = scope.select(held_questions, *(column for column in _row if column.name != "tenant")).where(_THIS)


def lock(tx: Transaction, question_id: str) -> HeldQuestion | None:
    """Lock and read a held question. The lock holds until commit, even if there is no such row yet."""
    tx.lock(question_id)
    row = tx.run(_GET, this_id=question_id).first()
    return HeldQuestion(**row._mapping) if row else None


def insert(tx: Transaction, question: HeldQuestion) -> None:
    tx.run(scope.insert(held_questions), **vars(question))


def update(tx: Transaction, question_id: str, **changes: str | None) -> None:
    tx.run(scope.update(held_questions).where(_THIS), this_id=question_id, **changes)


def delete(tx: Transaction, question_id: str) -> None:
    tx.run(scope.delete(held_questions).where(_THIS), this_id=question_id)
