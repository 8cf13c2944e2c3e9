"""One person's decision on an approval, whichever door it came through."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from approvals import cards, lifecycle, store
from approvals.store import Approval, ApprovalStatus
from approvals.tending import expire_if_due
from sayso.config.model import Config
from sayso.errors import Conflict, Forbidden, SaysoError
from sayso.ledger import calls
from sayso.ledger.change import RunChange, changing_run
from sayso.ledger.events import EventType
from sayso.messages import voice_of
from sayso.people import Actor
from sayso.runtime import Runtime
from sayso.states import CallStatus


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    verdict: Literal["approve", "reject"]
    digest: str = Field(description="The digest of the approval as it was read.")
    reason: str | None = Field(default=None, description="The planner is told it.")


def decide(runtime: Runtime, actor: Actor, approval_id: str, decision: Decision) -> Approval:
    config = runtime.config
    with (
        runtime.ledger.write(actor.tenant) as tx,
        changing_run(tx, store.get(tx, approval_id).run_id) as change,
    ):
        approval = expire_if_due(change, store.get(tx, approval_id))
        if refusal := _refusal(config, actor, approval, decision):
            change.record(EventType.DECISION_REFUSED, approval=approval.id, by=actor.person, cause=refusal[0])
        else:
            approval = _apply(change, actor, approval, decision)
    if refusal:
        # Raised only now, so that the attempt stays in the trail.
        raise refusal[1]
    return approval


def _refusal(
    config: Config, actor: Actor, approval: Approval, decision: Decision
) -> tuple[str, SaysoError] | None:
    say = voice_of(config, actor.tenant)
    group = config.tenants[actor.tenant].approvers.get(approval.approvers)
    if group is None or group.role not in actor.roles:
        role = group.role if group else approval.approvers
        return "not_approver", Forbidden(say("refused_not_approver", role=role))
    if actor.person == approval.requester and not group.allow_requester:
        return "own_request", Forbidden(say("refused_own_request"))
    if approval.status is not ApprovalStatus.PENDING:
        return "closed", Conflict(say("refused_closed", outcome=cards.outcome(say, approval)))
    if decision.digest != approval.digest:
        return "stale_digest", Conflict(say("refused_stale_digest"))
    return None


def _apply(change: RunChange, actor: Actor, approval: Approval, decision: Decision) -> Approval:
    call = calls.get(change.tx, approval.call_id)
    if decision.verdict == "approve":
        change.move_call(call, CallStatus.QUEUED, approved_digest=approval.digest)
        return lifecycle.close(change, approval, ApprovalStatus.APPROVED, actor.person)
    rejected = lifecycle.close(change, approval, ApprovalStatus.REJECTED, actor.person)
    because = f" Their reason: {decision.reason}" if decision.reason else ""
    change.close_call(call, CallStatus.REJECTED, f"{actor.person} rejected this call.{because}")
    return rejected
