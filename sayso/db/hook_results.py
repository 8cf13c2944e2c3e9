"""Queries on what hooks said, across several runs."""

import json
from collections import defaultdict
from collections.abc import Collection

import sqlalchemy as sa

from sayso.db import scope, tables
from sayso.db.transaction import Transaction
from sayso.jsondata import Json
from sayso.models import content_keys
from sayso.models.hook_result import HookResult

_row = tables.contents.c
_OF_RUNS = (
    scope.select(tables.contents, _row.run_id, _row.name, _row.body)
    .where(
        _row.run_id.in_(sa.bindparam("run_ids", expanding=True)),
        _row.name.startswith(content_keys.HOOK_RESULTS_PREFIX),
    )
    .order_by(_row.name)
)


def parse(stored: Json) -> list[HookResult]:
    return [HookResult(**fields) for fields in stored or ()]


def of_runs(tx: Transaction, run_ids: Collection[str]) -> dict[str, dict[str, list[HookResult]]]:
    """By run id, then by name. A run with none reads as empty."""
    found: dict[str, dict[str, list[HookResult]]] = defaultdict(dict)
    if run_ids:
        for row in tx.run(_OF_RUNS, run_ids=list(run_ids)):
            found[row.run_id][row.name] = parse(json.loads(row.body))
    return found


def for_approver(tx: Transaction, calls: Collection[tuple[str, str]]) -> dict[str, list[HookResult]]:
    """Takes run and call ids. Gives, by call id, what was said of the call and of what led to it."""
    said = of_runs(tx, {run_id for run_id, _ in calls})
    return {
        call_id: list(
            dict.fromkeys(
                remark
                for name in (
                    content_keys.hooks_on_call(call_id),
                    content_keys.HOOKS_ON_QUESTION,
                    content_keys.HOOKS_ON_THREAD,
                )
                for remark in said[run_id].get(name, ())
            )
        )
        for run_id, call_id in calls
    }
