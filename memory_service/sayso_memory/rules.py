"""What a tenant's configuration says about facts, as it stands today."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from sayso.config.model import Confidence, Config, Memory
from sayso.errors import NotFound
from sayso_memory.models import Fact, Origin
from sayso_memory.search.words import attribute_key
from sayso_memory.values import comparable

_STRENGTH: dict[Confidence, int] = {"inferred": 0, "reported": 1, "authoritative": 2}


class Sourced(Protocol):
    @property
    def system(self) -> str: ...
    @property
    def origin(self) -> str: ...


@dataclass(frozen=True)
class Rules:
    memory: Memory
    many_valued: frozenset[str]
    decimal_mark: str

    @classmethod
    def of(cls, config: Config, tenant_id: str) -> "Rules":
        if (tenant := config.tenants.get(tenant_id)) is None:
            raise NotFound("That tenant has left the configuration.")
        mark = tenant.memory.decimal_mark or ("," if tenant.language == "pt-BR" else ".")
        return cls(tenant.memory, frozenset(map(attribute_key, tenant.memory.many_valued)), mark)

    def confidence(self, fact: Sourced) -> Confidence:
        """A source that is no longer configured shows only in history, as the weakest."""
        believed = self.memory.sources.get(fact.system, "inferred")
        return "reported" if believed == "authoritative" and fact.origin == Origin.PROPOSED else believed

    def strength(self, fact: Sourced) -> int:
        return _STRENGTH[self.confidence(fact)]

    def is_many_valued(self, fact: Fact) -> bool:
        return bool(self.many_valued) and attribute_key(fact.attribute) in self.many_valued

    def agree(self, one: Fact, other: Fact) -> bool:
        return one.value == other.value or self.said(one) == self.said(other)

    def sides(self, on_one_topic: Iterable[Fact]) -> list[list[Fact]]:
        """Those that agree, together. More than one side is a disagreement."""
        facts = list(on_one_topic)
        if len(facts) < 2 or self.is_many_valued(facts[0]):
            return [facts]
        by_value: dict[str, list[Fact]] = {}
        for fact in facts:
            by_value.setdefault(self.said(fact), []).append(fact)
        return list(by_value.values())

    def said(self, fact: Fact) -> str:
        """Equal for facts that agree."""
        return comparable(fact.value, self.decimal_mark)
