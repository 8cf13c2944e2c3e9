"""The plain data of memory: claims, facts, a tenant's rules and readers. Times are in milliseconds."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cache, partial
from typing import Literal, NamedTuple, TypeAlias

from sayso.config.model import Confidence, Config, Memory
from sayso.config.names import as_configured, roles_named
from sayso.errors import Conflict, NotFound
from sayso.models import Actor
from sayso_memory.words import attribute_key, comparable

Readers: TypeAlias = tuple[tuple[str, ...], ...]
"""A reader needs one role from each of these lists. With none, the whole tenant may read."""

_STRENGTH: dict[Confidence, int] = {"inferred": 0, "reported": 1, "authoritative": 2}

QuarantineKind = Literal["source", "run"]


def readers_of(*acls: Iterable[str]) -> Readers:
    """Combine role lists, so that a reader needs a role from each. An empty list restricts nothing."""
    return tuple(sorted({tuple(sorted(set(acl))) for acl in acls} - {()}))


class Kind(StrEnum):
    SEMANTIC = auto()
    EPISODIC = auto()
    PROCEDURAL = auto()
    """An instruction, which only a person may write."""


class Origin(StrEnum):
    PERSON = auto()
    """Through the API or an import."""
    MAPPED = auto()
    """The host took it from a tool's result, as the tool's contract says."""
    PROPOSED = auto()
    """An agent offered it. It is never authoritative, and never renews or replaces what others wrote."""


class Ending(StrEnum):
    """Why a fact no longer stands. Expiry and quarantine are not stored in it: queries apply them."""

    SUPERSEDED = auto()
    REJECTED = auto()
    ERASING = auto()
    """Hidden from everyone, and deleted once the runs that saw it have been erased."""


class WriteOutcome(StrEnum):
    ADDED = auto()
    REPLACED = auto()
    """It is stored, and supersedes its source's earlier reading."""
    RENEWED = auto()
    """An authoritative source has given the same value afresh, so the one row has a new validity."""
    UNCHANGED = auto()
    LATE = auto()
    """Its source has a newer reading, so it goes straight into history."""


@dataclass(slots=True)  # a frozen one is much slower to make, and an import makes millions
class Claim:
    """A fact as it is offered. It names no confidence, which follows from `system` and `origin`."""

    subject: str
    attribute: str
    value: str
    system: str
    """One of the tenant's `memory.sources`."""
    origin: Origin
    written_by: str
    """The person, or for a run its asker."""
    record: str | None = None
    """Where in that system."""
    observed_at: int | None = None
    """By default, now."""
    valid_until: int | None = None
    """By default, `memory.valid_for` after it was observed."""
    retain_until: int | None = None
    """When it is erased, whatever the tenant's `memory.retention`."""
    kind: Kind = Kind.SEMANTIC
    readers: Readers = ()
    public: bool = False
    """Its writer gave an empty `acl`, so it takes no readers from the version that it supersedes."""
    purpose: str | None = None
    untrusted: bool = False
    """Its words may be an outsider's."""
    run_id: str | None = None
    """A run in this ledger, which then counts as having used the fact."""
    call_id: str | None = None
    line: int | None = None
    """Its place in a file. It is not stored, and comes back with a refusal."""


@dataclass(kw_only=True, slots=True)
class Fact:
    id: str
    topic: str
    """Equal for all facts about one attribute of one subject, however those are spelled."""
    subject: str
    attribute: str
    value: str
    kind: Kind
    system: str
    record: str | None
    observed_at: int
    confirmed_at: int
    """The latest reading that gave this value. One from before it arrives late."""
    valid_until: int
    retain_until: int | None
    readers: Readers
    purpose: str | None
    untrusted: bool
    origin: Origin
    written_by: str
    run_id: str | None
    call_id: str | None
    created_at: int
    supersedes: str | None = None
    ending: Ending | None = None
    ended_at: int | None = None
    words: str = ""
    """What the index holds: the subject's words, a bar, then the rest. Empty once it has ended."""


class IndexHit(NamedTuple):
    id: str
    topic: str
    words: str
    system: str
    origin: str
    subject: str
    attribute: str
    value: str


@dataclass(frozen=True)
class Rules:
    """What a tenant's configuration says about facts today."""

    memory: Memory
    many_valued: frozenset[str]
    decimal_mark: str
    roles: Callable[[], Collection[str]] = field(compare=False)
    """The configured roles. They are gathered only when needed, which is seldom."""

    @classmethod
    def of(cls, config: Config, tenant_id: str) -> "Rules":
        if (tenant := config.tenants.get(tenant_id)) is None:
            raise NotFound("That tenant has left the configuration.")
        mark = tenant.memory.decimal_mark or ("," if tenant.language == "pt-BR" else ".")
        many_valued = frozenset(map(attribute_key, tenant.memory.many_valued))
        return cls(tenant.memory, many_valued, mark, cache(partial(roles_named, config, tenant_id)))

    def respell(self, claim: Claim) -> None:
        """Give the claim's source and roles the configuration's spelling of the same letters."""
        claim.system = as_configured(claim.system, self.memory.sources)
        if claim.readers:
            claim.readers = tuple(
                tuple(role if role.isascii() else as_configured(role, self.roles()) for role in acl)
                for acl in claim.readers
            )

    def confidence(self, fact: Fact | IndexHit) -> Confidence:
        """Return how far a fact is believed. A source that is no longer configured is the weakest."""
        believed = self.memory.sources.get(fact.system, "inferred")
        return "reported" if believed == "authoritative" and fact.origin == Origin.PROPOSED else believed

    def strength(self, fact: Fact | IndexHit) -> int:
        return _STRENGTH[self.confidence(fact)]

    def is_many_valued(self, fact: Fact) -> bool:
        return bool(self.many_valued) and attribute_key(fact.attribute) in self.many_valued

    def agree(self, one: Fact, other: Fact) -> bool:
        return one.value == other.value or self.comparable_value(one) == self.comparable_value(other)

    def sides(self, on_one_topic: Iterable[Fact]) -> list[list[Fact]]:
        """Group the facts that agree. More than one group is a disagreement."""
        facts = list(on_one_topic)
        if len(facts) < 2 or self.is_many_valued(facts[0]):
            return [facts]
        by_value: dict[str, list[Fact]] = {}
        for fact in facts:
            by_value.setdefault(self.comparable_value(fact), []).append(fact)
        return list(by_value.values())

    def comparable_value(self, fact: Fact) -> str:
        """Return a text that is equal for facts that agree."""
        return comparable(fact.value, self.decimal_mark)


@dataclass(frozen=True)
class Reader:
    rules: Rules
    roles: Collection[str] | None
    """None is the service itself, which sees all. `ops` is a role like any other."""

    @classmethod
    def of(cls, config: Config, actor: Actor) -> "Reader":
        return cls(Rules.of(config, actor.tenant_id), actor.roles)

    @property
    def parameters(self) -> dict[str, object]:
        """The values that the conditions in `store`, such as `is_live`, need."""
        return {
            "roles": json.dumps(sorted(self.roles or ())),
            "sees_all": self.roles is None,
            "systems": json.dumps(list(self.rules.memory.sources)),
        }

    def may_read(self, fact: Fact) -> bool:
        return (held := self.roles) is None or all(any(role in held for role in acl) for acl in fact.readers)


class ChangedSinceShown(Conflict):
    """The decision was about other facts or runs than it would now affect. Nothing was done."""


def digest_of(ids: Iterable[str]) -> str:
    """Hash the ids that a person was shown, to bind their decision. A new value always has a new id."""
    return hashlib.sha256(" ".join(sorted(ids)).encode()).hexdigest()[:32]
