"""What a source says, without the secrets that it may have echoed."""

from dataclasses import replace

from sayso.models.contract import Contract
from sayso.redaction import scrub, scrub_json
from sayso_workers.sources.base import Invocation, Offer, Outcome, Succeeded


def outcome(said: Outcome) -> Outcome:
    if isinstance(said, Succeeded):
        return replace(said, result=scrub_json(said.result), unusable=said.unusable and scrub(said.unusable))
    return replace(said, message=scrub(said.message))


def late_outcome(invocation: Invocation) -> Invocation:
    if (report := invocation.on_late_outcome) is None:
        return invocation
    return replace(invocation, on_late_outcome=lambda said: report(outcome(said)))


def contract(said: Contract | str) -> Contract | str:
    if isinstance(said, str):
        return scrub(said)
    description, parameters = scrub_json([said.description, said.parameters])
    scrubbed = replace(said, description=description, parameters=parameters)
    return said if scrubbed == said else scrubbed  # the original has its digest worked out


def offer(said: Offer) -> Offer:
    return replace(said, name=scrub(said.name), contract=contract(said.contract))
