"""A model request's span, by OpenTelemetry's GenAI conventions. It has no message, and no error's text."""

from concurrent.futures import Future

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model as Client

from sayso.tracing.spans import Span
from sayso_orchestrator.planners.llm import errors


def chat_span(client: Client, max_tokens: int) -> Span:
    attributes: dict[str, str | int] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": client.system,
        "gen_ai.request.model": client.model_name,
        "gen_ai.request.max_tokens": max_tokens,
    }
    return Span(f"chat {client.model_name}", attributes, is_client=True)


def note_ending(span: Span, request: Future[ModelResponse]) -> None:
    if not request.done():
        span.error = "timeout"
    elif fault := request.exception():
        span.error = errors.describe(fault)
    else:
        response = request.result()
        span.note(
            {
                "gen_ai.response.id": response.provider_response_id,
                "gen_ai.response.model": response.model_name,
                "gen_ai.response.finish_reasons": [response.finish_reason]
                if response.finish_reason
                else None,
                # Missing counts read as zero.
                "gen_ai.usage.input_tokens": response.usage.input_tokens or None,
                "gen_ai.usage.output_tokens": response.usage.output_tokens or None,
            }
        )
