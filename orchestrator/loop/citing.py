"""Finds the call that a model cites by the `observation` number in its result's label."""

from collections.abc import Sequence

from sayso.ledger.calls import Call


def cited_call(made: Sequence[Call], number: int, *, before_step: int) -> Call | None:
    """`made` is all the run's calls, in order. None unless the planner has been shown this one's result."""
    call = made[number - 1] if 0 < number <= len(made) else None
    return call if call and call.step < before_step and call.status.has_result else None
