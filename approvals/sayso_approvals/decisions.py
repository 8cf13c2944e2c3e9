"""Decides several approvals at one click, for Slack, the console, the terminal and the API.

Each is decided or refused by itself, exactly as it would be alone. Those of one run share one commit.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from sayso.db import calls, run_store
from sayso.db.paging import Window
from sayso.errors import Conflict, Forbidden, NotFound, SaysoError
from sayso.messages import Translator, translator_for
from sayso.models import Actor, CallStatus
from sayso.runtime import Runtime
from sayso_approvals import store
from sayso_approvals.fatigue import confirmation, drills
from sayso_approvals.models import LONGEST_REASON, Approval, ApprovalStatus, Door
from sayso_approvals.quorum import Quorum
from sayso_approvals.service import SharedCommit, Voter
from sayso_approvals.views import ApprovalView, read_decidable, views_of

MOST_AT_ONCE = 200


class Choice(BaseModel, extra="forbid", frozen=True):
    id: str
    digest: str = Field(description="The digest of the approval as it was read.")
    verdict: Literal["approve", "reject"]
    reason: str | None = Field(
        default=None, max_length=LONGEST_REASON, description="For a rejection. The planner is told it."
    )


@dataclass(frozen=True)
class Outcome:
    """What came of one choice: the approval after the vote, or else the refusal."""

    choice: Choice
    approval: Approval | None = None
    refusal: SaysoError | None = None

    @property
    def is_unconfirmed(self) -> bool:
        return isinstance(self.refusal, confirmation.Unconfirmed)


def decide_many(
    runtime: Runtime, actor: Actor, choices: Sequence[Choice], door: Door, *, confirmed: bool
) -> list[Outcome]:
    """Cast one person's votes, and return an outcome for each choice, in their order."""
    tenant, say = runtime.config.tenants[actor.tenant_id], translator_for(runtime.config, actor.tenant_id)
    outcomes: dict[int, Outcome] = {}
    by_run: dict[str, list[int]] = defaultdict(list)
    with runtime.ledger.read(actor.tenant_id) as tx:
        run_ids = store.runs_of(tx, [choice.id for choice in choices])
        # Judged once, so that a click's first vote cannot hold up its others.
        confirmed = confirmed or not confirmation.is_tired(tx, tenant, actor.person, tx.now())
    ids = [choice.id for choice in choices]
    # Rejections go first. The first vote stands for the click, and a rejection shows that it was read.
    for place, choice in sorted(enumerate(choices), key=lambda each: each[1].verdict != "reject"):
        if choice.id not in run_ids:
            outcomes[place] = Outcome(choice, refusal=NotFound("There is no such approval."))
        elif ids.index(choice.id) < place:
            outcomes[place] = Outcome(choice, refusal=Conflict(say("refused_named_twice")))
        else:
            by_run[run_ids[choice.id]].append(place)
    has_voted = False
    for run_id, places in by_run.items():
        with runtime.ledger.write(actor.tenant_id) as tx, run_store.locked(tx, run_id) as state:
            for place in places:
                choice, shared = choices[place], SharedCommit(tx, state, is_extra=has_voted)
                voter = Voter(
                    runtime, actor, choice.id, choice.digest, door, confirmed=confirmed, shared=shared
                )
                try:
                    decided = voter.reject(choice.reason) if choice.verdict == "reject" else voter.approve()
                except (Conflict, Forbidden) as refusal:
                    outcomes[place] = Outcome(choice, refusal=refusal)
                else:
                    outcomes[place] = Outcome(choice, decided)
                    has_voted |= not decided.is_drill  # fatigue leaves a drill's vote out
    return [outcomes[place] for place in range(len(choices))]


def in_words(say: Translator, outcomes: Sequence[Outcome]) -> str:
    """Say how many were approved, rejected and refused, and give each reason for a refusal once."""
    decided = [outcome.approval for outcome in outcomes if outcome.approval]
    statuses = [approval.status for approval in decided if not approval.is_drill]
    # A drill comes first, since a long notice is cut.
    told = [drills.notice(say, approval) for approval in decided if approval.is_drill]
    refusals = [str(outcome.refusal) for outcome in outcomes if outcome.refusal]
    counts = {
        "batch_approved": statuses.count(ApprovalStatus.APPROVED),
        "batch_voted": sum(status.is_open for status in statuses),
        "batch_rejected": statuses.count(ApprovalStatus.REJECTED),
        "batch_refused": len(refusals),
    }
    sentences = [say(key, count=count) for key, count in counts.items() if count]
    return " ".join([*told, *sentences, *dict.fromkeys(refusals)])


def waiting_for(
    runtime: Runtime, actor: Actor, ids: Collection[str] | None = None, run_id: str | None = None
) -> list[ApprovalView]:
    """List the approvals that wait for this person's vote, in the order in which they were proposed.

    `ids` and `run_id` each narrow the list. Without either, it has the newest `MOST_AT_ONCE`.
    """
    tenant = runtime.config.tenants[actor.tenant_id]
    if ids is None and run_id is None:
        ids = [view.id for view in read_decidable(runtime, actor, Window(MOST_AT_ONCE)).items]
    with runtime.ledger.read(actor.tenant_id) as tx:
        run_ids = {run_id} if run_id else set(store.runs_of(tx, ids or ()).values())
        pending = [call for call in calls.of_runs(tx, run_ids) if call.status is CallStatus.PENDING]
        pending.sort(key=lambda call: (call.created_at, call.run_id, call.position))
        approvals = [store.for_call(tx, call.id) for call in pending]
        quorums = Quorum.of_many(tx, tenant, [each for each in approvals if ids is None or each.id in ids])
        return views_of(tx, tenant, [quorum for quorum in quorums if quorum.awaits_vote_of(actor)])
