"""Turns a schedule or a trigger into the question that its person would have asked."""

from sayso.config.automations import Automation
from sayso.config.model import Tenant
from sayso.db.outbox import Address
from sayso.errors import SetupError
from sayso.models import Actor
from sayso.people import slack_user_of
from sayso.runtime import Runtime
from sayso_orchestrator.runs.start import Question


def asker_of(runtime: Runtime, tenant_id: str, automation: Automation) -> Actor:
    if (asker := runtime.actor(tenant_id, automation.person)) is None:
        raise SetupError("The configuration has just changed. Try again.")
    return asker


def question_of(tenant: Tenant, automation: Automation) -> Question:
    """Build the question that a schedule or trigger asks.

    An answer that is private goes to the person's direct messages, and never to the channel.
    """
    return Question(
        automation.input,
        automation.agent,
        automation.workflow,
        reply_to=Address(automation.channel) if automation.channel else None,
        slack_user=slack_user_of(tenant, automation.person) if automation.channel else None,
    )
