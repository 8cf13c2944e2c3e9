import json

import pytest

PROVIDER = {
    "issuer": "https://login.example",
    "client_id": "sayso",
    "client_secret": "${UNSET}",
    "groups_claim": "groups",
}
TENANT = {
    "people": {"ana": {"email": "Ana@Example.com"}, "bo": {"email": "bo@example.com"}},
    "oidc": {"groups": {"/Buyers": "purchasing"}},
    "approvers": {"default": {"role": "purchasing", "quorum": 2}},
    "sources": {"erp": {"mcp": {"url": "https://erp.example/mcp"}}},
    "tools": {"buy": {"source": "erp", "effect": "purchase"}},
}


def site(provider=None, **tenant):
    return json.dumps(
        {"version": 1, "oidc": PROVIDER | (provider or {}), "tenants": {"north": TENANT | tenant}}
    )


def rule(decision, when):
    return site(rules=[{"name": "only", "decision": decision, "tool": "buy", "when": when}])


def test_a_worker_loads_it_without_the_secret_and_groups_can_fill_a_quorum(load):
    assert load(site()).tenants["north"].people["ana"].email == "ana@example.com"


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (site({"issuer": "http://login.example"}), "not an HTTPS URL"),
        (site({"issuer": "http://127.0.0.1.example"}), "not an HTTPS URL"),
        (site({"issuer": "login.example"}), "not an HTTPS URL"),
        (site({"issuer": "https://login.example/.well-known/openid-configuration"}), "discovery document"),
        (site({"groups_claim": None}), "which claim"),
        (site(oidc={"groups": {"Buyers": []}}), "gives no role"),
        (site(people={"ana": {"email": "a@x.example"}, "bo": {"email": "A@X.example"}}), "is already"),
        *(
            (site(people=TENANT["people"] | {"cy": {"email": email}}), "not one email address")
            for email in ("", "cy", "Cy <cy@x.example>", "a@x.example,b@x.example", "cy@x.example\u200b")
        ),
        (rule("deny", {"role": "purchasing"}), "escapes this rule"),
        (rule("ask", {"any": [{"not": {"not": {"role": ["purchasing"]}}}]}), "escapes this rule"),
        (rule("allow", {"not": {"all": [{"role": "purchasing"}]}}), "escapes this rule"),
    ],
)
def test_unsafe_settings_are_refused(refusal, content, problem):
    assert problem in " ".join(refusal(content))


@pytest.mark.parametrize(
    "content", [rule("allow", {"role": "purchasing"}), rule("deny", {"not": {"role": "purchasing"}})]
)
def test_a_groups_role_may_give_a_right(load, content):
    assert len(load(content).tenants["north"].rules) == 1


def test_whoever_has_an_address_may_fill_one_stage(load, refusal):
    def stages(quorum):
        groups = {"default": {"role": "purchasing"}, "second": {"role": "purchasing", "quorum": quorum}}
        tools = {"buy": TENANT["tools"]["buy"] | {"approvers": list(groups)}}
        people = TENANT["people"] | {"ana": {"email": "ana@example.com", "roles": ["purchasing"]}, "cy": {}}
        return site(approvers=groups, tools=tools, people=people)

    assert len(load(stages(1)).tenants["north"].approvers) == 2
    assert "too few different people" in " ".join(refusal(stages(2)))
