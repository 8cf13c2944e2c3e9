"""Fits a long history into a model's context, giving up the least useful parts first.

Turns go whole, so a call is never parted from its result. The question and the last turn always stay.
"""

from collections.abc import Iterator
from dataclasses import replace

from sayso_orchestrator.planners.llm.prompt import Prompt
from sayso_orchestrator.planners.llm.transcript import BRIEF_RESULT_BYTES, Shortening, Transcript

# Shortening costs the model its reasoning and the provider its cache, so it leaves room to grow.
_TARGET_SHARE = 0.6
_SAFE_SHARE_OF_REFUSED = 0.8


def within_context(transcript: Transcript, context_tokens: int) -> tuple[Shortening, Prompt]:
    current = transcript.shortening
    prompt = transcript.prompt(current)
    max_size = prompt.size * context_tokens / max(prompt.likely_tokens, 1)
    if current.refused_size:
        max_size = min(max_size, current.refused_size * _SAFE_SHARE_OF_REFUSED)
    if prompt.size > max_size and (shorter := _shorten(transcript, current, prompt.size, max_size)):
        return shorter, transcript.prompt(shorter)
    # Our count is only an estimate: what cannot be shortened is left for the provider to judge.
    return current, prompt


def after_refusal(transcript: Transcript, refused: Shortening, size: int) -> Shortening | None:
    """None when nothing more can be left out."""
    return _shorten(transcript, replace(refused, refused_size=size), size, size * _SAFE_SHARE_OF_REFUSED)


def _shorten(transcript: Transcript, start: Shortening, size: int, max_size: float) -> Shortening | None:
    best = None
    for candidate in _ever_shorter(transcript, start):
        # The last turn's results are what the model is waiting for, and are not cut just to leave room.
        if size <= max_size * (1 if candidate.result_bytes else _TARGET_SHARE) and best:
            break
        if (candidate_size := transcript.prompt(candidate).size) < size:
            best, size = candidate, candidate_size
    return best


def _ever_shorter(transcript: Transcript, start: Shortening) -> Iterator[Shortening]:
    turns = transcript.turns
    last = max((number for number, turn in enumerate(turns) if turn.observations), default=0)
    now = replace(start, turns_then=len(turns), result_bytes=None)
    for count in _strides(now.brief_turns, last):
        yield (now := replace(now, brief_turns=count))
    for count in _strides(now.dropped_exchanges, len(transcript.opening["earlier"])):
        yield (now := replace(now, dropped_exchanges=count))
    for count in _strides(now.dropped_turns, last):
        yield (now := replace(now, dropped_turns=count))
    max_bytes = transcript.opening["result_bytes"]
    while (max_bytes := max_bytes // 2) >= BRIEF_RESULT_BYTES:
        yield replace(now, result_bytes=max_bytes)


def _strides(start: int, end: int) -> list[int]:
    """At most nine steps, as each one is measured on the whole history."""
    stride = (end - start) // 8 + 1
    return [*range(start + stride, end, stride), end] if start < end else []
