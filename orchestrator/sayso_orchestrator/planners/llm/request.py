"""Sends one request to a model. Its cost is reserved first, its time is limited, and it is not retried here.

Every request holds the whole conversation, and the libraries take far longer to convert a message for
the provider than to send it. So a run keeps the converted messages, a `Toolset` keeps the converted
tools, and `_request` reuses both.
"""

import json
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import structlog
from genai_prices.data_snapshot import get_snapshot
from pydantic_ai.direct import model_request
from pydantic_ai.framing import second_model_prompt
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models import Model as Client
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from sayso.config.planners import Model
from sayso.errors import SetupError
from sayso.jsondata import Json, byte_size, compact_unicode
from sayso.models import StopReason
from sayso.times import finishes_within, on_shared_loop
from sayso.tracing import spans
from sayso_orchestrator.planners.base import Malformed, Meter, Stop, TryLater
from sayso_orchestrator.planners.llm import errors
from sayso_orchestrator.planners.llm.client import body_editor, client_for
from sayso_orchestrator.planners.llm.cost import cost, output_cap, rates_of, worst_case
from sayso_orchestrator.planners.llm.schemas import PortableSchema, portable

log = structlog.get_logger()

_OUT_OF_TIME = Stop(StopReason.DEADLINE_EXCEEDED, "The model had not replied by the deadline.")
# What providers add to our text: a preamble on using tools, and the marks around each part.
_PREAMBLE_TOKENS = 600
_BYTES_AROUND_PART = 24
_TYPICAL_BYTES_PER_TOKEN = 3
# A picture is billed by its pixels. One of 1568 by 1568 takes about 3,300 tokens, at 750 pixels each.
_PICTURE_BYTES = 6000
# The fields in which Chat Completions servers return reasoning. pydantic-ai keeps the name as the part's id.
_REASONING_FIELDS = ("reasoning", "reasoning_content")
# The finish reasons with which Gemini and Bedrock report a call that they could not parse.
_UNREADABLE_CALL_REASONS = ("MALFORMED_FUNCTION_CALL", "malformed_tool_use")


class Segment:
    """Messages that stay together in a prompt, such as a reply and the results of its calls."""

    def __init__(self, *messages: ModelMessage) -> None:
        self.messages = messages
        self.size = sum(_part_size(part) for message in messages for part in message.parts)
        self.kind = frozenset(_part_kind(part) for message in messages for part in message.parts)


class Toolset:
    """Tools that are offered together. Runs may share one, so that its tools are converted only once."""

    def __init__(self, *tools: ToolDefinition) -> None:
        """Take the tools with their schemas as the sources give them."""
        self.schemas: dict[str, PortableSchema] = {
            tool.name: portable(tool.parameters_json_schema) for tool in tools
        }
        self.sent = [replace(tool, parameters_json_schema=self.schemas[tool.name].sent) for tool in tools]
        self.size = sum(
            _size(json.dumps([tool.name, tool.description, tool.parameters_json_schema]))
            for tool in self.sent
        )
        self.converted: dict[str, tuple[Client, list[bytes]]] = {}
        """By the model's name: its client, and the tools as that client last sent them."""


@dataclass(frozen=True)
class Preamble:
    """The instructions and tools, which come before the messages."""

    instructions: str
    tools: Toolset

    @property
    def schemas(self) -> dict[str, PortableSchema]:
        return self.tools.schemas

    @cached_property
    def size(self) -> int:
        return _size(self.instructions) + self.tools.size


@dataclass(frozen=True)
class Measurement:
    """The provider's token counts for an earlier prompt, which is a prefix of the present one."""

    size: int
    input_tokens: int
    output_tokens: int
    model: str | None = None
    """The model that counted. Another may split the same text into more tokens."""


@dataclass(frozen=True)
class Prompt:
    """One request's content, with estimates of its length."""

    preamble: Preamble
    segments: list[Segment]
    measured: Measurement | None = None
    cache: dict[object, Any] = field(default_factory=dict)
    """Where the converted messages are kept for the run's next request."""

    @cached_property
    def size(self) -> int:
        """The length in bytes."""
        return self.preamble.size + sum([segment.size for segment in self.segments])

    def for_model(self, name: str) -> "Prompt":
        """Return the prompt without its measurement, if another model made that."""
        return replace(self, measured=None) if self.measured and self.measured.model != name else self

    @property
    def max_tokens(self) -> int:
        """An upper bound, for the budget. No token is shorter than a byte."""
        if (last := self.measured) is None:
            return self.size + _PREAMBLE_TOKENS
        # Reasoning that came back summarised or encrypted is read again at its full length.
        return last.input_tokens + last.output_tokens + max(self.size - last.size, 0)

    @property
    def likely_tokens(self) -> int:
        if (last := self.measured) is None:
            return self.size // _TYPICAL_BYTES_PER_TOKEN
        return last.input_tokens + (self.size - last.size) // _TYPICAL_BYTES_PER_TOKEN


def _size(text: str) -> int:
    return byte_size(text) + _BYTES_AROUND_PART


def _part_size(part: object) -> int:
    if isinstance(part, UserPromptPart) and not isinstance(part.content, str):
        return sum(_size(item) if isinstance(item, str) else _PICTURE_BYTES for item in part.content)
    return _size(_part_text(part))


def _part_text(part: object) -> str:
    match part:
        case ToolCallPart():
            return f"{part.tool_call_id}{part.tool_name}{part.args}"
        case ThinkingPart():
            return part.content + (part.signature or "")
        case TextPart():
            return part.content
    return f"{getattr(part, 'tool_call_id', '')}{getattr(part, 'content', '')}"


def _part_kind(part: object) -> object:
    """Tell apart the parts that affect other messages differently when they are converted."""
    if isinstance(part, ThinkingPart):
        return part.provider_name, bool(part.content), part.id if part.id in _REASONING_FIELDS else None
    return type(part)


def warm_up(model: Model) -> None:
    """Import and build what the model's first request would otherwise wait for."""
    get_snapshot()  # pydantic-ai reads each reply's usage with it
    client_for(model)


def send(
    model: Model, prompt: Prompt, meter: Meter, *, deadline: float, attempt: int
) -> ModelResponse | errors.ContextOverflow | Malformed | TryLater | Stop:
    """Send the prompt, and charge the meter. A response may still be empty, or cut off.

    `deadline` is on the monotonic clock.
    """
    try:
        client, rates = client_for(model), rates_of(model)
    except SetupError as error:
        return errors.unavailable(str(error))
    prompt = prompt.for_model(model.name)
    cap = output_cap(rates, prompt.max_tokens, model.max_output_tokens, meter.left)
    if cap is None:
        return Stop(StopReason.COST_EXCEEDED, "Another request to the model could have passed max_cost.")
    if time.monotonic() >= deadline:
        return _OUT_OF_TIME

    meter.reserve(worst_case(rates, prompt.max_tokens, cap))
    with spans.timed(_span(client, cap)) as span:
        request = on_shared_loop(_request(client, prompt, _settings(model, cap)))
        timeout, seconds_left = model.timeout.total_seconds(), deadline - time.monotonic()
        has_ended = finishes_within(request, min(timeout, seconds_left))
        _record_outcome(span, request)
    if not has_ended:
        request.cancel()
        if seconds_left <= timeout:
            return _OUT_OF_TIME
        return errors.try_later("it timed out", model, attempt, deadline - time.monotonic())
    if fault := request.exception():
        log.warning("model_request_failed", model=model.name, cause=errors.describe(fault), attempt=attempt)
        if errors.was_surely_free(fault):
            meter.settle(0)
        return errors.classify(fault, model, attempt, deadline - time.monotonic())

    response = request.result()
    if _broke_off(response, client):
        return errors.try_later("its reply broke off", model, attempt, deadline - time.monotonic())
    if reports_usage(response):
        usage = response.usage
        cached = {"cache_read": usage.cache_read_tokens, "cache_write": usage.cache_write_tokens}
        meter.settle(cost(rates, usage.input_tokens, usage.output_tokens, **cached))
    return _check_finish_reason(response, is_capped_by_budget=cap < model.max_output_tokens)


def _settings(model: Model, cap: int) -> ModelSettings:
    return {"max_tokens": cap, "cache": True} if model.asks_for_cache else {"max_tokens": cap}


def _broke_off(response: ModelResponse, client: Client) -> bool:
    if response.finish_reason == "content_filter":
        return False  # a refusal is final, however it ended
    # Only Anthropic's replies are ever streamed. Other APIs give None for an unknown reason.
    stream_ended_early = response.finish_reason is None and client.system == "anthropic"
    has_failed = response.finish_reason == "error" and _own_reason(response) not in _UNREADABLE_CALL_REASONS
    return stream_ended_early or has_failed or response.state != "complete"


def _own_reason(response: ModelResponse) -> object:
    """Return the finish reason in the provider's own words."""
    return (response.provider_details or {}).get("finish_reason")


def reports_usage(response: ModelResponse) -> bool:
    """Return True if the provider counted the tokens. A missing count reads as zero."""
    return response.usage.input_tokens > 0 and response.usage.output_tokens >= bool(response.parts)


@dataclass(frozen=True)
class _Converted:
    """The messages of a run's latest request, as its provider received them."""

    client: Client
    segments: list[Segment]
    messages: list[bytes]


@dataclass(frozen=True)
class _Reused:
    """What an earlier request sent, in the provider's format, so the SDK need not convert it again."""

    messages: list[bytes]
    tools: list[bytes]


class _ConversionChangedError(Exception):
    """The earlier messages or tools cannot be reused. Nothing has been sent."""


async def _request(client: Client, prompt: Prompt, settings: ModelSettings) -> ModelResponse:
    """Make the request, converting only the new segments if the prompt extends the previous one.

    A new message can change how old ones are converted: once one reply has `reasoning_content`, the
    others get an empty one. So a sample of the old segments is converted with the new ones, and if the
    sample comes out differently than before, everything is converted again. The last tool is the sample
    of the tools, since a mark for the provider's cache goes on that one.
    """
    segments, messages = prompt.segments, []
    previous: _Converted | None = prompt.cache.get(_Converted)
    if previous and previous.client is client:
        count = len(previous.segments)
        if prompt.segments[:count] == previous.segments:
            segments, messages = _sample(previous.segments) + prompt.segments[count:], previous.messages
    converter, tools = prompt.preamble.tools.converted.get(client.model_name, (None, []))
    reused = _Reused(messages, tools if converter is client else [])
    with suppress(_ConversionChangedError):
        return await _call_sdk(client, prompt, settings, segments, reused)
    return await _call_sdk(client, prompt, settings, prompt.segments, _Reused([], []))


def _sample(segments: list[Segment]) -> list[Segment]:
    """Return the first and the last segment of each kind, in order."""
    kinds = [segment.kind for segment in segments]
    last = {kind: position for position, kind in enumerate(kinds)}
    return [segments[position] for position in sorted({*map(kinds.index, last), *last.values()})]


async def _call_sdk(
    client: Client, prompt: Prompt, settings: ModelSettings, segments: list[Segment], reused: _Reused
) -> ModelResponse:
    """Give `segments` to the SDK. In the body that it builds, the reused lists replace their samples."""
    toolset = prompt.preamble.tools

    def edit_body(content: bytes) -> bytes:
        body = json.loads(content)
        key = "input" if "input" in body else "messages"
        messages = _replace_sample([_encode(message) for message in body[key]], reused.messages)
        tools = [_encode(tool) for tool in body.get("tools", ())]
        if reused.tools and tools != reused.tools[-1:]:
            raise _ConversionChangedError
        lists = {key: messages, "tools": reused.tools or tools}
        prompt.cache[_Converted] = _Converted(client, prompt.segments, messages)
        toolset.converted[client.model_name] = client, lists["tools"]
        fields = (
            b"%b:%b" % (_encode(name), b"[%b]" % b",".join(lists[name]) if name in lists else _encode(value))
            for name, value in body.items()
        )
        return b"{%b}" % b",".join(fields)

    body_editor.set(edit_body)  # each request is a task with its own context
    # Otherwise the library adds text of its own, for which nothing is reserved: an announcement that
    # gives `<system>` tags authority, and a note beside each result that holds one.
    with second_model_prompt():
        return await model_request(
            client,
            [_for_client(message, client) for segment in segments for message in segment.messages],
            model_settings=settings,
            model_request_parameters=ModelRequestParameters(
                function_tools=toolset.sent[-1:] if reused.tools else list(toolset.sent),
                instruction_parts=[InstructionPart(prompt.preamble.instructions)],
            ),
        )


def _for_client(message: ModelMessage, client: Client) -> ModelMessage:
    """Drop the reasoning in another provider's reply, since this one may refuse its signature."""
    if not isinstance(message, ModelResponse):
        return message
    parts = [
        part
        for part in message.parts
        if not isinstance(part, ThinkingPart) or part.provider_name in (None, client.system)
    ]
    return replace(message, parts=parts)


def _replace_sample(messages: list[bytes], earlier: list[bytes]) -> list[bytes]:
    """Return `earlier` and then the new messages. The sample ends with the last of `earlier`."""
    if not earlier:
        return messages
    if messages.count(earlier[-1]) != 1:
        raise _ConversionChangedError
    end = messages.index(earlier[-1]) + 1
    if not set(earlier).issuperset(messages[:end]):
        raise _ConversionChangedError
    return earlier + messages[end:]


def _encode(value: Json) -> bytes:
    return compact_unicode(value).encode()  # as the SDKs encode


def _check_finish_reason(
    response: ModelResponse, *, is_capped_by_budget: bool
) -> ModelResponse | errors.ContextOverflow | Malformed | Stop:
    if response.finish_reason == "content_filter":
        return errors.BLOCKED
    if _own_reason(response) in _UNREADABLE_CALL_REASONS:
        return errors.UNREADABLE_CALL
    if _own_reason(response) == "model_context_window_exceeded":
        return errors.ContextOverflow()
    if response.finish_reason == "length" and is_capped_by_budget:
        return Stop(StopReason.COST_EXCEEDED, "The model's reply did not fit in what was left of max_cost.")
    return response


def _span(client: Client, max_tokens: int) -> spans.Span:
    """Describe the request by OpenTelemetry's GenAI conventions, without any message or error text."""
    attributes: dict[str, str | int] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": client.system,
        "gen_ai.request.model": client.model_name,
        "gen_ai.request.max_tokens": max_tokens,
    }
    return spans.Span(f"chat {client.model_name}", attributes, is_client=True)


def _record_outcome(span: spans.Span, request: Future[ModelResponse]) -> None:
    if not request.done():
        span.error = "timeout"
    elif fault := request.exception():
        span.error = errors.describe(fault)
    else:
        response = request.result()
        reason = response.finish_reason
        attributes: spans.Attributes = {
            "gen_ai.response.id": response.provider_response_id,
            "gen_ai.response.model": response.model_name,
            "gen_ai.response.finish_reasons": [reason] if reason else None,
            # Missing counts read as zero.
            "gen_ai.usage.input_tokens": response.usage.input_tokens or None,
            "gen_ai.usage.output_tokens": response.usage.output_tokens or None,
        }
        span.note(attributes)
