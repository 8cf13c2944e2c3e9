"""Asks a tired approver to confirm sensitive calls, and tells `ops`. It never decides a call."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
import structlog

from sayso.config.model import Config, Fatigue, Tenant
from sayso.config.values import format_duration, milliseconds
from sayso.db import Transaction, calls, outbox, scope
from sayso.db.tables import NOW
from sayso.errors import Conflict
from sayso.messages import Translator, translator_for
from sayso.models import OPS_ROLE, RunState
from sayso.people import slack_users_with
from sayso.slack.notices import body_of
from sayso_approvals.fatigue import stats
from sayso_approvals.quorum import Quorum
from sayso_approvals.store import flagged_approvers

log = structlog.get_logger()

_SENSITIVE_EFFECTS = ("purchase", "delete", "send")
_row = flagged_approvers.c
_AT = sa.bindparam("at", type_=sa.BigInteger)
_FLAG = scope.Upsert(
    flagged_approvers, key=("person",), new={"last_flagged_at": _AT}, existing={"last_flagged_at": _AT}
)


class Unconfirmed(Conflict):
    """The approver has to look at the call again, and say that they have."""


class TiredApprover(NamedTuple):
    person: str
    flagged_at: int
    signs: str
    """In words. Empty if their figures have recovered since."""


def is_tired(tx: Transaction, tenant: Tenant, person: str, now: int) -> bool:
    limits = tenant.fatigue
    return limits is not None and bool(stats.signs_in(stats.recent(tx, person, limits, now), limits))


def require_alertness(tx: Transaction, state: RunState, quorum: Quorum, person: str, say: Translator) -> None:
    """Raise `Unconfirmed` if the call is sensitive and this approver is past a fatigue threshold."""
    if quorum.tenant.fatigue is None:
        return
    call = calls.get(tx, quorum.approval.call_id)
    is_sensitive = call.effect in _SENSITIVE_EFFECTS or call.doubt is not None
    if is_sensitive and is_tired(tx, quorum.tenant, person, state.now):
        # Not a `DecisionRefused`, which would tell every reader of the run's trail who is flagged.
        raise Unconfirmed(f"{say('confirm_why')} {say('confirm_how')}")


def watch(tx: Transaction, state: RunState, config: Config, person: str) -> None:
    """After a vote, tell `ops` if the approver is past a threshold: once, until a whole window is clear."""
    tenant = config.tenants[state.run.tenant]
    if (limits := tenant.fatigue) is None:
        return
    sample = stats.recent(tx, person, limits, state.now)
    if not (signs := stats.signs_in(sample, limits)):
        return
    tx.lock(f"fatigue:{person}")
    last = tx.run(scope.select(flagged_approvers, _row.last_flagged_at).where(_row.person == person)).scalar()
    tx.run(_FLAG, person=person, at=state.now)
    if last is not None and state.now - last <= milliseconds(limits.window):
        return
    log.warning("approver may be tired", tenant=tx.tenant_id, person=person, signs=signs, sample=len(sample))
    if config.slack is None or tenant.slack is None:
        return
    say = translator_for(config, tx.tenant_id)
    words = say(
        "fatigue_notice",
        person=person,
        tenant=tx.tenant_id,
        sample=len(sample),
        window=format_duration(limits.window),
        signs=_in_words(say, sample, limits),
    )
    # Directly, since a channel's other members may not see one person's figures.
    for user in sorted(slack_users_with(tx, tenant, OPS_ROLE)):
        outbox.put(tx, f"fatigue:{person}:{state.now}:{user}", outbox.Address(user), body_of(words))


def flagged(tx: Transaction, tenant: Tenant) -> dict[str, int]:
    """Return each approver whose episode has not ended, with the time of their last flagged vote."""
    if tenant.fatigue is None:
        return {}
    since = NOW - milliseconds(tenant.fatigue.window)
    query = scope.select(flagged_approvers).where(_row.last_flagged_at >= since).order_by(_row.person)
    return {row.person: row.last_flagged_at for row in tx.run(query)}


def tired_approvers(tx: Transaction, tenant: Tenant, say: Translator) -> list[TiredApprover]:
    limits, now = tenant.fatigue or Fatigue(), tx.now()
    return [
        TiredApprover(person, at, _in_words(say, stats.recent(tx, person, limits, now), limits))
        for person, at in flagged(tx, tenant).items()
    ]


def _in_words(say: Translator, sample: Sequence[stats.TimedVote], limits: Fatigue) -> str:
    signs = stats.signs_in(sample, limits)
    return "; ".join(say(f"fatigue_{sign}", **vars(stats.stats_of(sample, limits))) for sign in signs)
