"""The `rules` of a tenant or of the operator."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sayso.config.conditions import Condition, Total, refuse_empty
from sayso.config.values import Effect, Name, OneOrMore, Section, ToolName

Decision = Literal["allow", "ask", "deny"]


class Rule(Section):
    name: Name
    decision: Decision
    description: str | None = Field(default=None, min_length=1, max_length=500)
    """Shown on cards and in the audit trail, in place of the words made from `when`."""
    tool: OneOrMore[ToolName] = ()
    """When given, the rule covers only these tools."""
    effect: OneOrMore[Effect] = ()
    """When given, the rule covers only tools with one of these effects."""
    when: Condition | None = None
    approvers: Name | None = None
    """The group that an ask goes to. Without it, the tool's `approvers`, or else `default`."""

    _no_blanks = field_validator("tool", "effect", "when", mode="before")(refuse_empty)

    @property
    def totals(self) -> list[Total]:
        return self.when.totals() if self.when else []

    def covers(self, tool: str, effect: Effect) -> bool:
        return (not self.tool or tool in self.tool) and (not self.effect or effect in self.effect)

    @model_validator(mode="after")
    def _only_asks_have_approvers(self) -> Self:
        if self.approvers and self.decision != "ask":
            raise ValueError("only a rule that asks takes `approvers`; remove it, or write `decision: ask`")
        return self
