"""All that is shown of an approval. The card, its modals, the API and the terminal are drawn from this."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from sayso.config.model import Tenant
from sayso.db import calls, contents, pins, runs
from sayso.db.transaction import Transaction
from sayso.jsondata import Json, shorten
from sayso.messages import translator_in
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.event import HookResult
from sayso.models.run import Run
from sayso.models.states import CallStatus
from sayso.paths import Difference
from sayso.times import moment, optional_moment
from sayso_approvals.origins import OriginView, origins_left_out, origins_of
from sayso_approvals.quorum import Need, Quorum
from sayso_approvals.store import ApprovalStatus
from sayso_approvals.votes import Door, Verdict

_LONGEST_DESCRIPTION = 120


class VoteView(BaseModel):
    person: str
    approvers: str
    verdict: Verdict
    digest: str
    door: Door
    asked_at: datetime = Field(description="When the version that they read was put to them.")
    created_at: datetime
    superseded_at: datetime | None = Field(description="Set once an edit or their own rejection voids it.")


class State(BaseModel):
    tool: str
    value: Any
    read_at: datetime


class ApprovalView(BaseModel):
    id: str
    run_id: str
    call_id: str
    tool: str
    description: str | None = Field(description="The start of what the tool's source says of it.")
    source: str | None
    effect: str | None
    arguments: dict[str, Any] | None = Field(description="As the tool will receive them.")
    fixed: list[str] = Field(description="The arguments that the host sets, which cannot be edited.")
    proposed_arguments: dict[str, Any] | None = Field(description="The planner's own, after an edit.")
    planner: str
    planner_kind: str
    has_model: bool = Field(description="A model wrote the arguments, or may have written some.")
    digest: str
    status: ApprovalStatus
    requester: str
    question: str | None
    approvers: str = Field(description="The first group that the rules ask. `needs` has them all.")
    rule: str | None
    reason: str
    flags: list[HookResult] = Field(description="Hooks' flags and asks, on the call and on the question.")
    origins: list[OriginView] = Field(description="Where up to 20 targets came from, the doubtful first.")
    origins_left_out: int = Field(default=0, description="How many more targets the call has.")
    state: State | None = Field(description="What the tool's precheck read.")
    state_changes: list[Difference] = Field(description="How that had changed, so that nothing was sent.")
    needs: list[Need] = Field(description="While it is pending: each group whose quorum it needs.")
    votes: list[VoteView]
    decided_by: str | None
    rejection_reason: str | None
    call_status: CallStatus
    created_at: datetime
    expires_at: datetime


def views_of(tx: Transaction, tenant: Tenant, panels: Sequence[Quorum]) -> list[ApprovalView]:
    """Read the approvals first. An edit in between then gives an old digest, on which nobody can decide."""
    shown = [panel.approval for panel in panels]
    run_ids = {each.run_id for each in shown}
    made, asked_in = {call.id: call for call in calls.of_runs(tx, run_ids)}, runs.by_ids(tx, run_ids)
    names = [
        content_keys.QUESTION,
        *(name for each in shown for name in _content_names(each.call_id).values()),
    ]
    stored = contents.named(tx, run_ids, names)
    flags = contents.hook_results_for_approver(tx, [(each.run_id, each.call_id) for each in shown])
    pinned = pins.of_tools(tx, tenant, {each.tool for each in shown} & tenant.tools.keys())
    described = {tool: pin.contract.description for tool, pin in pinned.items() if pin.contract}
    return [
        _view(panel, asked_in[each.run_id], made[each.call_id], stored, flags[each.call_id], described)
        for panel, each in zip(panels, shown, strict=True)
    ]


def _content_names(call_id: str) -> dict[str, str]:
    return {
        "arguments": content_keys.arguments(call_id),
        "proposed_arguments": content_keys.superseded(content_keys.arguments(call_id), 0),
        "origins": content_keys.origins(call_id),
        "state": content_keys.shown_state(call_id),
        "state_changes": content_keys.state_changes(call_id),
        "rejection_reason": content_keys.rejection(call_id),
    }


def _view(
    panel: Quorum,
    run: Run,
    call: Call,
    stored: Mapping[tuple[str, str], Json],
    flags: list[HookResult],
    described: Mapping[str, str],
) -> ApprovalView:
    tenant, approval = panel.tenant, panel.approval
    content = {field: stored.get((run.id, name)) for field, name in _content_names(call.id).items()}
    state, workflow = content["state"], tenant.workflows.get(run.planner)
    times = ("asked_at", "created_at", "superseded_at")
    return ApprovalView.model_validate(
        {
            **vars(approval),
            "rule": call.rule,
            **content,
            "description": _first_line(described.get(call.tool, "")),
            "source": call.source,
            "effect": call.effect,
            "fixed": list(tenant.tools[call.tool].fixed) if call.tool in tenant.tools else [],
            "planner": run.planner,
            "planner_kind": run.planner_kind,
            "has_model": run.planner_kind == "agent"
            or (run.planner_kind == "workflow" and bool(workflow and workflow.model)),
            "question": stored.get((run.id, content_keys.QUESTION), {}).get("text"),
            "flags": flags,
            # After an edit they would describe other arguments.
            "origins": []
            if approval.edits
            else origins_of(translator_in(tenant.language), content["origins"]),
            "origins_left_out": 0 if approval.edits else origins_left_out(content["origins"]),
            "state": state and {**state, "read_at": moment(state["read_at"])},
            "state_changes": content["state_changes"] or [],
            "needs": panel.needs if approval.status is ApprovalStatus.PENDING else [],
            "votes": [
                vars(vote) | {name: optional_moment(getattr(vote, name)) for name in times}
                for vote in panel.votes
            ],
            "call_status": call.status,
            "created_at": moment(approval.created_at),
            "expires_at": moment(approval.expires_at),
        }
    )


def _first_line(description: str) -> str | None:
    line = description.strip().partition("\n")[0].strip()
    return shorten(line, _LONGEST_DESCRIPTION) or None
