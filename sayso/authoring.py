"""The objects that a user's tools and workflows receive."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """Passed to a Python tool whose first parameter is annotated with this class."""

    tenant: str
    person: str
    run_id: str
    idempotency_key: str
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)


class Run(Protocol):
    """A workflow's view of its run.

    The workflow is called again from the top at every step, with earlier results replayed,
    so it must take the same path each time.
    """

    @property
    def input(self) -> str:
        """The question, as it was asked."""

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """Return the tool's result, or raise a `CallError`."""

    def extract(self, shape: type[T], text: str, /) -> T:
        """Ask the workflow's model for a value of this type, taken from the text."""
