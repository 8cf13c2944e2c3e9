"""One request's content, and how many tokens it may be."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pydantic_ai.messages import ModelMessage, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.tools import ToolDefinition

from sayso.jsondata import byte_size

# What providers add to our text: a preamble on using tools, and the marks around each part.
_PREAMBLE_TOKENS = 600
_BYTES_AROUND_PART = 24
_TYPICAL_BYTES_PER_TOKEN = 3


@dataclass(frozen=True)
class Measurement:
    """The provider's count for an earlier prompt, which the present one only appends to."""

    size: int
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Prompt:
    instructions: str
    tools: Sequence[ToolDefinition]
    messages: Sequence[ModelMessage]
    measured: Measurement | None = None

    @cached_property
    def size(self) -> int:
        """In bytes."""
        texts = [
            self.instructions,
            *(json.dumps([tool.name, tool.description, tool.parameters_json_schema]) for tool in self.tools),
            *(_text_of(part) for message in self.messages for part in message.parts),
        ]
        return sum(byte_size(text) + _BYTES_AROUND_PART for text in texts)

    @property
    def most_tokens(self) -> int:
        """A bound for the budget: no token is shorter than a byte."""
        if (last := self.measured) is None:
            return self.size + _PREAMBLE_TOKENS
        # Reasoning that came back summarised or encrypted is read again at its full length.
        return last.input_tokens + last.output_tokens + max(self.size - last.size, 0)

    @property
    def likely_tokens(self) -> int:
        if (last := self.measured) is None:
            return self.size // _TYPICAL_BYTES_PER_TOKEN
        return last.input_tokens + (self.size - last.size) // _TYPICAL_BYTES_PER_TOKEN


def _text_of(part: object) -> str:
    match part:
        case ToolCallPart():
            return f"{part.tool_call_id}{part.tool_name}{part.args}"
        case ThinkingPart():
            return part.content + (part.signature or "")
        case TextPart():
            return part.content
    return f"{getattr(part, 'tool_call_id', '')}{getattr(part, 'content', '')}"
