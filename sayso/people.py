"""Looks up a person's current roles in a tenant, from the configuration, Slack and single sign-on."""

from sayso.config.model import Tenant
from sayso.db import Transaction, memberships, sign_on_groups
from sayso.models import Actor

# No configured name can hold a colon.
_UNLISTED = "slack:"


def find_actor(tx: Transaction, tenant: Tenant, person: str) -> Actor | None:
    """Return the person with their roles, or None. Reads the ledger only if groups give roles."""
    listed, user = listed_actor(tx.tenant_id, tenant, person), slack_user_of(tenant, person)
    if listed and tenant.oidc.groups and (email := tenant.people[person].email):
        given = tenant.oidc.roles_of(sign_on_groups.of(tx, email))
        listed = Actor(tx.tenant_id, person, listed.roles | given)
    # Someone who has since been listed loses the old name, or they could approve their own request.
    if not tenant.user_groups or user is None or person_for_slack_user(tenant, user) != person:
        return listed
    groups = memberships.groups_of(tx, user) & tenant.user_groups.keys()
    if not groups or (listed is None and _is_listed_without_id(tx, tenant, user)):
        return listed
    roles = frozenset(role for group in groups for role in tenant.user_groups[group])
    return Actor(tx.tenant_id, person, roles | listed.roles if listed else roles)


def _is_listed_without_id(tx: Transaction, tenant: Tenant, user_id: str) -> bool:
    """Return True if this Slack user's entry has lost its id. A second name would be a second vote."""
    entries = (tenant.people.get(person) for person in memberships.ever_listed_as(tx, user_id))
    return any(entry and entry.slack is None for entry in entries)


def listed_actor(tenant_id: str, tenant: Tenant, person: str) -> Actor | None:
    """Return the person with the roles that the configuration lists, or None."""
    entry = tenant.people.get(person)
    return Actor(tenant_id, person, frozenset(entry.roles)) if entry else None


def person_for_slack_user(tenant: Tenant, user_id: str) -> str:
    """Name a Slack user for the audit trail. Having a name does not mean belonging to the tenant."""
    listed = (name for name, entry in tenant.people.items() if entry.slack == user_id)
    return next(listed, f"{_UNLISTED}{user_id}")


def slack_user_of(tenant: Tenant, person: str) -> str | None:
    entry = tenant.people.get(person)
    return entry.slack if entry else unlisted_user(person)


def unlisted_user(person: str) -> str | None:
    """Return the Slack id of a person whom the configuration does not list."""
    return person.removeprefix(_UNLISTED) if person.startswith(_UNLISTED) else None


def lacks_slack_id(tenant: Tenant, person: str) -> bool:
    """Whether a listed person may be in Slack under an id that the configuration does not give."""
    entry = tenant.people.get(person)
    return bool(entry and entry.in_slack and not entry.slack)


def may_be_one(tenant: Tenant, first: str, second: str) -> bool:
    """Whether two names are, or could be, one human: one has no Slack id, and the other only that."""
    pairs = ((first, second), (second, first))
    return first == second or any(
        lacks_slack_id(tenant, one) and unlisted_user(other) for one, other in pairs
    )


def listed_with(tx: Transaction, tenant: Tenant, role: str) -> set[str]:
    """Return the listed people who have the role from the configuration, or from single sign-on."""
    groups = [group for group, roles in tenant.oidc.groups.items() if role in roles]
    emails = sign_on_groups.members_of(tx, groups) if groups else set()
    return {name for name, entry in tenant.people.items() if role in entry.roles or entry.email in emails}


def slack_users_with(tx: Transaction, tenant: Tenant, role: str) -> set[str]:
    listed = {user for person in listed_with(tx, tenant, role) if (user := tenant.people[person].slack)}
    groups = [group for group, roles in tenant.user_groups.items() if role in roles]
    return listed | memberships.members_of(tx, groups) if groups else listed


def people_with(tx: Transaction, tenant: Tenant, role: str) -> list[str]:
    """Name everyone who has the role, whether listed or known only through a Slack user group."""
    listed = listed_with(tx, tenant, role)
    users = slack_users_with(tx, tenant, role) - {tenant.people[person].slack for person in listed}
    return sorted(listed | {person_for_slack_user(tenant, user) for user in users})
