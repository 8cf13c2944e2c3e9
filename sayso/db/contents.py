"""Queries on runs' content, for readers that need no whole run. To change any, use `run_store`."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TypeVar

import sqlalchemy as sa

from sayso.db import scope
from sayso.db.tables import contents
from sayso.db.transaction import Transaction
from sayso.jsondata import Json
from sayso.models import HookResult, content_keys
from sayso.models.content_keys import QUESTION, Key, arguments, vouchers, with_defaults

T = TypeVar("T")

_row = contents.c
_BODIES = scope.select(contents, _row.name, _row.body).where(_row.run_id == sa.bindparam("run_id"))
_ONE = _BODIES.where(_row.name == sa.bindparam("wanted"))
_OF_RUNS = scope.select(contents, _row.run_id, _row.name, _row.body).where(
    _row.run_id.in_(sa.bindparam("run_ids", expanding=True))
)
_NAMED = _OF_RUNS.where(_row.name.in_(sa.bindparam("names", expanding=True)))
_EVIDENCE = _OF_RUNS.where((_row.name == QUESTION) | _row.name.startswith(vouchers.prefix))
_HOOK_RESULTS = _OF_RUNS.where(_row.name.startswith(content_keys.HOOK_RESULTS_PREFIX)).order_by(_row.name)


def get(tx: Transaction, run_id: str, key: Key[T]) -> T | None:
    row = tx.run(_ONE, run_id=run_id, wanted=str(key)).first()
    return json.loads(row.body) if row else None


def of_run(tx: Transaction, run_id: str) -> dict[str, Json]:
    return {name: json.loads(body) for name, body in tx.run(_BODIES, run_id=run_id)}


def judged_arguments(tx: Transaction, calls: Sequence[tuple[str, str]]) -> list[Json]:
    """For each run id and call id, the arguments with their defaults filled in. None once erased."""
    names = [name for _, call_id in calls for name in (with_defaults(call_id), arguments(call_id))]
    stored = named(tx, {run_id for run_id, _ in calls}, names)
    return [
        stored.get((run_id, with_defaults(call_id)), stored.get((run_id, arguments(call_id))))
        for run_id, call_id in calls
    ]


def evidence(tx: Transaction, run_ids: Collection[str]) -> list[tuple[str, Json]]:
    """These runs' questions and vouchers, by name."""
    return [(row.name, json.loads(row.body)) for row in tx.run(_EVIDENCE, run_ids=list(run_ids))]


def named(tx: Transaction, run_ids: Collection[str], names: Collection[str]) -> dict[tuple[str, str], Json]:
    """Return the content that these runs have under these names, by run id and name."""
    if not run_ids:
        return {}
    rows = tx.run(_NAMED, run_ids=list(run_ids), names=list(map(str, names)))
    return {(row.run_id, row.name): json.loads(row.body) for row in rows}


def parse_hook_results(stored: Json) -> list[HookResult]:
    return [HookResult(**fields) for fields in stored or ()]


def hook_results_of(tx: Transaction, run_ids: Collection[str]) -> dict[str, dict[str, list[HookResult]]]:
    """Return what hooks said in these runs, by run id and then by name. A run with none reads as empty."""
    found: dict[str, dict[str, list[HookResult]]] = defaultdict(dict)
    if run_ids:
        for row in tx.run(_HOOK_RESULTS, run_ids=list(run_ids)):
            found[row.run_id][row.name] = parse_hook_results(json.loads(row.body))
    return found


def hook_results_for_approver(
    tx: Transaction, calls: Collection[tuple[str, str]]
) -> dict[str, list[HookResult]]:
    """For each run id and call id, return what hooks said of the call and of what led to it, by call id."""
    by_run = hook_results_of(tx, {run_id for run_id, _ in calls})
    earlier = (content_keys.HOOKS_ON_QUESTION, content_keys.HOOKS_ON_THREAD)
    results = {}
    for run_id, call_id in calls:
        keys = (content_keys.hooks_on_call(call_id), *earlier)
        results[call_id] = list(dict.fromkeys(item for key in keys for item in by_run[run_id].get(key, ())))
    return results
