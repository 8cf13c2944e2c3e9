"""A tenant's workflows and agents."""

from collections.abc import Iterator
from pathlib import Path

import regex

from sayso.config.checks.common import check_names, check_one_of, check_python_file
from sayso.config.nodes import Node
from sayso.config.problems import Problem


def check_planners(tenant: Node, models: Node, folder: Path) -> Iterator[Problem]:
    workflows, agents = tenant["workflows"].entries.values(), tenant["agents"].entries.values()
    for planner in (*workflows, *agents):
        yield from check_names(planner["tools"], tenant["tools"], "tool")
        yield from check_names(planner["model"], models, "model")
    for workflow in workflows:
        yield from check_function_reference(workflow["python"], folder)
        for pattern, node in workflow["match"].texts.items():
            yield from check_pattern(node, pattern)
        if workflow["model"].given and not workflow["budget"]["max_cost"].given:
            what = "a workflow that names a model needs a cost limit"
            yield workflow["budget"]["max_cost"].problem(what, "Add it, in USD.")
    for agent in agents:
        yield from check_one_of(agent, "model", "script")
        # A script's tools are not checked: proposing one that does not exist is a thing to test.
        for step in agent["script"].items:
            yield from check_one_of(step, "calls", "answer")


def check_function_reference(node: Node, folder: Path) -> Iterator[Problem]:
    if node.text is None:
        return
    module, _, function = node.text.rpartition(":")
    if module and function.isidentifier():
        yield from check_python_file(node, module, folder)
    else:
        yield node.problem(
            "this does not name a function", "Write it as file.py:function or module:function."
        )


def check_pattern(node: Node, pattern: str) -> Iterator[Problem]:
    if "\b" in pattern:
        yield node.problem("between double quotes, \\b is a backspace", "Put the pattern in single quotes.")
    try:
        regex.compile(pattern, regex.IGNORECASE)
    except Exception as error:  # noqa: BLE001 - odd patterns raise far more than regex.error
        fix = "Correct it; a bracket that is meant literally needs a backslash."
        yield node.problem(f"this pattern does not compile: {error}", fix)
