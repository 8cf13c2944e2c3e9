"""Reads approvals for those who may see them: the groups that were asked, the requester and `ops`.

The Slack card, its modals, the API and the terminal are all drawn from `ApprovalView`.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from sayso import grants
from sayso.config.model import Tenant
from sayso.db import Transaction, calls, contents, pins, run_store, runs
from sayso.db.paging import Page, Window
from sayso.db.pins import Pin
from sayso.errors import Conflict, NotFound
from sayso.jsondata import Json, JsonObject, shorten
from sayso.messages import Translator, translator_for, translator_in
from sayso.models import Actor, CallStatus, Contract, EventType, HookResult, content_keys
from sayso.paths import Difference, differences
from sayso.policy.gate import withheld
from sayso.provenance.tracing import Mismatch
from sayso.runtime import Runtime
from sayso_approvals import store
from sayso_approvals.changes import Change, changes_between
from sayso_approvals.fatigue import drills
from sayso_approvals.grants import GrantLimits, GrantSummary, Terms, limits_for, summary_of, terms_of
from sayso_approvals.layout import Card, Layout, title_of
from sayso_approvals.models import Approval, ApprovalStatus, Cover, Door, Verdict
from sayso_approvals.quorum import Need, Quorum
from sayso_approvals.reasons import places_seen, reason_for_approver

_ID_ENDING = re.compile(r"_id\Z")
_VOWEL_SOUND = re.compile(r"(?i)[aeio]|u(?!se|ni|r[il])|hour")

_LONGEST_DESCRIPTION = 120


class OriginView(BaseModel):
    path: str
    value: str
    vouched: bool
    words: str = Field(description="Where the value came from.")


class VoteView(BaseModel, val_temporal_unit="milliseconds"):
    person: str
    on_behalf_of: str | None = Field(default=None, description="Whom they covered for, as a delegate.")
    stage: int = 1
    approvers: str
    verdict: Verdict
    digest: str
    door: Door
    asked_at: datetime = Field(description="When the version that they read was put to them.")
    created_at: datetime
    superseded_at: datetime | None = Field(description="Set once an edit or their own rejection voids it.")
    grant: Terms | None = Field(default=None, description="The grant that they offered with it.")


class State(BaseModel, val_temporal_unit="milliseconds"):
    tool: str
    value: Any
    read_at: datetime


class ApprovalView(BaseModel, val_temporal_unit="milliseconds"):
    id: str
    run_id: str
    call_id: str
    tool: str
    description: str | None = Field(description="The start of what the tool's source says of it.")
    source: str | None
    effect: str | None
    arguments: dict[str, Any] | None = Field(description="As the tool will receive them.")
    card: Card = Field(description="The call as people are shown it: its title, total and labelled values.")
    fixed: list[str] = Field(description="The arguments that the host sets, which cannot be edited.")
    proposed_arguments: dict[str, Any] | None = Field(description="The planner's own, after an edit.")
    editable: list[str] | None = Field(default=None, description="The paths that may be edited. Null is all.")
    changes: list[Change] = Field(default=[], description="From the planner's arguments to the present ones.")
    planner: str
    planner_kind: str
    has_model: bool = Field(description="A model wrote the arguments, or may have written some.")
    digest: str
    status: ApprovalStatus
    requester: str
    question: str | None
    approvers: str = Field(description="The first group that the rules ask. `needs` has them all.")
    rule: str | None
    reason: str = Field(description="What to check and why, in the tenant's language.")
    mismatch: str | None = Field(
        default=None, description="How the call differs from what the question asked for."
    )
    flags: list[HookResult] = Field(description="Hooks' flags and asks, on the call and on the question.")
    origins: list[OriginView] = Field(description="Where up to 20 targets came from, the doubtful first.")
    origins_left_out: int = Field(default=0, description="How many more targets the call has.")
    state: State | None = Field(description="What the tool's precheck read.")
    state_changes: list[Difference] = Field(description="How that had changed, so that nothing was sent.")
    needs: list[Need] = Field(description="While it is pending: each group whose quorum it needs, by stage.")
    votes: list[VoteView]
    grant_limits: GrantLimits | None = Field(default=None, description="Set while a grant may be offered.")
    grant: GrantSummary | None = Field(default=None, description="The grant that was given with it.")
    decided_by: str | None
    rejection_reason: str | None
    call_status: CallStatus
    drill: drills.DrillView | None = Field(default=None, description="Set once a drill has closed.")
    created_at: datetime
    expires_at: datetime


def views_of(tx: Transaction, tenant: Tenant, quorums: Sequence[Quorum]) -> list[ApprovalView]:
    """Build a view of each approval.

    The approvals are read before their content. An edit in between gives an old digest, which nobody can use.
    """
    shown = [quorum.approval for quorum in quorums]
    run_ids = {approval.run_id for approval in shown}
    by_id, asked_in = calls.by_ids(tx, [approval.call_id for approval in shown]), runs.by_ids(tx, run_ids)
    names = [name for approval in shown for name in _content_names(approval.call_id).values()]
    stored = contents.named(tx, run_ids, [content_keys.QUESTION, *names])
    flags = contents.hook_results_for_approver(
        tx, [(approval.run_id, approval.call_id) for approval in shown]
    )
    pinned = pins.of_tools(tx, tenant, {approval.tool for approval in shown} & tenant.tools.keys())
    described = {tool: pin.contract.description for tool, pin in pinned.items() if pin.contract}
    offered = [quorum.approval.id for quorum in quorums if any(vote.grant_for for vote in quorum.votes)]
    given = grants.of_approvals(tx, offered)

    def view(quorum: Quorum) -> ApprovalView:
        approval = quorum.approval
        run, call = asked_in[approval.run_id], by_id[approval.call_id]
        content = {field: stored.get((run.id, name)) for field, name in _content_names(call.id).items()}
        origins, mismatch = _doubts_about_unedited(content)
        workflow = tenant.workflows.get(run.planner) if run.planner_kind == "workflow" else None
        first_line = described.get(call.tool, "").strip().partition("\n")[0].strip()
        derived = {
            **_about_edits(tenant, call.tool, pinned.get(call.tool), content),
            "card": _card_of(tenant, call.tool, pinned.get(call.tool), content),
            "rule": call.rule,
            "reason": reason_for_approver(
                translator_in(tenant.language), tenant.tools.get(call.tool), approval.reason, origins
            ),
            "description": shorten(first_line, _LONGEST_DESCRIPTION) or None,
            "source": call.source,
            "effect": call.effect,
            "fixed": list(tenant.tools[call.tool].fixed) if call.tool in tenant.tools else [],
            "planner": run.planner,
            "planner_kind": run.planner_kind,
            "has_model": run.planner_kind == "agent" or bool(workflow and workflow.model),
            "question": stored.get((run.id, content_keys.QUESTION), {}).get("text"),
            "flags": flags[call.id],
            "origins": origins_of(translator_in(tenant.language), origins),
            "origins_left_out": origins_left_out(content["origins"]),
            "mismatch": mismatch
            and Mismatch(**mismatch).in_words(translator_in(tenant.language), call.effect),
            "state_changes": content["state_changes"] or [],
            "needs": quorum.needs if approval.status is ApprovalStatus.PENDING else [],
            "votes": [vars(vote) | {"grant": terms_of(vote)} for vote in quorum.votes],
            "grant_limits": limits_for(quorum, call.approvers),
            "grant": summary_of(given[approval.id]) if approval.id in given else None,
            "call_status": call.status,
            "drill": drills.view_of(translator_in(tenant.language), approval, content["drill"]),
        }
        return ApprovalView.model_validate(vars(approval) | content | derived)

    return [view(quorum) for quorum in quorums]


def _doubts_about_unedited(content: JsonObject) -> tuple[list[JsonObject], JsonObject | None]:
    """Return the origins and the mismatch of the values that no edit changed, for later stages."""
    before, after = content["proposed_arguments"], content["arguments"]
    edited = [] if before is None else [f"{change.path}." for change in differences(before, after)]

    def holds(doubt: JsonObject) -> bool:
        path = f"{doubt['path']}."
        return not any(path.startswith(other) or other.startswith(path) for other in edited)

    mismatch = content["mismatch"]
    return list(filter(holds, content["origins"] or ())), mismatch if mismatch and holds(mismatch) else None


def _about_edits(tenant: Tenant, name: str, pin: Pin | None, content: JsonObject) -> JsonObject:
    tool, before, after = tenant.tools.get(name), content["proposed_arguments"], content["arguments"]
    say, contract = translator_in(tenant.language), pin.contract if pin else None
    changes = [] if before is None or after is None else changes_between(say, tool, contract, before, after)
    return {"editable": tool.editable if tool else None, "changes": changes}


def read_one(runtime: Runtime, reader: Actor, approval_id: str) -> ApprovalView:
    tenant = runtime.config.tenants[reader.tenant_id]
    with runtime.ledger.read(reader.tenant_id) as tx:
        quorum = Quorum.of(tx, tenant, store.get(tx, approval_id))
        if quorum.may_read(reader):
            return views_of(tx, tenant, [quorum])[0]
    with runtime.ledger.write(reader.tenant_id) as tx, run_store.locked(tx, quorum.approval.run_id) as state:
        state.record(EventType.READING_REFUSED, approval=approval_id, by=reader.person)
    raise NotFound("There is no such approval.")


def read_page(
    runtime: Runtime, reader: Actor, window: Window, status: ApprovalStatus | None
) -> Page[ApprovalView]:
    tenant = runtime.config.tenants[reader.tenant_id]
    involvement = None if reader.is_ops else (reader.person, _groups_of(tenant, reader))
    with runtime.ledger.read(reader.tenant_id) as tx:
        found = store.page(
            tx, window, status=status, reader=involvement, covering=_covering(tx, tenant, reader)
        )
        return _page_of_views(tx, tenant, found)


def read_decidable(runtime: Runtime, reader: Actor, window: Window) -> Page[ApprovalView]:
    """List the approvals that wait for this person's vote."""
    tenant = runtime.config.tenants[reader.tenant_id]
    with runtime.ledger.read(reader.tenant_id) as tx:
        return _page_of_views(tx, tenant, _decidable(tx, tenant, reader, window))


def count_decidable(tx: Transaction, tenant: Tenant, reader: Actor, most: int) -> int:
    return len(_decidable(tx, tenant, reader, Window(most)).items)


class Standing(NamedTuple):
    """What one person may do about a pending approval."""

    may_vote: bool = False
    objection: str | None = None
    """Why they may only reject or edit it, in words."""
    on_behalf_of: str | None = None


def standing_of(runtime: Runtime, reader: Actor, approval_id: str) -> Standing:
    tenant = runtime.config.tenants[reader.tenant_id]
    with runtime.ledger.read(reader.tenant_id) as tx:
        quorum = Quorum.of(tx, tenant, store.get(tx, approval_id))
    if quorum.approval.status is not ApprovalStatus.PENDING or (right := quorum.right_of(reader)) is None:
        return Standing()
    cause, absent = quorum.objection_to(right.support), right.support.absent
    objection = translator_in(tenant.language)(f"refused_{cause}") if cause else None
    return Standing(may_vote=True, objection=objection, on_behalf_of=absent.person if absent else None)


def contract_to_edit_by(runtime: Runtime, tenant_id: str, tool: str) -> Contract:
    """Return the tool's pinned contract. Raises `Conflict` if the tool has gone or is withheld."""
    config = runtime.config
    tenant = config.tenants[tenant_id]
    with runtime.ledger.read(tenant_id) as tx:
        pin = pins.of_tools(tx, tenant, {tool} & tenant.tools.keys()).get(tool)
    if pin is None or pin.contract is None:
        raise Conflict(translator_for(config, tenant_id)("refused_edit_gone"))
    if pin.offered:
        raise Conflict(withheld(tool))
    return pin.contract


def _decidable(tx: Transaction, tenant: Tenant, reader: Actor, window: Window) -> Page[Approval]:
    groups, covering = _groups_of(tenant, reader), _covering(tx, tenant, reader)
    if not groups and not covering:
        return Page([], None)
    return store.pending_for(tx, window, tenant, reader.person, groups, covering)


def _covering(tx: Transaction, tenant: Tenant, delegate: Actor) -> dict[Cover, list[str]]:
    """Return each cover under which this person is the delegate now, with the groups that it opens."""
    return {
        cover: [name for name in _groups_of(tenant, cover.absent) if tenant.approvers[name].allow_delegates]
        for cover in store.covers_in(tx, tenant, involving=delegate.person)
        if cover.has_begun and cover.delegate == delegate.person
    }


def _groups_of(tenant: Tenant, actor: Actor) -> list[str]:
    return [name for name, group in tenant.approvers.items() if group.role in actor.roles]


def _page_of_views(tx: Transaction, tenant: Tenant, page: Page[Approval]) -> Page[ApprovalView]:
    return Page(views_of(tx, tenant, Quorum.of_many(tx, tenant, page.items)), page.next)


def _card_of(tenant: Tenant, name: str, pin: pins.Pin | None, content: JsonObject) -> Card:
    tool, arguments = tenant.tools.get(name), content["arguments"]
    if arguments is None:
        return Card(title=title_of(name, tool))
    say, contract = translator_in(tenant.language), pin.contract if pin else None
    layout = Layout(say, tool, contract, arguments, content["judged"] or arguments, content["names"] or {})
    return layout.card(name, content["proposed_arguments"])


def _content_names(call_id: str) -> dict[str, str]:
    return {
        "arguments": content_keys.arguments(call_id),
        "proposed_arguments": content_keys.superseded(content_keys.arguments(call_id), 0),
        "judged": content_keys.with_defaults(call_id),
        "names": content_keys.found_names(call_id),
        "origins": content_keys.origins(call_id),
        "mismatch": content_keys.mismatch(call_id),
        "state": content_keys.shown_state(call_id),
        "state_changes": content_keys.state_changes(call_id),
        "rejection_reason": content_keys.rejection(call_id),
        "drill": drills.CHANGE,
    }


def origins_of(say: Translator, stored: Json) -> list[OriginView]:
    return [OriginView(**origin, words=_origin_in_words(say, origin)) for origin in stored or ()]


def origins_left_out(stored: Json) -> int:
    """Count the call's targets whose origins were not stored."""
    return max((origin.get("total", len(stored)) - len(stored) for origin in stored or ()), default=0)


def _origin_in_words(say: Translator, origin: JsonObject) -> str:
    words: str
    if origin["how"] is not None:
        words = say(f"origin_{origin['how']}", tool=origin["tool"])
        return words if origin["vouched"] else say("origin_not_enough", words=words)
    places = places_seen(say, origin)
    if kind := origin.get("typed_not_as"):
        noun = _ID_ENDING.sub("", kind).replace("_", " ")
        words = say("origin_not_as_an" if _VOWEL_SOUND.match(noun) else "origin_not_as_a", kind=noun)
        return say("origin_also_in", words=words, places=places) if places else words
    return say("origin_only_in", places=places) if places else say("origin_nowhere")
