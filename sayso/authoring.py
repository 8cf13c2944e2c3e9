"""The objects that a user's tools, workflows and hooks receive and return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

T = TypeVar("T")
HookPoint = Literal["question", "call", "answer"]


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

    @property
    def sent(self) -> Mapping[str, Any]:
        """The arguments that the latest `call` really sent, which an approver may have edited.

        It is empty if that call raised.
        """

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """Return the tool's result, or raise a `CallError`."""

    def extract(self, shape: type[T], text: str, /) -> T:
        """Ask the workflow's model for a value of this type, taken from the text."""

    def investigate(self, shape: type[T], agent: str, task: str, /) -> T:
        """Have one of the workflow's `agents` find a value of this type, or raise a `CallError`.

        The agent may only read, and it spends this run's budget.
        """


@dataclass(frozen=True, kw_only=True)
class HookContext:
    """A hook's one argument. The hook returns None, or a `Deny`, an `Ask` or a `Flag`."""

    on: HookPoint
    tenant: str
    person: str
    roles: frozenset[str]
    agent: str
    """The agent or workflow that has the question."""
    run_id: str
    question: str = field(repr=False)
    tool: str | None = None
    effect: str | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """On a call: a copy of what the tool will receive, so changing it changes nothing."""
    answer: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Deny:
    """Refuse the question, the call or the answer."""

    reason: str


@dataclass(frozen=True)
class Ask:
    """Have a person decide."""

    reason: str


@dataclass(frozen=True)
class Flag:
    """Leave the verdict as it is, and show the reason to whoever approves the call or reads the answer."""

    reason: str
