"""`accepted` is the host's word."""

import json

import pytest

from tests.fakes.providers import call, calls, say
from tests.integration.engine.linked import NOTE, ORDER, PART, hook
from tests.integration.engine.test_slack_story import reply_with
from tests.support.memory import MEMORY

STATUS = {"type": "object", "properties": {"status": {"enum": ["open", "closed"]}}, "required": ["status"]}


def checked(site, **answer):
    site.change(agents={"helper": {"answer": answer}})


def test_a_refused_answer_goes_back_as_feedback_and_costs_a_step(site, model):
    checked(site, schema=STATUS, cite=True)
    good = json.dumps({"answer": {"status": "open"}, "citations": [1]})
    model.script(call("read_order", ORDER), say(good.replace("open", "ajar")), say(f"```json\n{good}\n```"))
    run = site.ask()
    assert (run["stop_reason"], run["steps"], run["value"]) == ("accepted", 3, {"status": "open"})
    assert run["citations"] == [run["calls"][0]["id"]]
    assert '"enum": ["open", "closed"]' in model.requests[0].text.replace('\\"', '"')
    assert "status must be one of" in model.requests[2].user_texts[-1].replace(":", "")
    assert "ajar" in model.requests[2].text
    assert len(site.events(run, "answer_refused")) == 1
    assert "ajar" not in json.dumps(site.events(run))


def test_the_third_failed_check_stops_the_run(site, model):
    checked(site, cite=True)
    site.change(rules=[{"name": "no-notes", "decision": "deny", "tool": "add_note"}])
    both = calls(call("read_order", ORDER), call("add_note", NOTE))
    model.script(both, say("Trust me."), say("It was noted [2]."), say("It is shut [1, 7]."))
    run = site.ask()
    assert (run["stop_reason"], run["steps"], run["citations"]) == ("invalid_answer", 4, [])
    assert "shut" not in run["answer"]
    assert "cites nothing" in model.requests[2].user_texts[-1]
    assert "cites [2]" in model.requests[3].user_texts[-1]


def test_a_call_that_ran_and_failed_may_be_cited(site, model):
    checked(site, cite=True)
    model.script(call("read_order", {"order_id": "404"}), say("There is no such order [1], nor rows[9]."))
    run = site.ask()
    assert (run["stop_reason"], run["citations"]) == ("accepted", [run["calls"][0]["id"]])


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_withheld_answer_leaves_no_value(site, model):
    checked(site, schema={"type": "object"})
    site.change(hooks=[hook("deny_secrets", "answer")])
    model.script(say('{"password": "swordfish"}'))
    run = site.ask()
    assert run["stop_reason"] == "invalid_answer"
    assert "swordfish" not in json.dumps(run)


def test_the_asker_sees_the_ledgers_list_whatever_the_model_claims(company, slack, model):
    company.slack_site(
        slack,
        rules=[
            {"name": "no", "decision": "deny", "tool": "order_part"},
            {"name": "notes", "decision": "allow", "tool": "add_note"},
        ],
    )
    made = calls(call("order_part", PART), call("add_note", NOTE), call("read_order", {"order_id": "404"}))
    model.script(made, say("I bought the part, and changed nothing else."))
    text = reply_with(slack, slack.mention("U01", "Sort out 742").ts, "I bought").all_text
    for line in ("Changed: erp add_note", "Refused: order_part", "Failed, with nothing changed: read_order"):
        assert line in text


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_remembered_fact_is_listed_as_a_change(company, slack, model):
    site = company.slack_site(slack, memory=MEMORY)
    fact = {"subject": "order:742", "attribute": "status", "value": "open", "observation": 1}
    model.script(*[call("read_order", ORDER), call("remember", fact), say("I only looked.")] * 2)
    assert "Changed: remember" in reply_with(slack, slack.mention("U01", "Look").ts, "I only").all_text
    assert "Changed: remember" in site.deployment.sayso("ask", "Look", "--tenant", site.name).stderr
