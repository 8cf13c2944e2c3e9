"""Facts need a source to come from, and reviews someone to reach."""

from collections.abc import Iterator

from sayso.config.checks.common import check_roles, roles_held
from sayso.config.nodes import Node
from sayso.config.problems import Problem


def check_memory(tenant: Node) -> Iterator[Problem]:
    memory = tenant["memory"]
    if memory.entries and (not memory["sources"].given or memory["sources"].value == {}):
        fix = "Name each system that facts come from, like `sources: {erp: authoritative}`."
        yield memory.problem("memory has no sources, so every fact would be refused", fix)
    yield from check_roles(memory["stewards"]["role"], roles_held(tenant))
    if memory["stewards"]["channel"].given and not tenant["slack"].given:
        what = "reviews go to a channel, but this tenant has no Slack"
        yield memory["stewards"]["channel"].problem(what, "Add `slack` to the tenant, or remove `channel`.")
    for attribute, node in memory["many_valued"].texts.items():
        if not any(map(str.isalnum, attribute)):
            yield node.problem("this is not an attribute's name", "Write it like spare_part.")
