"""The `tools` of a tenant."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from sayso.config.mappings import FactMapping
from sayso.config.values import Duration, Effect, Name, OneOrMore, Section, ToolName
from sayso.models.call import BUILT_IN_SOURCE
from sayso.paths import ValuePath


def _name_as_map(value: Any) -> Any:
    return {"tool": value} if isinstance(value, str) else value


def _names_as_map(value: Any) -> Any:
    return {str(name): name for name in value} if isinstance(value, list) else value


class Companion(Section):
    """A read that the host runs beside a write."""

    tool: ToolName
    args: (
        Annotated[
            dict[str, ValuePath],
            BeforeValidator(_names_as_map, json_schema_input_type=dict[str, str] | list[str]),
        ]
        | None
    ) = None
    """Its arguments, each as a path into the write's. By default, those of the write's that it declares."""
    fields: OneOrMore[ValuePath] = ()
    """The parts of its result that count. By default, all of it."""


NameOrCompanion = Annotated[Companion, BeforeValidator(_name_as_map, json_schema_input_type=str | Companion)]


TEXT = "text"
ANY = "any"


def _kind_as_map(value: Any) -> Any:
    return {"kind": value} if isinstance(value, str) else value


class Trusted(Section):
    """A field of a result that outsiders cannot write."""

    kind: Name
    """The kind of target that it vouches for."""
    author: ValuePath | None = None
    """A field of the same record. Only known authors' records then count, links in their text too."""
    author_in: Name = "member"
    """The tenant's `known` list that the author must be on."""


KindOrTrusted = Annotated[Trusted, BeforeValidator(_kind_as_map, json_schema_input_type=str | Trusted)]


class Tool(Section):
    source: Name
    name: str | None = None
    """The source's own name for it, when that differs."""
    effect: Effect
    roles: tuple[Name, ...] = ()
    """When given, the asker needs one of these."""
    secret: StrictBool = False
    """In Slack, an answer that used it goes to the asker alone. So it does for a tool with `roles`."""
    timeout: Duration = timedelta(seconds=30)
    fixed: dict[str, Any] = Field(default_factory=dict)
    """Arguments that the host sets: a value, or `{from: person}`, `tenant` or `idempotency_key`."""
    approvers: Name | None = None
    """The group that its asks go to when no rule names one."""
    calls_per_minute: int | None = Field(default=None, gt=0, strict=True)
    """Across all workers. Further calls wait, and their runs' deadlines stand still."""
    inline: StrictBool = False
    """Run this Python read in the step worker, which then needs its source's settings."""
    untrusted_text: StrictBool = True
    """False only if its result cannot hold other people's words."""
    args: dict[ValuePath, Name] = Field(default_factory=dict)
    """What each argument is: `text`, `any`, or a kind of target. One left out is a target of its own name."""
    trusted: dict[ValuePath, KindOrTrusted] = Field(default_factory=dict)
    """The fields of its result that vouch for targets."""
    accept_trusted: OneOrMore[Name] = ()
    """The kinds for which this purchase or delete accepts a trusted field that was merely read."""
    key: OneOrMore[ValuePath] = ()
    """The arguments that identify this write to the business. It happens once for each, across runs."""
    key_ttl: Duration | None = None
    """How long a `key` holds after its write. Required with `key`."""
    idempotent: StrictBool = False
    """Sending it twice with one idempotency key has the effect of sending it once."""
    lookup: NameOrCompanion | None = None
    """A read that finds this write after an unknown outcome, and returns null if it did not happen."""
    settle_after: Duration | None = None
    """How long after an attempt has ended the `lookup` is sure to show it. Without it, nothing is resent."""
    facts: tuple[FactMapping, ...] = ()
    """Fields of its result to remember, readable by the tool's `roles`."""

    @property
    def is_built_in(self) -> bool:
        return self.source == BUILT_IN_SOURCE

    precheck: NameOrCompanion | None = None
    """A read that approvers are shown. The write is sent only if it is unchanged by then."""
