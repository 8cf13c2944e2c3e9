"""What `sayso check` asks of hooks: that each loads, and can be called with its context."""

import inspect
from collections.abc import Iterator
from pathlib import Path

from sayso.config.nodes import Node, check_function_reference
from sayso.config.problems import Problem
from sayso.errors import SetupError
from sayso.usercode import load_function


def check_hook_functions(owner: str, root: Node, folder: Path) -> Iterator[Problem]:
    for hook in (*root["hooks"].items, *root["tenants"][owner]["hooks"].items):
        node = hook["python"]
        if node.text is None or any(check_function_reference(node, folder)):
            continue
        try:
            inspect.signature(load_function(node.text, folder, owner)).bind("context")
        except SetupError as error:
            yield node.problem(str(error).rstrip("."), "Until it loads, this hook denies all that it sees.")
        except (TypeError, ValueError):
            fix = "Give it one parameter, `context: sayso.HookContext`."
            yield node.problem("this function cannot be called as a hook", fix)
