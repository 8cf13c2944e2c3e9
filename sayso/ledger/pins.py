"""Tool contracts. Tool workers store them, so step workers need no way to reach a source."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import sqlalchemy as sa

from sayso.config.model import Tenant
from sayso.contracts import Contract
from sayso.ledger import scope
from sayso.ledger.scope import Tx
from sayso.ledger.tables import NOW, pins


@dataclass(frozen=True)
class Pin:
    contract: Contract | None
    problem: str | None
    """Why the source could not describe the tool when it was last asked."""
    checked_at: int


_row = pins.c
_CONTRACT = sa.bindparam("new_contract", type_=_row.contract.type)
_PROBLEM = sa.bindparam("new_problem", type_=sa.Text)
_PIN = {"contract": _CONTRACT, "problem": None, "checked_at": NOW}
_NOTE = {"problem": _PROBLEM, "checked_at": NOW}
_STORE = scope.Upsert(pins, ("source", "name"), new=_PIN, existing=_PIN)
_NOTE_PROBLEM = scope.Upsert(pins, ("source", "name"), new=_NOTE, existing=_NOTE)
_NAMED = scope.select(
    pins, _row.source, _row.name, sa.type_coerce(_row.contract, sa.Text), _row.problem, _row.checked_at
).where(_row.name.in_(sa.bindparam("names", expanding=True)))


def awaited(source: str) -> str:
    """What work waits for while this source is being described."""
    return f"source:{source}"


def of_tools(tx: Tx, tenant: Tenant, tools: Collection[str]) -> dict[str, Pin]:
    """By the tenant's name for each tool. One that no worker has looked at yet is left out."""
    origins = {tool: (tenant.tools[tool].source, tenant.remote_name(tool)) for tool in tools}
    if not origins:
        return {}
    found = {
        (source, name): Pin(_parsed(contract) if contract else None, problem, checked_at)
        for source, name, contract, problem, checked_at in tx.run(
            _NAMED, names=[name for _, name in origins.values()]
        )
    }
    return {tool: found[origin] for tool, origin in origins.items() if origin in found}


def store(tx: Tx, source: str, name: str, contract: Contract) -> None:
    stored = {"description": contract.description, "parameters": contract.parameters}
    tx.run(_STORE, source=source, name=name, new_contract=stored)


def note_problem(tx: Tx, source: str, name: str, problem: str) -> None:
    tx.run(_NOTE_PROBLEM, source=source, name=name, new_problem=problem)


@lru_cache(maxsize=4096)
def _parsed(stored: str) -> Contract:
    """One object for each contract, so that its digest is not worked out again at every step."""
    return Contract(**json.loads(stored))
