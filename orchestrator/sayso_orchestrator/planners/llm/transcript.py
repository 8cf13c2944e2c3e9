"""Stores an agent's replies in its turns' memos, and rebuilds its conversation from them.

Some models bind their reasoning to everything before it, and all of them cache by prefix. So the
opening is frozen at the first step, and later steps only append. Compaction is the one exception:
it leaves out all the reasoning so far, and is stored so that the next steps append to its result.
`read_result` joins the tools with a compaction, once, when the first result is shortened.

A memo holds `format`, and any of `opening`, `shortening` (a `Compaction`), `measured` and `reply`.
"""

import base64
import json
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

from pydantic_ai.messages import (
    BinaryContent,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_jsonable_python

from sayso.config.model import Limits
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, byte_size, check, clean_text, cut, is_clean, parse
from sayso.models import READ_RESULT, Contract, Observation, Turn
from sayso.results.selection import selected
from sayso.results.shortening import Excerpt, excerpt_of
from sayso_orchestrator.planners import untrusted
from sayso_orchestrator.planners.base import Coverage, PlannerInput, ProposedCall
from sayso_orchestrator.planners.llm.coverage import coverage_of
from sayso_orchestrator.planners.llm.markup import without_reasoning
from sayso_orchestrator.planners.llm.request import Measurement, Preamble, Prompt, Segment, Toolset

FORMAT = 1
BRIEF_RESULT_BYTES = 400

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CALL_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")
_NO_COMMENT = "(That was sent with no comment. Say briefly what it is about, and ask what is wanted.)"
_QUOTED_BYTES = 200
_DETAILS_DEPTH = 16
_PARTS = {"text": TextPart, "thinking": ThinkingPart, "call": ToolCallPart}


@dataclass(frozen=True)
class Compaction:
    """What is left out of a long conversation. The field names are stored."""

    turns_then: int = 0
    """How many turns the run had when it was compacted. Later ones are shown whole."""
    brief_turns: int = 0
    """How many of the oldest turns have their results cut to a few lines."""
    dropped_exchanges: int = 0
    dropped_turns: int = 0
    result_bytes: int | None = None
    """Where the other turns' results are cut."""
    refused_size: int | None = None
    """The size of a prompt that the provider found too long."""
    offers_reader: bool = False
    """Whether `read_result` is among the tools."""


def is_readable(planner_input: PlannerInput) -> bool:
    """Return True if every memo has the format that this version writes."""
    return all(turn.memo.get("format") == FORMAT for turn in planner_input.turns if turn.memo)


class _RenderedTurn:
    """A turn and its messages, which are rendered once for each length at which they are shown."""

    def __init__(
        self, turn: Turn, previous: "_RenderedTurn | None", select: Mapping[str, Sequence[str]]
    ) -> None:
        self.turn = turn
        self._select = select
        self.memo: JsonObject = turn.memo or {}
        self.calls_before: int = previous.calls_before + len(previous.turn.observations) if previous else 0
        self.is_shown = "reply" in self.memo or bool(turn.feedback)
        parts = self.memo["reply"]["parts"] if "reply" in self.memo else []
        self.call_ids = [part["tool_call_id"] for part in _of_kind(parts, "call")]
        self._segments: dict[tuple[bool, int, bool], Segment] = {}
        self._excerpts: dict[int, list[Excerpt]] = {}

    def excerpts(self, max_bytes: int) -> list[Excerpt]:
        """Return what the model is shown of each call's outcome."""
        if max_bytes not in self._excerpts:
            self._excerpts[max_bytes] = [
                excerpt_of(selected(call.result, self._paths(call)), max_bytes)
                for call in self.turn.observations
            ]
        return self._excerpts[max_bytes]

    def _paths(self, call: Observation) -> Sequence[str]:
        return self._select.get(call.tool, ()) if call.status.has_result else ()

    def segment(self, with_reasoning: bool, max_bytes: int, offers_reader: bool) -> Segment:
        key = with_reasoning, max_bytes, offers_reader
        if key not in self._segments:
            self._segments[key] = self._render(*key)
        return self._segments[key]

    def _render(self, with_reasoning: bool, max_bytes: int, offers_reader: bool) -> Segment:
        turn = self.turn
        if "reply" not in self.memo:
            # Some chat templates insist that the speakers alternate.
            return Segment(_assistant(turn.refused_answer or ""), _user(turn.feedback or ""))
        response = _restore_reply(self.memo["reply"], with_reasoning=with_reasoning)
        calls = response.tool_calls
        if turn.feedback is None:
            shown = zip(turn.observations, self.excerpts(max_bytes), strict=True)
            texts = [
                untrusted.show(observation, number, excerpt, offers_reader)
                for number, (observation, excerpt) in enumerate(shown, start=self.calls_before + 1)
            ]
        else:
            texts = [f"The call was not run. {clean_text(turn.feedback)}"] * len(calls)
        pairs = zip(calls, texts, strict=True)
        results = [ToolReturnPart(call.tool_name, text, call.tool_call_id) for call, text in pairs]
        return Segment(response, ModelRequest(results))


def _rendered_turns(planner_input: PlannerInput, select: Mapping[str, Sequence[str]]) -> list[_RenderedTurn]:
    """Wrap the run's turns, reusing the cached ones up to the first that is not the same object."""
    rendered: list[_RenderedTurn] = []
    for cached, turn in zip(planner_input.cache.get(_RenderedTurn, ()), planner_input.turns, strict=False):
        if cached.turn is not turn:
            break
        rendered.append(cached)
    for turn in planner_input.turns[len(rendered) :]:
        rendered.append(_RenderedTurn(turn, rendered[-1] if rendered else None, select))
    planner_input.cache[_RenderedTurn] = rendered
    return rendered


class Transcript:
    """An agent's conversation at one step.

    What it caches is keyed by its source, so a cache from a step that was never committed is harmless.
    """

    def __init__(self, planner_input: PlannerInput, instructions: str, result_bytes: int) -> None:
        self._planner_input = planner_input
        self._cache = planner_input.cache
        self.turns = planner_input.turns
        self._stored_opening = self._latest("opening")
        self.opening: JsonObject = self._stored_opening or _new_opening(
            planner_input, instructions, result_bytes
        )
        self._rendered = _rendered_turns(planner_input, self.opening.get("select", {}))
        self.compaction = Compaction(**self._latest("shortening") or {})
        self.has_reader = planner_input.reader is not None

    def next_compaction(self) -> Compaction:
        """Return the stored compaction, or one that adds `read_result` once something is shortened."""
        if self.compaction.offers_reader or not self.has_reader:
            return self.compaction
        latest = self._rendered[-1].excerpts(self.opening["result_bytes"]) if self._rendered else ()
        earlier = any(exchange.get("has_cuts") for exchange in self.opening["earlier"])
        if not (self._planner_input.cut_attachments or earlier or any(excerpt.cuts for excerpt in latest)):
            return self.compaction
        return replace(self.compaction, turns_then=len(self.turns), result_bytes=None, offers_reader=True)

    def coverage(self, compaction: Compaction) -> Coverage:
        """Say what the model has not read in full, now that it has replied under this compaction."""
        # A result is first shown at the step after its own, and is never longer than it was then.
        cut_to: dict[int, int] = {
            stored["turns_then"] - 1: stored["result_bytes"]
            for stored in (*(turn.memo.get("shortening") for turn in self._rendered), asdict(compaction))
            if stored and stored["result_bytes"]
        }
        seen = [
            (call, excerpt.cuts)
            for number, rendered in enumerate(self._rendered)
            for call, excerpt in zip(
                rendered.turn.observations,
                rendered.excerpts(cut_to.get(number) or self.opening["result_bytes"]),
                strict=True,
            )
        ]
        return coverage_of(seen, self._planner_input.cut_attachments)

    @property
    def call_ids(self) -> set[str]:
        return {call_id for rendered in self._rendered for call_id in rendered.call_ids}

    def memo(self, compaction: Compaction) -> JsonObject:
        """Return what this step must store for the next one to rebuild the same conversation."""
        memo: JsonObject = {"format": FORMAT}
        if not self._stored_opening:
            memo["opening"] = self.opening
        if compaction != self.compaction:
            memo["shortening"] = asdict(compaction)
        return memo

    def prompt(self, compaction: Compaction) -> Prompt:
        segments = self._thread(compaction)
        whole_bytes = self.opening["result_bytes"]
        for number in range(compaction.dropped_turns, len(self._rendered)):
            is_whole = number >= compaction.turns_then
            if number < compaction.brief_turns:
                max_bytes = min(whole_bytes, BRIEF_RESULT_BYTES)
            else:
                max_bytes = whole_bytes if is_whole else compaction.result_bytes or whole_bytes
            if (rendered := self._rendered[number]).is_shown:
                segments.append(rendered.segment(is_whole, max_bytes, compaction.offers_reader))
        measured = self._measured() if compaction == self.compaction else None
        return Prompt(self._preamble(compaction), segments, measured, self._cache)

    def _latest(self, key: str) -> Json:
        return next((turn.memo[key] for turn in reversed(self.turns) if turn.memo and key in turn.memo), None)

    def _measured(self) -> Measurement | None:
        for memo in (turn.memo for turn in reversed(self._rendered)):
            if "measured" in memo:
                return Measurement(**memo["measured"])
            if "shortening" in memo or "reply" in memo:
                break
        return None

    def _preamble(self, compaction: Compaction) -> Preamble:
        instructions, tools = self.opening["instructions"], self.opening["tools"]
        reader = self._planner_input.reader if compaction.offers_reader else None
        if (key := (Preamble, instructions, tools, reader is None)) not in self._cache:
            added = _as_text({READ_RESULT: reader} if reader else {})
            self._cache[key] = Preamble(instructions, toolset_of(tools, added))
        preamble: Preamble = self._cache[key]
        return preamble

    def _thread(self, compaction: Compaction) -> list[Segment]:
        """Return the thread's earlier exchanges, and then this run's question."""
        asker, earlier = self._planner_input.person, self.opening["earlier"]
        has_other_authors = any(exchange["person"] != asker for exchange in earlier)

        def question(person: str, text: str, attached: str | None) -> str:
            typed = f"{person} wrote:\n{text}" if has_other_authors else text
            return f"{attached}\n\n{typed if text.strip() else _NO_COMMENT}" if attached else typed

        segments = [
            self._exchange(
                question(exchange["person"], exchange["question"], exchange.get("attached")),
                exchange["answer"] or "",
            )
            for exchange in earlier[compaction.dropped_exchanges :]
        ]
        latest = question(asker, self._planner_input.question, self._planner_input.attached)
        latest += self._omissions(compaction)
        parts = [self.opening["recalled"], self._planner_input.handed_over, latest]
        return [
            *segments,
            self._exchange("\n\n".join(filter(None, parts)), pictures=self._planner_input.pictures),
        ]

    def _exchange(self, question: str, *answer: str, pictures: Sequence[str] = ()) -> Segment:
        if (key := (Segment, question, len(pictures), *answer)) not in self._cache:
            self._cache[key] = Segment(_user(question, pictures), *map(_assistant, answer))
        segment: Segment = self._cache[key]
        return segment

    def _omissions(self, compaction: Compaction) -> str:
        notes = []
        if compaction.offers_reader and (numbers := self._planner_input.cut_attachments):
            notes.append(
                f"\n\n[To page through, filter, count or add up all of an attachment that is cut, call "
                f"{READ_RESULT} with its `attachment` number, counted from 1 in this message. "
                f"These are cut: {', '.join(map(str, numbers))}.]"
            )
        if compaction.dropped_exchanges:
            notes.append("\n\n[The start of this conversation is left out, to save room.]")
        if compaction.dropped_turns:
            # The model should still know what it has done, above all what it has changed.
            dropped = self.turns[: compaction.dropped_turns]
            calls = [call for turn in dropped for call in turn.observations if call.status.has_result]
            tools = ", ".join(sorted({call.tool for call in calls})) or "none"
            notes.append(
                f"\n\n[Your first steps are left out, to save room. Tools that ran in them: {tools}.]"
            )
        return "".join(notes)


def _new_opening(planner_input: PlannerInput, instructions: str, result_bytes: int) -> JsonObject:
    now = planner_input.started_at.isoformat(timespec="minutes")
    setting = f"You are answering {planner_input.person}. It is {now}. {untrusted.WARNING}"
    setting = "\n\n".join(filter(None, [setting, planner_input.answer_terms]))
    return {
        "instructions": clean_text(f"{instructions}\n\n{setting}".strip()),
        "tools": _as_text(planner_input.tools),
        "select": dict(planner_input.select),
        "earlier": [asdict(exchange) for exchange in planner_input.earlier],
        "recalled": planner_input.recalled,
        "result_bytes": result_bytes,
    }


def _as_text(tools: Mapping[str, Contract]) -> str:
    """Write tools as text, since even the order of a schema's keys must come back from storage unchanged."""
    listed = [
        {"name": name, "description": tool.description, "parameters_json_schema": tool.parameters}
        for name, tool in tools.items()
    ]
    return clean_text(json.dumps(listed, ensure_ascii=False))


@lru_cache(maxsize=32)
def toolset_of(*texts: str) -> Toolset:
    """Return the tools that `_as_text` wrote. Runs that are offered the same tools share the result."""
    # In strict mode, a provider would rewrite or refuse many ordinary schemas.
    return Toolset(*(ToolDefinition(**tool, strict=False) for text in texts for tool in json.loads(text)))


def _user(text: str, pictures: Sequence[str] = ()) -> ModelRequest:
    text = clean_text(text) if text.strip() else "(No text.)"
    images = [BinaryContent(base64.b64decode(picture), media_type="image/jpeg") for picture in pictures]
    return ModelRequest([UserPromptPart([*images, text] if images else text)])


def _assistant(text: str) -> ModelResponse:
    return ModelResponse([TextPart(clean_text(text) if text.strip() else "(No answer.)")])


def reply_text(response: ModelResponse) -> str:
    """Return the reply's text, without any reasoning that the server left in it."""
    texts = (part.content for part in response.parts if isinstance(part, TextPart))
    return without_reasoning(clean_text("\n\n".join(texts)).strip())


def proposed_calls(response: ModelResponse, preamble: Preamble) -> list[ProposedCall]:
    """Return the reply's calls. Values are not repaired: the gate must see what the model wrote."""
    return [
        ProposedCall(cut(clean_text(call.tool_name or ""), _QUOTED_BYTES), _real_arguments(call, preamble))
        for call in response.tool_calls
    ]


def _real_arguments(call: ToolCallPart, preamble: Preamble) -> JsonObject | str:
    schema = preamble.schemas.get(call.tool_name)
    return schema.restore(arguments_text(call)) if schema and schema.original_names else call.args or {}


def arguments_text(call: ToolCallPart) -> str:
    if call.args and isinstance(call.args, str):
        return call.args
    try:
        return json.dumps(call.args or {}, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply)"


def stored_reply(response: ModelResponse, used_ids: set[str], limits: Limits) -> JsonObject:
    """Return the reply as JSON for a memo, repaired so that any provider will accept it back."""
    taken = set(used_ids)
    parts: list[JsonObject] = []
    for part in response.parts:
        if isinstance(part, ToolCallPart):
            parts.append(_stored_call(part, taken, limits))
            taken.add(parts[-1]["tool_call_id"])
        elif isinstance(part, ThinkingPart):
            parts.append(_stored_part(part, "thinking", content=part.content, signature=part.signature))
        elif isinstance(part, TextPart) and part.content.strip():
            parts.append(_stored_part(part, "text", content=clean_text(part.content)))
    # Signed reasoning cannot be repaired, only left out.
    if not all(is_clean(part["content"] + (part["signature"] or "")) for part in _of_kind(parts, "thinking")):
        parts = _without_reasoning([part for part in parts if part["kind"] != "thinking"])
    # The library replays reasoning only to the provider that it came from.
    origin = {"provider_name": response.provider_name, "canonical_system": response.canonical_system}
    return {"parts": parts, "origin": origin}


def _restore_reply(reply: JsonObject, *, with_reasoning: bool) -> ModelResponse:
    stored = reply["parts"] if with_reasoning else _without_reasoning(reply["parts"])
    parts: list[ModelResponsePart] = [
        _PARTS[part["kind"]](**{key: value for key, value in part.items() if key != "kind"})
        for part in stored
    ]
    return ModelResponse(parts, **reply["origin"])


def _of_kind(parts: list[JsonObject], kind: str) -> list[JsonObject]:
    return [part for part in parts if part["kind"] == kind]


def _without_reasoning(parts: list[JsonObject]) -> list[JsonObject]:
    # OpenAI refuses an item that keeps its id but has lost the reasoning which led to it.
    return [
        part if part["kind"] == "thinking" else part | {"id": None}
        for part in parts
        if part["kind"] != "thinking" or _is_gemini_signature(part)
    ]


def _is_gemini_signature(part: JsonObject) -> bool:
    """Gemini refuses a call that has lost its signature, which is not bound to the history before it."""
    return str((part["provider_details"] or {}).get("format")).startswith("google-gemini")


def _stored_part(part: TextPart | ThinkingPart | ToolCallPart, kind: str, **fields: Json) -> JsonObject:
    return {
        "kind": kind,
        "id": _if_storable(part.id),
        "provider_name": part.provider_name,
        "provider_details": _if_storable(part.provider_details),
        **fields,
    }


def _if_storable(value: object) -> Json:
    try:
        plain = to_jsonable_python(value)
        check(plain, _DETAILS_DEPTH)
    except (BadInput, ValueError):
        return None
    return plain


def _stored_call(call: ToolCallPart, taken: set[str], limits: Limits) -> JsonObject:
    name = call.tool_name if _TOOL_NAME.fullmatch(call.tool_name or "") else "invalid_tool_name"
    call_id = call.tool_call_id
    if not isinstance(call_id, str) or not _CALL_ID.fullmatch(call_id) or call_id in taken:
        call_id = secrets.token_hex(5)[:9]  # Mistral's models take only nine letters or digits
    arguments = _stored_arguments(call, limits)
    return _stored_part(call, "call", tool_name=name, tool_call_id=call_id, args=arguments)


def _stored_arguments(call: ToolCallPart, limits: Limits) -> str:
    text = arguments_text(call)
    with suppress(BadInput):
        if byte_size(text) <= limits.argument_bytes and isinstance(parse(text, limits.json_depth), dict):
            return text
    return json.dumps({"unusable_arguments_began": cut(clean_text(text), _QUOTED_BYTES)})
