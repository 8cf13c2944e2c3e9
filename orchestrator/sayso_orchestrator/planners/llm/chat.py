"""Chat Completions as compatible servers really speak it, where pydantic-ai does not allow for that already.

Importing this module loads OpenAI's SDK.
"""

import json
from dataclasses import replace

from openai.types import chat
from pydantic_ai.messages import ModelResponse, ModelResponsePart, ThinkingPart
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel

from sayso.jsondata import Json, JsonObject, compact_unicode

_DETAILS = "reasoning_details"
_RAW_DETAILS = "raw_reasoning_details"
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")


class ChatModel(OpenAIChatModel):
    """Reads loosely written replies, and sends `reasoning_details` back exactly as they came."""

    def validate_completion(self, response: chat.ChatCompletion) -> LenientChatCompletion:
        return LenientChatCompletion.model_validate(repaired_completion(response))

    def _process_thinking(self, message: chat.ChatCompletionMessage) -> list[ThinkingPart] | None:
        parts = super()._process_thinking(message) or []
        match getattr(message, _RAW_DETAILS, None):
            case [dict() as first, *_] as details:
                # The library's own codec adds null fields, and drops those that it does not know.
                kept = ThinkingPart(
                    "",
                    id=_DETAILS,
                    signature=compact_unicode(details),
                    provider_name=self.system,
                    provider_details={"format": first.get("format")},
                )
                parts.append(kept)
        return parts or None

    def _map_model_response(self, message: ModelResponse) -> chat.ChatCompletionMessageParam | None:
        mapped: Json = super()._map_model_response(_without_details(message))
        for part in filter(_holds_details, message.parts):
            if mapped and isinstance(part, ThinkingPart) and self.accepts_stateless_artifacts(message, part):
                mapped[_DETAILS] = json.loads(part.signature or "[]")
        return mapped  # type: ignore[no-any-return]

    def _map_carried_thinking(self, message: ModelResponse) -> chat.ChatCompletionUserMessageParam | None:
        return super()._map_carried_thinking(_without_details(message))


def _without_details(message: ModelResponse) -> ModelResponse:
    return replace(message, parts=[part for part in message.parts if not _holds_details(part)])


def _holds_details(part: ModelResponsePart) -> bool:
    return isinstance(part, ThinkingPart) and part.id == _DETAILS


def repaired_completion(response: chat.ChatCompletion) -> JsonObject:
    """Return the reply as JSON, with what a server left out or gave another type put right."""
    payload = response.model_dump(warnings=False)
    payload |= {key: str(payload.get(key) or "") for key in ("id", "model")}
    payload["object"] = "chat.completion"
    if isinstance(usage := payload.get("usage"), dict):
        # Zero reads as "not counted", so the reserved cost stays charged.
        usage |= {key: usage.get(key) or 0 for key in _COUNTS}
    for index, choice in enumerate(_objects(payload.get("choices"))):
        choice["index"] = index
        if isinstance(message := choice.get("message"), dict):
            _repair_message(message)
    return payload


def _repair_message(message: JsonObject) -> None:
    message["role"] = "assistant"
    # Under their own name, OpenRouter's class would parse them, and refuse a type that it does not know.
    message[_RAW_DETAILS] = message.pop(_DETAILS, None)
    text = message.get("content")
    if isinstance(text, str) and text.lstrip().startswith("<think>") and "</think>" not in text:
        # The library would drop the tag, and pass the unfinished reasoning off as the answer.
        message["content"] = f"{text}</think>"
    for call in _objects(message.get("tool_calls")):
        call["id"] = str(call.get("id") or "")
        if isinstance(function := call.get("function"), dict):
            function["arguments"] = _arguments_text(function.get("arguments"))


def _arguments_text(arguments: Json) -> str:
    if arguments is None or arguments == "null":
        return "{}"
    return arguments if isinstance(arguments, str) else compact_unicode(arguments)


def _objects(value: Json) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
