"""Approvals for their readers: the members of a group that was asked, the requester and `ops`."""

from sayso.config.model import Tenant
from sayso.db import pins, run_store
from sayso.db.paging import Page, Window
from sayso.db.transaction import Transaction
from sayso.errors import Conflict, NotFound
from sayso.messages import translator_for
from sayso.models.call import Call
from sayso.models.contract import Contract
from sayso.models.event import EventType
from sayso.models.run import Actor
from sayso.policy.gate import withheld
from sayso.runtime import Runtime
from sayso_approvals import store
from sayso_approvals.quorum import Quorum
from sayso_approvals.store import Approval, ApprovalStatus
from sayso_approvals.views import ApprovalView, views_of


def read_one(runtime: Runtime, reader: Actor, approval_id: str) -> ApprovalView:
    tenant = runtime.config.tenants[reader.tenant_id]
    with runtime.ledger.read(reader.tenant_id) as tx:
        panel = Quorum.of(tx, tenant, store.get(tx, approval_id))
        if panel.may_read(reader):
            return views_of(tx, tenant, [panel])[0]
    with runtime.ledger.write(reader.tenant_id) as tx, run_store.locked(tx, panel.approval.run_id) as state:
        state.record(EventType.READING_REFUSED, approval=approval_id, by=reader.person)
    raise NotFound("There is no such approval.")


def read_page(
    runtime: Runtime, reader: Actor, window: Window, status: ApprovalStatus | None
) -> Page[ApprovalView]:
    tenant = runtime.config.tenants[reader.tenant_id]
    involvement = None if reader.is_ops else (reader.person, _groups_of(tenant, reader))
    with runtime.ledger.read(reader.tenant_id) as tx:
        return _viewed(tx, tenant, store.page(tx, window, status=status, reader=involvement))


def read_decidable(runtime: Runtime, reader: Actor, window: Window) -> Page[ApprovalView]:
    """Those that wait for this person's vote."""
    tenant = runtime.config.tenants[reader.tenant_id]
    with runtime.ledger.read(reader.tenant_id) as tx:
        return _viewed(tx, tenant, _decidable(tx, tenant, reader, window))


def count_decidable(tx: Transaction, tenant: Tenant, reader: Actor, most: int) -> int:
    return len(_decidable(tx, tenant, reader, Window(most)).items) if _groups_of(tenant, reader) else 0


def has_seat(runtime: Runtime, reader: Actor, approval_id: str) -> bool:
    tenant = runtime.config.tenants[reader.tenant_id]
    with runtime.ledger.read(reader.tenant_id) as tx:
        return Quorum.of(tx, tenant, store.get(tx, approval_id)).seat_of(reader) is not None


def contract_to_edit_by(runtime: Runtime, tenant_id: str, tool: str) -> Contract:
    """Raises `Conflict` if the tool has gone or is withheld."""
    config = runtime.config
    tenant = config.tenants[tenant_id]
    with runtime.ledger.read(tenant_id) as tx:
        pin = pins.of_tools(tx, tenant, {tool} & tenant.tools.keys()).get(tool)
    if pin is None or pin.contract is None:
        raise Conflict(translator_for(config, tenant_id)("refused_edit_gone"))
    if pin.offered:
        raise Conflict(withheld(tool))
    return pin.contract


def roles_awaited(tx: Transaction, tenant: Tenant, call: Call) -> list[list[str]]:
    """For each quorum that a pending call still lacks, the roles that may fill it."""
    needs = Quorum.of(tx, tenant, store.for_call(tx, call.id)).needs
    return [need.roles for need in needs if not need.is_met]


def _decidable(tx: Transaction, tenant: Tenant, reader: Actor, window: Window) -> Page[Approval]:
    allowing_own = [name for name, group in tenant.approvers.items() if group.allow_requester]
    return store.pending_for(tx, window, reader.person, _groups_of(tenant, reader), allowing_own)


def _groups_of(tenant: Tenant, actor: Actor) -> list[str]:
    return [name for name, group in tenant.approvers.items() if group.role in actor.roles]


def _viewed(tx: Transaction, tenant: Tenant, page: Page[Approval]) -> Page[ApprovalView]:
    return Page(views_of(tx, tenant, Quorum.of_each(tx, tenant, page.items)), page.next)
