"""What people, models and tools said. It lies beside the event chain, so it can be erased alone."""

import hashlib
import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.prepared import Later
from sayso.db.scope import Transaction
from sayso.db.tables import contents
from sayso.jsondata import Json
from sayso.models.content_keys import QUESTION, arguments, vouchers, with_defaults


@dataclass(frozen=True)
class Content:
    name: str
    salt: str
    body: str

    @classmethod
    def of(cls, name: str, value: Json) -> "Content":
        return cls(name, secrets.token_hex(16), json.dumps(value, separators=(",", ":")))

    @property
    def digest(self) -> str:
        """Once the salt is erased, even a short value cannot be guessed from this."""
        return hashlib.sha256(f"{self.salt}{self.body}".encode()).hexdigest()


_row = contents.c
_INSERT = scope.prepared(scope.insert(contents))
_BODIES = scope.select(contents, _row.name, _row.body).where(_row.run_id == sa.bindparam("run_id"))
_OF_RUN = scope.prepared(_BODIES)
_ONE = scope.prepared(_BODIES.where(_row.name == sa.bindparam("wanted")))
_NAMED = scope.select(contents, _row.run_id, _row.name, _row.body).where(
    _row.run_id.in_(sa.bindparam("run_ids", expanding=True)),
    _row.name.in_(sa.bindparam("names", expanding=True)),
)


def insert(tx: Transaction, run_id: str, new: Sequence[Content]) -> None:
    tx.run_each(_INSERT, [{"run_id": run_id, **vars(content)} for content in new])


def rename(tx: Transaction, run_id: str, name: str, new_name: str) -> None:
    tx.run(scope.update(contents).where(_row.run_id == run_id, _row.name == name).values(name=new_name))


def erase(tx: Transaction, run_id: str) -> None:
    tx.run(scope.delete(contents).where(_row.run_id == run_id))


def remove(tx: Transaction, run_id: str, name: str) -> None:
    tx.run(scope.delete(contents).where(_row.run_id == run_id, _row.name == name))


def get(tx: Transaction, run_id: str, name: str) -> Json:
    return get_later(tx, run_id, name)()


def get_later(tx: Transaction, run_id: str, name: str) -> Later[Json]:
    rows = tx.run(_ONE, run_id=run_id, wanted=name)
    return lambda: json.loads(row.body) if (row := rows.first()) else None


def judged_arguments(tx: Transaction, calls: Sequence[tuple[str, str]]) -> list[Json]:
    """For each run id and call id, the arguments with their defaults filled in. None once erased."""
    names = [name for _, call_id in calls for name in (with_defaults(call_id), arguments(call_id))]
    stored = named(tx, {run_id for run_id, _ in calls}, names)
    return [
        stored.get((run_id, with_defaults(call_id)), stored.get((run_id, arguments(call_id))))
        for run_id, call_id in calls
    ]


def of_run(tx: Transaction, run_id: str) -> dict[str, Json]:
    return of_run_later(tx, run_id)()


def of_run_later(tx: Transaction, run_id: str) -> Later[dict[str, Json]]:
    rows = tx.run(_OF_RUN, run_id=run_id)
    return lambda: {name: json.loads(body) for name, body in rows}


def evidence(tx: Transaction, run_ids: Collection[str]) -> list[tuple[str, Json]]:
    """These runs' questions and vouchers, by name."""
    wanted = (_row.name == QUESTION) | _row.name.startswith(vouchers(""))
    rows = tx.run(scope.select(contents, _row.name, _row.body).where(_row.run_id.in_(run_ids), wanted))
    return [(row.name, json.loads(row.body)) for row in rows]


def named(tx: Transaction, run_ids: Collection[str], names: Collection[str]) -> dict[tuple[str, str], Json]:
    """By run id and name."""
    if not run_ids:
        return {}
    rows = tx.run(_NAMED, run_ids=list(run_ids), names=list(names))
    return {(row.run_id, row.name): json.loads(row.body) for row in rows}
