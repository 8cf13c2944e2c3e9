"""Tells an asker who can approve each of a run's pending calls, and until when."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import cache, partial
from itertools import islice

from pydantic import BaseModel, Field

from sayso.config.model import Tenant
from sayso.db import Transaction
from sayso.messages import Translator
from sayso.models import Call, CallStatus
from sayso.people import find_actor, people_with
from sayso.times import moment
from sayso_approvals import store
from sayso_approvals.quorum import Quorum

_MOST_NAMED = 8


class Wait(BaseModel):
    approval_id: str
    call_id: str
    tool: str
    roles: list[list[str]] = Field(description="For each quorum that it lacks, the roles that may fill it.")
    people: list[str] = Field(description=f"Up to {_MOST_NAMED} of those whose vote would count now.")
    more_people: bool = Field(description="There are others, who are not named.")
    expires_at: datetime

    def who(self, say: Translator, names: Iterable[str] | None = None) -> str:
        """Say who can approve. `names` stands in for `people`, where those need markup."""
        if not self.people:
            return say("wait_for_nobody")
        key = "wait_for_people_and_more" if self.more_people else "wait_for_people"
        return say(key, people=", ".join(names or self.people))


def waits_of(tx: Transaction, tenant: Tenant | None, calls: Iterable[Call]) -> list[Wait]:
    """Describe those of the calls that wait for approval. With none, the ledger is not read."""
    approvals = [store.for_call(tx, call.id) for call in calls if call.status is CallStatus.PENDING]
    if tenant is None or not approvals:
        return []

    members, actor = cache(partial(people_with, tx, tenant)), cache(partial(find_actor, tx, tenant))

    def voters(quorum: Quorum, roles: Collection[str]) -> Iterator[str]:
        delegates = [cover.delegate for cover in quorum.awaited_covers]
        for person in dict.fromkeys([*(person for role in roles for person in members(role)), *delegates]):
            if (found := actor(person)) and quorum.awaits_vote_of(found):
                yield person

    waits = []
    for quorum in Quorum.of_many(tx, tenant, approvals):
        approval = quorum.approval
        roles = [need.roles for need in quorum.present_needs if not need.is_met]
        people = list(islice(voters(quorum, [role for each in roles for role in each]), _MOST_NAMED + 1))
        waits.append(
            Wait(
                approval_id=approval.id,
                call_id=approval.call_id,
                tool=approval.tool,
                roles=roles,
                people=people[:_MOST_NAMED],
                more_people=len(people) > _MOST_NAMED,
                expires_at=moment(approval.expires_at),
            )
        )
    return waits
