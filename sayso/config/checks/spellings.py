"""Refuses two names that have the same letters, stored in two ways: nobody could tell them apart."""

from collections.abc import Iterable, Iterator

from sayso.config.checks.policy import conditions_in
from sayso.config.names import composed
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted

_SECTIONS = ("people", "sources", "agents", "workflows", "approvers", "schedules", "triggers", "known")


def check_spellings(tenant: Node, root: Node) -> Iterator[Problem]:
    for section in (*(tenant[name] for name in _SECTIONS), tenant["memory"]["sources"]):
        yield from check_twins(section.entries.items())
    yield from check_twins(pair for roles in _role_lists(tenant, root) for pair in roles.texts.items())


def check_twins(names: Iterable[tuple[str, Node]]) -> Iterator[Problem]:
    seen: dict[str, tuple[str, Node]] = {}
    for name, node in names:
        first, place = seen.setdefault(composed(name), (name, node))
        if name != first:
            what = f"{quoted(name)} looks like the name on line {place.line}, but its Unicode form differs"
            yield node.problem(what, "Copy that spelling here, or rename one of them.")


def _role_lists(tenant: Node, root: Node) -> Iterator[Node]:
    yield from (owner["roles"] for key in ("people", "tools") for owner in tenant[key].entries.values())
    yield from (roles for key in ("slack", "oidc") for roles in tenant[key]["groups"].entries.values())
    yield from (group["role"] for group in tenant["approvers"].entries.values())
    yield tenant["memory"]["stewards"]["role"]
    for rule in (*root["rules"].items, *tenant["rules"].items):
        yield from (condition["role"] for condition in conditions_in(rule["when"]))
