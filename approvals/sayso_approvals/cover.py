"""Lets someone who is away name one delegate, who may read and decide in their place."""

from datetime import date, datetime, time, timedelta

from pydantic import AwareDatetime, BaseModel, Field

from sayso.config.model import Tenant
from sayso.db import Transaction, actions, jobs, outbox
from sayso.db.actions import ActionType
from sayso.db.paging import Window
from sayso.db.tables import DAY_MS
from sayso.errors import BadInput
from sayso.jsondata import clean_text, shorten
from sayso.keys import new_id
from sayso.messages import Translator, translator_for
from sayso.models import Actor, Task
from sayso.people import find_actor, slack_user_of
from sayso.runtime import Runtime
from sayso.slack.notices import body_of
from sayso.times import instant, moment
from sayso_approvals import store, wording
from sayso_approvals.models import Door

_MOST_DAYS = 366
# Slack takes about one message a second. The delegate finds any others in their inbox.
_MOST_CARDS_AT_ONCE = 50


class Away(BaseModel, extra="forbid", frozen=True, validate_by_name=True):
    delegate: str = Field(
        max_length=200, description="A person of this tenant. They need not have your role."
    )
    starts: AwareDatetime | None = Field(default=None, alias="from", description="By default, now.")
    until: AwareDatetime


class Absence(Away):
    person: str


def read(runtime: Runtime, actor: Actor) -> Absence | None:
    """Return the person's own cover, unless it has ended."""
    return next((absence for absence in involving(runtime, actor) if absence.person == actor.person), None)


def involving(runtime: Runtime, actor: Actor) -> list[Absence]:
    """List the covers that have not ended, in which this person is away or is the delegate."""
    with runtime.ledger.read(actor.tenant_id) as tx:
        covers = store.covers_in(tx, runtime.config.tenants[actor.tenant_id], involving=actor.person)
    return [_absence(each.absent.person, each.delegate, each.starts_at, each.ends_at) for each in covers]


def go_away(runtime: Runtime, actor: Actor, away: Away, door: Door) -> Absence:
    """Name the person's delegate, in place of any earlier one, and send the delegate what waits."""
    config, delegate = runtime.config, clean_text(away.delegate).strip()
    tenant, say = config.tenants[actor.tenant_id], translator_for(config, actor.tenant_id)
    with runtime.ledger.write(actor.tenant_id) as tx:
        now = tx.now()
        # An earlier start would open approvals to the delegate that closed before they were named.
        starts_at, ends_at = max(instant(away.starts) if away.starts else now, now), instant(away.until)
        if delegate == actor.person:
            raise BadInput(say("away_to_self"))
        if find_actor(tx, tenant, delegate) is None:
            raise BadInput(say("away_unknown", delegate=wording.quoted(shorten(delegate, 100))))
        if ends_at <= starts_at:
            raise BadInput(say("away_ends_too_soon"))
        if ends_at > now + _MOST_DAYS * DAY_MS:
            raise BadInput(say("away_ends_too_late", days=_MOST_DAYS))
        store.put_cover(tx, actor.person, delegate, starts_at, ends_at)
        dates = {"starts_at": starts_at, "ends_at": ends_at}
        actions.record(tx, ActionType.COVER_SET, by=actor.person, delegate=delegate, door=door, **dates)
        absence = _absence(actor.person, delegate, starts_at, ends_at)
        if config.slack:
            _tell(tx, tenant, delegate, f"{in_words(say, absence)} {say('away_what_it_means')}")
    _update_cards(runtime, tenant, actor)
    return absence


def come_back(runtime: Runtime, actor: Actor, door: Door) -> None:
    """End the person's cover, if they have one. The votes that their delegate has cast still count."""
    config = runtime.config
    with runtime.ledger.write(actor.tenant_id) as tx:
        if delegate := store.end_cover(tx, actor.person):
            actions.record(tx, ActionType.COVER_ENDED, by=actor.person, delegate=delegate, door=door)
            if config.slack:
                words = translator_for(config, actor.tenant_id)("away_ended", person=actor.person)
                _tell(tx, config.tenants[actor.tenant_id], delegate, words)
    if delegate:
        _update_cards(runtime, config.tenants[actor.tenant_id], actor)


def as_typed(say: Translator, delegate: str, starts: str | None, until: str) -> Away:
    """Read what someone typed. A date is that whole day. With no offset, the tenant's zone applies."""
    first = _typed_time(say, starts, timedelta()) if starts else None
    last = _typed_time(say, until, timedelta(days=1))
    return Away.model_validate({"delegate": clean_text(delegate)[:200], "from": first, "until": last})


def in_words(say: Translator, absence: Absence) -> str:
    dates = {"starts": say.time(absence.starts or absence.until), "until": say.time(absence.until)}
    return say("away_set", person=absence.person, delegate=absence.delegate, **dates)


def _update_cards(runtime: Runtime, tenant: Tenant, absent: Actor) -> None:
    """Have the cards that wait for a person sent to their new delegate, and taken from an earlier one."""
    groups = [name for name, group in tenant.approvers.items() if group.role in absent.roles]
    with runtime.ledger.read(absent.tenant_id) as tx:
        waiting = store.pending_for(tx, Window(_MOST_CARDS_AT_ONCE), tenant, absent.person, groups, {}).items
    # One commit each: a vote locks the jobs of its approvals too, and in another order.
    for approval in waiting:
        with runtime.ledger.write(absent.tenant_id) as tx:
            jobs.schedule(tx, Task.TEND_APPROVAL, approval.call_id)


def _typed_time(say: Translator, typed: str, into_the_day: timedelta) -> datetime:
    text = clean_text(typed).strip()
    try:
        if len(text) <= len("2030-12-31"):
            return datetime.combine(date.fromisoformat(text), time(), say.zone) + into_the_day
        when = datetime.fromisoformat(text)
        return when.replace(tzinfo=when.tzinfo or say.zone)
    except (ValueError, OverflowError):
        raise BadInput(say("away_not_a_date", text=wording.quoted(shorten(text, 40)))) from None


def _absence(person: str, delegate: str, starts_at: int, ends_at: int) -> Absence:
    dates = {"from": moment(starts_at), "until": moment(ends_at)}
    return Absence.model_validate({"person": person, "delegate": delegate, **dates})


def _tell(tx: Transaction, tenant: Tenant, person: str, words: str) -> None:
    if tenant.slack and (user := slack_user_of(tenant, person)):
        outbox.put(tx, new_id("cover"), outbox.Address(user), body_of(words))
