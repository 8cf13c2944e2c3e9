"""The checks that no one value can make of itself.

They read nodes, not validated models, so that a misshapen value hides no problem elsewhere.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sayso.config.builtins import as_if_listed, check_names_are_free
from sayso.config.checks.approvers import check_approvers
from sayso.config.checks.memory import check_memory
from sayso.config.checks.models import check_models
from sayso.config.checks.planners import check_planners
from sayso.config.checks.rules import check_hooks, check_operator_rules, check_tenant_rules
from sayso.config.checks.slack import check_slack
from sayso.config.checks.sources import check_sources
from sayso.config.checks.tools import check_tools
from sayso.config.nodes import Node
from sayso.config.problems import Problem


def check_whole(root: Node, folder: Path) -> Iterator[Problem]:
    """`root` has its templates applied."""
    for name, tenant in root["tenants"].entries.items():
        yield from affecting(name, check_names_are_free(tenant))
    if tenants := {name: as_if_listed(tenant) for name, tenant in root["tenants"].entries.items()}:
        root = replace(root, value=root.entries | {"tenants": replace(root["tenants"], value=tenants)})
    yield from check_models(root)
    yield from check_slack(root)
    yield from check_operator_rules(root)
    yield from check_hooks(root["hooks"], [], root["tenants"].entries.values(), folder)
    for name, tenant in root["tenants"].entries.items():
        yield from affecting(name, check_sources(tenant))
        yield from affecting(name, check_tools(tenant))
        yield from affecting(name, check_planners(tenant, root["models"], folder))
        yield from affecting(name, check_approvers(tenant, root["rules"]))
        yield from affecting(name, check_memory(tenant))
        yield from affecting(name, check_tenant_rules(tenant, root["rules"]))
        yield from affecting(name, check_hooks(tenant["hooks"], root["hooks"].items, [tenant], folder))


def affecting(tenant_id: str, problems: Iterable[Problem]) -> Iterator[Problem]:
    """A shared line may be wrong for only some tenants, so its problem names them."""
    for problem in problems:
        yield problem if problem.key[:2] == ("tenants", tenant_id) else replace(problem, tenants=(tenant_id,))
