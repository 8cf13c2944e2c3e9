"""Batches: the calls of one step that go to the same group, and so share a card.

A batch is only a way to show them. Each call keeps its own approval, digest, votes and timers.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from sayso.config.model import Tenant
from sayso.db import Transaction, calls
from sayso.models import Call, CallStatus, RunState
from sayso.policy.stages import groups_in
from sayso_approvals import store
from sayso_approvals.models import ApprovalStatus
from sayso_approvals.quorum import Quorum
from sayso_approvals.views import ApprovalView, views_of

LARGEST_BATCH = 32  # as many as a Slack button can name, and a modal can offer a choice for


@dataclass(frozen=True)
class Member:
    """One call of a batch."""

    number: int
    """Its place in its step, from 1. It stays the same when other calls join the card."""
    quorum: Quorum
    view: ApprovalView
    is_waiting: bool
    """It waits for the groups that read this card, and not only for others."""


def batch_for(state: RunState, call: Call, group: str, asked_together: Sequence[str]) -> str | None:
    """Name the batch in which a call goes to a group, or return None if no other call of its step does.

    Groups that are asked together about the same calls get one name, so in one channel they share a card.
    It does not depend on which calls those are, since an edit or a grant can change that between two of them.
    """
    peers = _peers(state, call, group)
    if len(peers) < 2:
        return None
    readers = sorted(name for name in asked_together if _peers(state, call, name) == peers)
    return "batch_" + hashlib.sha256(f"{_share_of(call)} {readers}".encode()).hexdigest()[:24]


def is_gathering(state: RunState, call_id: str) -> bool:
    """Whether another call of this one's step will soon be put to approvers, once its reads are done."""
    step = state.call(call_id).step
    return any(other.step == step and other.status is CallStatus.CHECKING for other in state.calls)


def members_of(tx: Transaction, tenant: Tenant, batch: str) -> list[Member]:
    """Return the calls that have been put to approvers in a batch so far, in their step's order."""
    quorums = Quorum.of_many(tx, tenant, store.in_batch(tx, batch))
    run_ids = {quorum.approval.run_id for quorum in quorums}
    numbers = {call.id: call.position + 1 for call in calls.of_runs(tx, run_ids)}
    members = [
        Member(numbers[view.call_id], quorum, view, is_waiting(quorum, batch))
        for quorum, view in zip(quorums, views_of(tx, tenant, quorums), strict=True)
    ]
    return sorted(members, key=lambda member: member.number)


def _peers(state: RunState, call: Call, group: str) -> list[str]:
    asked = [
        other.id
        for other in state.calls
        if _share_of(other) == _share_of(call) and group in groups_in(other.approvers)
        if other.leader_id is None and other.grant_id is None
    ]
    return asked if call.id in asked else []


def _share_of(call: Call) -> tuple[str, int, int]:
    """Name a call's step, and its part of a step that has more calls than one card takes."""
    return call.run_id, call.step, call.position // LARGEST_BATCH


def is_waiting(quorum: Quorum, batch: str) -> bool:
    readers = {request.approvers for request in quorum.requests if request.batch == batch}
    # None is awaited if a quorum has been lowered. Any member's next click then closes the request.
    awaited = quorum.awaited or quorum.deciding
    is_theirs = any(readers & {request.approvers, request.backup} for request in awaited)
    return is_theirs and quorum.approval.status is ApprovalStatus.PENDING
