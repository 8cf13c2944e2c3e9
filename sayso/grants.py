"""Stores grants, says which are in force, and counts their uses.

A use is counted under the grant's row lock, in the commit that lets its call through. So the count is
exact when runs race, and when a commit is undone and made again.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import sqlalchemy as sa

from sayso.config.model import Config
from sayso.db import calls, contents, scope
from sayso.db.tables import JsonText, belongs_to_run, optional, required, tenant_table
from sayso.db.transaction import Transaction
from sayso.errors import NotFound
from sayso.jsondata import JsonObject, canonical
from sayso.models import Call, CallStatus, EventType, RunState, content_keys, first_with
from sayso.people import find_actor
from sayso.policy import gate
from sayso.policy.gate import Candidate, PolicyContext, Precedents
from sayso.policy.grants import (
    GRANTABLE_CAUSES,
    Grant,
    asks_about,
    fits_configuration,
    gives_grants,
    is_alike,
    leeway,
)
from sayso.policy.totals import Totals

grants = tenant_table(
    "grants",
    required("id", key=True),
    required("approval_id"),
    required("run_id"),
    required("call_id"),
    required("person"),
    required("planner_kind"),
    required("planner"),
    required("tool"),
    optional("rule"),
    required("asks", JsonText),
    required("granters", JsonText),
    required("settings"),
    required("may_vary", JsonText),
    required("may_lower", JsonText),
    required("times", sa.Integer),
    required("used", sa.Integer),
    required("created_at", sa.BigInteger),
    required("expires_at", sa.BigInteger),
    optional("revoked_at", sa.BigInteger),
    optional("revoked_by"),
    belongs_to_run("grants"),
    sa.CheckConstraint("used <= times", name="grants_keep_their_count"),
    sa.Index("grants_one_an_approval", "tenant", "approval_id", unique=True),
    sa.Index("grants_by_expiry", "tenant", "expires_at"),
)

_row = grants.c
_awaiting_precheck = content_keys.Keys[str]("grant:")
_GET = scope.select(grants).where(_row.id == sa.bindparam("wanted"))
_UPDATE = scope.update(grants).where(_row.id == sa.bindparam("wanted"))
_OF_APPROVALS = scope.select(grants).where(_row.approval_id.in_(sa.bindparam("wanted", expanding=True)))
UNSPENT = scope.select(grants).where(
    _row.expires_at > sa.bindparam("now"), _row.used < _row.times, _row.revoked_at.is_(None)
)
_HELD_BY = (
    UNSPENT.where(*(_row[name] == sa.bindparam(name) for name in ("person", "planner_kind", "planner")))
    .order_by(_row.expires_at, _row.id)
    .with_for_update()
)


def insert(tx: Transaction, grant: Grant) -> None:
    tx.run(scope.insert(grants), **{name: value for name, value in vars(grant).items() if name != "tenant"})


def get(tx: Transaction, grant_id: str, *, lock: bool = False) -> Grant:
    if (row := tx.run(_GET.with_for_update() if lock else _GET, wanted=grant_id).first()) is None:
        raise NotFound("There is no such grant.")
    return Grant(**row._mapping)


def of_approvals(tx: Transaction, approval_ids: Collection[str]) -> dict[str, Grant]:
    rows = tx.run(_OF_APPROVALS, wanted=list(approval_ids)) if approval_ids else ()
    return {row.approval_id: Grant(**row._mapping) for row in rows}


def revoke(tx: Transaction, grant: Grant, by: str, now: int) -> None:
    tx.run(_UPDATE, wanted=grant.id, revoked_at=now, revoked_by=by)


def arguments_in_force(tx: Transaction, config: Config, grant: Grant, now: int) -> JsonObject | None:
    """Return the approved arguments, or None if the grant has ended. Its count is not looked at."""
    if grant.revoked_at is not None or now >= grant.expires_at or not fits_configuration(config, grant):
        return None
    tenant = config.tenants[grant.tenant]
    for group, members in grant.granters.items():
        actors = (find_actor(tx, tenant, person) for person in members)
        if not all(actor and tenant.approvers[group].role in actor.roles for actor in actors):
            return None
    arguments: JsonObject | None = contents.judged_arguments(tx, [(grant.run_id, grant.call_id)])[0]
    return arguments


def covers(
    tx: Transaction, context: PolicyContext, grant: Grant, arguments: JsonObject, totals: Totals, now: int
) -> bool:
    """Whether the grant is in force, and answers all that the rules ask about a call with these arguments."""
    asks = asks_about(context.config, context.run, gate.request_for(context, grant.tool, arguments, totals))
    if asks is None or not asks <= set(grant.asks):
        return False
    approved = arguments_in_force(tx, context.config, grant, now)
    if approved is None or not is_alike(
        approved, arguments, *leeway(grant, context.tenant.tools[grant.tool])
    ):
        return False
    # Under another contract, the same arguments may mean something else.
    sent = contents.get(tx, grant.run_id, content_keys.arguments(grant.call_id))
    return sent is not None and calls.get(tx, grant.call_id).digest == gate.digest_of(
        context, grant.tool, sent
    )


class StepGrants:
    """The grants that one step's calls may use, each call counting for those after it."""

    def __init__(self, tx: Transaction, state: RunState, context: PolicyContext) -> None:
        self._tx, self._state, self._context = tx, state, context
        self._chosen: list[str] = []

    def covering(self, candidate: Candidate, verdict: gate.Verdict, known: Precedents) -> Grant | None:
        """Find a grant for a call that the rules ask about. There is none if a hook or a doubt asks too."""
        context, ruling = self._context, verdict.ruling
        if ruling is None or ruling.decision != "ask" or ruling.cause not in GRANTABLE_CAUSES:
            return None
        hook_results = (*candidate.hook_results, *context.hook_results)
        if not gives_grants(context.tenant) or known.doubt or first_with(hook_results, "ask"):
            return None
        for grant in self._held:
            is_left = grant.tool == candidate.tool and grant.used + self._chosen.count(grant.id) < grant.times
            if is_left and covers(
                self._tx, context, grant, candidate.arguments, known.totals, self._state.now
            ):
                return grant
        return None

    def choose(self, grant: Grant, verdict: gate.Verdict) -> gate.Verdict:
        """Return the verdict under the grant. A call with a precheck stays an ask until that is read."""
        self._chosen.append(grant.id)
        if verdict.ruling is None or self._context.tenant.tools[grant.tool].precheck:
            return replace(verdict, grant_id=grant.id)
        allowed = replace(verdict.ruling, decision="allow")
        return replace(verdict, status=CallStatus.QUEUED, ruling=allowed, grant_id=grant.id)

    def use(self, call: Call, grant_id: str) -> None:
        if call.status is CallStatus.CHECKING:
            self._state.keep(_awaiting_precheck(call.id), grant_id)
        else:
            _use(self._tx, self._state, call, get(self._tx, grant_id))

    @cached_property
    def _held(self) -> list[Grant]:
        run = self._state.run
        holder = {"person": run.person, "planner_kind": run.planner_kind, "planner": run.planner}
        return [Grant(**row._mapping) for row in self._tx.run(_HELD_BY, now=self._state.now, **holder)]


def use_after_precheck(tx: Transaction, state: RunState, config: Config, call: Call) -> bool:
    """Queue a call that a grant covers, if its precheck read the same state that the granters were shown."""
    if (grant_id := state.get(_awaiting_precheck(call.id))) is None:
        return False
    state.remove(_awaiting_precheck(call.id))
    grant = get(tx, grant_id, lock=True)
    if grant.used >= grant.times or arguments_in_force(tx, config, grant, state.now) is None:
        return False
    shown = contents.get(tx, grant.run_id, content_keys.shown_state(grant.call_id))
    present = state.get(content_keys.shown_state(call.id))
    if not (shown and present and canonical(shown["value"]) == canonical(present["value"])):
        return False
    state.move_call(call, CallStatus.PENDING)  # it is the move from there that makes the call's job due
    state.move_call(call, CallStatus.QUEUED, approved_digest=call.digest, grant_id=grant.id)
    _use(tx, state, call, grant)
    return True


def _use(tx: Transaction, state: RunState, call: Call, grant: Grant) -> None:
    tx.run(_UPDATE, wanted=grant.id, used=grant.used + 1)
    state.record(
        EventType.GRANT_USED,
        call=call.id,
        tool=call.tool,
        grant=grant.id,
        approval=grant.approval_id,
        by=", ".join(grant.people),
        use=grant.used + 1,
        times=grant.times,
    )
