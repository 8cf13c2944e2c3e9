"""Webhooks, which tell another program that a run has finished or that a call needs approval."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from standardwebhooks.webhooks import EmptyWebhookSecretError
from standardwebhooks.webhooks import Webhook as Signer

from sayso.config.values import VARIABLE, Deferred, OneOrMore, Section

WebhookEvent = Literal["run.finished", "approval.requested"]


def _checked_secret(secret: str) -> str:
    if not VARIABLE.search(secret):
        try:
            Signer(secret)
        except (ValueError, EmptyWebhookSecretError):
            raise ValueError("this is not base64. Make a secret with `openssl rand -base64 32`") from None
    return secret


class Webhook(Section):
    """An address that Sayso sends signed messages to."""

    url: Deferred
    """The address that receives the messages."""
    secret: Annotated[Deferred, AfterValidator(_checked_secret)]
    """The key that signs each message, in base64, with or without `whsec_` in front."""
    events: OneOrMore[WebhookEvent] = Field(default=("run.finished", "approval.requested"), min_length=1)
    """The events to send."""
