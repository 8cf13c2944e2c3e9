"""A workflow hands one question to an agent, and keeps the acting to itself."""

import json

import pytest

from tests.fakes.providers import call, say
from tests.integration.engine.linked import FLOWS, NOTE, ORDER, all_runs
from tests.support.sites import BUDGET

CAUSE = json.dumps({"part_id": "P-17", "late": True})


def start(site, function="investigate_and_order", **changes):
    flow = {"python": f"{FLOWS}:{function}", "agents": ["helper"], "tools": ["order_part"], "budget": BUDGET}
    site.change(workflows={"chase": flow | changes})
    return site.start("Chase order 742", workflow="chase")


def test_the_workflow_goes_on_with_the_typed_result_and_its_approval_stays(site, model):
    model.script(call("read_history", ORDER), say("It is P-17."), say(CAUSE))
    run = start(site)
    (approval,) = site.pending()
    assert (approval["arguments"]["part_id"], approval["run_id"]) == ("P-17", run["id"])
    site.decide(approval)
    run = site.finished(run)
    assert (run["answer"], run["steps"]) == ("Ordered as PO-742-P-17.", 6)
    assert run["cost"] == all_runs(site)[1]["cost"] > 0
    assert model.requests[0].tool_names == ["read_order", "read_history"]


@pytest.mark.parametrize(
    ("reply", "words"),
    [(call("add_note", NOTE), "tool_not_allowlisted"), (say(CAUSE.replace("P-", "")), "not a part")],
)
def test_an_agent_that_writes_or_gives_no_usable_result_fails_the_call(site, model, reply, words):
    model.script(reply)
    run = site.finished(start(site))
    assert (run["stop_reason"], site.erp.requests()) == ("dependency_unavailable", [])
    assert words in run["answer"]


def test_what_the_agent_read_makes_the_workflow_distrusted(site, model):
    site.change(
        tools={"read_history": {"untrusted_text": True}},
        rules=[{"name": "buy", "decision": "allow", "tool": "order_part"}],
    )
    model.script(call("read_history", ORDER), say(CAUSE))
    start(site)
    assert "did not type it; it came from investigate" in site.pending()[0]["reason"]


def test_investigations_spend_the_workflows_steps(site, model):
    model.script(say('{"value": 3}'))
    assert site.finished(start(site, "investigate_twice"))["answer"] == "[3, 3]"
    run = site.finished(start(site, "investigate_twice", budget=BUDGET | {"max_steps": 4}))
    assert (run["stop_reason"], run["steps"]) == ("max_steps_exceeded", 4)


def test_cancelling_the_investigation_stops_a_workflow_that_would_go_on_without_it(site, model):
    site.erp.switch("stall", "read_order")
    model.script(call("read_order", ORDER))
    run = start(site, "note_whatever_is_found", tools=["add_note"])
    site.erp.wait_until("stalled", "read_order")
    site.post(f"/v1/runs/{all_runs(site)[1]['id']}/cancel", "supervisor")
    assert (site.finished(run)["stop_reason"], site.erp.requests()) == ("cancelled", [])


def test_only_a_listed_agent_can_be_asked(site, model):
    site.change(agents={"other": {"model": "main", "budget": BUDGET}})
    run = site.finished(start(site, agents=["other"]))
    assert "not in this workflow's `agents`" in run["answer"]
    assert model.requests == []
