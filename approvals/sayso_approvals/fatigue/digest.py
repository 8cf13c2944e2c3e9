"""The weekly digest: last week's funnel, posted once, with nobody's own figures in it."""

from sayso.config.model import Config
from sayso.db import jobs, outbox
from sayso.db.tables import DAY_MS
from sayso.db.transaction import Transaction
from sayso.messages import Translator, translator_for
from sayso.models.job import Done, JobResult, Lease, Task, WaitFor
from sayso.runtime import Runtime
from sayso.slack.notices import body_of
from sayso.times import moment
from sayso_approvals.fatigue import funnel
from sayso_approvals.fatigue.funnel import Period

_SUBJECT = "weekly"
_WEEK_MS = 7 * DAY_MS
_FIRST_MONDAY = 4 * DAY_MS
_MOST_TOOLS = 5


def post_digest(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    """The timer's task. It ends once the tenant has no channel for it."""
    config, tenant_id = runtime.config, lease.tenant_id
    if (channel := _channel_of(config, tenant_id)) is None:
        return Done()
    monday = lease.claimed_at - (lease.claimed_at - _FIRST_MONDAY) % _WEEK_MS
    key, words = f"digest:{monday}", None
    with runtime.ledger.snapshot(tenant_id) as reading:
        if outbox.get(reading, key) is None:
            words = _compose(reading, translator_for(config, tenant_id), monday - _WEEK_MS)
    if words:
        outbox.put(tx, key, outbox.Address(channel), body_of(words))
    return WaitFor(max(monday + _WEEK_MS - tx.now(), 0) / 1000)


def start_digests(runtime: Runtime, started: dict[str, str | None]) -> None:
    """For tenants whose channel differs from the one that this process saw last."""
    config = runtime.config
    for tenant_id in config.tenants.keys() | started.keys():
        if started.get(tenant_id) != (channel := _channel_of(config, tenant_id)):
            with runtime.ledger.write(tenant_id) as tx:
                jobs.schedule(tx, Task.POST_DIGEST, _SUBJECT)
            started[tenant_id] = channel


def _channel_of(config: Config, tenant_id: str) -> str | None:
    tenant = config.tenants.get(tenant_id)
    return tenant.fatigue.digest_channel if config.slack and tenant and tenant.fatigue else None


def _compose(tx: Transaction, say: Translator, since: int) -> str | None:
    """None for a week with no calls."""
    week = Period(since, since + _WEEK_MS)
    if not (cells := funnel.count(tx, week)):
        return None
    total = funnel.total(cells)
    other = total.replayed + total.invalid + total.dropped + total.never_shown
    lines = [
        say("digest_title", tenant=tx.tenant_id, monday=moment(since).date()),
        say("digest_calls", **vars(total), other=other),
        say("digest_asks", **vars(total)),
        say("digest_causes", **vars(funnel.asks_by_cause(cells))),
        say("digest_warnings", incidents=total.incidents, flagged=funnel.injections_flagged(tx, week)),
    ]
    tools = funnel.grouped(cells, lambda cell: cell.tool)
    asked = sorted((-each.escalated, tool) for tool, each in tools.items() if each.escalated)
    lines += [say("digest_tool", tool=tool, **vars(tools[tool])) for _, tool in asked[:_MOST_TOOLS]]
    return "\n".join(lines)
