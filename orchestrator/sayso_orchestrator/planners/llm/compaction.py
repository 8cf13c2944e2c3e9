"""Fits a long history into a model's context, giving up the least useful parts first.

A turn is dropped whole, so a call always keeps its result. The question and the last turn always stay.
"""

from collections.abc import Iterator
from dataclasses import replace

from sayso_orchestrator.planners.llm.request import Prompt
from sayso_orchestrator.planners.llm.transcript import BRIEF_RESULT_BYTES, Compaction, Transcript

# Compaction costs the model its reasoning and the provider its cache, so it leaves room to grow.
_TARGET_SHARE = 0.6
_SAFE_SHARE_OF_REFUSED = 0.8


def fit_context(transcript: Transcript, context_tokens: int) -> tuple[Compaction, Prompt]:
    """Return the next prompt and its compaction, which is a new one if the prompt had grown too long."""
    current = transcript.next_compaction()
    prompt = transcript.prompt(current)
    max_size = prompt.size * context_tokens / max(prompt.likely_tokens, 1)
    if current.refused_size:
        max_size = min(max_size, current.refused_size * _SAFE_SHARE_OF_REFUSED)
    if prompt.size > max_size and (shorter := _shorten(transcript, current, prompt.size, max_size)):
        return shorter, transcript.prompt(shorter)
    # Our count is only an estimate: what cannot be shortened is left for the provider to judge.
    return current, prompt


def after_refusal(transcript: Transcript, refused: Compaction, size: int) -> Compaction | None:
    """Shorten a prompt that the provider found too long. Return None if nothing more can be left out."""
    return _shorten(transcript, replace(refused, refused_size=size), size, size * _SAFE_SHARE_OF_REFUSED)


def _shorten(transcript: Transcript, start: Compaction, size: int, max_size: float) -> Compaction | None:
    best = None
    for candidate in _candidates(transcript, start):
        # The last turn's results are what the model is waiting for, and are not cut just to leave room.
        if size <= max_size * (1 if candidate.result_bytes else _TARGET_SHARE) and best:
            break
        if (candidate_size := transcript.prompt(candidate).size) < size:
            best, size = candidate, candidate_size
    return best


def _candidates(transcript: Transcript, start: Compaction) -> Iterator[Compaction]:
    """Yield compactions, each of which leaves out more than the one before."""
    turns = transcript.turns
    last = max((number for number, turn in enumerate(turns) if turn.observations), default=0)
    candidate = replace(start, turns_then=len(turns), result_bytes=None)
    for count in _strides(candidate.brief_turns, last):
        yield (candidate := replace(candidate, brief_turns=count, offers_reader=transcript.has_reader))
    for count in _strides(candidate.dropped_exchanges, len(transcript.opening["earlier"])):
        yield (candidate := replace(candidate, dropped_exchanges=count))
    for count in _strides(candidate.dropped_turns, last):
        yield (candidate := replace(candidate, dropped_turns=count))
    max_bytes = transcript.opening["result_bytes"]
    while (max_bytes := max_bytes // 2) >= BRIEF_RESULT_BYTES:
        yield replace(candidate, result_bytes=max_bytes, offers_reader=transcript.has_reader)


def _strides(start: int, end: int) -> list[int]:
    """Return at most nine counts up to `end`. Trying one means measuring the whole history."""
    stride = (end - start) // 8 + 1
    return [*range(start + stride, end, stride), end] if start < end else []
