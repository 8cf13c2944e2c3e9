"""The mistakes in an outside agent or a client's tool that are found at load."""

import json

import pytest

from tests.support.outside import CODER
from tests.support.sites import BUDGET, merged

TENANT = merged(
    CODER,
    {
        "people": {"ana": {}},
        "sources": {"erp": {"python": "erp.py"}},
        "tools": {"read": {"source": "erp", "effect": "read"}, "ls": {"source": "laptop", "effect": "read"}},
        "agents": {"coder": {"tools": ["shell"]}, "own": {"script": [{"answer": "Hi"}], "budget": BUDGET}},
    },
)
TICK = {"cron": "0 7 * * *", "person": "ana", "input": "Hello"}


def file_with(changes):
    return json.dumps({"version": 1, "tenants": {"north": merged(TENANT, changes)}})


def test_an_outside_agent_needs_no_model_and_no_cost(load):
    tenant = load(file_with({})).tenants["north"]
    assert list(tenant.own_agents) == ["own"]
    assert tenant.period_ms("coder") == 3_600_000
    assert list(filter(tenant.runs_in_client, tenant.tools)) == ["shell", "ls"]


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"agents": {"coder": {"instructions": "Be good"}}}, "does not run an outside agent's model"),
        ({"agents": {"coder": {"budget": {"max_cost": 1}}}}, "does not run an outside agent's model"),
        ({"agents": {"own": {"budget": {"max_cost": None}}}}, "max_cost"),
        ({"agents": {"own": {"hold": "5s"}}}, "only an outside agent takes this key"),
        ({"agents": {"own": {"tools": ["shell"]}}}, "only an outside agent can call it"),
        ({"agents": {"own": {"handoffs": ["coder"]}}}, "cannot give it work"),
        ({"schedules": {"daily": TICK | {"agent": "coder"}}}, "cannot give it work"),
        ({"tools": {"ls": {"trusted": {"name": "file"}}}}, "tools that Sayso runs itself"),
        ({"tools": {"shell": {"precheck": "ls"}}}, "cannot read it by itself"),
        ({"sources": {"laptop": {"python": "erp.py"}}}, "both `python` and `client`"),
        (
            {
                "tools": {"sayso_wait": TENANT["tools"]["read"]},
                "agents": {"coder": {"tools": ["sayso_wait"]}},
            },
            "/mcp has a tool of this name",
        ),
    ],
)
def test_a_setting_that_could_not_work_is_refused(refusal, changes, complaint):
    (line,) = refusal(file_with(changes))
    assert complaint in line


def test_an_empty_cost_limit_is_not_taken_for_none(refusal):
    (line,) = refusal(file_with({}).replace('"max_cost": 0.5', '"max_cost": null'))
    assert "max_cost" in line
