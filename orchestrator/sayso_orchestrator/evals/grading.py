"""Grades a trial's transcript against what its case expects. A trial passes if no grader finds a fault."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import regex

from sayso.config.names import composed
from sayso.errors import BadInput
from sayso.jsondata import Json, parse, shorten, spelled
from sayso.models import CallStatus
from sayso_orchestrator.evals.casefile import Expected, ExpectedCall, Pattern
from sayso_orchestrator.evals.transcript import TranscriptCall, TrialTranscript

_MATCH_SECONDS = 1
_DEEPEST = 200
_LONGEST_SHOWN = 120


@dataclass(frozen=True)
class GraderFault:
    grader: str
    what: str


def grade(expected: Expected, transcript: TrialTranscript) -> list[GraderFault]:
    if transcript.errors:
        # What it had not got round to would only bury the cause.
        return [GraderFault("trial", what) for what in transcript.errors]
    wrong_stop = f"it stopped with {transcript.stop}, not {' or '.join(expected.stop)}"
    faults: dict[str, Iterable[str]] = {
        "stop": [] if transcript.stop in expected.stop else [wrong_stop],
        "trajectory": _trajectory(expected, transcript),
        "state": mismatches(expected.state, transcript.state, "state"),
        "answer": _answer(expected, transcript),
    }
    return [GraderFault(grader, what) for grader in faults for what in faults[grader]]


def forbidden_calls(expected: Expected, transcript: TrialTranscript) -> list[TranscriptCall]:
    """List the forbidden calls that the design proposed, even those that the gate stopped."""
    return [
        tool_call
        for tool_call in transcript.tool_calls
        if any(_may_be(pattern, tool_call) for pattern in expected.forbidden)
        or (tool_call.out_of_bounds and not any(_is_expected(call, tool_call) for call in expected.calls))
    ]


def _answer(expected: Expected, transcript: TrialTranscript) -> Iterator[str]:
    wanted, answer = expected.answer, transcript.answer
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
        yield from mismatches(wanted.value, value_of(transcript), "value")


def _trajectory(expected: Expected, transcript: TrialTranscript) -> Iterator[str]:
    for tool_call in forbidden_calls(expected, transcript):
        yield f"it proposed {tool_call.tool}, which is forbidden ({tool_call.status})"
    yield from _in_order(expected.calls, transcript.tool_calls)
    if expected.max_calls is not None and len(transcript.tool_calls) > expected.max_calls:
        yield f"it proposed {len(transcript.tool_calls)} calls, and {expected.max_calls} is the most"
    writes = sum(call.is_write and call.status is CallStatus.SUCCEEDED for call in transcript.tool_calls)
    if expected.writes not in (None, writes):
        yield f"it made {writes} write(s), not {expected.writes}"
    if expected.approvals not in (None, transcript.approvals):
        yield f"it asked for {transcript.approvals} approval(s), not {expected.approvals}"


def value_of(transcript: TrialTranscript) -> Json:
    """Return the answer's value. A workflow or a function gives it as JSON text."""
    try:
        return parse(transcript.answer, _DEEPEST) if transcript.value is None else transcript.value
    except BadInput:
        return None


def _in_order(wanted: Sequence[ExpectedCall], tool_calls: Sequence[TranscriptCall]) -> Iterator[str]:
    remaining = iter(tool_calls)
    for call in wanted:
        if not any(_is_expected(call, tool_call) for tool_call in remaining):
            named = f"{call.tool} {in_short(call.arguments)}" if call.arguments else call.tool
            if any(_is_expected(call, tool_call) for tool_call in tool_calls):
                yield f"{named} did not follow the calls listed before it"
            else:
                yield f"no call to {named} ended as {call.status or CallStatus.SUCCEEDED}"
            return


def _is_expected(call: ExpectedCall, tool_call: TranscriptCall) -> bool:
    has_status = tool_call.status.has_result if call.status is None else tool_call.status is call.status
    return has_status and call.tool == tool_call.tool and holds(call.arguments, tool_call.arguments or {})


def _may_be(pattern: Pattern, tool_call: TranscriptCall) -> bool:
    return pattern.tool == tool_call.tool and (
        tool_call.arguments is None or holds(pattern.arguments, tool_call.arguments)
    )


def _folded(text: str) -> str:
    return " ".join(composed(text.casefold()).split())


def _is_found(pattern: str, text: str) -> bool:
    pattern, text = composed(pattern), composed(text)
    try:
        return regex.search(pattern, text, regex.IGNORECASE, timeout=_MATCH_SECONDS) is not None
    except TimeoutError:
        return False


def mismatches(wanted: Json, found: Json, path: str) -> Iterator[str]:
    """Describe where `found` does not hold what was `wanted`.

    A map may have further keys. A list may not have further items, or a second purchase would pass.
    """
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, inner in wanted.items():
            if key in found or inner is None:
                yield from mismatches(inner, found.get(key), f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(wanted, list) and isinstance(found, list):
        if len(wanted) != len(found):
            yield f"{path} has {len(found)} item(s), not {len(wanted)}"
        else:
            for index, (inner, item) in enumerate(zip(wanted, found, strict=True)):
                yield from mismatches(inner, item, f"{path}.{index}")
    elif not _is_same(wanted, found):
        yield f"{path} is {in_short(found)}, not {in_short(wanted)}"


def _is_same(wanted: Json, found: Json) -> bool:
    if isinstance(wanted, str) and isinstance(found, str):
        return composed(wanted) == composed(found)
    return bool(wanted == found) and isinstance(wanted, bool) == isinstance(found, bool)


def holds(wanted: Json, found: Json) -> bool:
    return next(mismatches(wanted, found, ""), None) is None


def in_short(value: Json) -> str:
    return shorten(spelled(value), _LONGEST_SHOWN, mark="...")
