"""Clients for OpenAI, and for the many servers that imitate it."""

import re

from openai import AsyncOpenAI, Timeout
from openai.types.chat import ChatCompletion
from pydantic_ai.models import Model as Client
from pydantic_ai.models.openai import (
    LenientChatCompletion,
    OpenAIChatModel,
    OpenAIResponsesModel,
    OpenAIResponsesModelSettings,
)
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

_OPENAI_HOST = "api.openai.com"
_OPENAI_REASONING_MODEL = re.compile(r"gpt-([5-9]|[1-2]\d)|o\d")
_CONNECT_SECONDS = 10


class _ChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """Some servers leave out a call's id, for which the whole reply would be refused."""
        payload = response.model_dump(warnings=False)
        for choice in payload.get("choices") or ():
            for call in (choice.get("message") or {}).get("tool_calls") or ():
                call["id"] = str(call.get("id") or "")
        return LenientChatCompletion.model_validate(payload)


def openai_client(prefix: str, name: str, base_url: str | None, api_key: str) -> Client:
    sdk = AsyncOpenAI(
        api_key=api_key,
        base_url=base_url or f"https://{_OPENAI_HOST}/v1",
        max_retries=0,
        timeout=Timeout(None, connect=_CONNECT_SECONDS),
    )
    if prefix == "ollama":
        return _ChatModel(name, provider=OllamaProvider(openai_client=sdk))
    if prefix != "openai-chat":
        # The ledger holds the history, so the provider need not keep a copy that erasure cannot reach.
        settings = OpenAIResponsesModelSettings(openai_store=False)
        return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=sdk), settings=settings)
    if sdk.base_url.host == _OPENAI_HOST or _OPENAI_REASONING_MODEL.match(name):
        return _ChatModel(name, provider=OpenAIProvider(openai_client=sdk))
    # Other servers may silently ignore `max_completion_tokens`, and the budget relies on the cap.
    # `max_tokens` is refused only by OpenAI's reasoning models, which a proxy may be serving.
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
    provider = OpenAICompatibleProvider("openai-compatible", openai_client=sdk, profile=profile)
    return _ChatModel(name, provider=provider)
