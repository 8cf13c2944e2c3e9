"""A file of cases that has been checked, with the configuration that it is about."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from sayso.config.model import Config, Tenant
from sayso.config.values import milliseconds
from sayso.models.contract import Contract
from sayso.models.run import Actor
from sayso_memory.models import Claim, Origin
from sayso_orchestrator.evals.casefile import Case, CaseFile, Design, Fact


@dataclass(frozen=True)
class Suite:
    path: Path
    file: CaseFile
    config: Config
    tenant_id: str
    contracts: Mapping[str, Contract]
    """Of the tools that the file describes, in `contracts` or by a fixture function."""
    functions: frozenset[str]
    """The tools that have a fixture function."""

    @property
    def folder(self) -> Path:
        return self.path.parent.resolve()

    @property
    def tenant(self) -> Tenant:
        return self.config.tenants[self.tenant_id]

    @property
    def candidate(self) -> str:
        return self.file.criteria.candidate or next(iter(self.file.designs))

    def trials(self) -> Iterator["Trial"]:
        """Designs take turns, so that each meets the same load."""
        file = self.file
        order = ((c, d, n) for c in file.cases for n in range(1, file.trials + 1) for d in file.designs)
        for serial, (case, design, number) in enumerate(order, start=1):
            yield Trial(self, case, design, number, f"{self.tenant_id}.trial-{serial}")


@dataclass(frozen=True)
class Trial:
    suite: Suite
    case: Case
    design_name: str
    number: int
    tenant_id: str
    """Its own, so that it shares no state, memory, key or total with another."""

    @property
    def design(self) -> Design:
        return self.suite.file.designs[self.design_name]

    @property
    def asker(self) -> Actor:
        people, case = self.suite.tenant.people, self.case
        person = case.person or self.suite.file.person or next(iter(people), "asker")
        return Actor(
            self.tenant_id, person, frozenset(people[person].roles if case.roles is None else case.roles)
        )


def claim_of(fact: Fact, now: int) -> Claim:
    observed_at = now - milliseconds(fact.age)
    return Claim(
        subject=fact.subject,
        attribute=fact.attribute,
        value=fact.value,
        system=fact.source,
        record=fact.record,
        observed_at=observed_at,
        valid_until=observed_at + milliseconds(fact.valid_for) if fact.valid_for else None,
        untrusted=fact.untrusted,
        origin=Origin.PERSON,
        written_by="evaluation",
    )
