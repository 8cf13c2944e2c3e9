"""The small value types of the configuration."""

import os
import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetJsonSchemaHandler, WithJsonSchema
from pydantic_core import CoreSchema

from sayso.errors import SetupError
from sayso.jsondata import JsonObject

T = TypeVar("T")

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
SECRET_NAME = re.compile(r"(?i)(?:.*_)?(?:key|apikey|pass|password|secret|token)")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)")
_UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_LONGEST = timedelta(days=36_500)

NAME_PATTERN = r"^\w[\w.@-]*$"
# Providers accept only these characters, and OpenAI at most 64 of them.
_TOOL_NAME_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"
NAME_RULES = {
    NAME_PATTERN: "Use letters, digits and _, and after the first character also . @ and -.",
    _TOOL_NAME_PATTERN: "Use up to 64 of A-Z, a-z, 0-9, _ and -. The source's own name goes in `name`.",
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = _DURATION.fullmatch(value.strip()) if isinstance(value, str) else None
    if match is None:
        raise ValueError("a duration is a number with a unit. Write it like 500ms, 90s, 2m, 4h or 30d")
    length = int(Decimal(match[1]) * _UNIT_MS[match[2]])
    if not 0 < length <= milliseconds(_LONGEST):
        raise ValueError("this duration is out of range. Make it more than zero, and at most 100 years")
    return timedelta(milliseconds=length)


def milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)


def format_duration(duration: timedelta) -> str:
    """Spell a duration as the file would, in the largest unit that is exact."""
    length = milliseconds(duration)
    unit = next(unit for unit in reversed(_UNIT_MS) if length % _UNIT_MS[unit] == 0)
    return f"{length // _UNIT_MS[unit]}{unit}"


def expand(text: str) -> str:
    """Replace each `${NAME}` with that environment variable."""

    def read(match: re.Match[str]) -> str:
        if not (value := os.environ.get(match[1])):
            raise SetupError(f"The environment variable {match[1]} is not set, or is empty.")
        return value

    return VARIABLE.sub(read, text)


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def short_for(model: type[Section], key: str) -> BeforeValidator:
    """Let a text stand for a map that has it under this one key."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value, json_schema_input_type=str | model
    )


class _OrOneItem:
    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> JsonObject:
        many = handler(core)
        return {"anyOf": [many["items"], many]}


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": "string", "pattern": f"^{_DURATION.pattern}$"}),
]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_as_list), _OrOneItem()]
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=100)]
ToolName = Annotated[str, Field(pattern=_TOOL_NAME_PATTERN)]
Effect = Literal["read", "write", "send", "purchase", "delete"]

# Text whose `${NAME}` stays unread until a process passes it to `expand`, so that a step worker
# needs no tool credentials and a tool worker no model keys.
Deferred = str
