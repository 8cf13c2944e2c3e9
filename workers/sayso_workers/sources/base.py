"""What the tool worker asks of a source, and the three ways in which a call can end."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from sayso.config.values import Effect, expand
from sayso.errors import SaysoError, SetupError
from sayso.jsondata import Json, JsonObject
from sayso.models import Contract

CONNECT_SECONDS = 10.0
LATE_ANSWER_SECONDS = 600.0


class SourceUnavailable(SaysoError):
    """The source could not be started or reached, so nothing was sent to it."""


def read_setting(text: str) -> str:
    """Expand the variables in one of a source's settings. Raises `SourceUnavailable` if one is not set."""
    try:
        return expand(text)
    except SetupError as error:
        raise SourceUnavailable(str(error)) from None


@dataclass(frozen=True)
class Succeeded:
    result: Json
    unusable: str | None = None
    """The call ran, but its result cannot be kept: this says why, and `result` is None."""
    is_unchecked: bool = False
    """The tool declares an output schema, and gave only text. A planner may read it; it decides nothing."""


@dataclass(frozen=True)
class Failed:
    """The call ended in an error. Nothing was changed, unless it is `possibly_done`."""

    message: str
    transient: bool = False
    """The source, not the request, was at fault, so the same call may work later."""
    possibly_done: bool = False
    """The source gave an error that is usually a refusal, but that can also follow a commit."""


@dataclass(frozen=True)
class Uncertain:
    """The call may have taken effect."""

    message: str
    ended: bool = True
    """False when the attempt was abandoned, and may still be running here."""


Outcome = Succeeded | Failed | Uncertain


@dataclass(frozen=True, kw_only=True)
class Invocation:
    name: str
    """The source's own name for the tool."""
    arguments: JsonObject
    person: str
    run_id: str
    is_write: bool
    """By the tool's configured effect, whatever the source or an HTTP method says of it."""
    idempotency_key: str
    """For a `lookup` or `precheck`, it is that of the write."""
    timeout: float
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Those of the run's own files that the arguments name, by handle."""
    on_late_outcome: Callable[[Outcome], None] | None = None
    """Called once, on a thread that may block, if an abandoned attempt ends after all."""


@dataclass(frozen=True)
class Offer:
    """A tool that a source has, whether or not the configuration lists it."""

    name: str
    contract: Contract | str
    """Or a sentence on why it cannot be used."""
    effect_hint: Effect | None
    """The hints are the source's own claims, for a person to review. Nothing is decided by them."""
    idempotent_hint: bool


class Source(Protocol):
    """One tenant's connection to one system. It connects on first use, and threads share it."""

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        """Return each named tool's current contract, or a sentence on why it cannot be used.

        This is cheap enough to call before every tool call. Raises `SourceUnavailable`.
        """

    def discover(self) -> Sequence[Offer]:
        """List every tool that the source has. Raises `SourceUnavailable`."""

    def call(self, invocation: Invocation) -> Outcome:
        """Send the call at most once, and return within its time-out. It never raises."""

    def close(self) -> None: ...
