"""Puts a batch's card in the outbox, and under it the card of each call that someone has opened alone."""

from collections.abc import Sequence
from itertools import chain

from sayso.db import Transaction, jobs, outbox
from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.models import CallStatus, RunState, Task
from sayso.slack.notices import body_of
from sayso_approvals import batches, store
from sayso_approvals.models import Approval, ApprovalStatus
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import batch_cards

_RUNNING = (CallStatus.QUEUED, CallStatus.SENDING)

GATHERING_MS = 3000
"""How long a new card waits for the other calls of its step, whose prechecks end one by one."""


def alone_key(card_key: str, approval_id: str) -> str:
    return f"{card_key}:alone:{approval_id}"


def is_early(state: RunState, quorum: Quorum) -> bool:
    """Whether to hold a first card back for a moment, so that it does not grow under its readers' eyes."""
    approval = quorum.approval
    is_new = approval.status is ApprovalStatus.PENDING and state.now < approval.created_at + GATHERING_MS
    is_shared = any(request.batch for request in quorum.requests)
    return is_new and is_shared and not quorum.votes and batches.is_gathering(state, approval.call_id)


class SharedCards:
    """Brings the cards that one approval shares with others up to date. `own` is its card when alone."""

    def __init__(
        self, tx: Transaction, say: Translator, state: RunState, quorum: Quorum, own: JsonObject
    ) -> None:
        self._tx, self._say, self._state, self._quorum, self._own = tx, say, state, quorum, own
        self._cards: dict[str, JsonObject] = {}

    def put(self, batch: str, key: str, address: outbox.Address, *, is_posted: bool) -> None:
        tx, approval = self._tx, self._quorum.approval
        others = [other for other in store.in_batch(tx, batch) if other.id != approval.id]
        if not (is_posted and self._is_drawn_later(others)):
            outbox.put(tx, key, address, self._card(batch) if others else self._own, run_id=approval.run_id)
        if not is_posted:
            return
        if batches.is_waiting(self._quorum, batch):
            self._announce(batch, key, others)
        if outbox.get(tx, alone_key(key, approval.id)):
            outbox.put_reply(tx, alone_key(key, approval.id), key, self._own)

    def _card(self, batch: str) -> JsonObject:
        if batch not in self._cards:
            members = batches.members_of(self._tx, self._quorum.tenant, batch)
            ticket = batch_cards.BatchTicket(self._tx.tenant_id, batch)
            self._cards[batch] = batch_cards.draw(self._say, ticket, members)
        return self._cards[batch]

    def _is_drawn_later(self, others: Sequence[Approval]) -> bool:
        """Whether another call's job is about to draw the card: it is due, or will be when its call ends.

        One click makes a job due for each call, and Slack allows the whole app only 50 edits a minute.
        """
        approval, call = self._quorum.approval, self._state.call
        has_ended = approval.status is ApprovalStatus.APPROVED and not call(approval.call_id).status.is_open
        if has_ended and any(call(other.call_id).status in _RUNNING for other in others):
            return True
        return jobs.any_due(self._tx, Task.TEND_APPROVAL, [other.call_id for other in others])

    def _announce(self, batch: str, key: str, others: Sequence[Approval]) -> None:
        """Reply if this call is new to those who have voted here, since Slack tells nobody of an update."""
        approval = self._quorum.approval
        requests = [request for request in self._quorum.requests if request.batch == batch]
        groups, came_at = {each.approvers for each in requests}, max(each.asked_at for each in requests)
        if (approval.asked_at or 0) > came_at and approval.edits:
            words = self._say("card_new_version", tool=approval.tool)
            outbox.put_reply(self._tx, f"{key}:version:{approval.id}:{approval.edits}", key, body_of(words))
            return
        votes = chain(self._quorum.votes, *store.votes_of(self._tx, [other.id for other in others]).values())
        earlier = [
            vote.created_at for vote in votes if vote.approvers in groups and vote.created_at < came_at
        ]
        if earlier:
            outbox.put_reply(self._tx, f"{key}:more:{max(earlier)}", key, body_of(self._say("batch_more")))
