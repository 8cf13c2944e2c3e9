"""What `sayso check` adds to loading: a look at the code that the configuration names."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path

import regex

from sayso.config.nodes import Node, check_function_reference, check_pattern, check_python_file
from sayso.config.problems import Problem, quoted, suggest
from sayso.errors import SetupError
from sayso.usercode import load_module


def check_source_files(tenant: Node, folder: Path) -> Iterator[Problem]:
    for source in tenant["sources"].entries.values():
        if (reference := source["python"].text) is not None:
            yield from check_python_file(source["python"], reference, folder)


def check_workflow_functions(owner: str, tenant: Node, folder: Path) -> Iterator[Problem]:
    for workflow in tenant["workflows"].entries.values():
        node = workflow["python"]
        if node.text is None or any(check_function_reference(node, folder)):
            continue
        reference, _, name = node.text.rpartition(":")
        try:
            functions = _functions(reference, folder, owner)
        except SetupError as error:
            yield node.problem(str(error).rstrip("."), "Correct the code, or install what it imports.")
            continue
        if name in functions:
            yield from _check_signature(workflow, functions[name])
        else:
            yield _no_function(node, reference, name, functions)


def _functions(reference: str, folder: Path, owner: str) -> dict[str, Callable[..., object]]:
    module = load_module(reference, folder, owner)
    return {name: value for name, value in vars(module).items() if callable(value)}


def _no_function(node: Node, file: str, name: str, functions: dict[str, Callable[..., object]]) -> Problem:
    public = [key for key, value in functions.items() if inspect.isfunction(value) and key[0] != "_"]
    return node.problem(f"{file} has no function named {quoted(name)}", suggest(name, public, "Define it."))


def _check_signature(workflow: Node, function: Callable[..., object]) -> Iterator[Problem]:
    node = workflow["python"]
    if inspect.iscoroutinefunction(function):
        yield node.problem("a workflow cannot be async", "Write it with a plain `def`.")
    try:
        signature = inspect.signature(function)
        signature.bind_partial("run")
    except (TypeError, ValueError):
        yield node.problem("this function cannot take the run", "Make its first parameter `run: sayso.Run`.")
        return
    # With no pattern, a workflow is only ever started by name, and then with no arguments.
    for pattern, place in (workflow["match"].texts or {"": node}).items():
        if any(check_pattern(place, pattern)):
            continue
        groups = regex.compile(pattern, regex.IGNORECASE).groupindex
        try:
            signature.bind("run", **dict.fromkeys(groups))
        except TypeError as error:
            parameters = ", ".join(signature.parameters)
            yield place.problem(
                f"the groups in `match` do not fit {node.text}({parameters}): {error}",
                "Give each (?P<name>...) group a parameter, and each parameter a group or a default.",
            )
