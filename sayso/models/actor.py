"""A person in a tenant, with the roles that they have now."""

from dataclasses import dataclass

from sayso.errors import Forbidden

OPS_ROLE = "ops"


@dataclass(frozen=True)
class Actor:
    tenant_id: str
    person: str
    roles: frozenset[str]

    @property
    def is_ops(self) -> bool:
        return OPS_ROLE in self.roles

    def require_ops(self) -> None:
        if not self.is_ops:
            raise Forbidden(f"This needs the role {OPS_ROLE}.")
