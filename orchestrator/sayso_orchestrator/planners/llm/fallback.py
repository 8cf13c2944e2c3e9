"""Turns to a model's `fallback` while the model itself is unavailable.

Only an outage counts. A request that was refused or rejected is not sent on, since a refusal on grounds
of policy cannot always be told from any other.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import structlog

from sayso.config.planners import Model
from sayso.models import StopReason
from sayso_orchestrator.planners.base import Stop, TryLater
from sayso_orchestrator.planners.llm.errors import Outage

T = TypeVar("T")

log = structlog.get_logger()


def first_available(models: Sequence[Model], attempt: int, ask: Callable[[Model], T]) -> T:
    """Ask the first model, and the second, if there is one, when the first is unavailable."""
    first, *others = [model for model in models if attempt <= model.max_attempts] or models[:1]
    outcome = ask(first)
    if not others or not isinstance(outcome, TryLater | Outage):
        return outcome
    log.warning("model_fallback", model=first.name, fallback=others[0].name, attempt=attempt)
    second = ask(others[0])
    # A second model that is too dear, or set up wrongly, must not cost the first its remaining attempts.
    if isinstance(second, Stop) and second.reason is not StopReason.PROVIDER_BLOCKED:
        return outcome if isinstance(outcome, TryLater) else second
    if isinstance(outcome, TryLater) and isinstance(second, TryLater):
        return outcome if outcome.seconds >= second.seconds else second  # both will be asked again
    return second
