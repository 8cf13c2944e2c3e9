"""The bounds of a suggested rule, and its place in the file."""

from pathlib import Path

import pytest

from sayso.config.rules import Condition
from sayso.config.tools import Tool
from sayso.config.yamlfile import parse_yaml
from sayso.policy.conditions import Readings, compile_condition
from sayso_orchestrator.backtest.patching import with_exception, with_rule
from sayso_orchestrator.backtest.suggestions import Bounds

WHEN = {"all": [{"arg": "to", "in": ['a"\n#: \x1b \U0001f600', "no"]}]}
RULE = {"name": "new", "decision": "allow", "when": WHEN}


@pytest.mark.parametrize(
    "text",
    [
        "tenants:\n  t:\n    rules: # 1\n    - name: a # 2\n"
        "      when:\n        arg: n # 3\n        gt: 1\n# 4\n",
        "tenants:\n  t:\n    rules:\n      - {name: a, when: {arg: n, gt: 1}} # 1\n    people: {}\n",
        "tenants:\n  t:\n    rules:\n      - name: a\n        description: |\n          Words.\n  u: {}\n",
        "tenants:\n  t:\n    rules:\n      - name: a",
        "tenants: {t: {rules: [{name: a}]}}",
        '{"tenants": {"t": {"rules": [{"name": "a", "when": {"role": "x"}}]}}}',
    ],
)
def test_a_file_gains_a_rule_and_an_exception_in_any_layout_and_keeps_its_comments(text):
    def rules(text):
        return parse_yaml(text, Path()).root["tenants"]["t"]["rules"].plain()

    (old,) = rules(text)
    patched = with_rule(with_exception(text, ("tenants", "t", "rules", 0), WHEN), "t", RULE)
    when = {"all": [{"not": WHEN}, old["when"]]} if "when" in old else {"not": WHEN}
    assert sorted(rules(patched), key=lambda rule: rule["name"]) == [old | {"when": when}, RULE]
    assert patched.count("# ") == text.count("# ")


@pytest.mark.parametrize(
    ("change", "allowed"),
    [
        ({}, True),
        ({"items": [{"price": 10}]}, False),
        ({"items": [{"price": -1}]}, False),
        ({"items": [{"price": 1}] * 3}, False),
        ({"account_id": 6}, False),
        ({"bcc": "eve"}, False),
        ({"rush": True}, False),
    ],
)
def test_bounds_hold_for_what_was_seen_and_for_no_more(change, allowed):
    usual = {"account_id": 7, "items": [{"price": 9}, {"price": 2}], "to": "ana"}
    sample = [usual, usual | {"account_id": 5, "rush": False, "to": "${HOME}"}]
    conditions = Bounds(sample, Tool(source="erp", effect="purchase"), ["bcc"]).conditions
    assert "${" not in str(conditions)
    check = compile_condition(Condition.model_validate({"all": conditions}), [], needs_all=True)
    assert bool(check(Readings(usual | change, frozenset(), "", {}))) is allowed


def test_an_object_is_named_as_open_to_members_that_were_never_seen():
    sample = [{"items": [{"price": 9}], "options": {}}]
    bounds = Bounds(sample, Tool(source="erp", effect="purchase"), [])
    assert bounds.free == ["other members of items.*", "other members of options"]
