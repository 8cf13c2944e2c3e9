"""Slack listeners for the buttons of a card that several calls share, and for the modals behind them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from slack_bolt import Ack, App

from sayso.db import outbox, run_store
from sayso.errors import BadInput, Conflict, Forbidden
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.runtime import Runtime
from sayso.slack.notices import tell
from sayso_approvals import batches, store
from sayso_approvals.decisions import Choice, Outcome, decide_many, in_words
from sayso_approvals.quorum import Quorum
from sayso_approvals.service import Voter
from sayso_approvals.slack import batch_cards, cards, modals
from sayso_approvals.slack.batch_cards import BatchTicket
from sayso_approvals.slack.batch_posts import alone_key
from sayso_approvals.slack.clicks import ApproversClick
from sayso_approvals.views import views_of


def listen(app: App, runtime: Runtime) -> None:
    buttons = {
        batch_cards.APPROVE_ALL: _Interaction.approve_all,
        batch_cards.CHOOSE: _Interaction.offer_choices,
        batch_cards.REJECT_ALL: _Interaction.offer_rejection,
        batch_cards.OPEN_ONE: _Interaction.offer_calls,
    }
    forms = {batch_cards.DECIDE: _Interaction.decide, batch_cards.OPEN: _Interaction.open_alone}

    @app.action(re.compile(f"^({'|'.join(buttons)})$"))
    def clicked(ack: Ack, body: JsonObject, action: JsonObject) -> None:
        interaction = _Interaction(runtime, body, BatchTicket.read(action["value"]))
        if reply := interaction.answer(lambda: buttons[action["action_id"]](interaction)):
            place = replace(interaction.place, only_for=interaction.sender.user)
            tell(runtime, interaction.tenant_id, new_id("refusal"), place, reply)
        ack()

    @app.view(re.compile(f"^({'|'.join(forms)})$"))
    def submitted(ack: Ack, body: JsonObject, view: JsonObject) -> None:
        interaction = _Interaction(runtime, body, BatchTicket.read(view["private_metadata"]))
        if reply := interaction.answer(lambda: forms[view["callback_id"]](interaction)):
            ack(response_action="update", view=modals.notice(interaction.say, reply, "batch_result"))
        else:
            ack()


class _Interaction(ApproversClick):
    """One click or submission about a batch. A handler returns what to tell the person, if anything."""

    def __init__(self, runtime: Runtime, body: JsonObject, ticket: BatchTicket) -> None:
        super().__init__(runtime, body, ticket.tenant_id)
        self._ticket = ticket

    def approve_all(self) -> str | None:
        with self.runtime.ledger.read(self.tenant_id) as tx:
            shown = self._ticket.shown(store.in_batch(tx, self._ticket.batch))
        if not self._ticket.is_whole:
            return self._offer("approve", only=shown.items())
        choices = [
            Choice(id=approval, digest=digest, verdict="approve") for approval, digest in shown.items()
        ]
        outcomes = decide_many(self.runtime, self._actor, choices, "slack", confirmed=False)
        if any(outcome.is_unconfirmed for outcome in outcomes):
            self._offer("approve", only=shown.items(), note=self.say("confirm_why"))
        return self._refusals([outcome for outcome in outcomes if not outcome.is_unconfirmed])

    def offer_choices(self) -> str | None:
        return self._offer("approve")

    def offer_rejection(self) -> str | None:
        return self._offer("reject")

    def decide(self) -> str | None:
        """Cast the modal's votes. Submitting it counts as a confirmation, since it shows each call whole."""
        choices = []
        for block_id, inputs in self._state.items():
            if (verdict := _chosen(inputs)) in ("approve", "reject"):
                approval, digest = block_id.split(" ")
                choices.append(Choice(id=approval, digest=digest, verdict=verdict, reason=self._typed_reason))
        return self._refusals(decide_many(self.runtime, self._actor, choices, "slack", confirmed=True))

    def offer_calls(self) -> str | None:
        members = self._readable()
        ticket = replace(self._ticket, marks=(self.place.channel,))
        self._open(batch_cards.opening(self.say, ticket, members))
        return None

    def open_alone(self) -> str | None:
        """Post a call's own card under the copy of the batch's card that was clicked."""
        actor, tenant = self._actor, self.config.tenants[self.tenant_id]
        approval_id = _chosen(self._state[batch_cards.CHOICE])
        with (
            self.runtime.ledger.write(self.tenant_id) as tx,
            run_store.locked(tx, store.get(tx, approval_id).run_id) as state,
        ):
            quorum = Quorum.of(tx, tenant, store.get(tx, approval_id))
            if not quorum.may_read(actor):
                raise Forbidden(self.say("refused_outsider"))
            card = cards.draw(self.say, self.tenant_id, views_of(tx, tenant, [quorum])[0])
            requests = [request for request in quorum.requests if request.batch == self._ticket.batch]
            for key in {key for each in requests for key in cards.places_of(tx, state.run, quorum, each)}:
                if (
                    (posted := outbox.get(tx, key))
                    and posted.copy
                    and posted.copy.channel in self._ticket.marks
                ):
                    outbox.put_reply(tx, alone_key(key, approval_id), key, card)
        return None

    def _offer(
        self, verdict: str, only: Collection[tuple[str, str]] | None = None, note: str = ""
    ) -> str | None:
        """Open the modal with the calls that wait for this person. `only` limits which start as `verdict`."""
        members = self._readable()
        waiting = [member for member in members if member.is_waiting]
        theirs = [member for member in waiting if member.quorum.right_of(self._actor)]
        if verdict == "approve":
            theirs = [member for member in theirs if member.quorum.awaits_vote_of(self._actor)]
        if not theirs:
            self._check_standing((waiting or members)[0])
            raise Conflict(self.say("batch_nothing"))
        views = [member.view for member in theirs]
        initial = {view.id: verdict for view in views if only is None or (view.id, view.digest) in only}
        ticket = BatchTicket(self.tenant_id, self._ticket.batch)
        if (modal := batch_cards.deciding(self.say, ticket, theirs, initial, note)) is None:
            raise BadInput(self.say("batch_too_long"))
        self._open(modal)
        return None

    def _readable(self) -> list[batches.Member]:
        actor = self._actor
        with self.runtime.ledger.read(self.tenant_id) as tx:
            members = batches.members_of(tx, self.config.tenants[self.tenant_id], self._ticket.batch)
        if readable := [member for member in members if member.quorum.may_read(actor)]:
            return readable
        if members:
            self._check_standing(members[0])
        raise Forbidden(self.say("refused_outsider"))

    def _check_standing(self, member: batches.Member) -> None:
        """Raise, and audit, the refusal that a click on this call's own card would get."""
        view = member.view
        Voter(self.runtime, self._actor, view.id, view.digest, "slack", confirmed=False).check_standing()

    def _refusals(self, outcomes: Sequence[Outcome]) -> str | None:
        """Describe the outcomes if any vote was refused. The card already shows those that were cast."""
        return in_words(self.say, outcomes) if any(outcome.refusal for outcome in outcomes) else None


def _chosen(inputs: JsonObject) -> str:
    return str((inputs.get(batch_cards.CHOICE, {}).get("selected_option") or {}).get("value", ""))
