"""A tenant's tools."""

from collections.abc import Iterator

from sayso.config.builtins import BUILT_INS
from sayso.config.checks.common import check_names, check_roles, roles_held
from sayso.config.checks.mappings import check_mappings
from sayso.config.nodes import Node
from sayso.config.problems import Problem, suggest
from sayso.config.tools import ANY, TEXT

HOST_VALUES = ("person", "tenant", "idempotency_key")
_FOR_WRITES = ("key", "lookup", "precheck")
_NEEDS = (("key", "key_ttl"), ("key_ttl", "key"), ("settle_after", "lookup"))


def check_tools(tenant: Node) -> Iterator[Problem]:
    held = roles_held(tenant)
    for tool in tenant["tools"].entries.values():
        yield from check_names(tool["source"], tenant["sources"], "source")
        yield from check_names(tool["approvers"], tenant["approvers"], "approver group")
        yield from check_roles(tool["roles"], held)
        yield from _check_kind(tool, tenant)
        yield from _check_provenance(tool, tenant)
        yield from check_mappings(tool, tenant)
        yield from _check_companion(tool["lookup"], tenant["tools"])
        yield from _check_companion(tool["precheck"], tenant["tools"])
        yield from _check_open_to_all(tool["precheck"], tenant["tools"])
        for value in tool["fixed"].entries.values():
            yield from _check_fixed(value)


def _check_kind(tool: Node, tenant: Node) -> Iterator[Problem]:
    """A safeguard on a tool that it cannot apply to would promise something that is absent."""
    source = tenant["sources"][tool["source"].text or ""]
    if tool["effect"].text == "read":
        for key in _FOR_WRITES:
            if tool[key].value:
                yield tool[key].problem("this is for writes, and the tool is a read", f"Remove `{key}`.")
    if tool["inline"].value is True and (
        tool["effect"].text != "read" or (source.given and not source["python"].given)
    ):
        yield tool["inline"].problem("only a read from a Python source can be inline", "Remove `inline`.")
    for key, needed in _NEEDS:
        if tool[key].value and not tool[needed].given:
            yield tool[key].problem(f"`{key}` needs `{needed}`", f"Add `{needed}`, or remove `{key}`.")


def _check_provenance(tool: Node, tenant: Node) -> Iterator[Problem]:
    for field in tool["trusted"].entries.values():
        kind = field["kind"] if field.entries else field
        if kind.text in (TEXT, ANY):
            yield kind.problem(f"`{kind.text}` is not a kind of target", "Name the kind that it vouches for.")
        authors = field["author_in"].text or "member"
        if field["author"].given and not tenant["known"][authors].given:
            yield field["author"].problem(
                f"there is no `known` list named {authors}", "List the authors there."
            )
    if tool["accept_trusted"].value and tool["effect"].text not in (None, "purchase", "delete"):
        fix = "Remove it: other effects accept trusted fields anyway."
        yield tool["accept_trusted"].problem("this is for a purchase or a delete", fix)


def _check_companion(companion: Node, tools: Node) -> Iterator[Problem]:
    name = _name_of(companion)
    yield from check_names(name, tools, "tool")
    if name.text in BUILT_INS and (tool := tools[name.text]).given and not tool["source"].given:
        yield name.problem(
            "a built-in tool knows nothing of a source's writes", "Name one of the source's reads."
        )
    if tools[name.text or ""]["effect"].text not in (None, "read"):
        yield name.problem("the host runs this tool without asking, so it must be a read", "Name a read.")


def _check_open_to_all(precheck: Node, tools: Node) -> Iterator[Problem]:
    name = _name_of(precheck)
    read = tools[name.text or ""]
    if read["secret"].value is True or read["roles"].texts:
        yield name.problem(
            "this read is `secret` or has `roles`, but the asker and everyone who sees the card are shown it",
            "List the same read under another name without those, and keep to harmless `fields`.",
        )


def _name_of(companion: Node) -> Node:
    return companion["tool"] if companion.entries else companion


def _check_fixed(value: Node) -> Iterator[Problem]:
    # Beside other keys, `from` is ordinary data, such as one end of a range.
    if list(value.entries) == ["from"] and value["from"].text not in HOST_VALUES:
        fix = suggest(value["from"].text or "", HOST_VALUES)
        yield value["from"].problem("the host has no such value", fix)
