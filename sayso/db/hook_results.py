"""What hooks said. A reason may quote content, so it is kept as content, and the trail gets its digest."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict

import sqlalchemy as sa

from sayso.db import scope, tables
from sayso.db.change import RunChange
from sayso.db.scope import Transaction
from sayso.jsondata import Json
from sayso.models import content_keys
from sayso.models.event import EventType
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


def keep(change: RunChange, name: str, remarks: Sequence[HookResult], **about: Json) -> None:
    digest = change.keep(name, [asdict(remark) for remark in remarks])
    for remark in remarks:
        change.record(
            EventType.HOOK_REMARKED,
            **about,
            hook=remark.hook,
            on=remark.on,
            decision=remark.decision,
            failed=remark.failed or None,
            reason_digest=digest,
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
