"""What is offered to memory, and what it keeps. Times are the ledger's: milliseconds since 1970."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import TypeAlias

Readers: TypeAlias = tuple[tuple[str, ...], ...]
"""A reader needs one role from each of these lists. With none, the whole tenant may read."""


def readers_of(*acls: Iterable[str]) -> Readers:
    """For a fact as restricted as all of these at once. An empty list restricts nothing."""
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
