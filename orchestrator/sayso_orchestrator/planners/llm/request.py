"""One request to a model: paid for beforehand, bounded in time, and never repeated here."""

import time

import structlog
from genai_prices.data_snapshot import get_snapshot
from pydantic_ai.direct import model_request
from pydantic_ai.messages import InstructionPart, ModelResponse
from pydantic_ai.models import Model as Client
from pydantic_ai.models import ModelRequestParameters

from sayso.config.planners import Model
from sayso.errors import SetupError
from sayso.models.states import StopReason
from sayso.threads import finishes_within, on_shared_loop
from sayso.tracing import spans
from sayso_orchestrator.planners.base import Meter, Stop, TryLater
from sayso_orchestrator.planners.llm import errors
from sayso_orchestrator.planners.llm.client import client_for
from sayso_orchestrator.planners.llm.cost import cost, output_cap, price_of
from sayso_orchestrator.planners.llm.errors import ContextOverflow
from sayso_orchestrator.planners.llm.prompt import Prompt
from sayso_orchestrator.planners.llm.spans import chat_span, note_ending

log = structlog.get_logger()

_OUT_OF_TIME = Stop(StopReason.DEADLINE_EXCEEDED, "The model had not replied by the deadline.")


def warm_up(model: Model) -> None:
    get_snapshot()  # pydantic-ai reads each reply's usage with it
    client_for(model)


def ask(
    model: Model, prompt: Prompt, meter: Meter, *, deadline: float, attempt: int
) -> ModelResponse | ContextOverflow | TryLater | Stop:
    """`deadline` is on the monotonic clock. A response may still be empty, or cut off."""
    try:
        client, price = client_for(model), price_of(model)
    except SetupError as error:
        return errors.unavailable(str(error))
    cap = output_cap(price, prompt.most_tokens, model.max_output_tokens, meter.left)
    if cap is None:
        return Stop(StopReason.COST_EXCEEDED, "Another request to the model could have passed max_cost.")
    if time.monotonic() >= deadline:
        return _OUT_OF_TIME

    meter.reserve(cost(price, prompt.most_tokens, cap))
    with spans.timed(chat_span(client, cap)) as span:
        request = on_shared_loop(_send(client, prompt, cap))
        timeout, seconds_left = model.timeout.total_seconds(), deadline - time.monotonic()
        has_ended = finishes_within(request, min(timeout, seconds_left))
        note_ending(span, request)
    if not has_ended:
        request.cancel()
        if seconds_left <= timeout:
            return _OUT_OF_TIME
        return errors.try_later("it timed out", model, attempt, deadline - time.monotonic())
    if fault := request.exception():
        log.warning("model_request_failed", model=model.name, cause=errors.describe(fault), attempt=attempt)
        if errors.was_surely_free(fault):
            meter.settle(0)
        return errors.judge(fault, model, attempt, deadline - time.monotonic())

    response = request.result()
    if _is_broken_off(response, client):
        return errors.try_later("its reply broke off", model, attempt, deadline - time.monotonic())
    if reports_usage(response):
        meter.settle(cost(price, response.usage.input_tokens, response.usage.output_tokens))
    return _unless_stopped(response, is_capped_by_budget=cap < model.max_output_tokens)


def reports_usage(response: ModelResponse) -> bool:
    """Missing counts read as zero, which no prompt is, nor any reply that has content."""
    return response.usage.input_tokens > 0 and response.usage.output_tokens >= bool(response.parts)


async def _send(client: Client, prompt: Prompt, cap: int) -> ModelResponse:
    return await model_request(
        client,
        prompt.messages,
        model_settings={"max_tokens": cap},
        model_request_parameters=ModelRequestParameters(
            function_tools=list(prompt.tools), instruction_parts=[InstructionPart(prompt.instructions)]
        ),
    )


def _is_broken_off(response: ModelResponse, client: Client) -> bool:
    # Only Anthropic's replies are ever streamed. Elsewhere, no reason means one that is not standard.
    stream_ended_early = response.finish_reason is None and client.system == "anthropic"
    return stream_ended_early or response.finish_reason == "error" or response.state != "complete"


def _unless_stopped(
    response: ModelResponse, *, is_capped_by_budget: bool
) -> ModelResponse | ContextOverflow | Stop:
    if response.finish_reason == "content_filter":
        return errors.BLOCKED
    if (response.provider_details or {}).get("finish_reason") == "model_context_window_exceeded":
        return ContextOverflow()
    if response.finish_reason == "length" and is_capped_by_budget:
        return Stop(StopReason.COST_EXCEEDED, "The model's reply did not fit in what was left of max_cost.")
    return response
