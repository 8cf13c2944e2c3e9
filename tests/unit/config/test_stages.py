import pytest
import yaml


def site(roles, stages, **more):
    tenant = {
        "people": {f"p{number}": {"roles": list(held)} for number, held in enumerate(roles)},
        "approvers": {name: {"role": name} for name in "abc"},
        "sources": {"erp": {"python": "flows.py"}},
        "tools": {"buy": {"source": "erp", "effect": "purchase", "approvers": stages}},
    }
    return {"version": 1, "tenants": {"north": tenant | more}}


@pytest.mark.parametrize(
    ("roles", "stages", "words"),
    [
        (["ab", "c"], ["a", "b"], "too few different people"),
        (["ab", "c", "c"], ["c", "a", "b"], "too few different people"),
        (["abc", "abc"], ["a", "b", "c"], "too few different people"),
        (["abc", "abc"], ["a", "a"], "listed twice"),
        (["abc", "abc"], ["a", "d"], "no approver group named 'd'"),
        (["abc"], [], "approvers"),
    ],
)
def test_stages_that_nobody_could_pass_are_refused(refusal, roles, stages, words):
    (line,) = refusal(yaml.safe_dump(site(roles, stages)))
    assert words in line


def test_stages_load_if_some_choice_of_people_fills_them(load):
    config = load(yaml.safe_dump(site(["abc", "ab", "a"], ["a", "b", "c"])))
    assert config.tenants["north"].tools["buy"].approvers == ("a", "b", "c")
    grouped = site(["abc"], ["a", "b"], slack={"team_id": "T01", "groups": {"S01": ["b"]}})
    config = load(
        yaml.safe_dump(grouped | {"slack": {"bot_token": "${BOT}", "signing_secret": "${SIGNING}"}})
    )
    assert config.tenants["north"].tools["buy"].approvers == ("a", "b")


def test_a_tenant_may_add_a_stage_to_what_the_operator_asks_but_not_drop_one(load, refusal):
    def changed(stages):
        base = site(["a", "b", "c"], ["a", "b"])["tenants"]["north"]
        north = {"extends": "base", "tools": {"buy": {"approvers": stages}}}
        rules = [{"name": "all", "decision": "ask", "effect": "purchase"}]
        return yaml.safe_dump(
            {"version": 1, "rules": rules, "templates": {"base": base}, "tenants": {"north": north}}
        )

    assert load(changed(["a", "c", "b"])).tenants["north"].tools["buy"].approvers == ("a", "c", "b")
    for stages in ("a", ["b", "a"]):
        assert "this changes whom the top-level rule 'all' asks" in refusal(changed(stages))[0]
