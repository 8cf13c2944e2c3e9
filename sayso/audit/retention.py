"""Removes runs' content, and leaves their trail: the removal is one more event, and is sealed in turn."""

import sqlalchemy as sa

from sayso.config.values import milliseconds
from sayso.ledger import contents, outbox, scope
from sayso.ledger.change import RunChange, changing_run
from sayso.ledger.events import EventType
from sayso.ledger.tables import KEEPS_CONTENT, NOW, runs
from sayso.messages import voice_of
from sayso.runtime import Runtime
from sayso.slack.notices import body_of
from sayso.states import RunStatus

EVERY_SECONDS = 5
BATCH = 200

_run, _linked = runs.c, runs.alias("linked").c
_UNFINISHED = sa.exists().where(_linked.tenant == _run.tenant, _linked.status != RunStatus.FINISHED)
_DUE = (
    scope.select(runs, _run.id)
    .where(
        sa.text(KEEPS_CONTENT),
        _run.finished_at <= NOW - sa.bindparam("kept_for", type_=sa.BigInteger),
        # Whoever settles a write of unknown outcome needs its arguments.
        _run.working_calls + _run.waiting_calls == 0,
        # A linked run that is still at work may read this one's.
        ~_UNFINISHED.where(_linked.root_id == sa.func.coalesce(_run.root_id, _run.id)),
        ~_UNFINISHED.where(_linked.id == _run.root_id),
    )
    .order_by(_run.finished_at)
    .limit(BATCH)
)


def apply_retention(runtime: Runtime) -> bool:
    """The workers' chore: one batch for each tenant. Return whether there may be more."""
    config, more = runtime.config, False
    for tenant, site in config.tenants.items():
        if site.retention is None:
            continue
        with runtime.ledger.read(tenant) as tx:
            due = tx.run(_DUE, kept_for=milliseconds(site.retention)).scalars().all()
        more |= len(due) == BATCH
        for run_id in due:
            with runtime.ledger.write(tenant) as tx, changing_run(tx, run_id) as change:
                if change.run.erased_at is None:
                    erase_content(change, voice_of(config, tenant)("past_retention"), reason="retention")
    return more


def erase_content(change: RunChange, notice: str, *, reason: str) -> None:
    """Of a finished run. A message that is still to be sent says the notice instead."""
    change.run.erased_at = change.tx.now()
    change.record(EventType.CONTENT_ERASED, reason=reason)
    contents.erase(change.tx, change.run.id)
    if (mandate := change.run.mandate) and mandate["answer_schema"] is not None:
        # A workflow may have built it from what it read, as a list of choices.
        without_schema = {**mandate, "answer_schema": None}
        change.tx.run(scope.update(runs).where(_run.id == change.run.id).values(mandate=without_schema))
    outbox.erase_of_run(change.tx, change.run.id, body_of(notice))
