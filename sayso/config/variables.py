"""`${NAME}` in the configuration: which are read at load, and which are left to whoever needs them."""

import os
from collections.abc import Iterator
from dataclasses import replace

from sayso.config.nodes import Node
from sayso.config.problems import KeyPath, Problem
from sayso.config.values import SECRET_NAME, VARIABLE, expand
from sayso.jsondata import is_clean


def expand_variables(root: Node) -> tuple[Node, list[Problem]]:
    """Read every variable that is not deferred."""
    problems: list[Problem] = []

    # The path is where a value is used. For an alias, that is not where it was written.
    def visit(node: Node, path: KeyPath) -> Node:
        if _is_deferred(path):
            return node
        if isinstance(node.value, dict):
            return replace(node, value={key: visit(each, (*path, key)) for key, each in node.value.items()})
        if isinstance(node.value, list):
            return replace(node, value=[visit(each, (*path, at)) for at, each in enumerate(node.value)])
        if node.text is None or not VARIABLE.search(node.text):
            return node
        if unusable := list(unusable_variables(node)) or list(_secrets_on_show(node, path)):
            problems.extend(unusable)
            return replace(node, value=None, refused=True)
        return replace(node, value=expand(node.text))

    return visit(root, ()), problems


def unusable_deferred_variables(root: Node) -> Iterator[Problem]:
    """Those that this process could not read if it needed them."""
    pending: list[tuple[Node, KeyPath]] = [(root, ())]
    while pending:
        node, path = pending.pop()
        if _is_deferred(path):
            yield from unusable_variables(node)
        else:
            pending.extend((inner, (*path, key)) for key, inner in node.entries.items())


def unusable_variables(node: Node) -> Iterator[Problem]:
    for name in VARIABLE.findall(node.text or ""):
        if not (value := os.environ.get(name)):
            yield node.problem(f"the environment variable {name} is not set, or is empty", f"Export {name}.")
        elif not is_clean(value):
            yield node.problem(f"the environment variable {name} is not UTF-8", f"Export {name} again.")
    for inner in node.items or node.entries.values():
        yield from unusable_variables(inner)


def _secrets_on_show(node: Node, path: KeyPath) -> Iterator[Problem]:
    for name in VARIABLE.findall(node.text or "") if "fixed" in path else ():
        if SECRET_NAME.fullmatch(name):
            fix = "Put a secret in the source's `settings`, `env` or `headers`; or rename the variable."
            yield node.problem(f"{name} looks like a secret, and a fixed argument is shown to approvers", fix)


def _is_deferred(path: KeyPath) -> bool:
    match path:
        case ("slack",) | ("models", _, "base_url" | "api_key"):
            return True
        case ("tenants" | "templates", _, "sources", _, key):
            return key != "python"
    return False
