"""Builds one client for each configured model, and keeps it for the life of the process.

A provider's SDK is imported only when a model needs it. The SDKs' own retries are off: a retry is
scheduled as a job, so that waiting holds no worker.
"""

import re
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from pydantic_ai.models import Model as Client

from sayso.config.planners import Model
from sayso_orchestrator.planners.llm.connection import CONNECT_SECONDS, Connection, connection_for

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_OPENAI_HOST = "api.openai.com"
_OPENAI_REASONING_MODEL = re.compile(r"gpt-([5-9]|[1-2]\d)|o\d")

_build_lock = threading.Lock()
_clients: dict[Connection, Client] = {}

body_editor: ContextVar[Callable[[bytes], bytes]] = ContextVar("body_editor")
"""Receives the body that an SDK has encoded for the current request, and returns the body to send."""


def client_for(model: Model) -> Client:
    """Return the model's client. Raises `SetupError` if its name, address or key is unusable."""
    connection = connection_for(model)
    # Looked up before the lock is taken, since a cloud's search for credentials can hold it for seconds.
    if connection not in _clients:
        with _build_lock:
            if connection not in _clients:
                _clients[connection] = _build(connection)
    return _clients[connection]


def _build(connection: Connection) -> Client:
    match connection.provider:
        case "anthropic":
            return _anthropic_client(connection)
        case "openrouter":
            return _openrouter_client(connection)
        case "bedrock":
            from sayso_orchestrator.planners.llm.bedrock import bedrock_client

            return bedrock_client(connection)
        case "google" | "google-cloud":
            from sayso_orchestrator.planners.llm.google import google_client

            return google_client(connection)
    return _openai_client(connection)


def _http_client(sdk_default: Any) -> Any:
    """Return an SDK's default HTTP client, changed to pass each body through `body_editor`."""

    class EditingClient(sdk_default):  # type: ignore[misc]
        def build_request(self, *args: Any, content: bytes, **options: Any) -> Any:
            return super().build_request(*args, content=body_editor.get()(content), **options)

    return EditingClient()


def _anthropic_client(connection: Connection) -> Client:
    from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    # With its default time-out, the SDK streams any reply that could be too long to wait for.
    sdk = AsyncAnthropic(
        api_key=connection.api_key,
        base_url=connection.base_url or "https://api.anthropic.com",
        default_headers=dict(connection.headers),
        max_retries=0,
        http_client=_http_client(DefaultAsyncHttpxClient),
    )
    return AnthropicModel(connection.name, provider=AnthropicProvider(anthropic_client=sdk))


def _openai_sdk(connection: Connection, base_url: str, http_client: Any = None) -> "AsyncOpenAI":
    from openai import AsyncOpenAI, Timeout

    return AsyncOpenAI(
        api_key=connection.api_key,
        base_url=base_url,
        default_headers=dict(connection.headers),
        max_retries=0,
        timeout=Timeout(None, connect=CONNECT_SECONDS),
        http_client=http_client,
    )


def _openrouter_client(connection: Connection) -> Client:
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    from sayso_orchestrator.planners.llm.openrouter import OpenRouterChatModel

    # No `body_editor`: the mark for the cache moves to the last message, so earlier ones cannot be reused.
    sdk = _openai_sdk(connection, connection.base_url or "https://openrouter.ai/api/v1")
    return OpenRouterChatModel(connection.name, provider=OpenRouterProvider(openai_client=sdk))


def _openai_client(connection: Connection) -> Client:
    """Build a client for OpenAI, or for a server with a compatible API."""
    from openai import DefaultAsyncHttpxClient
    from pydantic_ai.models.openai import (
        OpenAIResponsesModel,
        OpenAIResponsesModelSettings,
    )
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from sayso_orchestrator.planners.llm.chat import ChatModel

    prefix, name = connection.provider, connection.name
    base_url = connection.base_url or f"https://{_OPENAI_HOST}/v1"
    if prefix == "azure" and not base_url.rstrip("/").endswith("/v1"):
        # The portal shows the resource's address. Its v1 API needs no api-version.
        base_url = f"{base_url.rstrip('/').removesuffix('/openai')}/openai/v1"
    sdk = _openai_sdk(connection, base_url, _http_client(DefaultAsyncHttpxClient))
    if prefix == "azure":
        # The v1 API takes the plain client, though the annotation asks for that of the dated APIs.
        return ChatModel(name, provider=AzureProvider(openai_client=sdk))  # type: ignore[call-overload]
    if prefix == "ollama":
        return ChatModel(name, provider=OllamaProvider(openai_client=sdk))
    if prefix != "openai-chat":
        # The ledger holds the history, so the provider need not keep a copy that erasure cannot reach.
        settings = OpenAIResponsesModelSettings(openai_store=False)
        return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=sdk), settings=settings)
    if sdk.base_url.host == _OPENAI_HOST or _OPENAI_REASONING_MODEL.match(name):
        return ChatModel(name, provider=OpenAIProvider(openai_client=sdk))
    # Other servers may silently ignore `max_completion_tokens`, and the budget relies on the cap.
    # `max_tokens` is refused only by OpenAI's reasoning models, which a proxy may be serving.
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    provider = OpenAICompatibleProvider("openai-compatible", openai_client=sdk, profile=profile)
    return ChatModel(name, provider=provider)
