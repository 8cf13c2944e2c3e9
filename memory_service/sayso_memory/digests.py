"""Binds a person's decision to the facts and runs that they were shown."""

import hashlib
from collections.abc import Iterable

from sayso.errors import Conflict


class ChangedSinceShown(Conflict):
    """The decision was about other facts or runs than it would now affect. Nothing was done."""


def digest_of(ids: Iterable[str]) -> str:
    """Ids are enough, since a new value is always a new fact."""
    return hashlib.sha256(" ".join(sorted(ids)).encode()).hexdigest()[:32]
