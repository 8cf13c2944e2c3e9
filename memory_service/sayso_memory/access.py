"""Who may see which facts, as conditions for a query on `facts`."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from sayso.config.model import Config
from sayso.models.run import Actor
from sayso_memory.models import Fact
from sayso_memory.rules import Rules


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
        """For any statement that holds the conditions below."""
        return {
            "roles": json.dumps(sorted(self.roles or ())),
            "sees_all": self.roles is None,
            "systems": json.dumps(list(self.rules.memory.sources)),
        }

    def may_read(self, fact: Fact) -> bool:
        return (held := self.roles) is None or all(any(role in held for role in acl) for acl in fact.readers)


def each(dialect: str, json_list: str, alias: str) -> str:
    """A table of the texts in a JSON list, in its column `value`. One parameter carries any number."""
    if dialect == "sqlite":
        return f"json_each({json_list}) AS {alias}"
    return f"json_array_elements_text(CAST({json_list} AS json)) AS {alias}(value)"


def readable(dialect: str) -> str:
    return f"""(facts.tenant = :scope_tenant AND COALESCE(facts.ending, '') <> 'erasing'
        AND (facts.readers = '[]' OR :sees_all OR NOT EXISTS (
            SELECT 1 FROM {each(dialect, "facts.readers", "acl")} WHERE NOT EXISTS (
                SELECT 1 FROM {each(dialect, "acl.value", "needed")}
                WHERE needed.value IN (SELECT held.value FROM {each(dialect, ":roles", "held")})))))"""


def unexpired(dialect: str, *, expired: bool = False) -> str:
    """Facts that are live, or would be but for a quarantine or the removal of their source."""
    return f"""({readable(dialect)} AND facts.ending IS NULL
        AND facts.valid_until {"<=" if expired else ">"} (SELECT now FROM clock)
        AND (facts.retain_until IS NULL OR facts.retain_until > (SELECT now FROM clock)))"""


def live(dialect: str, *, expired: bool = False) -> str:
    """With `expired`, those that only their validity keeps from being live."""
    # IS TRUE keeps PostgreSQL from making a join of it, which would read every match before the first row.
    held = "SELECT name FROM quarantines WHERE tenant = :scope_tenant AND kind ="
    return f"""({unexpired(dialect, expired=expired)}
        AND (facts.system IN (SELECT known.value FROM {each(dialect, ":systems", "known")})) IS TRUE
        AND facts.system NOT IN ({held} 'source')
        AND (facts.run_id IS NULL OR facts.run_id NOT IN ({held} 'run')))"""
