"""`sayso policy`, and what `sayso check` says of hooks and of the operator's floor."""

import json
import sys

import pytest

from sayso_orchestrator.cli import main
from tests.support.sites import merged, usual_tenant
from tests.unit.policy.test_hooks import hook

DAILY = {"total": {"sum": "amount", "by": "person", "window": "24h"}, "gt": 1000}
RULES = [
    {"name": "daily", "decision": "ask", "tool": "order_part", "when": DAILY},
    {"name": "small", "decision": "allow", "tool": "order_part", "when": {"arg": "amount", "lte": 500}},
]
BANNED = {"name": "banned", "decision": "deny", "effect": "purchase", "when": {"arg": "part_id", "eq": "X"}}
CASES = """\
person: supervisor
cases:
  - name: a small purchase passes, on the schema's default amount
    tool: order_part
    arguments: {order_id: "742", part_id: P-17}
    expect: allow
    rule: small
  - tool: order_part
    arguments: {order_id: "742", part_id: P-17, amount: 0.1}
    totals: {daily: 999.95}
    expect: ask
    approvers: default
  - {tool: order_part, arguments: {order_id: "742", part_id: P, amount: 0}, expect: allow, flags: zero_amount}
  - {tool: order_part, arguments: {order_id: "742", part_id: X}, expect: deny, rule: banned}
  - {tool: order_part, arguments: {order_id: 742}, expect: invalid}
  - {tool: close_order, agent: helper, expect: tool_not_allowlisted}
"""


@pytest.fixture
def sayso(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sayso_orchestrator.cli.session.configure_logging", lambda level: None)
    model = {"name": "openai-chat:none", "price": {"input": 0, "output": 0}}
    template = usual_tenant("${UNSET_IN_CI}") | {
        "rules": RULES,
        "hooks": [hook("zero_amount", tool="order_part")],
    }
    usual = {"version": 1, "models": {"main": model}, "rules": [BANNED], "templates": {"base": template}}

    def run(*words, cases=CASES, tenant=None, **changes):
        config = merged(usual | {"tenants": {"a": {"extends": ["base"], **(tenant or {})}}}, changes)
        (tmp_path / "sayso.yaml").write_text(json.dumps(config, indent=1))
        (tmp_path / "cases.yaml").write_text(cases)
        monkeypatch.setattr(sys, "argv", ["sayso", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        assert sorted(file.name for file in tmp_path.iterdir()) == ["cases.yaml", "sayso.yaml"]
        return ending.value.code, "".join(capsys.readouterr())

    return run


def test_explain_gives_each_check_rule_total_and_hook(sayso):
    arguments = '{"order_id": "742", "part_id": "P-17", "amount": 0}'
    status, output = sayso("policy", "explain", "order_part", arguments, "--json")
    report = json.loads(output)
    assert (status, report["verdict"], report["rule"], report["schema_checked"]) == (
        0,
        "allow",
        "small",
        True,
    )
    assert [(rule["name"], rule["result"]) for rule in report["rules"]] == [
        ("banned", "false"),
        ("daily", "false"),
        ("small", "true"),
    ]
    assert report["totals"][0]["with_this_call"] == "0"
    assert report["hooks"][0]["reason"] == "The amount for P-17 is 0.00."
    assert "zero_amount: flag: The amount" in sayso("policy", "explain", "order_part", arguments)[1]


def test_explain_stops_at_the_first_check_that_fails(sayso):
    report = json.loads(sayso("policy", "explain", "order_part", '{"tenant": "b"}', "--json")[1])
    assert report["verdict"] == "cross_tenant_denied"
    assert [each["result"] for each in report["checks"]] == ["passed"] * 2 + ["failed"] + ["not reached"] * 4


def test_both_commands_say_when_a_schema_was_not_checked(sayso):
    remote = {
        "sources": {"far": {"mcp": {"command": ["absent"]}}},
        "tools": {"order_part": {"source": "far"}},
    }
    _, explained = sayso("policy", "explain", "order_part", '{"part_id": "P", "amount": "9"}', tenant=remote)
    assert "error  ask    daily" in explained
    for output in (explained, sayso("policy", "test", "cases.yaml", tenant=remote)[1]):
        assert "The schema of order_part was not available" in output


def test_cases_pass_with_no_database_and_no_credentials(sayso):
    assert sayso("policy", "test", "cases.yaml") == (0, "6 passed, 0 failed.\n")


def test_a_failing_case_is_named_by_its_line(sayso):
    status, output = sayso("policy", "test", "cases.yaml", cases=CASES.replace("999.95", "999.9"))
    assert status == 1
    assert output.startswith("cases.yaml:8: order_part: expected ask, got allow (rule small: ")
    assert output.endswith("5 passed, 1 failed.\n")


def test_a_broken_hook_does_not_pass_for_a_denial(sayso):
    cases = "cases: [{tool: read_order, arguments: {order_id: '1'}, expect: deny}]"
    status, output = sayso("policy", "test", "cases.yaml", cases=cases, hooks=[hook("absent")])
    assert (status, "the hook absent failed" in output) == (1, True)


@pytest.mark.parametrize(
    ("cases", "problem"),
    [
        ("", "has no cases"),
        ("cases: []", "cases.yaml:1: cases: this is empty"),
        (CASES.replace("expect: ask", "expect: asks"), "cases.yaml:11: cases[1].expect"),
        (CASES.replace("rule: small", "rule: smal"), "cases.yaml:7: cases[0].rule: there is no rule"),
        (CASES.replace("{daily:", "{small:"), "cases.yaml:10: cases[1].totals.small: no rule"),
        (CASES.replace("close_order", "close_ordr"), "Did you mean 'close_order'?"),
        (CASES.replace("supervisor", "nobody"), "cases.yaml:1: person: there is no person"),
    ],
    ids=["blank", "no cases", "verdict", "rule", "total", "tool", "person"],
)
def test_a_faulty_file_is_refused_before_anything_runs(sayso, cases, problem):
    status, output = sayso("policy", "test", "cases.yaml", cases=cases)
    assert (status, problem in output, "passed" in output) == (2, True, False), output


@pytest.mark.parametrize(
    ("added", "problem"),
    [
        (hook("absent"), "no function named absent"),
        (hook("takes_nothing"), "cannot be called as a hook"),
        (hook("raises", tool="order_prat"), "there is no tool named 'order_prat'"),
        (hook("raises", on="answer", effect="read"), "only a hook on calls"),
        (hook("zero_amount"), "is also named 'zero_amount'"),
    ],
)
def test_check_refuses_a_hook_that_could_not_work(sayso, added, problem):
    status, output = sayso("check", tenant={"hooks": [added]})
    assert (status, problem in output) == (2, True), output


@pytest.mark.parametrize(
    ("tenant", "problem"),
    [
        ({"tools": {"order_part": {"effect": "read"}}}, "takes 'order_part' out of the top-level rule 'all'"),
        ({"approvers": {"default": {"allow_requester": True}}}, "allow_requester: this weakens"),
        ({"approvers": {"default": {"role": "maintenance"}}}, "role: this changes whom"),
        (
            {"approvers": {"own": {"role": "maintenance"}}, "tools": {"order_part": {"approvers": "own"}}},
            "approvers: this changes whom",
        ),
    ],
)
def test_a_tenant_cannot_override_its_way_from_under_an_operators_rule(sayso, tenant, problem):
    status, output = sayso(
        "check", tenant=tenant, rules=[{"name": "all", "decision": "ask", "effect": "purchase"}]
    )
    assert (status, problem in output) == (2, True), output
    assert sayso("check", tenant=tenant, rules=[])[0] == 0


def test_a_tenant_cannot_give_a_backup_to_a_group_that_an_operators_rule_relies_on(sayso):
    _, output = sayso(
        "check",
        tenant={"approvers": {"default": {"backup": "friends"}, "friends": {"role": "ops"}}},
        templates={"base": {"approvers": {"default": {"quorum": 1}}}},
        rules=[{"name": "all", "decision": "ask"}],
    )
    assert "tenants.a.approvers.default.backup: this changes whom" in output


def test_a_tenant_cannot_lower_the_quorum_that_an_operators_rule_relies_on(sayso):
    _, output = sayso(
        "check",
        tenant={"approvers": {"default": {"quorum": 1}}},
        templates={"base": {"approvers": {"default": {"quorum": 2}}}},
        rules=[{"name": "all", "decision": "ask"}],
    )
    assert "tenants.a.approvers.default.quorum: this weakens" in output
