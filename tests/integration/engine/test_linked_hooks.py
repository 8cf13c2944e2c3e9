"""Hooks on the question see every run that another one starts, and what they said goes with the work."""

from pathlib import Path

from tests.fakes.providers import call, say
from tests.integration.engine.linked import FLOWS, NOTE, ORDER, all_runs, handoff, hook, with_specialist
from tests.support.sites import BUDGET

HOOKS = Path(__file__).with_name("question_hooks.py")
NOTING = {"python": f"{FLOWS}:note", "tools": ["add_note"], "budget": BUDGET}


def test_an_agent_that_is_denied_to_someone_is_not_reached_by_a_handoff(site, model):
    with_specialist(site)
    site.change(workflows={"note": NOTING}, agents={"helper": {"fallback": "note"}})
    site.change(hooks=[hook("deny_the_specialist", "question", HOOKS)])
    model.script(handoff(), call("add_note", NOTE), say("Noted."))
    run = site.ask()
    assert (run["stop_reason"], "Not for you." in run["answer"]) == ("too_many_denials", True)
    assert [each["planner"] for each in all_runs(site)] == ["helper", "specialist"]
    assert (len(model.requests), site.erp.requests()) == (1, [])


def test_nor_is_it_reached_by_an_investigation(site, model):
    flow = {"python": f"{FLOWS}:investigate_twice", "agents": ["helper"], "budget": BUDGET}
    site.change(workflows={"chase": flow}, hooks=[hook("hold_back_the_helper", "question")])
    model.script(say("1"), say("2"))
    assert "too_many_denials" in site.ask(workflow="chase")["answer"]
    assert model.requests == []


def test_an_ask_about_the_successor_binds_it_and_the_reply_to_its_handoff(site, model):
    with_specialist(site, handoffs=["person"])
    site.change(hooks=[hook("ask_about_urgency", "question", HOOKS)])
    model.script(handoff(), call("add_note", NOTE), handoff("person"), call("add_note", NOTE | {"text": "B"}))
    run = site.start("This is urgent for specialist", thread="one")
    (approval,) = site.pending()
    assert [flag["reason"] for flag in approval["flags"]] == ["It is urgent."]
    site.decide(approval)
    assert site.finished(run)["stop_reason"] == "human_decision_required"

    site.start("Go on", thread="one")
    assert site.pending()[0]["arguments"]["text"] == "B"


def test_an_ask_about_an_agent_binds_its_fallback(site, model):
    site.change(workflows={"note": NOTING}, agents={"helper": {"fallback": "note"}})
    site.change(hooks=[hook("ask_about_urgency", "question", HOOKS)])
    model.script(call("close_order", ORDER))
    fallback = {"id": site.ask("This is urgent for helper")["successor_id"]}
    assert site.reaches(fallback, "waiting")["calls"][0]["status"] == "pending"
