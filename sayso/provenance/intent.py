"""An intent: the writes that an asker asked for, listed by a model that saw only what the asker typed.

This module reads one. `intent_check` holds a write to it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, canonical
from sayso.paths import ValuePath, join_path

MOST_READS = 32


@dataclass(frozen=True)
class Free:
    """Any text, for an argument that is no target."""


@dataclass(frozen=True)
class Is:
    """One single value."""

    value: Json
    source: "From | None" = None
    """The field that the host read it from. Without one, it is a literal from the question."""


class Contains(BaseModel, extra="forbid", frozen=True):
    """Words in a name or a title. Never part of an address or a link, since anyone can own a longer one."""

    words: str = Field(alias="contains", pattern=r"^[^@./]*[^@./\W_][^@./]*$")


class From(BaseModel, extra="forbid", frozen=True):
    """A field of a tool's result."""

    tool: str = Field(alias="from")
    arguments: dict[str, Any] = Field(default={}, alias="with")
    field: ValuePath
    where: dict[ValuePath, Contains | str | int | float | bool] = {}
    link: bool = False
    """Whether the value is the one link in the field's text."""
    times: Decimal = Field(default=Decimal(1), gt=0, max_digits=20)
    plus: Decimal = Field(default=Decimal(0), max_digits=20)

    @property
    def key(self) -> str:
        """Equal for two fields of the same call."""
        return canonical([self.tool, self.arguments])


Wanted = Free | Is | From | list["Wanted"] | dict[str, "Wanted"]


class Entry(BaseModel, extra="forbid", frozen=True):
    """A write that was asked for, and how many times."""

    tool: str
    times: int = Field(default=1, ge=1, le=1000, strict=True)
    args: dict[str, Any] = {}

    @cached_property
    def wanted(self) -> dict[str, Wanted]:
        return {name: _wanted(form, (name,)) for name, form in self.args.items()}

    @property
    def fields(self) -> list[From]:
        return [part for part in parts_of(self.wanted) if isinstance(part, From)]


class Intent(BaseModel, extra="forbid", frozen=True):
    writes: list[Entry] = Field(max_length=200)

    @cached_property
    def reads(self) -> list[From]:
        """One field for each distinct call that the entries name, in a fixed order."""
        return list({field.key: field for entry in self.writes for field in entry.fields}.values())


def read_intent(written: Json) -> Intent:
    """Check the arguments of `record_intent`. Raises `BadInput`, with the place of the first fault."""
    try:
        intent = Intent.model_validate(written)
        if len(intent.reads) > MOST_READS:
            raise BadInput(f"The intent names more than {MOST_READS} reads.")
    except ValidationError as error:
        first = error.errors()[0]
        raise _invalid(first["loc"], first["msg"]) from None
    return intent


def literal(value: Json, source: From | None = None) -> Wanted:
    if isinstance(value, list):
        return [literal(member, source) for member in value]
    if isinstance(value, dict):
        return {name: literal(member, source) for name, member in value.items()}
    return Is(value, source)


def parts_of(wanted: Wanted) -> Iterator[Free | Is | From]:
    if isinstance(wanted, dict | list):
        for member in wanted.values() if isinstance(wanted, dict) else wanted:
            yield from parts_of(member)
    else:
        yield wanted


def _wanted(form: Json, at: tuple[str | int, ...]) -> Wanted:
    if form == "free":
        return Free()
    if isinstance(form, list):
        return [_wanted(member, (*at, index)) for index, member in enumerate(form)]
    if not isinstance(form, dict):
        raise _invalid(at, 'write "free", {"is": …} or {"from": …}')
    if form.keys() == {"is"}:
        return literal(form["is"])
    if isinstance(form.get("from"), str) and form["from"] != "free":
        return From.model_validate(form)
    return {name: _wanted(member, (*at, name)) for name, member in form.items()}


def _invalid(at: tuple[str | int, ...], fault: str) -> BadInput:
    return BadInput(f"The intent is not valid at {join_path(at) or 'its top'}: {fault}.")


PARAMETERS: JsonObject = {
    "type": "object",
    "properties": {
        "writes": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {
                    "tool": {"type": "string"},
                    "times": {"type": "integer", "minimum": 1},
                    "args": {"type": "object", "additionalProperties": True},
                },
                "required": ["tool", "times", "args"],
            },
        }
    },
    "required": ["writes"],
}
"""The schema of `record_intent`. It is loose, since not every provider takes a recursive one."""
