"""Puts a batch's card in the outbox, and under it the card of each call that someone has opened alone."""

from collections.abc import Sequence

from sayso.db import Transaction, outbox
from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.models import CallStatus, RunState
from sayso.slack.notices import body_of
from sayso_approvals import batches, store
from sayso_approvals.models import ApprovalStatus
from sayso_approvals.quorum import Quorum
from sayso_approvals.slack import batch_cards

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
        self._members: dict[str, list[batches.Member]] = {}

    def put(self, batch: str, key: str, address: outbox.Address, *, is_posted: bool) -> None:
        tx, approval = self._tx, self._quorum.approval
        if not (is_posted and self._is_drawn_later(batch)):
            if batch not in self._members:
                self._members[batch] = batches.members_of(tx, self._quorum.tenant, batch)
            members, ticket = self._members[batch], batch_cards.BatchTicket(tx.tenant_id, batch)
            card = batch_cards.draw(self._say, ticket, members) if len(members) > 1 else self._own
            outbox.put(tx, key, address, card, run_id=approval.run_id)
            if is_posted:
                self._announce(batch, key, members)
        if is_posted and outbox.get(tx, alone_key(key, approval.id)):
            outbox.put_reply(tx, alone_key(key, approval.id), key, self._own)

    def _is_drawn_later(self, batch: str) -> bool:
        """Whether this call has ended while another is running, whose end will redraw the card.

        Slack allows the whole app 50 edits a minute, which one batch could otherwise use up.
        """
        approval, call = self._quorum.approval, self._state.call
        if approval.status is not ApprovalStatus.APPROVED or call(approval.call_id).status.is_open:
            return False
        running = (CallStatus.QUEUED, CallStatus.SENDING)
        return any(call(other.call_id).status in running for other in store.in_batch(self._tx, batch))

    def _announce(self, batch: str, key: str, members: Sequence[batches.Member]) -> None:
        """Reply if this call is new to those who have voted here, since Slack tells nobody of an update."""
        approval = self._quorum.approval
        if not any(member.is_waiting and member.view.id == approval.id for member in members):
            return
        requests = [request for request in self._quorum.requests if request.batch == batch]
        groups, came_at = {each.approvers for each in requests}, max(each.asked_at for each in requests)
        if (approval.asked_at or 0) > came_at and approval.edits:
            words = self._say("card_new_version", tool=approval.tool)
            outbox.put_reply(self._tx, f"{key}:version:{approval.id}:{approval.edits}", key, body_of(words))
            return
        votes = (vote for member in members for vote in member.quorum.votes)
        if earlier := [
            vote.created_at for vote in votes if vote.approvers in groups and vote.created_at < came_at
        ]:
            outbox.put_reply(self._tx, f"{key}:more:{max(earlier)}", key, body_of(self._say("batch_more")))
