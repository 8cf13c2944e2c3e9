"""A model's reply as it is stored: repaired so that any provider will accept it back."""

import json
import re
import secrets
from collections.abc import Iterable

from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart
from pydantic_core import to_jsonable_python

from sayso.config.model import Limits
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, byte_size, check, clean_text, cut, is_clean, parse
from sayso_orchestrator.planners.base import ProposedCall

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CALL_ID = re.compile(r"[A-Za-z0-9_.:-]{1,64}")
_QUOTED_BYTES = 200
_DETAILS_DEPTH = 16
_PARTS = {"text": TextPart, "thinking": ThinkingPart, "call": ToolCallPart}


def text_of(response: ModelResponse) -> str:
    texts = (part.content for part in response.parts if isinstance(part, TextPart))
    return clean_text("\n\n".join(texts)).strip()


def proposed_calls(response: ModelResponse) -> list[ProposedCall]:
    """Arguments go to the gate as the model wrote them: a repaired call is not the one it asked for."""
    return [
        ProposedCall(cut(clean_text(call.tool_name or ""), _QUOTED_BYTES), call.args or {})
        for call in response.tool_calls
    ]


def arguments_text(call: ToolCallPart) -> str:
    if call.args and isinstance(call.args, str):
        return call.args
    try:
        return json.dumps(call.args or {}, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply)"


def store(response: ModelResponse, used_ids: Iterable[str], limits: Limits) -> JsonObject:
    taken = set(used_ids)
    parts: list[JsonObject] = []
    for part in response.parts:
        if isinstance(part, ToolCallPart):
            parts.append(_stored_call(part, taken, limits))
            taken.add(parts[-1]["tool_call_id"])
        elif isinstance(part, ThinkingPart):
            parts.append(_stored(part, "thinking", content=part.content, signature=part.signature))
        elif isinstance(part, TextPart) and part.content.strip():
            parts.append(_stored(part, "text", content=clean_text(part.content)))
    # Signed reasoning cannot be repaired, only left out.
    if not all(is_clean(part["content"] + (part["signature"] or "")) for part in _of_kind(parts, "thinking")):
        parts = _without_reasoning(parts)
    # The library replays reasoning only to the provider that it came from.
    origin = {"provider_name": response.provider_name, "canonical_system": response.canonical_system}
    return {"parts": parts, "origin": origin}


def restore(reply: JsonObject, *, with_reasoning: bool) -> ModelResponse:
    stored = reply["parts"] if with_reasoning else _without_reasoning(reply["parts"])
    parts: list[ModelResponsePart] = [
        _PARTS[part["kind"]](**{key: value for key, value in part.items() if key != "kind"})
        for part in stored
    ]
    return ModelResponse(parts, **reply["origin"])


def call_ids(reply: JsonObject) -> list[str]:
    return [part["tool_call_id"] for part in _of_kind(reply["parts"], "call")]


def _of_kind(parts: list[JsonObject], kind: str) -> list[JsonObject]:
    return [part for part in parts if part["kind"] == kind]


def _without_reasoning(parts: list[JsonObject]) -> list[JsonObject]:
    # OpenAI refuses an item that keeps its id but has lost the reasoning which led to it.
    return [part | {"id": None} for part in parts if part["kind"] != "thinking"]


def _stored(part: TextPart | ThinkingPart | ToolCallPart, kind: str, **fields: Json) -> JsonObject:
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
    return _stored(call, "call", tool_name=name, tool_call_id=call_id, args=_replayable(call, limits))


def _replayable(call: ToolCallPart, limits: Limits) -> str:
    text = arguments_text(call)
    try:
        if byte_size(text) <= limits.argument_bytes and isinstance(parse(text, limits.json_depth), dict):
            return text
    except BadInput:
        pass
    return json.dumps({"unusable_arguments_began": cut(clean_text(text), _QUOTED_BYTES)})
