"""Builds one client for each configured model, and keeps it for the life of the process.

A provider's SDK is imported only when a model needs it. The SDKs' own retries are off: a retry is
scheduled as a job, so that waiting holds no worker.
"""

import os
import re
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai.models import Model as Client

from sayso.config.planners import Model
from sayso.config.values import expand
from sayso.errors import SetupError

_VENDORS = {
    "anthropic": "ANTHROPIC",
    "openai": "OPENAI",
    "openai-chat": "OPENAI",
    "openai-responses": "OPENAI",
    "ollama": "OLLAMA",
}
_LOCAL_OLLAMA = "http://127.0.0.1:11434/v1"
# The SDKs insist on a key, and would take one from the environment if given none.
_NO_KEY = "no-key"
_HEADER_VALUE = re.compile(r"[ -~]+")

_OPENAI_HOST = "api.openai.com"
_OPENAI_REASONING_MODEL = re.compile(r"gpt-([5-9]|[1-2]\d)|o\d")
_CONNECT_SECONDS = 10

_build_lock = threading.Lock()

body_editor: ContextVar[Callable[[bytes], bytes]] = ContextVar("body_editor")
"""Receives the body that an SDK has encoded for the current request, and returns the body to send."""


def client_for(model: Model) -> Client:
    """Return the model's client. Raises `SetupError` if its name, address or key is unusable."""
    prefix, _, name = model.name.partition(":")
    if prefix not in _VENDORS or not name:
        raise SetupError(
            f"The model {model.name} must begin with one of {', '.join(f'{known}:' for known in _VENDORS)}. "
            "For an OpenAI-compatible server, use openai-chat: with a base_url."
        )
    base_url = _base_url(model, _VENDORS[prefix])
    api_key = _api_key(model, _VENDORS[prefix], base_url)
    with _build_lock:
        if prefix == "anthropic":
            return _anthropic_client(name, base_url, api_key)
        return _openai_client(prefix, name, base_url, api_key)


def _base_url(model: Model, vendor: str) -> str | None:
    url = expand(model.base_url) if model.base_url else os.environ.get(f"{vendor}_BASE_URL")
    if not url:
        return _LOCAL_OLLAMA if vendor == "OLLAMA" else None
    try:
        parts = urlsplit(url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable:
        raise SetupError(f"The base_url of the model {model.name} is not an http:// or https:// address.")
    return url.strip()


def _api_key(model: Model, vendor: str, base_url: str | None) -> str:
    if model.api_key:
        key = expand(model.api_key).strip()
    elif model.base_url:
        # The environment's key was issued for the vendor, not for this address.
        return _NO_KEY
    elif base_url:
        key = os.environ.get(f"{vendor}_API_KEY", "").strip() or _NO_KEY
    else:
        key = expand(f"${{{vendor}_API_KEY}}").strip()
    if not _HEADER_VALUE.fullmatch(key):
        raise SetupError(
            f"The API key of the model {model.name} is blank, or is not plain ASCII on one line."
        )
    return key


def _http_client(sdk_default: Any) -> Any:
    """Return an SDK's default HTTP client, changed to pass each body through `body_editor`."""

    class EditingClient(sdk_default):  # type: ignore[misc]
        def build_request(self, *args: Any, content: bytes, **options: Any) -> Any:
            return super().build_request(*args, content=body_editor.get()(content), **options)

    return EditingClient()


@cache
def _anthropic_client(name: str, base_url: str | None, api_key: str) -> Client:
    from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    # With its default time-out, the SDK streams any reply that could be too long to wait for.
    sdk = AsyncAnthropic(
        api_key=api_key,
        base_url=base_url or "https://api.anthropic.com",
        max_retries=0,
        http_client=_http_client(DefaultAsyncHttpxClient),
    )
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=sdk))


@cache
def _openai_client(prefix: str, name: str, base_url: str | None, api_key: str) -> Client:
    """Build a client for OpenAI, or for a server with a compatible API."""
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient, Timeout
    from pydantic_ai.models.openai import (
        OpenAIResponsesModel,
        OpenAIResponsesModelSettings,
    )
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from sayso_orchestrator.planners.llm.chat import ChatModel

    sdk = AsyncOpenAI(
        api_key=api_key,
        base_url=base_url or f"https://{_OPENAI_HOST}/v1",
        max_retries=0,
        timeout=Timeout(None, connect=_CONNECT_SECONDS),
        http_client=_http_client(DefaultAsyncHttpxClient),
    )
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
