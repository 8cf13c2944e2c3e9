"""An agent's history, rebuilt from its turns' memos.

Some models bind their reasoning to everything before it, and all of them cache by prefix. So the
opening is frozen at the first step, and later steps only append. Shortening is the one exception:
it leaves out all the reasoning so far, and is stored so that the next steps append to it in turn.

A memo holds `format`, and any of `opening`, `shortening`, `measured` and `reply`.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from sayso.jsondata import Json, JsonObject, clean_text
from sayso.models.turn import Turn
from sayso_orchestrator.planners import untrusted
from sayso_orchestrator.planners.base import PlannerInput
from sayso_orchestrator.planners.llm import replies
from sayso_orchestrator.planners.llm.prompt import Measurement, Prompt

FORMAT = 1
BRIEF_RESULT_BYTES = 400


@dataclass(frozen=True)
class Shortening:
    turns_then: int = 0
    """How many turns there were. Later ones are shown whole."""
    brief_turns: int = 0
    """The oldest turns, whose results are cut to a few lines."""
    dropped_exchanges: int = 0
    dropped_turns: int = 0
    result_bytes: int | None = None
    """Where the other turns' results are cut."""
    refused_size: int | None = None
    """The size of a prompt that the provider found too long."""


def is_readable(turns: Sequence[Turn]) -> bool:
    return all(turn.memo.get("format") == FORMAT for turn in turns if turn.memo)


def _opening_for(planner_input: PlannerInput, instructions: str, result_bytes: int) -> JsonObject:
    now = planner_input.started_at.isoformat(timespec="minutes")
    setting = f"You are answering {planner_input.person}. It is {now}. {untrusted.WARNING}"
    setting = "\n\n".join(filter(None, [setting, planner_input.answer_terms]))
    tools = [
        {"name": name, "description": tool.description, "parameters_json_schema": tool.parameters}
        for name, tool in planner_input.tools.items()
    ]
    return {
        "instructions": clean_text(f"{instructions}\n\n{setting}".strip()),
        # As text, since even the order of a schema's keys must come back from storage unchanged.
        "tools": clean_text(json.dumps(tools, ensure_ascii=False)),
        "earlier": [asdict(exchange) for exchange in planner_input.earlier],
        "recalled": planner_input.recalled,
        "result_bytes": result_bytes,
    }


class Transcript:
    def __init__(self, planner_input: PlannerInput, instructions: str, result_bytes: int) -> None:
        self._planner_input = planner_input
        self.turns = planner_input.turns
        self._memos: list[JsonObject] = [turn.memo or {} for turn in self.turns]
        self.opening: JsonObject = self._latest("opening") or _opening_for(
            planner_input, instructions, result_bytes
        )
        self.shortening = Shortening(**self._latest("shortening") or {})

    @property
    def call_ids(self) -> list[str]:
        return [each for memo in self._memos if "reply" in memo for each in replies.call_ids(memo["reply"])]

    def memo(self, shortening: Shortening) -> JsonObject:
        """What this step must store for the next to rebuild the same history."""
        memo: JsonObject = {"format": FORMAT}
        if not self._latest("opening"):
            memo["opening"] = self.opening
        if shortening != self.shortening:
            memo["shortening"] = asdict(shortening)
        return memo

    def prompt(self, shortening: Shortening) -> Prompt:
        messages = self._conversation(shortening)
        for number in range(shortening.dropped_turns, len(self.turns)):
            messages += self._turn(number, shortening)
        # In strict mode, a provider would rewrite or refuse many ordinary schemas.
        tools = [ToolDefinition(**tool, strict=False) for tool in json.loads(self.opening["tools"])]
        measured = self._measured() if shortening == self.shortening else None
        return Prompt(self.opening["instructions"], tools, messages, measured)

    def _latest(self, key: str) -> Json:
        return next((memo[key] for memo in reversed(self._memos) if key in memo), None)

    def _measured(self) -> Measurement | None:
        for memo in reversed(self._memos):
            if "measured" in memo:
                return Measurement(**memo["measured"])
            if "shortening" in memo or "reply" in memo:
                break
        return None

    def _conversation(self, shortening: Shortening) -> list[ModelMessage]:
        asker, earlier = self._planner_input.person, self.opening["earlier"]
        has_other_authors = any(exchange["person"] != asker for exchange in earlier)

        def question(person: str, text: str) -> str:
            return f"{person} wrote:\n{text}" if has_other_authors else text

        messages: list[ModelMessage] = []
        for exchange in earlier[shortening.dropped_exchanges :]:
            messages.append(_user(question(exchange["person"], exchange["question"])))
            messages.append(_assistant(exchange["answer"] or ""))
        latest = question(asker, self._planner_input.question) + self._omissions(shortening)
        parts = [self.opening["recalled"], self._planner_input.handed_over, latest]
        return [*messages, _user("\n\n".join(filter(None, parts)))]

    def _omissions(self, shortening: Shortening) -> str:
        notes = []
        if shortening.dropped_exchanges:
            notes.append("\n\n[The start of this conversation is left out, to save room.]")
        if shortening.dropped_turns:
            # The model should still know what it has done, above all what it has changed.
            dropped = self.turns[: shortening.dropped_turns]
            seen = [each for turn in dropped for each in turn.observations if each.status.has_result]
            tools = ", ".join(sorted({each.tool for each in seen})) or "none"
            notes.append(
                f"\n\n[Your first steps are left out, to save room. Tools that ran in them: {tools}.]"
            )
        return "".join(notes)

    def _turn(self, number: int, shortening: Shortening) -> list[ModelMessage]:
        turn, reply = self.turns[number], self._memos[number].get("reply")
        if reply is None:
            # Some chat templates insist that the speakers alternate.
            return [_assistant(turn.refused_answer or ""), _user(turn.feedback)] if turn.feedback else []
        is_whole = number >= shortening.turns_then
        max_bytes = self.opening["result_bytes"]
        if number < shortening.brief_turns:
            max_bytes = min(max_bytes, BRIEF_RESULT_BYTES)
        elif not is_whole:
            max_bytes = shortening.result_bytes or max_bytes
        response = replies.restore(reply, with_reasoning=is_whole)
        calls_before = sum(len(earlier.observations) for earlier in self.turns[:number])
        return [response, _results(response, turn, calls_before, max_bytes)]


def _results(response: ModelResponse, turn: Turn, calls_before: int, max_bytes: int) -> ModelRequest:
    calls = response.tool_calls
    if turn.feedback is None:
        texts = [
            untrusted.show(observation, number, max_bytes)
            for number, observation in enumerate(turn.observations, start=calls_before + 1)
        ]
    else:
        texts = [f"The call was not run. {clean_text(turn.feedback)}"] * len(calls)
    pairs = zip(calls, texts, strict=True)
    return ModelRequest([ToolReturnPart(call.tool_name, text, call.tool_call_id) for call, text in pairs])


def _user(text: str) -> ModelRequest:
    return ModelRequest([UserPromptPart(clean_text(text) if text.strip() else "(No text.)")])


def _assistant(text: str) -> ModelResponse:
    return ModelResponse([TextPart(clean_text(text) if text.strip() else "(No answer.)")])
