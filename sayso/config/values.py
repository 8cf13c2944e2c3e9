"""The small value types of the configuration."""

import os
import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, WithJsonSchema

from sayso.errors import SetupError

T = TypeVar("T")

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d)")
_UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_LONGEST = timedelta(days=36_500)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


def parse_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = _DURATION.fullmatch(value.strip()) if isinstance(value, str) else None
    if match is None:
        raise ValueError("a duration needs a unit, as in 500ms, 90s, 2m, 4h or 30d")
    length = int(Decimal(match[1]) * _UNIT_MS[match[2]])
    if not 0 < length <= milliseconds(_LONGEST):
        raise ValueError("a duration must be more than zero and at most 100 years")
    return timedelta(milliseconds=length)


def milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)


def expand(text: str) -> str:
    """Replace each `${NAME}` with that environment variable."""

    def read(match: re.Match[str]) -> str:
        if not (value := os.environ.get(match[1])):
            raise SetupError(f"The environment variable {match[1]} is not set, or is empty.")
        return value

    return VARIABLE.sub(read, text)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": "string", "pattern": f"^{_DURATION.pattern}$"}),
]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.@-]*$", max_length=100)]
# Providers accept only these characters, and OpenAI at most 64 of them.
ToolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Effect = Literal["read", "write", "send", "purchase", "delete"]

# Text whose `${NAME}` stays unread until a process passes it to `expand`, so that a step worker
# needs no tool credentials and a tool worker no model keys.
Deferred = str
