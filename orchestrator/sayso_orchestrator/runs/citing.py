"""Finds the call that a model cites by the `observation` number in its result's label."""

from collections.abc import Sequence

from sayso.config.builtins import SEARCH_MEMORY
from sayso.models.call import Call
from sayso.models.states import CallStatus


def cited_call(made: Sequence[Call], number: int, *, before_step: int) -> Call | None:
    """`made` is all the run's calls, in order. None unless this one ran, and the planner saw how it ended."""
    call = made[number - 1] if 0 < number <= len(made) else None
    return call if call and call.step < before_step and _ran(call) else None


def is_evidence(call: Call) -> bool:
    """The other built-ins only repeat what the planner told them."""
    return not call.is_built_in or call.tool == SEARCH_MEMORY


def _ran(call: Call) -> bool:
    # That a system is down is an observation too. A failure with no verdict is the gate's own.
    return call.status.has_result or (call.status is CallStatus.FAILED and call.verdict is not None)
