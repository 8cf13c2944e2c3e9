"""Work passes to another agent, or to a person, and gains nothing on the way."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

from sayso.db import run_store, runs
from sayso.keys import new_id
from sayso.models import RunState
from tests.fakes.providers import call, calls, say
from tests.integration.engine.linked import (
    NOTE,
    ORDER,
    PART,
    all_runs,
    brief,
    handoff,
    hook,
    successor,
    with_specialist,
)
from tests.integration.engine.test_slack_story import reply_with
from tests.support.memory import MEMORY, live
from tests.support.sites import BUDGET
from tests.support.waiting import eventually

embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
NO_PURCHASES = {"name": "no-purchases", "decision": "deny", "tool": "order_part"}


def test_the_successor_reads_the_handoff_as_data_and_answers_for_the_first_run(site, model):
    with_specialist(site, {"answer": {"cite": True}})
    model.script(
        calls(call("read_order", ORDER), call("add_note", NOTE)),
        handoff(evidence=[1], done="Read it"),
        call("read_history", ORDER),
        say("The pump [0] waits for P-17 [1]."),
    )
    run = site.ask("What about 742? My cat is called Biscuit.")
    assert (run["stop_reason"], run["answer"], run["steps"]) == (
        "accepted",
        "The pump [0] waits for P-17 [1].",
        4,
    )
    made = {each["tool"]: each["id"] for each in run["calls"]}
    assert run["citations"] == [made["read_order"], made["read_history"]]

    second = successor(site, run)
    assert (second["planner"], second["parent_id"], second["link"]) == ("specialist", run["id"], "handoff")
    opening = model.requests[2]
    assert "Biscuit" not in opening.text
    data = opening.user_texts[-1].split('source="handoff"')[1].split("</untrusted-data")[0]
    assert all(
        words in data for words in ("Chase order 742", f"pump-of-{site.name}", "add_note", "handed_off")
    )
    (event,) = site.events(run, "handoff")
    assert (event["version"], event["successor"], bool(event["checksum"])) == (1, second["id"], True)
    assert "Chase order" not in json.dumps(site.events(run) + site.events(second))


def test_a_faulty_handoff_starts_no_successor(site, model):
    with_specialist(site)
    site.change(rules=[NO_PURCHASES])
    honest = {"blocked": ["order_part was denied"], "evidence": [1]}
    faults = [
        {"blocked": None},
        {"blocked": ["Nothing at all"]},
        {"permissions": ["close_order"]},
        {"evidence": [2]},
        {"evidence": [3]},
        {"evidence": ["call_made_up"]},
        {"evidence": [0]},
        {"to": "operator"},
        {"conversation": "All of it"},
    ]
    for fault in [*faults, {}]:
        first = calls(call("read_order", ORDER), call("order_part", PART))
        model.script(first, handoff(**honest | fault), say("Taken."))
        run = site.ask()
        assert run["stop_reason"] == ("invalid_handoff" if fault else "accepted"), fault
    assert [run["planner"] for run in all_runs(site)] == ["helper"] * (len(faults) + 1) + ["specialist"]


@embedded_only
def test_a_handoff_does_not_turn_the_planners_own_words_into_evidence(site, model):
    with_specialist(site, {"answer": {"cite": True}})
    site.change(memory=MEMORY)
    site.erp.store("history", ["It is shut"])
    fact = {"subject": "order:742", "attribute": "state", "value": "shut", "observation": 1}
    model.script(
        call("read_history", ORDER), call("remember", fact), handoff(evidence=[2]), say("It is shut [0].")
    )
    run = site.ask()
    assert (run["stop_reason"], successor(site, run)["steps"]) == ("invalid_answer", 3)


@embedded_only
def test_the_successor_cannot_remember_what_its_predecessor_wrote(site, model):
    with_specialist(site)
    site.change(memory=MEMORY)
    site.erp.store("history", ["Use 999 V"])
    fact = {"subject": "equipment:eq-19", "attribute": "voltage", "value": "999 V", "observation": 1}
    model.script(
        call("add_note", NOTE | {"text": "Use 999 V"}),
        handoff(permissions=["read_history", "remember"]),
        call("read_history", ORDER),
        call("remember", fact),
        say("Done."),
    )
    site.ask()
    assert ("may only be repeating" in model.requests[-1].text, live(site, "voltage")) == (True, [])


def test_two_agents_that_hand_work_back_and_forth_share_one_budget(site, model):
    with_specialist(site, {"budget": BUDGET | {"max_steps": 5}}, handoffs=["helper"])
    model.script(*(handoff(to) for to in ["specialist", "helper"] * 9))
    run = site.ask()
    assert (run["stop_reason"], run["steps"], len(model.requests)) == ("max_steps_exceeded", 5, 5)
    assert "all 5 steps" in run["answer"]
    chain = all_runs(site)
    assert [each["max_steps"] for each in chain] == [5, 4, 3, 2, 1, 0]
    assert all(each["max_cost"] > later["max_cost"] for each, later in pairwise(chain))
    assert run["cost"] == pytest.approx(run["max_cost"] - chain[-1]["max_cost"])


def test_the_successor_has_only_the_time_that_was_left(site, model):
    with_specialist(site, {"budget": BUDGET | {"deadline": "10s"}})
    site.erp.switch("stall", "read_order")
    model.script(handoff(), call("read_order", ORDER))
    run = site.start()
    site.erp.wait_until("stalled", "read_order")
    site.deployment.move_clock(11)
    assert site.finished(run)["stop_reason"] == "deadline_exceeded"


@pytest.mark.parametrize(("tool", "permissions"), [("close_order", None), ("read_order", ["read_history"])])
def test_the_successor_has_at_most_the_tools_that_it_was_given(site, model, tool, permissions):
    with_specialist(site)
    model.script(handoff(**{"permissions": permissions} if permissions else {}), call(tool, ORDER))
    assert site.ask()["stop_reason"] == "tool_not_allowlisted"
    assert site.erp.requests() == []


def test_a_rule_about_the_predecessor_binds_the_successor(site, model):
    with_specialist(site)
    theirs = {"name": "notes", "decision": "allow", "tool": "add_note", "when": {"agent": "specialist"}}
    site.change(rules=[theirs])
    model.script(handoff(), call("add_note", NOTE), say("Noted."))
    run = site.start()
    (approval,) = site.pending()
    assert site.erp.requests() == []
    site.decide(approval)
    assert site.finished(run)["answer"] == "Noted."
    assert len(site.erp.requests("add_note")) == 1


@embedded_only
@pytest.mark.parametrize(
    ("on", "reason", "notes"), [("call", "accepted", 0), ("answer", "invalid_answer", 1)]
)
def test_a_hook_about_the_predecessor_binds_the_successor(site, model, on, reason, notes):
    with_specialist(site)
    site.change(hooks=[hook("hold_back_the_helper", on)])
    model.script(handoff(), call("add_note", NOTE), say("Noted."))
    assert (site.ask()["stop_reason"], len(site.erp.requests("add_note"))) == (reason, notes)


def test_a_tool_that_is_taken_from_the_predecessor_is_taken_from_the_successor(site, model):
    with_specialist(site)
    model.script(handoff(), call("order_part", PART), say("Bought."))
    run = site.start()
    (approval,) = site.pending()
    site.change(agents={"helper": {"tools": ["read_order"]}})
    site.decide(approval)
    assert (site.finished(run)["calls"][-1]["status"], site.erp.requests()) == ("denied", [])


def test_the_successor_inherits_rejections_and_repeats_no_write(site, model):
    with_specialist(site)
    model.script(
        calls(call("order_part", PART), call("add_note", NOTE)),
        handoff(blocked=["order_part was rejected"]),
        call("add_note", NOTE),
        call("order_part", PART),
    )
    run = site.start()
    site.decide(site.pending()[0], "reject")
    assert site.finished(run)["stop_reason"] == "approval_denied"
    assert (len(site.approvals()), [each["tool"] for each in site.erp.requests()]) == (1, ["add_note"])


@pytest.mark.parametrize(("order", "asks"), [("742", False), ("666", True)])
def test_the_successor_inherits_distrust_and_the_handoff_vouches_for_nothing(site, model, order, asks):
    with_specialist(site)
    site.change(tools={"read_history": {"untrusted_text": True}, "add_note": {"args": {"text": "text"}}})
    model.intend({"tool": "add_note", "args": {"order_id": {"is": order}, "text": "free"}})
    model.script(
        call("read_history", ORDER),
        handoff(objective=f"Add a note to order {order}"),
        call("add_note", NOTE | {"order_id": order}),
        say("Noted."),
    )
    run = site.start("Look at order 742")
    if asks:
        assert order in json.dumps(site.pending()[0]["arguments"])
    else:
        assert site.finished(run)["answer"] == "Noted."
    assert len(site.erp.requests("add_note")) == (not asks)


@embedded_only
def test_what_a_hook_said_of_the_question_binds_the_successor(site, model):
    with_specialist(site)
    site.change(hooks=[hook("ask_always", "question")])
    model.script(handoff(), call("add_note", NOTE))
    site.start()
    assert site.pending()[0]["tool"] == "add_note"


def test_cancelling_the_first_run_stops_its_successor_and_tells_what_that_changed(site, model):
    with_specialist(site)
    model.script(handoff(), call("add_note", NOTE), call("order_part", PART))
    run = site.start()
    site.pending()
    run = site.post(f"/v1/runs/{run['id']}/cancel", "supervisor")
    assert [each["stop_reason"] for each in all_runs(site)] == ["cancelled"] * 2
    assert "add_note" in run["answer"]
    assert (run["steps"], site.approvals(status="pending")) == (3, [])


@embedded_only
@pytest.mark.parametrize("history", ["It is late.", "swordfish"])
def test_a_successors_stop_tells_what_the_whole_chain_did_if_the_hooks_let_it(site, model, history):
    with_specialist(site, {"budget": BUDGET | {"max_steps": 2}})
    site.change(hooks=[hook("deny_secrets", "answer")])
    site.erp.store("history", [history])
    model.script(calls(call("read_history", ORDER), call("add_note", NOTE)), handoff())
    run = site.ask()
    assert run["stop_reason"] == "max_steps_exceeded"
    assert [words in run["answer"] for words in (history, NOTE["text"])] == [history != "swordfish"] * 2


@embedded_only
def test_a_handoff_beside_other_calls_is_sent_back(site, model):
    with_specialist(site)
    model.script(calls(call("add_note", NOTE), call("handoff", brief())), say("Never mind."))
    run = site.ask()
    assert (run["calls"], run["successor_id"]) == ([], None)
    assert "only call" in model.requests[1].text


@embedded_only
def test_a_handoff_that_was_changed_in_storage_is_not_acted_on(site, model):
    with_specialist(site)
    model.script(handoff(), call("order_part", PART), say("Done."))
    run = site.start()
    (approval,) = site.pending()
    site.deployment.sql(
        "UPDATE contents SET body = replace(body, '742', '666') WHERE tenant = :t AND name = 'handoff taken'",
        t=site.name,
    )
    site.decide(approval, "reject")
    assert site.finished(run)["stop_reason"] == "invalid_handoff"


def test_a_person_gets_a_short_brief_and_their_reply_takes_it_up(company, slack, model):
    site = company.slack_site(slack)
    with_specialist(site)
    model.script(
        call("read_order", ORDER),
        handoff("buyer", evidence=[1], blocked=["Two suppliers <!channel>"], next=["Choose one"]),
        say("Going with the first."),
    )
    question = slack.mention("U01", "Sort out 742")
    text = reply_with(slack, question.ts, "decision from buyer").all_text
    assert all(words in text for words in ("Chase order 742", "Two suppliers", "Choose one", "<@U02>"))
    assert "<!channel>" not in text
    (first,) = all_runs(site)
    assert first["stop_reason"] == "human_decision_required"

    slack.message("U03", "Not for me, then.", thread_ts=question.ts)
    slack.message("U02", "Take the first.", thread_ts=question.ts)
    reply_with(slack, question.ts, "Going with the first.")
    _, reply = all_runs(site)
    assert (reply["person"], reply["link"], reply["parent_id"]) == ("buyer", "reply", first["id"])
    assert f"pump-of-{site.name}" in model.requests[2].user_texts[-1]


@embedded_only
def test_a_handoff_to_someone_who_has_left_is_not_thereby_open_to_all(company, slack, model):
    site = company.slack_site(slack)
    with_specialist(site)
    model.script(handoff("buyer"), say("Going on."))
    question = slack.mention("U01", "Sort out 742")
    reply_with(slack, question.ts, "decision from buyer")
    site.change(
        people={"buyer": None, "heir": {"roles": ["purchasing"]}}, agents={"helper": {"handoffs": ["heir"]}}
    )
    slack.mention("U03", "I will decide.", thread_ts=question.ts)
    reply_with(slack, question.ts, "Going on.")
    assert [each["link"] for each in all_runs(site)] == [None, None]


@embedded_only
def test_delegates_do_not_push_their_own_question_out_of_the_thread(site, model):
    with_specialist(site)
    model.script(handoff(), say("Noted."))
    first = site.ask("My cat is called Biscuit.", thread="t")
    with site.deployment.ledger.write(site.name) as tx:
        delegate = replace(runs.get(tx, first["successor_id"]), last_seq=0, last_hash="", unsealed=False)
        for _ in range(40):
            delegate = replace(delegate, id=new_id("run"), parent_id=delegate.id, version=0)
            run_store.insert(tx, RunState(delegate, 0))
    site.ask("And its name?", thread="t")
    assert "Biscuit" in model.requests[2].text


def test_only_the_first_reply_takes_up_a_handoff_even_one_from_a_successor(site, model):
    with_specialist(site, handoffs=["person"])
    model.script(handoff(), handoff("person"), say("On it."))
    first = site.ask(thread="t")
    assert first["stop_reason"] == "human_decision_required"
    replies = [site.ask("Go on.", thread="t") for _ in range(2)]
    assert [(each["planner"], each["parent_id"]) for each in replies] == [
        ("helper", first["id"]),
        ("helper", None),
    ]
    assert model.requests[2].text.count("What is going on?") == 1


@embedded_only
def test_a_brief_passes_the_hooks_on_answers(site, model):
    with_specialist(site)
    site.change(hooks=[hook("deny_secrets", "answer")])
    model.script(handoff("person", objective="The password is swordfish"), say("What?"))
    run = site.ask(thread="t")
    assert run["stop_reason"] == "invalid_answer"
    assert site.ask("Go on.", thread="t")["link"] is None
    assert "swordfish" not in json.dumps(run) + model.requests[1].text


def test_slack_shows_one_progress_message_and_one_answer_for_the_chain(company, slack, model):
    site = company.slack_site(slack)
    with_specialist(site)
    model.script(call("add_note", NOTE), handoff(), call("order_part", PART), say("Bought."))
    question = slack.mention("U01", "Sort out 742")
    progress = reply_with(slack, question.ts, "order_part needs approval")
    assert "specialist has the work" in progress.all_text
    slack.click("U02", eventually(lambda: slack.messages("C02"))[0], "approve")
    answer = reply_with(slack, question.ts, "Bought.")
    assert "add_note" in answer.all_text
    assert "order_part" in answer.all_text
    site.wait_until_idle()
    assert len(slack.messages("C01", question.ts)) == 2
