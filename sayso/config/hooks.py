"""The `hooks` of a tenant or of the operator."""

from datetime import timedelta
from typing import Self

from pydantic import field_validator, model_validator

from sayso.authoring import HookPoint
from sayso.config.rules import refuse_empty
from sayso.config.values import Duration, Effect, Name, OneOrMore, Section, ToolName


class Hook(Section):
    name: Name
    on: HookPoint
    python: str
    """file.py:function or module:function. It takes a `sayso.HookContext`."""
    tool: OneOrMore[ToolName] = ()
    """When given, a hook on calls sees only these tools."""
    effect: OneOrMore[Effect] = ()
    """When given, a hook on calls sees only tools with one of these effects."""
    timeout: Duration = timedelta(seconds=5)
    """A hook that takes longer denies."""

    _no_blanks = field_validator("tool", "effect", mode="before")(refuse_empty)

    def covers(self, tool: str, effect: Effect) -> bool:
        return (not self.tool or tool in self.tool) and (not self.effect or effect in self.effect)

    @model_validator(mode="after")
    def _only_calls_are_filtered(self) -> Self:
        if (self.tool or self.effect) and self.on != "call":
            raise ValueError("only a hook on calls takes `tool` or `effect`; remove it, or write `on: call`")
        return self
