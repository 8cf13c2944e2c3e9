"""Checks single sign-on: an address is one person, and a role that lapses can only take rights away."""

from collections.abc import Iterator

from sayso.config.nodes import Node
from sayso.config.oidc import fold_email, is_secure_url
from sayso.config.problems import Problem, quoted
from sayso.config.values import VARIABLE


def check_provider(oidc: Node) -> Iterator[Problem]:
    if (issuer := oidc["issuer"].text) is None or VARIABLE.search(issuer):
        return
    if not is_secure_url(issuer):
        yield oidc["issuer"].problem("this is not an HTTPS URL", "Write it like https://login.example.com.")
    elif "/.well-known/" in issuer:
        yield oidc["issuer"].problem("this is the discovery document", "Write the `issuer` that it names.")


def check_tenant_sign_on(tenant: Node, root: Node) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for name, person in tenant["people"].entries.items():
        if (email := person["email"].text) and (owner := owners.setdefault(fold_email(email), name)) != name:
            what = f"the address {quoted(email)} is already {quoted(owner)}"
            yield person["email"].problem(what, "Keep one person for it, with all of their roles.")
    groups = tenant["oidc"]["groups"]
    if groups.entries and not root["oidc"]["groups_claim"].given:
        fix = "Add `groups_claim` to the top-level `oidc`."
        yield groups.problem("nothing says which claim lists a person's groups", fix)
    for roles in groups.entries.values():
        if roles.value == []:
            yield roles.problem("this group gives no role", "Name one, or remove the group.")
    given = _roles_given(tenant)
    for rule in (*root["rules"].items, *tenant["rules"].items):
        for role, node in _restricting_roles(rule["when"], restricts=rule["decision"].text != "allow"):
            if role in given:
                what = (
                    f"{quoted(role)} comes from `oidc.groups`, so whoever does not sign on escapes this rule"
                )
                yield node.problem(what, "Give that role under `people`, or name the roles that are exempt.")


def possible_roles(tenant: Node) -> dict[str, set[str]]:
    """Return, by person, their listed roles and those that signing on could give them."""
    given = _roles_given(tenant)
    return {
        name: {*person["roles"].texts, *(given if person["email"].given else ())}
        for name, person in tenant["people"].entries.items()
    }


def _roles_given(tenant: Node) -> set[str]:
    return {role for roles in tenant["oidc"]["groups"].entries.values() for role in roles.texts}


def _restricting_roles(condition: Node, *, restricts: bool) -> Iterator[tuple[str, Node]]:
    """Yield the roles whose holders a rule treats more strictly. `restricts` is what a match means here."""
    if condition.entries:
        if restricts:
            yield from condition["role"].texts.items()
        yield from _restricting_roles(condition["not"], restricts=not restricts)
        for inner in (*condition["all"].items, *condition["any"].items):
            yield from _restricting_roles(inner, restricts=restricts)
