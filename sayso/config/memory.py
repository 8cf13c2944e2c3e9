"""A tenant's memory: where facts may come from, who looks after them, and for how long."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from sayso.config.values import Duration, Name, Section

Confidence = Literal["authoritative", "reported", "inferred"]


class Stewards(Section):
    role: Name = "ops"
    """Its holders settle conflicts, as `ops` also may."""
    channel: str | None = None
    """The Slack channel that reviews are posted in."""


class Memory(Section):
    sources: dict[Name, Confidence] = Field(default_factory=dict)
    """The systems that facts may come from, and how far each is believed."""
    stewards: Stewards = Stewards()
    many_valued: tuple[str, ...] = ()
    """Attributes whose values stand side by side, and neither supersede nor contradict each other."""
    valid_for: Duration = timedelta(days=365)
    """How long after it was observed a fact expires, when it names no time of its own."""
    retention: Duration | None = None
    """A fact is erased this long after it stopped being live. Without it, history is kept."""
    decimal_mark: Literal[".", ","] | None = None
    """Decides what `1,200` and `1.200` mean when values are compared. By default, the language's."""
