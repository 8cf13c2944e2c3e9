"""Gives, lists and revokes grants, for every front door. `sayso.policy.grants` says what one covers.

An approver offers a grant with their vote. It is given when the call is approved, if every vote offered one.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field, PlainSerializer

from sayso import grants
from sayso.config.model import Config, Tenant
from sayso.config.values import Duration, format_duration
from sayso.db import Transaction, contents, pins, run_store, totals
from sayso.db.paging import Page, Window, after_cursor
from sayso.errors import BadInput, Conflict, Forbidden, NotFound, SaysoError
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.messages import Translator, translator_for, translator_in
from sayso.models import Actor, EventType, RunState, Task, content_keys
from sayso.people import find_actor
from sayso.policy.grants import (
    GRANTABLE_CAUSES,
    Grant,
    asks_about,
    fingerprint_of_settings,
    leeway,
    longest_grant,
)
from sayso.policy.rules import Request, rule_on, tallies_for
from sayso.policy.stages import groups_in, satisfies
from sayso.runtime import Runtime
from sayso_approvals.layout import Card, Layout
from sayso_approvals.models import ApprovalStatus, DecisionRefused, Vote
from sayso_approvals.quorum import Quorum

MOST_TIMES = 1000
USUAL_TIMES = 5
_USUAL_LENGTH = timedelta(hours=1)
_LENGTHS = tuple(timedelta(minutes=minutes) for minutes in (15, 60, 240, 480, 1440, 10_080))


class Terms(BaseModel, extra="forbid", frozen=True, serialize_by_alias=True):
    length: Annotated[Duration, PlainSerializer(format_duration)] = Field(
        alias="for", description="How long, such as `1h`. At most the groups' `max_grant`."
    )
    times: int = Field(gt=0, le=MOST_TIMES, strict=True, description="How many further calls.")


class GrantLimits(BaseModel):
    """The grant that may be offered with a vote."""

    longest: Annotated[Duration, PlainSerializer(format_duration)]
    may_vary: list[str]
    may_lower: list[str]

    @property
    def lengths(self) -> list[str]:
        """The lengths that a form offers."""
        return [format_duration(each) for each in (*(n for n in _LENGTHS if n < self.longest), self.longest)]

    @property
    def usual_length(self) -> str:
        return format_duration(min(_USUAL_LENGTH, self.longest))


class GrantSummary(BaseModel, val_temporal_unit="milliseconds"):
    id: str
    person: str = Field(description="Whose calls it covers.")
    planner: str = Field(description="The agent or workflow that has to propose them.")
    tool: str
    granted_by: list[str]
    times: int
    used: int
    created_at: datetime
    expires_at: datetime
    revoked_by: str | None


class GrantView(GrantSummary):
    approval_id: str
    rule: str | None
    approvers: list[str] = Field(description="The groups that gave it.")
    arguments: dict[str, Any] = Field(description="Those of the approved call.")
    card: Card = Field(description="The approved call, as people are shown it.")
    may_vary: list[str]
    may_lower: list[str]


def read_terms(say: Translator, length: str, times: str) -> Terms:
    """Read terms as a person typed them."""
    try:
        return Terms.model_validate({"for": length, "times": int(times)})
    except ValueError:
        raise BadInput(say("refused_grant_terms", most=MOST_TIMES)) from None


def terms_of(vote: Vote) -> Terms | None:
    if vote.grant_for is None:
        return None
    return Terms.model_validate({"for": timedelta(milliseconds=vote.grant_for), "times": vote.grant_times})


def summary_of(grant: Grant) -> GrantSummary:
    return GrantSummary.model_validate(vars(grant) | {"granted_by": grant.people})


def limits_for(quorum: Quorum, approvers: str | None) -> GrantLimits | None:
    """Return what a voter may offer now, if anything. `approvers` is the call's."""
    tenant, approval = quorum.tenant, quorum.approval
    longest, tool = longest_grant(tenant, _groups(quorum, approvers)), tenant.tools.get(approval.tool)
    if not (longest and tool and approval.status is ApprovalStatus.PENDING):
        return None
    if approval.cause not in GRANTABLE_CAUSES or any(vote.grant_for is None for vote in _standing(quorum)):
        return None
    if any(rule.name == approval.rule and rule.totals for rule in tenant.rules):
        return None
    return GrantLimits(
        longest=timedelta(milliseconds=longest), may_vary=list(tool.may_vary), may_lower=list(tool.may_lower)
    )


def check_offer(
    tx: Transaction, state: RunState, config: Config, quorum: Quorum, voter: Actor, group: str, terms: Terms
) -> None:
    """Raise `DecisionRefused` unless this voter may offer these terms, in a vote through `group`.

    An earlier plain vote is no reason to refuse. The call can still be approved, and then gives no grant.
    """
    tenant, say = quorum.tenant, translator_for(config, voter.tenant_id)
    groups = _groups(quorum, state.call(quorum.approval.call_id).approvers)
    refusal: SaysoError
    if not (longest := timedelta(milliseconds=longest_grant(tenant, groups))):
        refusal = BadInput(say("refused_grant_none"))
    elif terms.length > longest:
        refusal = BadInput(say("refused_grant_long", longest=format_duration(longest)))
    elif group not in groups or tenant.approvers[group].role not in voter.roles:
        refusal = Forbidden(say("refused_grant_stand_in"))
    elif not (quorum.approval.is_drill or _asks_to_answer(tx, state, config, quorum)):
        refusal = BadInput(say("refused_grant_cause"))
    else:
        return
    raise DecisionRefused("grant_refused", refusal)


def give_if_agreed(tx: Transaction, state: RunState, config: Config, quorum: Quorum) -> None:
    """Give a grant for a call that is being approved, on the narrowest terms, if every vote offered one."""
    votes, tenant, approval = _standing(quorum), quorum.tenant, quorum.approval
    if approval.is_drill or not votes or any(vote.grant_for is None for vote in votes):
        return
    call, run = state.call(approval.call_id), state.run
    groups = _groups(quorum, call.approvers)
    length = min(longest_grant(tenant, groups), *(vote.grant_for or 0 for vote in votes))
    if not length or not (asks := _asks_to_answer(tx, state, config, quorum)):
        return
    granters = _members_among(tx, tenant, groups, votes)
    if any(len(members) < tenant.approvers[group].quorum for group, members in granters.items()):
        return  # someone stood in for a member
    grant = Grant(
        tenant=run.tenant,
        id=new_id("grant"),
        approval_id=approval.id,
        run_id=run.id,
        call_id=call.id,
        person=run.person,
        planner_kind=run.planner_kind,
        planner=run.planner,
        tool=call.tool,
        rule=call.rule,
        asks=sorted(asks),
        granters=granters,
        settings=fingerprint_of_settings(tenant, call.tool, groups),
        may_vary=list(tenant.tools[call.tool].may_vary),
        may_lower=list(tenant.tools[call.tool].may_lower),
        times=min(vote.grant_times or 0 for vote in votes),
        created_at=state.now,
        expires_at=state.now + length,
    )
    grants.insert(tx, grant)
    state.record(
        EventType.GRANT_GIVEN,
        **approval.event_fields,
        grant=grant.id,
        by=", ".join(grant.people),
        times=grant.times,
        length=format_duration(timedelta(milliseconds=length)),
        may_vary=grant.may_vary,
        may_lower=grant.may_lower,
    )


def read_in_force(runtime: Runtime, reader: Actor, window: Window) -> Page[GrantView]:
    """List the grants in force that concern the reader, newest first."""
    config, views = runtime.config, list[GrantView]()
    tenant, cursor = config.tenants[reader.tenant_id], None
    with runtime.ledger.read(reader.tenant_id) as tx:
        now = tx.now()
        for row in tx.run(after_cursor(grants.grants, grants.UNSPENT, window), now=now).all():
            grant = Grant(**row._mapping)
            if not _concerns(tenant, grant, reader):
                continue
            if (arguments := grants.arguments_in_force(tx, config, grant, now)) is None:
                continue
            if len(views) == window.limit:
                return Page(views, cursor)
            views.append(_view(tx, tenant, grant, arguments))
            cursor = f"{grant.created_at}.{grant.id}"
    return Page(views, None)


def revoke(runtime: Runtime, actor: Actor, grant_id: str) -> GrantSummary:
    """End a grant, and with it the calls that it allowed and that have not been sent."""
    config = runtime.config
    with runtime.ledger.write(actor.tenant_id) as tx:
        grant = grants.get(tx, grant_id)
        if not _concerns(config.tenants[actor.tenant_id], grant, actor):
            raise NotFound("There is no such grant.")
        with run_store.locked(tx, grant.run_id) as state:
            if by := grants.get(tx, grant_id).revoked_by:
                raise Conflict(translator_for(config, actor.tenant_id)("grant_revoked", person=by))
            grants.revoke(tx, grant, actor.person, state.now)
            about = {"call": grant.call_id, "tool": grant.tool, "grant": grant.id}
            state.record(EventType.GRANT_REVOKED, **about, by=actor.person)
            state.schedule(Task.TEND_APPROVAL, grant.call_id)
        return summary_of(grants.get(tx, grant_id))


def _concerns(tenant: Tenant, grant: Grant, actor: Actor) -> bool:
    """Whether the person may see and revoke it: its holder, its granters, their groups' members or `ops`."""
    roles = {tenant.approvers[group].role for group in grant.granters if group in tenant.approvers}
    return actor.is_ops or actor.person in (grant.person, *grant.people) or bool(roles & actor.roles)


def _view(tx: Transaction, tenant: Tenant, grant: Grant, arguments: JsonObject) -> GrantView:
    may_vary, may_lower = leeway(grant, tenant.tools[grant.tool])
    derived = {"granted_by": grant.people, "approvers": list(grant.granters), "arguments": arguments}
    derived |= {"may_vary": may_vary, "may_lower": may_lower}
    return GrantView.model_validate(vars(grant) | derived | {"card": _card(tx, tenant, grant, arguments)})


def _card(tx: Transaction, tenant: Tenant, grant: Grant, arguments: JsonObject) -> Card:
    pin = pins.of_tools(tx, tenant, {grant.tool}).get(grant.tool)
    stored = contents.named(tx, [grant.run_id], [content_keys.found_names(grant.call_id)])
    names: JsonObject = next(iter(stored.values()), {})
    say, tool = translator_in(tenant.language), tenant.tools[grant.tool]
    return Layout(say, tool, pin.contract if pin else None, arguments, arguments, names).card(grant.tool)


def _groups(quorum: Quorum, approvers: str | None) -> list[str]:
    """List every group whose votes the call needs. After an edit, the call may not name them all."""
    return list(dict.fromkeys([*groups_in(approvers), *(need.approvers for need in quorum.needs)]))


def _standing(quorum: Quorum) -> list[Vote]:
    return [vote for vote in quorum.votes if vote.superseded_at is None]


def _members_among(
    tx: Transaction, tenant: Tenant, groups: Sequence[str], votes: Sequence[Vote]
) -> dict[str, list[str]]:
    actors = [actor for vote in votes if (actor := find_actor(tx, tenant, vote.person))]
    return {
        group: [actor.person for actor in actors if tenant.approvers[group].role in actor.roles]
        for group in groups
    }


def _asks_to_answer(tx: Transaction, state: RunState, config: Config, quorum: Quorum) -> set[str] | None:
    """Return the asks that a grant for this call would answer, if they are the ones that its voters read."""
    call, run = state.call(quorum.approval.call_id), state.run
    asker = find_actor(tx, quorum.tenant, run.person)
    (arguments,) = contents.judged_arguments(tx, [(run.id, call.id)])
    if asker is None or arguments is None or call.tool not in quorum.tenant.tools:
        return None
    before = totals.as_judged(tx, call, run.person, tallies_for(config, run.tenant, call.tool))
    request = Request(call.tool, arguments, run.person, asker.roles, run.planner, before)
    today = rule_on(config, run.tenant, request)
    # The rules may have changed while the call waited.
    if today.decision == "deny" or not satisfies(call.approvers, today.approvers):
        return None
    return asks_about(config, run, request) if run.mandate or today.rule == call.rule else None
