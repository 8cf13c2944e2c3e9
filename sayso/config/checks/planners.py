"""A tenant's workflows and agents."""

from collections.abc import Iterator
from pathlib import Path

import regex

from sayso.config.checks.common import check_names, check_one_of, check_python_file
from sayso.config.nodes import Node
from sayso.config.planners import ANY_PERSON
from sayso.config.problems import Problem, quoted, suggest


def check_planners(tenant: Node, models: Node, folder: Path) -> Iterator[Problem]:
    workflows, agents = tenant["workflows"].entries.values(), tenant["agents"].entries.values()
    for planner in (*workflows, *agents):
        yield from check_names(planner["tools"], tenant["tools"], "tool")
        yield from check_names(planner["model"], models, "model")
    for workflow in workflows:
        yield from check_function_reference(workflow["python"], folder)
        for pattern, node in workflow["match"].texts.items():
            yield from check_pattern(node, pattern)
        yield from check_names(workflow["agents"], tenant["agents"], "agent")
        spender = "a model" if workflow["model"].given else "agents" if workflow["agents"].items else None
        if spender and not workflow["budget"]["max_cost"].given:
            what = f"a workflow that names {spender} needs a cost limit"
            yield workflow["budget"]["max_cost"].problem(what, "Add it, in USD.")
    for agent in agents:
        yield from check_one_of(agent, "model", "script")
        # A script's tools are not checked: proposing one that does not exist is a thing to test.
        for step in agent["script"].items:
            yield from check_one_of(step, "calls", "answer")
        yield from _check_handoffs(agent["handoffs"], tenant)
        yield from _check_fallback(agent["fallback"], tenant["workflows"])
        yield from _check_schema(agent["answer"]["schema"])


def _check_handoffs(handoffs: Node, tenant: Node) -> Iterator[Problem]:
    agents, people = tenant["agents"].entries, {*tenant["people"].entries, ANY_PERSON}
    for name, node in handoffs.texts.items():
        if name in agents and name in people:
            yield node.problem(f"{quoted(name)} names both an agent and a person", "Rename the agent.")
        elif name not in agents and name not in people:
            fix = suggest(name, [*agents, *sorted(people)])
            yield node.problem(f"there is no agent or person named {quoted(name)}", fix)


def _check_fallback(fallback: Node, workflows: Node) -> Iterator[Problem]:
    yield from check_names(fallback if fallback.text else fallback["workflow"], workflows, "workflow")
    for pattern, node in fallback["match"].texts.items():
        yield from check_pattern(node, pattern)


def _check_schema(schema: Node) -> Iterator[Problem]:
    if isinstance(schema.value, dict):
        from sayso.policy.validation import fault_in_schema  # jsonschema is slow to import

        if fault := fault_in_schema(schema.plain()):
            yield schema.problem(f"this is not a usable JSON Schema: {fault}", "Correct it.")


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
