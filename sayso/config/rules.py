"""The `rules` of a tenant or of the operator."""

from typing import Any, Literal

from sayso.config.values import Effect, Name, OneOrMore, Section, ToolName


class Rule(Section):
    name: Name
    decision: Literal["deny", "ask", "allow"]
    tool: OneOrMore[ToolName] = ()
    effect: OneOrMore[Effect] = ()
    when: Any = None
    approvers: Name | None = None
