"""OpenRouter's client, with the same allowances as any other server of Chat Completions."""

from typing import Any

from openai.types.chat import ChatCompletion
from pydantic_ai.models.openrouter import OpenRouterModel

from sayso_orchestrator.planners.llm.chat import ChatModel, repaired_completion


class OpenRouterChatModel(ChatModel, OpenRouterModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        repaired = ChatCompletion.model_construct(**repaired_completion(response))
        return OpenRouterModel.validate_completion(self, repaired)
