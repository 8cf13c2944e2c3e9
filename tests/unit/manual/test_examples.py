"""The YAML in the manual, against the real models."""

import re
from pathlib import Path

import pytest

from sayso.config.loading import read_draft, without
from sayso.config.model import Config, Tenant
from sayso.config.nodes import validate
from sayso.config.values import Section
from sayso.config.yamlfile import parse_yaml
from sayso_orchestrator.cli.policy_test import _File as PolicyCases
from sayso_orchestrator.evals.casefile import CaseFile
from tests.unit.manual.pages import fenced

FILE = Path("sayso.yaml")


def sections(base=Section):
    for model in base.__subclasses__():
        if model.__module__.startswith("sayso.config."):
            yield from (model, *sections(model))


def fragment_problems(node):
    """Validate a map at each level that has all of its keys, and return the fewest problems."""
    if node.items:
        return [problem for item in node.items for problem in fragment_problems(item)]
    if node.entries.keys() & {"tenants", "templates"}:
        parts = [*node["tenants"].entries.values(), *node["templates"].entries.values()]
        checks = [(Tenant, without(part, "extends")) for part in parts]
        checks.append((Config, without(without(node, "tenants"), "templates")))
        return [problem for model, part in checks for problem in validate(model, part, partial=True).problems]
    found = [
        validate(model, node, partial=True).problems
        for model in (*sections(), CaseFile, PolicyCases)
        if node.entries.keys() <= {field.alias or name for name, field in model.model_fields.items()}
    ]
    return min(found, key=len, default=[node.problem("no section has all of these keys", "Correct them.")])


def problems(text, folder):
    document = parse_yaml(text, FILE)
    if "version" in document.root.entries:
        for name in re.findall(r"\w+\.py\b", text):
            (folder / name).touch()
        return read_draft(folder / FILE, text).problems
    return [*document.problems, *fragment_problems(document.root)]


def test_every_example_is_valid(tmp_path):
    examples = list(fenced("yaml"))
    assert examples
    found = [(place, problem) for place, _, text in examples for problem in problems(text, tmp_path)]
    assert [f"{place}: {problem.describe(FILE)}" for place, problem in found] == []


@pytest.mark.parametrize(
    "text",
    [
        "{version: 1, tenants: {a: {tools: {read_order: {source: absent, effect: read}}}}}",
        "tenants: {a: {retention: 90}}",
        "tools: {read_order: {timeuot: 5s}}",
        "tols: {}",
        "- {name: large, decision: ask, when: {arg: amount, over: 5}}",
        "when: {arg: amount}",
    ],
)
def test_a_wrong_example_is_noticed(text, tmp_path):
    assert problems(text, tmp_path)
