"""What a source says about one of its tools."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from sayso.jsondata import JsonObject, canonical


@dataclass(frozen=True)
class Contract:
    description: str
    parameters: JsonObject
    """The JSON Schema of its arguments."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(canonical([self.description, self.parameters]).encode()).hexdigest()


ANY_ARGUMENTS = Contract("", {"type": "object", "additionalProperties": True})
"""Stands in where no source is asked."""
