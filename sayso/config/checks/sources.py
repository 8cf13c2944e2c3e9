"""A tenant's sources."""

from collections.abc import Iterator

from sayso.config.checks.common import check_one_of
from sayso.config.nodes import Node
from sayso.config.problems import Problem


def check_sources(tenant: Node) -> Iterator[Problem]:
    for source in tenant["sources"].entries.values():
        yield from _check_source(source)


def _check_source(source: Node) -> Iterator[Problem]:
    if not source["openapi"].given:  # which is refused in its own words
        yield from check_one_of(source, "python", "mcp")
    if source["mcp"].given and source["settings"].entries:
        yield source["settings"].problem("only Python tools receive settings", "Use `mcp.env` for a server.")
