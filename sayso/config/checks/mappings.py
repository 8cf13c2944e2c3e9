"""The `facts` of a tenant's tools."""

from collections.abc import Iterator
from contextlib import suppress

from sayso.config.checks.common import check_names
from sayso.config.mappings import PLACEHOLDER, through_last_star
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted
from sayso.paths import split_path


def check_mappings(tool: Node, tenant: Node) -> Iterator[Problem]:
    if not (facts := tool["facts"]).items:
        return
    if tool["secret"].value is True:
        yield facts.problem("nothing from a secret tool may be remembered", "Remove `facts`.")
    if not tenant["memory"]["sources"].given:
        yield facts.problem("this tenant has no `memory.sources`", "Add the facts' source there.")
        return
    for mapping in facts.items:
        yield from check_names(mapping["source"], tenant["memory"]["sources"], "memory source")
        with suppress(ValueError):  # a misspelt path has its own problem
            yield from _check_stars(mapping)


def _check_stars(mapping: Node) -> Iterator[Problem]:
    value = split_path(mapping["value"].text or "")
    for node in (mapping["subject"], mapping["record"]):
        for path in PLACEHOLDER.findall(node.text or ""):
            if (member := through_last_star(path)) != value[: len(member)]:
                yield node.problem(
                    f"{quoted(path)} runs over a list that `value` does not",
                    "Make it the same as `value` up to its last *.",
                )
