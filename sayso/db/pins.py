"""Tool contracts, pinned on first sight.

Tool workers store them, so step workers need no way to reach a source. What a source offers later
is kept beside the pin, and the tool is withheld until an operator accepts it.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from sayso.config.builtins import BUILT_INS
from sayso.config.model import Tenant
from sayso.db import scope
from sayso.db.actions import ActionType, record
from sayso.db.batch import Batch, only_row
from sayso.db.ledger import Ledger
from sayso.db.tables import NOW, pins
from sayso.db.transaction import Transaction
from sayso.models import ANY_ARGUMENTS, Contract


@dataclass(frozen=True)
class Pin:
    contract: Contract | None
    offered: Contract | None
    """What the source offers instead. While this is set, the tool is withheld."""
    problem: str | None
    """Why the source could not describe the tool when it was last asked."""
    checked_at: int | None
    """None when a tool worker has started since."""

    @property
    def usable(self) -> Contract | None:
        """The pinned contract, unless the tool is withheld."""
        return None if self.offered else self.contract


_ByOrigin = dict[tuple[str, str], Pin]
_row = pins.c
_NEXT_VERSION = {"version": _row.version + 1}
VERSION = sa.func.coalesce(sa.func.sum(_row.version), 0)
"""Rises whenever one of the tenant's pins is added or changed."""
_VERSION = Batch(lambda _: scope.select(pins, VERSION.label("version")))
_KEY = ("source", "name")
_CONTRACT = sa.bindparam("new_contract", type_=_row.contract.type)
_DIGEST = sa.bindparam("new_digest", type_=sa.Text)
_CHANGED = _row.digest != _DIGEST
_OBSERVE = scope.Upsert(
    pins,
    _KEY,
    new={"contract": _CONTRACT, "digest": _DIGEST, "checked_at": NOW},
    existing={
        # Under the same digest, only the titles can differ.
        "contract": sa.case((_CHANGED, _row.contract), else_=_CONTRACT),
        "digest": sa.func.coalesce(_row.digest, _DIGEST),
        "offered": sa.case((_CHANGED, _CONTRACT), else_=None),
        "offered_digest": sa.case((_CHANGED, _DIGEST), else_=None),
        "problem": None,
        "checked_at": NOW,
        **_NEXT_VERSION,
    },
)
_NOTE = {"problem": sa.bindparam("new_problem", type_=sa.Text), "checked_at": NOW}
_NOTE_PROBLEM = scope.Upsert(pins, _KEY, new=_NOTE, existing={**_NOTE, **_NEXT_VERSION})
_PINS = scope.select(
    pins,
    *(_row.source, _row.name, _row.version),
    *(sa.type_coerce(column, sa.Text) for column in (_row.contract, _row.offered)),
    *(_row.problem, _row.checked_at),
)
_known: WeakKeyDictionary[Ledger, dict[str, tuple[int, _ByOrigin]]] = WeakKeyDictionary()


def awaited(source: str) -> str:
    """What work waits for while this source is being described."""
    return f"source:{source}"


def of_tools(tx: Transaction, tenant: Tenant, tools: Collection[str]) -> dict[str, Pin]:
    """Return pins by the tenant's name for each tool. One that no worker has looked at yet is left out."""
    return _pick(_read(tx)[1], tenant, tools)


def version(ledger: Ledger, tenant_id: str) -> int:
    return int(only_row(ledger.read_batch(tenant_id, _VERSION))["version"])


def of_tools_at(
    ledger: Ledger, tenant_id: str, version: int, tenant: Tenant, tools: Collection[str]
) -> dict[str, Pin]:
    """Return what `of_tools` does, reading the ledger only if the pins are not known at this version."""
    known = _known.setdefault(ledger, {})
    if (latest := known.get(tenant_id)) is None or latest[0] != version:
        with ledger.read(tenant_id) as tx:
            latest = known[tenant_id] = _read(tx)
    return _pick(latest[1], tenant, tools)


def _read(tx: Transaction) -> tuple[int, _ByOrigin]:
    rows = tx.run(_PINS).all()
    found = {
        (source, name): Pin(_parsed(contract), _parsed(offered), problem, checked_at)
        for source, name, _, contract, offered, problem, checked_at in rows
    }
    return sum(row.version for row in rows), found


def _pick(stored: _ByOrigin, tenant: Tenant, tools: Collection[str]) -> dict[str, Pin]:
    found = {}
    for tool in tools:
        if tenant.tools[tool].is_built_in:
            found[tool] = Pin(BUILT_INS[tool].contract, offered=None, problem=None, checked_at=0)
        elif tenant.runs_in_client(tool):
            found[tool] = Pin(ANY_ARGUMENTS, offered=None, problem=None, checked_at=0)
        elif pin := stored.get((tenant.tools[tool].source, tenant.remote_name(tool))):
            found[tool] = pin
    return found


def observe(tx: Transaction, source: str, name: str, contract: Contract) -> None:
    stored = {
        "description": contract.description,
        "parameters": contract.parameters,
        "titled": contract.titled,
    }
    tx.run(_OBSERVE, source=source, name=name, new_contract=stored, new_digest=contract.digest)


def note_problem(tx: Transaction, source: str, name: str, problem: str) -> None:
    tx.run(_NOTE_PROBLEM, source=source, name=name, new_problem=problem)


def accept(tx: Transaction, source: str, name: str, offered_digest: str, by: str) -> bool:
    """Pin exactly the version that the operator read. False if that is no longer the one on offer."""
    offer = scope.update(pins).where(
        _row.source == source, _row.name == name, _row.offered_digest == offered_digest
    )
    pinned = offer.values(contract=_row.offered, digest=offered_digest, accepted_by=by)
    accepted = pinned.values(offered=None, offered_digest=None, **_NEXT_VERSION)
    if done := bool(tx.run(accepted).rowcount):
        record(tx, ActionType.CONTRACT_ACCEPTED, by=by, source=source, tool=name, digest=offered_digest)
    return done


def mark_unchecked(tx: Transaction, source: str | None = None) -> None:
    chosen = scope.update(pins).where(sa.true() if source is None else _row.source == source)
    tx.run(chosen.values(checked_at=None, **_NEXT_VERSION))


@lru_cache(maxsize=4096)
def _parsed(stored: str | None) -> Contract | None:
    """One object for each contract, so that its digest is not worked out again at every step."""
    return Contract(**json.loads(stored)) if stored else None
