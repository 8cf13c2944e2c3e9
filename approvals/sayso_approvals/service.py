"""Opens, decides and closes approvals, whether a vote comes from Slack, the API, the console or the CLI.

Each change is made under the run's lock, which orders rival votes, and commits with the change to its call.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from sayso import webhooks
from sayso.config.model import Config, Tenant
from sayso.config.values import milliseconds
from sayso.db import Transaction, run_store
from sayso.errors import Conflict, Forbidden
from sayso.jsondata import Json
from sayso.keys import new_id
from sayso.messages import translator_for
from sayso.models import Actor, Call, CallStatus, EventType, RunState, Task, content_keys
from sayso.policy.rules import Ruling
from sayso.policy.stages import as_text, combined, stages_in
from sayso.runtime import Runtime
from sayso.tracing.spans import Span, report_wait
from sayso_approvals import batches, edits, grants, store, wording
from sayso_approvals.fatigue import confirmation, drills
from sayso_approvals.models import (
    LONGEST_REASON,
    Approval,
    ApprovalStatus,
    DecisionRefused,
    Door,
    GroupRequest,
    Verdict,
    Vote,
    as_reason,
)
from sayso_approvals.quorum import Quorum, VotingRight
from sayso_approvals.views import views_of


def request_approval(tx: Transaction, state: RunState, config: Config, call: Call, ruling: Ruling) -> None:
    """Create the approval for a call that the gate asked about. Approvers see it after any precheck."""
    if ruling.approvers is None or call.digest is None:
        raise ValueError("Only a call that the gate asked about can be put to approvers.")
    tenant = config.tenants[call.tenant]
    approval = Approval(
        tenant=call.tenant,
        id=new_id("apr"),
        run_id=call.run_id,
        call_id=call.id,
        tool=call.tool,
        digest=call.digest,
        requester=state.run.person,
        approvers=ruling.groups[0],
        rule=ruling.rule,
        reason=ruling.reason,
        cause=ruling.cause,
        created_at=state.now,
        expires_at=_expiry(state, tenant, ruling.groups),
    )
    store.insert(tx, approval)
    if call.status is CallStatus.PENDING:
        put_to_approvers(tx, state, tenant, approval, call)


def put_to_approvers(
    tx: Transaction, state: RunState, tenant: Tenant, approval: Approval, call: Call
) -> Approval:
    """Open the approval's present version to the votes of its first stage. A new group restarts expiry."""
    requests = store.requests_of(tx, [approval.id])[approval.id]
    deciding = [request.approvers for request in requests if request.decides]
    stages = approval.stages or combined(call.approvers, as_text([deciding]))
    joining = _ask_only(tx, state, tenant, approval, requests, stages_in(stages)[0])
    expires_at = _expiry(state, tenant, joining) if joining else approval.expires_at
    drills.draw_lots(state, tenant, approval, joining)
    if approval.asked_at is None:
        grounds = {"approvers": call.approvers, "rule": approval.rule, "reason": approval.reason}
        state.record(EventType.APPROVAL_REQUESTED, **approval.event_fields, **grounds)
        webhooks.notify(tx, state, tenant, "approval.requested", approval_id=approval.id, call_id=call.id)
    state.schedule(Task.TEND_APPROVAL, approval.call_id)
    return store.update(
        tx, approval, status=ApprovalStatus.PENDING, asked_at=state.now, expires_at=expires_at, stages=stages
    )


def follow_stages(tx: Transaction, state: RunState, quorum: Quorum) -> Quorum:
    """Put a pending approval to the first stage that lacks votes, if another has it now.

    That is the next stage after a vote, and an earlier one after a voter has lost their role.
    """
    tenant, approval, names = quorum.tenant, quorum.approval, quorum.stages[quorum.stage - 1]
    asked = {request.approvers for request in quorum.deciding}
    if approval.status is not ApprovalStatus.PENDING or asked & tenant.approvers.keys() == {
        name for name in names if name in tenant.approvers
    }:
        return quorum
    if joining := _ask_only(tx, state, tenant, approval, quorum.requests, names):
        approval = store.update(tx, approval, expires_at=_expiry(state, tenant, joining))
        drills.draw_lots(state, tenant, approval, joining)
        stage = {"stage": quorum.stage, "approvers": as_text([names])}
        state.record(EventType.APPROVAL_STAGE_OPENED, **approval.event_fields, **stage)
    state.schedule(Task.TEND_APPROVAL, approval.call_id)
    return Quorum.of(tx, tenant, approval)


def _ask_only(
    tx: Transaction,
    state: RunState,
    tenant: Tenant,
    approval: Approval,
    requests: Sequence[GroupRequest],
    names: Sequence[str],
) -> list[str]:
    """Make these the groups that decide now. Return those that did not, whose timers start here."""
    earlier = {request.approvers: request for request in requests}
    for request in requests:
        if request.decides and request.approvers not in names:
            store.update_request(tx, request, decides=False)
    deciding = {request.approvers for request in requests if request.decides}
    joining = [name for name in names if name in tenant.approvers and name not in deciding]
    for name in joining:
        group = tenant.approvers[name]
        batch = batches.batch_for(state, state.call(approval.call_id), name, joining)
        request = GroupRequest(
            approval_id=approval.id,
            approvers=name,
            channel=earlier[name].channel if name in earlier else group.channel,
            batch=earlier[name].batch if name in earlier else batch,
            decides=True,
            asked_at=state.now,
            remind_at=state.now + milliseconds(group.reminder_delay),
            escalate_at=state.now + milliseconds(delay) if (delay := group.escalation_delay) else None,
        )
        if name in earlier:
            store.update_request(tx, request, **vars(request))
        else:
            store.insert_request(tx, request)
    return joining


def withdraw(tx: Transaction, state: RunState, call: Call) -> None:
    close(tx, state, store.for_call(tx, call.id), ApprovalStatus.WITHDRAWN)


def expire_if_due(tx: Transaction, state: RunState, approval: Approval) -> Approval:
    # Erasure stops a real run first. A drill's run has nothing to stop, so its request ends here.
    if approval.is_drill and approval.status.is_open and state.run.erased_at:
        return _end_drill(tx, state, approval, ApprovalStatus.WITHDRAWN)
    if approval.status is not ApprovalStatus.PENDING or state.now < approval.expires_at:
        return approval
    expired = close(tx, state, approval, ApprovalStatus.EXPIRED)
    state.close_call(state.call(approval.call_id), CallStatus.EXPIRED, "Nobody decided in time.")
    return expired


def close(
    tx: Transaction,
    state: RunState,
    approval: Approval,
    status: ApprovalStatus,
    by: str | None = None,
    **details: Json,
) -> Approval:
    if approval.asked_at is not None:
        outcome = {"status": status, "by": by, "edited": bool(approval.edits) or None}
        state.record(EventType.APPROVAL_DECIDED, **approval.event_fields, **outcome, **details)
        attributes = {"gen_ai.tool.call.id": approval.call_id, "sayso.approval.status": str(status)}
        span = Span(f"approval {approval.tool}", attributes)
        if not approval.is_drill:
            tx.after_commit.append(partial(report_wait, state.run, span, approval.asked_at, state.now))
    return store.update(tx, approval, status=status, decided_by=by, closed_at=state.now)


def _end_drill(
    tx: Transaction, state: RunState, drill: Approval, status: ApprovalStatus, by: str | None = None
) -> Approval:
    closed = close(tx, state, drill, status, by)
    state.close_call(state.call(drill.call_id), CallStatus.CANCELLED, "It was a drill, so nothing was sent.")
    return closed


class Decision(BaseModel, extra="forbid", frozen=True):
    verdict: Verdict
    digest: str = Field(description="The digest of the approval as it was read.")
    reason: str | None = Field(
        default=None,
        max_length=LONGEST_REASON,
        description="For a rejection or an edit. The planner is told it.",
    )
    arguments: dict[str, Any] | None = Field(default=None, description="For an edit: all of the new ones.")
    confirmed: bool = Field(
        default=False, strict=True, description="After a 409 that asks for it: you have read the call again."
    )
    grant: grants.Terms | None = Field(
        default=None, description="With `approve`: also allow the like, if all of the call's approvers agree."
    )

    @model_validator(mode="after")
    def _only_an_approval_has_a_grant(self) -> Self:
        if self.grant and self.verdict != "approve":
            raise ValueError("`grant` goes with the verdict `approve`, and with no other")
        return self

    @model_validator(mode="after")
    def _only_an_edit_has_arguments(self) -> Self:
        if (self.verdict == "edit") != (self.arguments is not None):
            raise ValueError("`arguments` goes with the verdict `edit`, and with no other")
        return self


def decide(runtime: Runtime, actor: Actor, approval_id: str, decision: Decision, door: Door) -> Approval:
    voter = Voter(runtime, actor, approval_id, decision.digest, door, confirmed=decision.confirmed)
    if decision.arguments is not None:
        return voter.edit(decision.arguments, decision.reason)
    return voter.reject(decision.reason) if decision.verdict == "reject" else voter.approve(decision.grant)


class _Ballot(NamedTuple):
    """An approval under its run's lock, with the person's right to vote on it."""

    tx: Transaction
    state: RunState
    quorum: Quorum
    right: VotingRight


class SharedCommit(NamedTuple):
    """A locked run, on which one click casts several votes."""

    tx: Transaction
    state: RunState
    is_extra: bool
    """The click has cast a vote already."""


class Voter:
    """Acts for one person on the version of an approval that they read. A refusal is audited, then raised."""

    def __init__(
        self,
        runtime: Runtime,
        actor: Actor,
        approval_id: str,
        digest: str,
        door: Door,
        *,
        confirmed: bool,
        shared: SharedCommit | None = None,
    ) -> None:
        self._runtime = runtime
        self._config = runtime.config
        self._say = translator_for(self._config, actor.tenant_id)
        self._actor = actor
        self._approval_id = approval_id
        self._digest = digest
        self._door = door
        self._confirmed = confirmed
        self._shared = shared
        self._is_extra = shared is not None and shared.is_extra

    def check_standing(self) -> Approval:
        """Raise unless the person may vote now. Call it before opening a modal."""
        with self._ballot(is_vote=False) as ballot:
            return ballot.quorum.approval

    def approve(self, grant: grants.Terms | None = None) -> Approval:
        with self._ballot() as ballot:
            if grant:
                tx, state, quorum, right = ballot
                grants.check_offer(tx, state, self._config, quorum, self._actor, right.approvers, grant)
            return self._approve(ballot, grant)

    def reject(self, typed: str | None) -> Approval:
        reason, person = as_reason(typed), self._actor.person
        with self._ballot() as ballot:
            tx, state, approval = ballot.tx, ballot.state, ballot.quorum.approval
            store.supersede_votes(tx, approval.id, state.now, only_of=person)
            self._cast(ballot, "reject", approval.digest)
            digest = (
                state.keep_for_trail(content_keys.rejection(approval.call_id), reason) if reason else None
            )
            rejected = close(tx, state, approval, ApprovalStatus.REJECTED, person, reason_digest=digest)
            message = f"{person} rejected this call." + (f" Their reason: {reason}" if reason else "")
            state.close_call(state.call(approval.call_id), CallStatus.REJECTED, message)
            return rejected

    def edit(self, arguments: dict[str, Any], reason: str | None) -> Approval:
        # Standing first, so that no hook runs for an outsider, and no schema's complaint tells them anything.
        if (approval := self.check_standing()).is_drill:
            return self._edit_drill(arguments)
        edit = edits.prepare(self._runtime, self._config, approval, arguments)
        with self._ballot() as ballot:
            tx, state, quorum, right = ballot
            if isinstance(edit, DecisionRefused):
                raise edit
            if edit.changes_nothing:
                return self._approve(ballot)
            self._require_alertness(tx, state, quorum)
            edited = edits.apply(tx, state, quorum, edit, right.support, as_reason(reason))
            if not edit.needs_new_state:
                edited = put_to_approvers(tx, state, quorum.tenant, edited, state.call(edited.call_id))
            counts = edit.is_a_vote and Quorum.of(tx, quorum.tenant, edited).takes_edit_as_vote(right.support)
            self._cast(ballot, "edit", edited.digest, counts=counts)
            return self._approve_if_enough(tx, state, Quorum.of(tx, quorum.tenant, edited))

    def _edit_drill(self, arguments: dict[str, Any]) -> Approval:
        """End a drill, which is caught if the edit corrects it. No hook or rule sees the new arguments."""
        with self._ballot() as ballot:
            tx, state, drill = ballot.tx, ballot.state, ballot.quorum.approval
            if not drills.is_corrected(state, drill, arguments):
                return self._approve(ballot)
            self._cast(ballot, "edit", drill.digest)
            return _end_drill(tx, state, drill, ApprovalStatus.REJECTED, self._actor.person)

    def _approve(self, ballot: _Ballot, grant: grants.Terms | None = None) -> Approval:
        tx, state, quorum, right = ballot
        if (objection := quorum.objection_to(right.support)) is None:
            self._require_alertness(tx, state, quorum)
            self._cast(ballot, "approve", quorum.approval.digest, grant=grant)
            quorum = Quorum.of(tx, quorum.tenant, quorum.approval)
        elif not quorum.is_satisfied:  # it can be, if the quorum has been lowered
            raise DecisionRefused(objection, Conflict(self._say(f"refused_{objection}")))
        return self._approve_if_enough(tx, state, quorum)

    def _approve_if_enough(self, tx: Transaction, state: RunState, quorum: Quorum) -> Approval:
        approval = quorum.approval
        if approval.is_drill:
            return _end_drill(tx, state, approval, ApprovalStatus.WITHDRAWN, self._actor.person)
        if not quorum.is_satisfied:
            state.schedule(Task.TEND_APPROVAL, approval.call_id)
            return follow_stages(tx, state, quorum).approval
        call = state.call(approval.call_id)
        grants.give_if_agreed(tx, state, self._config, quorum)
        state.move_call(call, CallStatus.QUEUED, approved_digest=call.digest)
        return close(tx, state, approval, ApprovalStatus.APPROVED, self._actor.person)

    def _cast(
        self,
        ballot: _Ballot,
        verdict: Verdict,
        digest: str,
        *,
        counts: bool = True,
        grant: grants.Terms | None = None,
    ) -> None:
        tx, state, quorum, right = ballot
        vote = Vote(
            approval_id=quorum.approval.id,
            number=len(quorum.votes) + 1,
            person=self._actor.person,
            approvers=right.approvers,
            verdict=verdict,
            digest=digest,
            door=self._door,
            asked_at=right.since,
            created_at=state.now,
            superseded_at=None if counts else state.now,
            stage=right.support.stage,
            on_behalf_of=absent.person if (absent := right.support.absent) else None,
            is_extra=self._is_extra,
            grant_for=milliseconds(grant.length) if grant else None,
            grant_times=grant.times if grant else None,
        )
        store.insert_vote(tx, vote)
        fields = quorum.approval.event_fields
        state.record(
            EventType.APPROVAL_VOTED,
            **fields,
            by=vote.person,
            on_behalf_of=vote.on_behalf_of,
            verdict=verdict,
            door=vote.door,
            offer=grant and grant.model_dump(),
        )

    def _require_alertness(self, tx: Transaction, state: RunState, quorum: Quorum) -> None:
        if not self._confirmed:
            confirmation.require_alertness(tx, state, quorum, self._actor.person, self._say)

    @contextmanager
    def _ballot(self, *, is_vote: bool = True) -> Iterator[_Ballot]:
        """Lock the approval's run and check the person's standing. The block's changes commit at its end."""
        tenant_id, person = self._actor.tenant_id, self._actor.person
        with self._locked() as (tx, state):
            approval = expire_if_due(tx, state, store.get(tx, self._approval_id))
            quorum = follow_stages(tx, state, Quorum.of(tx, self._config.tenants[tenant_id], approval))
            try:
                yield _Ballot(tx, state, quorum, self._voting_right(tx, quorum))
            except DecisionRefused as refusal:
                state.record(EventType.DECISION_REFUSED, approval=approval.id, by=person, cause=refusal.cause)
                error = refusal.error
            else:
                if is_vote and not (self._is_extra or approval.is_drill):
                    confirmation.watch(tx, state, self._config, person)
                if is_vote and approval.is_drill and self._door == "slack":
                    drills.tell_in_slack(tx, quorum.tenant, store.get(tx, approval.id), person)
                return
        # Raised only now, so that the attempt stays in the trail.
        raise error

    @contextmanager
    def _locked(self) -> Iterator[tuple[Transaction, RunState]]:
        if self._shared:
            yield self._shared.tx, self._shared.state
            return
        with (
            self._runtime.ledger.write(self._actor.tenant_id) as tx,
            run_store.locked(tx, store.get(tx, self._approval_id).run_id) as state,
        ):
            yield tx, state

    def _voting_right(self, tx: Transaction, quorum: Quorum) -> VotingRight:
        say, actor, approval = self._say, self._actor, quorum.approval
        if not quorum.may_read(actor):
            raise DecisionRefused("not_approver", Forbidden(say("refused_outsider")))
        if not approval.status.is_open:
            outcome = wording.outcome(say, views_of(tx, quorum.tenant, [quorum])[0])
            raise DecisionRefused("closed", Conflict(say("refused_closed", outcome=outcome)))
        if approval.status is ApprovalStatus.CHECKING:
            raise DecisionRefused("checking", Conflict(say("card_checking")))
        # Before the right, which a later stage loses when an edit sends the request back to the first.
        if self._digest != approval.digest:
            raise DecisionRefused("stale_digest", Conflict(say("refused_stale_digest")))
        if (right := quorum.right_of(actor)) is None:
            roles = dict.fromkeys(role for need in quorum.present_needs for role in need.roles)
            if actor.roles.intersection(roles):
                why = "refused_own_request" if actor.person == approval.requester else "refused_maybe_own"
                raise DecisionRefused("own_request", Forbidden(say(why)))
            raise DecisionRefused(
                "not_approver", Forbidden(say("refused_not_approver", role=" / ".join(roles)))
            )
        return right


def _expiry(state: RunState, tenant: Tenant, groups: Sequence[str]) -> int:
    return state.now + min(milliseconds(tenant.approvers[name].expire_after) for name in groups)
