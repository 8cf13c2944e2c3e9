"""What the stand-in model can be told to do.

`say`, `call`, `calls`, `refuse` and `cut_off` also take the options of `Message`.
"""

import json
import threading
from dataclasses import dataclass


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: str
    id: str | None
    """None gets a fresh id, and "" is sent with no id at all."""


@dataclass(frozen=True)
class Message:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    ending: str = "done"
    thinking: str | None = None
    input_tokens: int | None = None
    """By default, both counts are a quarter of the characters."""
    output_tokens: int | None = None
    reports_usage: bool = True
    cache_read_tokens: int = 0
    """These and `cache_write_tokens` are among `input_tokens`."""
    cache_write_tokens: int = 0

    @property
    def uncached_tokens(self):
        return self.input_tokens - self.cache_read_tokens - self.cache_write_tokens


@dataclass(frozen=True)
class Failure:
    status: int
    code: str | None = None
    retry_after: float | str | None = None
    message: str = "The stand-in was told to fail."
    metadata: dict | None = None
    """What OpenRouter adds to an error."""


@dataclass(frozen=True)
class Hang:
    event: threading.Event | None
    then: "Message | Failure | None"
    drip: bool


def say(text, **options):
    return Message(text=text, **options)


def call(tool, arguments=None, id=None, **options):  # noqa: A002 - the providers' word
    """Arguments given as a string are sent as they are."""
    raw = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    return Message(tool_calls=(ToolCall(tool, raw, id),), **options)


def calls(*each, **options):
    return Message(tool_calls=tuple(one for message in each for one in message.tool_calls), **options)


def fail(status, code=None, retry_after=None, **options):
    return Failure(status, code, retry_after, **options)


def refuse(**options):
    return Message(ending="refusal", **options)


def cut_off(tool, partial_json, **options):
    return call(tool, partial_json, ending="length", **options)


def hang(event=None, then=None, drip=False):
    """Wait until the event is set or the stand-in closes. Then reply, or drop the connection.

    With `drip`, blank bytes keep arriving meanwhile, so that no read ever times out.
    """
    return Hang(event, then, drip)
