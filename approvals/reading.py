"""Approvals as their readers see them: the group's members, the requester and `ops`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from approvals import store
from approvals.store import Approval, ApprovalStatus
from sayso.errors import NotFound
from sayso.ledger import contents, remarks
from sayso.ledger.paging import Page, Window
from sayso.ledger.remarks import Remark
from sayso.ledger.scope import Tx
from sayso.people import Actor
from sayso.runtime import Runtime
from sayso.times import moment


class ApprovalView(BaseModel):
    id: str
    run_id: str
    call_id: str
    tool: str
    arguments: dict[str, Any] | None
    digest: str
    status: ApprovalStatus
    requester: str
    question: str | None
    approvers: str
    rule: str | None
    reason: str
    flags: list[Remark] = Field(description="Hooks' flags and asks, on the call and on the question.")
    decided_by: str | None
    created_at: datetime
    expires_at: datetime


def read_one(runtime: Runtime, reader: Actor, approval_id: str) -> ApprovalView:
    with runtime.ledger.read(reader.tenant) as tx:
        approval = store.get(tx, approval_id)
        involved = reader.person == approval.requester or approval.approvers in _groups_of(runtime, reader)
        if not involved and not reader.is_ops:
            raise NotFound("There is no such approval.")
        return _views(tx, [approval])[0]


def read_page(
    runtime: Runtime, reader: Actor, window: Window, status: ApprovalStatus | None
) -> Page[ApprovalView]:
    involvement = None if reader.is_ops else (reader.person, _groups_of(runtime, reader))
    with runtime.ledger.read(reader.tenant) as tx:
        page = store.page(tx, window, status=status, reader=involvement)
        return Page(_views(tx, page.items), page.next)


def read_decidable(runtime: Runtime, reader: Actor, window: Window) -> Page[ApprovalView]:
    """Those that wait for this person's decision."""
    groups = runtime.config.tenants[reader.tenant].approvers
    allowing_own = [name for name, group in groups.items() if group.allow_requester]
    with runtime.ledger.read(reader.tenant) as tx:
        page = store.pending_for(tx, window, reader.person, _groups_of(runtime, reader), allowing_own)
        return Page(_views(tx, page.items), page.next)


def _groups_of(runtime: Runtime, actor: Actor) -> list[str]:
    groups = runtime.config.tenants[actor.tenant].approvers
    return [name for name, group in groups.items() if group.role in actor.roles]


def _views(tx: Tx, shown: Sequence[Approval]) -> list[ApprovalView]:
    names = [contents.QUESTION, *(contents.arguments(each.call_id) for each in shown)]
    stored = contents.named(tx, {each.run_id for each in shown}, names)
    flags = remarks.for_approver(tx, [(each.run_id, each.call_id) for each in shown])
    return [
        ApprovalView.model_validate(
            {
                **vars(each),
                "arguments": stored.get((each.run_id, contents.arguments(each.call_id))),
                "question": stored.get((each.run_id, contents.QUESTION), {}).get("text"),
                "flags": flags[each.call_id],
                "created_at": moment(each.created_at),
                "expires_at": moment(each.expires_at),
            }
        )
        for each in shown
    ]
