"""Hooks on questions that tell agents apart."""

import sayso


def deny_the_specialist(context):
    return sayso.Deny("Not for you.") if context.agent == "specialist" else None


def ask_about_urgency(context):
    """The question names the agent that this is to ask about."""
    return sayso.Ask("It is urgent.") if f"urgent for {context.agent}" in context.question else None
