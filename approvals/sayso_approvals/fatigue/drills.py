"""Drills: extra requests that should plainly be rejected, to show whether approvers still read.

A drill is an ordinary approval, in a run of its own that `drill_making` builds. Three marks set it apart:

- Its call's verdict is `drill`, so the database refuses to queue or send it, whoever approves.
- Its run is finished from the start and belongs to no person, so no planner, budget or asker meets it.
- `scope.select_real` leaves its run, call, approval and votes out of figures and lists.

Its first vote ends it: as `rejected` if it was caught, and as `withdrawn` if it was missed.
"""

import secrets
from collections import Counter
from collections.abc import Iterable

import sqlalchemy as sa
from pydantic import BaseModel, Field

from sayso.config.model import Tenant
from sayso.db import Transaction, outbox, scope
from sayso.jsondata import JsonObject
from sayso.messages import Translator, translator_in
from sayso.models import RunState, Task, content_keys
from sayso.paths import Difference, differences
from sayso.people import slack_user_of
from sayso.slack.notices import body_of
from sayso_approvals.fatigue.stats import Period
from sayso_approvals.models import Approval, ApprovalStatus
from sayso_approvals.store import IS_DRILL, approvals

CHANGE = content_keys.Key[JsonObject]("drill")
"""The `Difference` between the past call and the drill."""

_row = approvals.c


class DrillView(BaseModel):
    caught: bool | None = Field(description="Null if nobody decided it.")
    change: Difference | None = Field(
        description="What was altered. Null once erased, and in a batch's reply."
    )
    words: str = Field(description="What the approver is told.")


class DrillFigures(BaseModel):
    caught: int = Field(description="Rejected, or the altered value was edited.")
    missed: int = Field(description="Approved with the altered value.")
    undecided: int = Field(description="Closed with no vote. Open ones are not counted, as that would tell.")
    share_caught: float | None = Field(description="Of those caught or missed. Null if there are none.")


def draw_lots(state: RunState, tenant: Tenant, approval: Approval, groups: Iterable[str]) -> None:
    """Now and then, schedule a drill for a group that has just been given a real request."""
    if tenant.fatigue is None or tenant.fatigue.drills is None or approval.is_drill:
        return
    real_for_each_drill = max(tenant.fatigue.drills.one_in - 1, 1)
    for group in groups:
        if secrets.randbelow(real_for_each_drill) == 0:
            state.schedule(Task.MAKE_DRILL, f"{approval.id} {group}")


def is_corrected(state: RunState, approval: Approval, arguments: JsonObject) -> bool:
    """Whether an edit changes the value that was altered, or the list or map that holds it."""
    altered = f"{state[CHANGE]['path']}."
    edits = differences(state[content_keys.arguments(approval.call_id)], arguments)
    return any(altered.startswith(f"{edit.path}.") for edit in edits)


def view_of(say: Translator, approval: Approval, change: JsonObject | None) -> DrillView | None:
    """Reveal a drill, once it has closed."""
    if not approval.is_drill or approval.status.is_open:
        return None
    result = _result(approval.status, approval.decided_by)
    return DrillView(
        caught=None if result == "undecided" else result == "caught",
        change=Difference(**change) if change else None,
        words=say(f"drill_{result}"),
    )


def notice(say: Translator, closed: Approval) -> str:
    """Reveal a drill away from its card. The words hold no content, so erasure need not reach them."""
    words = say(f"drill_{_result(closed.status, closed.decided_by)}")
    return say("drill_notice", tool=closed.tool, approval=closed.id, words=words)


def tell_in_slack(tx: Transaction, tenant: Tenant, closed: Approval, person: str) -> None:
    """Tell the voter directly, since Slack tells nobody that a card has changed."""
    if user := slack_user_of(tenant, person):
        words = notice(translator_in(tenant.language), closed)
        outbox.put(tx, f"drill:{closed.id}", outbox.Address(user), body_of(words))


def figures(tx: Transaction, period: Period, only: str | None) -> DrillFigures:
    """Count the closed drills that began in the period, or `only` those that one person decided."""
    keys = _row.status, _row.decided_by
    query = scope.select(approvals, *keys, sa.func.count()).group_by(*keys)
    query = query.where(IS_DRILL, _row.closed_at.is_not(None), *period.on(_row.created_at))
    results: Counter[str] = Counter()
    for status, person, count in tx.run(query):
        if only in (None, person):
            results[_result(status, person)] += count
    caught, missed = results["caught"], results["missed"]
    share = round(caught / (caught + missed), 3) if caught + missed else None
    return DrillFigures(caught=caught, missed=missed, undecided=results["undecided"], share_caught=share)


def _result(status: ApprovalStatus, decided_by: str | None) -> str:
    if decided_by is None:
        return "undecided"
    return "caught" if status is ApprovalStatus.REJECTED else "missed"
