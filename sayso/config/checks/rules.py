"""Rules and hooks must name what exists: a misspelt name would leave a deny with nothing to match."""

from collections.abc import Collection, Iterator
from pathlib import Path

from sayso.config.checks.common import check_roles, is_misshapen, roles_held
from sayso.config.checks.planners import check_function_reference
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted, suggest


def check_operator_rules(root: Node) -> Iterator[Problem]:
    rules = root["rules"].items
    yield from _check_unique([], rules)
    yield from _check_references(rules, root["tenants"].entries.values())
    for rule in rules:
        if rule["decision"].text == "allow":
            what = "a top-level rule may only deny or ask"
            yield rule["decision"].problem(what, "Move it to a tenant or a template.")


def check_tenant_rules(tenant: Node, operator_rules: Node) -> Iterator[Problem]:
    yield from _check_unique(operator_rules.items, tenant["rules"].items)
    yield from _check_references(tenant["rules"].items, [tenant])


def check_hooks(
    hooks: Node, earlier: list[Node], tenants: Collection[Node], folder: Path
) -> Iterator[Problem]:
    yield from _check_unique(earlier, hooks.items, "hook")
    for hook in hooks.items:
        yield from check_function_reference(hook["python"], folder)
        yield from _check_among(hook["tool"], _names(tenants, "tools"), "tool", "hook")


def _check_unique(earlier: list[Node], rules: list[Node], kind: str = "rule") -> Iterator[Problem]:
    """A verdict is recorded under the name of its rule or hook."""
    lines = {rule["name"].text: rule["name"].line for rule in earlier}
    for node in (rule["name"] for rule in rules):
        if node.text is not None and node.text in lines:
            what = f"the {kind} on line {lines[node.text]} is also named {quoted(node.text)}"
            yield node.problem(what, f"Rename one; {kind}s add up, and never replace each other.")
        lines.setdefault(node.text, node.line)


def _check_references(rules: list[Node], tenants: Collection[Node]) -> Iterator[Problem]:
    """A name counts when any of the tenants that the rules cover has it."""
    tools, planners = _names(tenants, "tools"), _names(tenants, "agents", "workflows")
    roles = {role for tenant in tenants for role in roles_held(tenant)}
    for rule in rules:
        yield from _check_among(rule["tool"], tools, "tool")
        for condition in _conditions(rule["when"]):
            yield from _check_among(condition["agent"], planners, "agent or workflow")
            yield from check_roles(condition["role"], roles)


def _names(tenants: Collection[Node], *keys: str) -> dict[str, Node] | None:
    """None when they cannot all be known."""
    sections = [tenant[key] for tenant in tenants for key in keys]
    if not tenants or any(map(is_misshapen, [*tenants, *sections])):
        return None
    return {name: node for section in sections for name, node in section.entries.items()}


def _check_among(
    references: Node, names: Collection[str] | None, kind: str, user: str = "rule"
) -> Iterator[Problem]:
    for name, node in references.texts.items():
        if names is not None and name not in names:
            fix = suggest(name, names, f"Define it, or remove the {user}.")
            yield node.problem(f"there is no {kind} named {quoted(name)}", fix)


def _conditions(condition: Node) -> Iterator[Node]:
    if condition.entries:
        yield condition
        for inner in (*condition["all"].items, *condition["any"].items, condition["not"]):
            yield from _conditions(inner)
