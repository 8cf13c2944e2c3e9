"""A tenant's sources, and the tools that draw on them."""

from collections.abc import Iterator

from sayso.config.checks.common import check_names, check_one_of, check_roles, roles_held
from sayso.config.nodes import Node
from sayso.config.problems import Problem, suggest

HOST_VALUES = ("person", "tenant", "idempotency_key")


def check_tools(tenant: Node) -> Iterator[Problem]:
    for source in tenant["sources"].entries.values():
        yield from _check_source(source)
    held = roles_held(tenant)
    for tool in tenant["tools"].entries.values():
        yield from check_names(tool["source"], tenant["sources"], "source")
        yield from check_names(tool["approvers"], tenant["approvers"], "approver group")
        yield from check_roles(tool["roles"], held)
        for value in tool["fixed"].entries.values():
            yield from _check_fixed(value)


def _check_source(source: Node) -> Iterator[Problem]:
    if not source["openapi"].given:  # which is refused in its own words
        yield from check_one_of(source, "python", "mcp")
    if source["mcp"].given and source["settings"].entries:
        yield source["settings"].problem("only Python tools receive settings", "Use `mcp.env` for a server.")


def _check_fixed(value: Node) -> Iterator[Problem]:
    # Beside other keys, `from` is ordinary data, such as one end of a range.
    if list(value.entries) == ["from"] and value["from"].text not in HOST_VALUES:
        fix = suggest(value["from"].text or "", HOST_VALUES)
        yield value["from"].problem("the host has no such value", fix)
