"""Who someone is to a tenant, as of now."""

from dataclasses import dataclass

from sayso.config.model import OPS_ROLE, Tenant


@dataclass(frozen=True)
class Actor:
    tenant: str
    person: str
    roles: frozenset[str]

    @property
    def is_ops(self) -> bool:
        return OPS_ROLE in self.roles


def find_actor(name: str, tenant: Tenant, person: str) -> Actor | None:
    entry = tenant.people.get(person)
    return Actor(name, person, frozenset(entry.roles)) if entry else None


def person_for_slack_user(tenant: Tenant, user_id: str) -> str | None:
    return next((name for name, entry in tenant.people.items() if entry.slack == user_id), None)
