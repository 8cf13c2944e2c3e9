"""One client for each configured model, kept for the life of the process.

Each provider's SDK is imported only when a model needs it. None of them retries by itself: a wait
belongs in the ledger, where it holds no worker.
"""

import os
import re
import threading
from functools import cache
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

_building = threading.Lock()


def client_for(model: Model) -> Client:
    prefix, _, name = model.name.partition(":")
    if prefix not in _VENDORS or not name:
        raise SetupError(
            f"The model {model.name} must begin with one of {', '.join(f'{each}:' for each in _VENDORS)}. "
            "For an OpenAI-compatible server, use openai-chat: with a base_url."
        )
    base_url = _base_url(model, _VENDORS[prefix])
    api_key = _api_key(model, _VENDORS[prefix], base_url)
    with _building:
        return _build(prefix, name, base_url, api_key)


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


@cache
def _build(prefix: str, name: str, base_url: str | None, api_key: str) -> Client:
    if prefix != "anthropic":
        from sayso_orchestrator.planners.llm.openai_clients import openai_client

        return openai_client(prefix, name, base_url, api_key)

    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    # With its default time-out, the SDK streams any reply that could be too long to wait for.
    sdk = AsyncAnthropic(api_key=api_key, base_url=base_url or "https://api.anthropic.com", max_retries=0)
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=sdk))
