"""Puts a conflict between facts to the tenant's stewards, and keeps their cards true to it.

Each card is drawn for its audience. The channel's holds only facts that everyone may read, and a
steward who may read more, or who has no channel, gets one by direct message.
"""

from sayso.config.model import Config, Tenant
from sayso.db import Transaction, outbox
from sayso.db.outbox import Address
from sayso.errors import NotFound
from sayso.jsondata import JsonObject
from sayso.messages import Translator, translator_for
from sayso.models import Done, JobResult, Lease, WaitFor
from sayso.people import find_actor, person_for_slack_user, slack_users_with
from sayso.runtime import Runtime
from sayso.slack import blocks
from sayso.slack.notices import body_of
from sayso_memory import conflicts, store
from sayso_memory.conflicts import ConflictView
from sayso_memory.models import Reader, Rules
from sayso_memory.views import FactView
from sayso_orchestrator.runs.memory import on_one_line

KEEP = "keep_fact"
NEITHER = "none"

_MOST_SIDES = 8
_ROOM_FOR_VALUES = 1000
_BUSY_SECONDS = 1


def post_review(runtime: Runtime, lease: Lease, tx: Transaction) -> JobResult:
    config = runtime.config
    if (tenant := config.tenants.get(lease.tenant_id)) and tenant.slack:
        # Without the lock, a card could be stored just after erasure had looked for it.
        if not store.try_lock(tx):
            return WaitFor(_BUSY_SECONDS)
        _put_cards(tx, config, tenant, lease.subject)
    return Done()


def _put_cards(tx: Transaction, config: Config, tenant: Tenant, conflict_id: str) -> None:
    say, rules = translator_for(config, tx.tenant_id), Rules.of(config, tx.tenant_id)
    stewards, public = tenant.memory.stewards, None
    if stewards.channel:
        public = _read(tx, Reader(rules, ()), conflict_id)
        _put(tx, say, conflicts.review_key(conflict_id), Address(stewards.channel), public, is_news=True)
    for user in sorted(slack_users_with(tx, tenant, stewards.role)):
        if steward := find_actor(tx, tenant, person_for_slack_user(tenant, user)):
            own = _read(tx, Reader(rules, steward.roles), conflict_id)
            key = conflicts.direct_review_key(conflict_id, user)
            _put(tx, say, key, Address(user), own, is_news=own != public)


def _read(tx: Transaction, reader: Reader, conflict_id: str) -> ConflictView | None:
    try:
        return conflicts.read(tx, reader, conflict_id)
    except NotFound:
        return None


def _put(
    tx: Transaction, say: Translator, key: str, address: Address, view: ConflictView | None, *, is_news: bool
) -> None:
    if (is_news and view and view.status == "open") or outbox.get(tx, key):
        outbox.put(tx, key, address, _card(tx, say, view) if view else body_of(say("review_gone")))


def _card(tx: Transaction, say: Translator, view: ConflictView) -> JsonObject:
    about = f"{on_one_line(view.subject)} {on_one_line(view.attribute)}"
    title = say(f"review_{view.cause}", about=about, person=view.reported_by)
    side_of, sides = conflicts.members(tx, [view.id])[view.id], dict[int, list[FactView]]()
    for fact in view.facts:
        sides.setdefault(side_of[fact.id], []).append(fact)
    shown = list(sides.values())[:_MOST_SIDES]
    # A click would also reject the values that there is no room to show.
    has_buttons = view.status == "open" and len(shown) == len(sides)
    content = [blocks.plain_section(title)]

    def button(label: str, side: int | str, keep: str) -> JsonObject:
        return blocks.button(say(label), f"{KEEP}:{side}", f"{tx.tenant_id} {view.id} {keep} {view.digest}")

    for number, facts in enumerate(shown):
        value = blocks.visible(on_one_line(facts[0].value, _ROOM_FOR_VALUES // len(shown)))
        section = blocks.plain_section(value)
        if has_buttons:
            section["accessory"] = button("review_keep", number, facts[0].id)
        elif any(fact.id == view.kept for fact in facts):
            section = blocks.plain_section(say("review_kept", value=value))
        content += [section, blocks.plain_context(*(_origin(say, fact) for fact in facts[:2]))]
    if len(sides) > len(shown):
        content.append(blocks.plain_context(say("review_more", count=len(sides) - len(shown))))
    if has_buttons:
        content.append(blocks.actions(button(f"review_discard_{view.cause}", NEITHER, NEITHER)))
    elif view.status == "settled":
        outcome = "review_settled_by" if view.settled_by else "review_settled"
        content.append(blocks.plain_section(say(outcome, person=view.settled_by)))
    return body_of(title, content)


def _origin(say: Translator, fact: FactView) -> str:
    source = ", ".join(filter(None, [fact.source.system, on_one_line(fact.source.record or "", 60)]))
    confidence = say(f"confidence_{fact.confidence}")
    return say("review_origin", source=source, confidence=confidence, date=fact.source.observed_at.date())
