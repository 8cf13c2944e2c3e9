"""What `sayso check` and `sayso policy explain` say of targets."""

import json

import pytest

from tests.integration.engine.test_origins import ALLOW_ALL, FIXED_PURCHASE
from tests.integration.policy.test_commands import sayso  # noqa: F401
from tests.support.sites import merged

# ruff: noqa: F811


@pytest.mark.parametrize(
    ("args", "warns"), [({}, True), ({"part_id": "part"}, False), ({"order_id": "order"}, False)]
)
def test_check_warns_of_a_purchase_whose_only_target_is_fixed_and_unlisted(sayso, args, warns):
    tenant = {
        "sources": {"erp": {"settings": {"folder": "."}}},
        "tools": {"order_part": merged(FIXED_PURCHASE, {"args": args})},
    }
    status, output = sayso("check", tenant=tenant)
    assert status == 0
    assert ("only target, part_id, is `fixed` and not listed in `args`" in output) == warns


def test_explain_counts_what_a_pattern_captures_and_denies_with_nobody_to_ask(sayso):
    def verdict(*options, **tenant):
        words = ["order_part", '{"order_id": "742", "part_id": "P-17"}', "--json", *options]
        output = sayso("policy", "explain", *words, tenant={"rules": ALLOW_ALL, **tenant})[1]
        return json.loads(output)["after_untrusted_text"]["verdict"]

    question = ("--question", "Order the part for 742: P-17")
    assert verdict(*question) == "ask"
    assert verdict(*question, "--agent", "order-part") == "allow"
    nobody = {
        "extends": [],
        "people": {"ana": {}},
        "tools": {"order_part": {"source": "far", "effect": "write"}},
    }
    agent = {
        "script": [{"answer": "Hi"}],
        "tools": ["order_part"],
        "budget": {"max_steps": 1, "deadline": "1m", "max_cost": 1},
    }
    assert verdict(**nobody, sources={"far": {"mcp": {"command": ["absent"]}}}, agents={"a": agent}) == "deny"


def test_explain_names_every_group_that_must_approve(sayso):
    groups = {name: {"role": "purchasing"} for name in ("buyers", "compliance")}
    rules = [{"name": name, "decision": "ask", "tool": "order_part", "approvers": name} for name in groups]
    words = ["order_part", '{"order_id": "742", "part_id": "P-17"}']
    output = sayso("policy", "explain", *words, tenant={"rules": rules, "approvers": groups})[1]
    assert output.startswith("ask buyers, compliance: ")
