"""Slack listeners for a card's buttons, and for the modals behind them.

A modal has to open within three seconds of its click, so it is opened here, and not through the outbox.
"""

import re
from dataclasses import replace
from functools import cached_property

import structlog
from slack_bolt import Ack, App

from sayso.errors import BadInput, Conflict
from sayso.jsondata import JsonObject
from sayso.keys import new_id
from sayso.runtime import Runtime
from sayso.slack.client import CALL_ERRORS, Failure, web_client
from sayso.slack.identity import REFUSALS
from sayso.slack.notices import tell
from sayso_approvals import incidents
from sayso_approvals.edit_form import EditForm
from sayso_approvals.fatigue.confirmation import Unconfirmed
from sayso_approvals.service import Voter
from sayso_approvals.slack import forms, grants, modals
from sayso_approvals.slack.clicks import ApproversClick
from sayso_approvals.views import ApprovalView, read_one

log = structlog.get_logger()

_LONGEST_ERROR = 1000


def listen(app: App, runtime: Runtime) -> None:
    @app.action(re.compile(f"^(approve|reject|edit|exact|incident|{grants.OFFER})$"))
    def clicked(ack: Ack, body: JsonObject, action: JsonObject) -> None:
        interaction = _Interaction(runtime, body, modals.Ticket.read(action["value"]))
        handlers = {
            "approve": interaction.approve,
            "reject": interaction.offer_rejection,
            "edit": interaction.offer_edit,
            "exact": interaction.show_exact,
            "incident": interaction.offer_incident,
            grants.OFFER: interaction.offer_grant,
        }
        if refusal := interaction.answer(handlers[action["action_id"]]):
            place = replace(interaction.place, only_for=interaction.sender.user)
            tell(runtime, interaction.tenant_id, new_id("refusal"), place, refusal)
        ack()

    @app.action(modals.PREVIEW)
    def previewed(ack: Ack, body: JsonObject) -> None:
        interaction = _Interaction(runtime, body, modals.Ticket.read(body["view"]["private_metadata"]))
        if refusal := interaction.answer(interaction.preview_edit):
            interaction.redraw(modals.notice(interaction.say, refusal))
        ack()

    @app.view(
        re.compile(f"^({modals.APPROVE}|{modals.REJECT}|{modals.EDIT}|{modals.INCIDENT}|{grants.MODAL})$")
    )
    def submitted(ack: Ack, body: JsonObject, view: JsonObject) -> None:
        interaction = _Interaction(runtime, body, modals.Ticket.read(view["private_metadata"]))
        handlers = {
            modals.APPROVE: interaction.approve,
            modals.REJECT: interaction.reject,
            modals.EDIT: interaction.edit,
            modals.INCIDENT: interaction.report_incident,
            grants.MODAL: interaction.approve_with_grant,
        }
        if refusal := interaction.answer(handlers[view["callback_id"]]):
            ack(response_action="update", view=modals.notice(interaction.say, refusal))
        elif interaction.field_errors:
            ack(response_action="errors", errors=interaction.field_errors)
        else:
            ack()


class _Interaction(ApproversClick):
    """One click or submission, about the version of an approval that its ticket names."""

    def __init__(self, runtime: Runtime, body: JsonObject, ticket: modals.Ticket) -> None:
        super().__init__(runtime, body, ticket.tenant_id)
        self._ticket = ticket
        self.field_errors: dict[str, str] = {}

    def approve(self) -> None:
        if not self._ticket.is_whole:
            self._open(self._modals(self._view()).whole())
            return
        try:
            self._voter.approve()
        except Unconfirmed:
            self._open(self._modals(self._view()).whole(to_confirm=True))

    def offer_grant(self) -> None:
        view = self._view()
        if view.grant_limits is None:
            raise Conflict(self.say("refused_grant_gone"))
        whole = self._modals(view).whole()
        self._open(whole and grants.offering(self.say, view, view.grant_limits, whole))

    def approve_with_grant(self) -> None:
        self._voter.approve(grants.submitted_terms(self.say, self._state))

    def offer_rejection(self) -> None:
        if self._try_to_open(self._modals(self._view()).rejecting()):
            # Saying no must not depend on Slack's being well.
            self._voter.reject(None)

    def reject(self) -> None:
        self._voter.reject(self._typed_reason)

    def show_exact(self) -> None:
        view = read_one(self.runtime, self._actor, self._ticket.approval_id)
        if view.digest != self._ticket.digest:
            raise Conflict(self.say("refused_stale_digest"))
        self._open(self._modals(view).exact())

    def offer_incident(self) -> None:
        view = read_one(self.runtime, self._actor, self._ticket.approval_id)
        self._open(self._modals(view).reporting())

    def report_incident(self) -> None:
        incidents.report(self.runtime, self._actor, self._ticket.approval_id, self._typed_reason)

    def offer_edit(self) -> None:
        form = self._edit_form()
        if not (inputs := forms.that_fit(form.fields)):
            raise BadInput(self.say("modal_nothing_to_edit" if form.fields else "refused_edit_none"))
        self._open(self._modals(form.view).editing(inputs))

    def preview_edit(self) -> None:
        """Show before and after in the open modal. It decides nothing."""
        form = self._edit_form()
        draft = form.read(forms.typed_in(self.say, self.body["view"], form.fields))
        lines = draft.fault_lines or [change.line for change in form.changes_to(draft.arguments)]
        preview = lines or [self.say("edit_unchanged")]
        if modal := self._modals(form.view).editing(forms.that_fit(form.fields), preview):
            self.redraw(modal)

    def edit(self) -> None:
        form = self._edit_form()
        typed = forms.typed_in(self.say, self.body["view"], form.fields)
        draft = form.read(typed)
        faults = draft.faults
        try:
            if not faults:
                self._voter.edit(draft.arguments, None)
        except REFUSALS as refusal:
            if not typed:
                raise
            faults = {key: fault for key, fault in form.faults_in(draft, refusal).items() if key in typed}
            # Slack shows an error only on an input. Any other answer would lose what was typed.
            faults = faults or {draft.touched[0].id if draft.touched else next(iter(typed)): str(refusal)}
        self.field_errors = {key: fault[:_LONGEST_ERROR] for key, fault in faults.items()}

    def redraw(self, modal: JsonObject) -> None:
        """Replace the open modal. Slack keeps what was typed into inputs whose ids stay the same."""
        try:
            if self.config.slack:
                web_client(self.config.slack).views_update(view_id=self.body["view"]["id"], view=modal)
        except CALL_ERRORS as error:
            log.warning("a modal was not updated", cause=Failure.of(error).cause)

    @cached_property
    def _voter(self) -> Voter:
        """The voter. Submitting a modal counts as a confirmation, since it shows the whole call again."""
        ticket, in_modal = self._ticket, self.body["type"] == "view_submission"
        return Voter(
            self.runtime, self._actor, ticket.approval_id, ticket.digest, "slack", confirmed=in_modal
        )

    def _view(self) -> ApprovalView:
        """Read the approval, if this person may decide on the version that they saw."""
        self._voter.check_standing()
        view = read_one(self.runtime, self._actor, self._ticket.approval_id)
        if view.digest != self._ticket.digest:
            raise Conflict(self.say("refused_stale_digest"))
        return view

    def _modals(self, view: ApprovalView) -> modals.Modals:
        return modals.Modals(self.say, self.tenant_id, view)

    def _edit_form(self) -> EditForm:
        return EditForm.of(self.runtime, self.tenant_id, self._view())
