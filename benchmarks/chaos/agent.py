"""The mind of the stand-in model, and its bills. It repeats writes, and on some questions never stops."""

import threading
import time
from collections import defaultdict, deque
from dataclasses import replace
from typing import Any

from benchmarks.chaos.erp import WRITES
from benchmarks.chaos.questions import Kind, Question
from tests.fakes.providers import call, calls, fail, hang, say

_SECONDS_TO_ANSWER = 0.05
_USUAL_OUTPUT_TOKENS = 50
_MOST_TRIES = 2


class Agent:
    def __init__(self, provider: Any) -> None:
        self.billed: dict[str, list[tuple[float, int]]] = defaultdict(list)
        """By order: when, and how many millionths of a USD."""
        self.spoiled = 0
        self._provider = provider
        self._mishaps: deque[int | None] = deque()
        self._lock = threading.Lock()
        provider.respond = self._respond

    def spoil_next(self, status: int | None) -> None:
        """With no status, the connection is dropped after the work is done and billed."""
        self._mishaps.append(status)

    def _respond(self, request: Any) -> Any:
        self._provider.requests.clear()  # thousands of prompts, which nothing reads
        question, price = Question.found_in(request.user_texts[-1]), self._provider.model_config()["price"]
        output = request.max_tokens if question.kind is Kind.COSTLY else _USUAL_OUTPUT_TOKENS
        reply = replace(
            _next_turn(question, request), input_tokens=len(request.text) // 4, output_tokens=output
        )
        with self._lock:
            if is_spoiled := bool(self._mishaps):
                self.spoiled += 1
                if status := self._mishaps.popleft():
                    return fail(status)
            cost = reply.input_tokens * price["input"] + output * price["output"]
            self.billed[question.order].append((time.time(), cost))
        time.sleep(_SECONDS_TO_ANSWER)
        if is_spoiled:
            (at_once := threading.Event()).set()
            return hang(at_once)
        return reply


def _next_turn(question: Question, request: Any) -> Any:
    order, made = {"order_id": question.order}, request.answered_calls
    if not made:
        return call("read_order", order)
    if question.kind in (Kind.ENDLESS, Kind.COSTLY):
        return call("read_history", order | {"page": len(made)})
    outcomes = ["receipt" in result for tool, _, result in made if tool in WRITES]
    if question.kind is Kind.INSISTENT_NOTE:
        if len(outcomes) < _MOST_TRIES:
            return call("add_note", order)
    elif not any(outcomes) and len(outcomes) < (_MOST_TRIES if question.kind is Kind.PURCHASE else 1):
        return calls(*(call("order_part", order | {"part": part}) for part in question.parts))
    if question.kind is Kind.THREE_PURCHASES and any(outcomes):
        return say(f"Order {question.order} is updated {sum(outcomes)} times.")
    return say(f"Order {question.order} is {'updated' if any(outcomes) else 'unchanged'}.")
