"""What every click on an approval's card needs: who clicked, what they typed, and a way to open a modal."""

from functools import cached_property

import structlog

from sayso.config.model import Tenant
from sayso.errors import BadInput, Conflict
from sayso.jsondata import JsonObject
from sayso.models import Actor
from sayso.people import person_for_slack_user
from sayso.slack.client import CALL_ERRORS, Failure, web_client
from sayso.slack.identity import Click, slack_actor
from sayso_approvals.slack import modals

log = structlog.get_logger()


class ApproversClick(Click):
    """The base of the interactions with one call's card, and with a batch's."""

    @property
    def _typed_reason(self) -> str | None:
        typed: str | None = self._state.get(modals.REASON, {}).get(modals.REASON, {}).get("value")
        return typed

    @property
    def _state(self) -> JsonObject:
        return dict((self.body["view"].get("state") or {}).get("values") or {})

    @cached_property
    def _actor(self) -> Actor:
        """The person who clicked. A stranger gets no roles, so the usual check refuses and audits them."""
        # An outsider gets no listed name either, since a delegate needs no role.
        tenant = Tenant() if self.sender.is_outsider else self.config.tenants[self.tenant_id]
        name = person_for_slack_user(tenant, self.sender.user)
        stranger = Actor(self.tenant_id, name, frozenset())
        return slack_actor(self.runtime, self.tenant_id, self.body, fresh=True) or stranger

    def _open(self, modal: JsonObject | None) -> None:
        if modal is None:
            raise BadInput(self.say("card_too_long"))
        if failure := self._try_to_open(modal):
            raise Conflict(self.say("modal_failed", cause=failure.cause))

    def _try_to_open(self, modal: JsonObject) -> Failure | None:
        if self.config.slack is None:
            return Failure("not configured")
        try:
            web_client(self.config.slack).views_open(trigger_id=self.body["trigger_id"], view=modal)
        except CALL_ERRORS as error:
            log.warning("a modal did not open", cause=(failure := Failure.of(error)).cause)
            return failure
        return None
