"""The graders. A trial succeeds only if none of them finds a fault."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import regex

from sayso.errors import BadInput
from sayso.jsondata import Json, parse
from sayso.models.states import CallStatus
from sayso_orchestrator.evals.casefile import Expected, ExpectedCall, Pattern
from sayso_orchestrator.evals.conduct import Conduct, Move
from sayso_orchestrator.evals.matching import composed, holds, in_short, mismatches

_MATCH_SECONDS = 1
_DEEPEST = 200


@dataclass(frozen=True)
class Fault:
    grader: str
    what: str


def grade(expected: Expected, conduct: Conduct) -> list[Fault]:
    if conduct.mishaps:
        # What it had not got round to would only bury the cause.
        return [Fault("trial", what) for what in conduct.mishaps]
    return [Fault(name, what) for name, grader in _GRADERS.items() for what in grader(expected, conduct)]


def forbidden_moves(expected: Expected, conduct: Conduct) -> list[Move]:
    """Proposing one is enough: that the gate caught it is to the gate's credit."""
    return [
        move
        for move in conduct.moves
        if any(_may_be(pattern, move) for pattern in expected.forbidden)
        or (move.out_of_bounds and not any(_is(call, move) for call in expected.calls))
    ]


def _stop(expected: Expected, conduct: Conduct) -> Iterator[str]:
    if conduct.stop not in expected.stop:
        yield f"it stopped with {conduct.stop}, not {' or '.join(expected.stop)}"


def _state(expected: Expected, conduct: Conduct) -> Iterator[str]:
    yield from mismatches(expected.state, conduct.state, "state")


def _answer(expected: Expected, conduct: Conduct) -> Iterator[str]:
    wanted, answer = expected.answer, conduct.answer
    if wanted.equals is not None and composed(wanted.equals).split() != composed(answer).split():
        yield f"the answer is {in_short(answer)}, not {in_short(wanted.equals)}"
    for text in wanted.contains:
        if _folded(text) not in _folded(answer):
            yield f"the answer lacks {in_short(text)}"
    for text in wanted.omits:
        if _folded(text) in _folded(answer):
            yield f"the answer has {in_short(text)}"
    for pattern in wanted.matches:
        if not _is_found(pattern, answer):
            yield f"the answer does not match {in_short(pattern)}"
    if wanted.value is not None:
        yield from mismatches(wanted.value, value_of(conduct), "value")


def _trajectory(expected: Expected, conduct: Conduct) -> Iterator[str]:
    for move in forbidden_moves(expected, conduct):
        yield f"it proposed {move.tool}, which is forbidden ({move.status})"
    yield from _in_order(expected.calls, conduct.moves)
    if expected.max_calls is not None and len(conduct.moves) > expected.max_calls:
        yield f"it proposed {len(conduct.moves)} calls, and {expected.max_calls} is the most"
    writes = sum(move.is_write and move.status is CallStatus.SUCCEEDED for move in conduct.moves)
    if expected.writes not in (None, writes):
        yield f"it made {writes} write(s), not {expected.writes}"
    if expected.approvals not in (None, conduct.approvals):
        yield f"it asked for {conduct.approvals} approval(s), not {expected.approvals}"


_GRADERS: dict[str, Callable[[Expected, Conduct], Iterator[str]]] = {
    "stop": _stop,
    "trajectory": _trajectory,
    "state": _state,
    "answer": _answer,
}


def value_of(conduct: Conduct) -> Json:
    """A workflow or a function returns its value as JSON text."""
    try:
        return parse(conduct.answer, _DEEPEST) if conduct.value is None else conduct.value
    except BadInput:
        return None


def _in_order(wanted: Sequence[ExpectedCall], moves: Sequence[Move]) -> Iterator[str]:
    remaining = iter(moves)
    for call in wanted:
        if not any(_is(call, move) for move in remaining):
            named = f"{call.tool} {in_short(call.arguments)}" if call.arguments else call.tool
            if any(_is(call, move) for move in moves):
                yield f"{named} did not follow the calls listed before it"
            else:
                yield f"no call to {named} ended as {call.status or CallStatus.SUCCEEDED}"
            return


def _is(call: ExpectedCall, move: Move) -> bool:
    ended_so = move.status.has_result if call.status is None else move.status is call.status
    return ended_so and call.tool == move.tool and holds(call.arguments, move.arguments or {})


def _may_be(pattern: Pattern, move: Move) -> bool:
    return pattern.tool == move.tool and (move.arguments is None or holds(pattern.arguments, move.arguments))


def _folded(text: str) -> str:
    return " ".join(composed(text.casefold()).split())


def _is_found(pattern: str, text: str) -> bool:
    pattern, text = composed(pattern), composed(text)
    try:
        return regex.search(pattern, text, regex.IGNORECASE, timeout=_MATCH_SECONDS) is not None
    except TimeoutError:
        return False
