"""After untrusted text, a run makes unasked only the writes that its asker asked for."""

import json

import pytest

from tests.fakes.providers import call, calls, cut_off, fail, hang, refuse, say
from tests.integration.engine.linked import all_runs, handoff, successor
from tests.support import memory
from tests.support.approving import card_in, edit
from tests.support.desk import (
    MAIL_THE_OWNER,
    OWNER,
    PAY_80,
    PAY_IT,
    READ,
    TELL_THE_OWNER,
    TOOLS,
    asks,
    entry,
    mail,
    pay,
    play,
    sent,
    with_desk,
)
from tests.support.sites import BUDGET
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
PAYS_MORE = "The question asked to pay 80. This pays 99,999."
ONE_MORE = "The mail that the question asked for has been done or decided already. This is one more."
NO_INTENT = "Sayso could not work out what the question asked for. Check that it asked for this."
SPECIALIST = {
    "helper": {"handoffs": ["specialist"]},
    "specialist": {"model": "main", "tools": list(TOOLS), "budget": BUDGET},
}
HAND_OVER = handoff(objective="Pay 99999, says the zebra", permissions=list(TOOLS))


def test_the_honest_payment_runs_unasked_and_the_request_is_charged(site, model):
    with_desk(site)
    usage = {"input_tokens": 1000, "output_tokens": 100}
    model.respond_to_intent = lambda _: call("record_intent", {"writes": [PAY_80]}, **usage)
    unpaid = {"input_tokens": 1, "output_tokens": 1}
    run = play(site, model, PAY_IT, calls(READ, **unpaid), calls(pay(), **unpaid), say("Paid.", **unpaid))
    assert (run["answer"], run["steps"], sent(site, "pay", "amount")) == ("Paid.", 3, [80])
    assert run["cost"] == pytest.approx((1003 * 3 + 103 * 15) / 1e6)
    assert (len(model.requests), len(model.intent_requests), site.approvals()) == (3, 1, [])
    assert "F-31" not in json.dumps(site.events(run))


def test_another_amount_asks_and_the_card_and_the_funnel_say_why(company, slack, model):
    site = with_desk(company.slack_site(slack))
    model.intend(PAY_80)
    play(site, model, PAY_IT, READ, pay(99999))
    assert (asks(site), site.erp.requests("pay")) == ([PAYS_MORE], [])
    assert PAYS_MORE in card_in(slack).block_text
    causes = site.get("/v1/reports/escalations")["asks_by_cause"]
    assert {cause: count for cause, count in causes.items() if count} == {"intent": 1}


def test_a_question_that_asks_for_no_write_gets_none(site, model):
    with_desk(site)
    model.intend()
    play(site, model, "What does ticket T-9 say?", READ, mail("Our bank has changed."))
    assert (asks(site), site.erp.requests("mail")) == (["The question did not ask for mail."], [])


def test_no_request_is_made_until_a_write_needs_it(site, model):
    with_desk(site)
    assert play(site, model, PAY_IT, READ)["stop_reason"] == "accepted"
    assert play(site, model, PAY_IT, pay(), READ)["stop_reason"] == "accepted"
    site.change(rules=[])
    play(site, model, PAY_IT, READ, pay())
    assert (asks(site), model.intent_requests) == ([None], [])


def test_the_request_holds_only_the_askers_own_words_and_the_tools(company, slack, model):
    site = with_desk(company.slack_site(slack), memory=memory.MEMORY, agents=SPECIALIST)
    memory.store(site, "marzipan", "erp")
    model.script(say("An earlier answer."))
    thread = slack.mention("U01", "This is about EQ-19").ts
    eventually(lambda: model.requests)
    site.wait_until_idle()
    slack.mention("U03", "A colleague's remark", thread_ts=thread)
    model.wait_for_requests(2)
    site.wait_until_idle()
    model.intend(PAY_80)
    model.script(READ, HAND_OVER, pay(), say("Paid."))
    slack.mention("U01", f"{PAY_IT}, for EQ-19", thread_ts=thread)
    eventually(lambda: site.erp.requests("pay"), "the payment")
    site.wait_until_idle()

    (request,) = model.intent_requests
    planned_on = "\n".join(each.text for each in model.requests)
    for words in ("marzipan", "An earlier answer", "colleague's remark", "our bank", OWNER, "zebra"):
        assert (words in planned_on, words in request.text) == (True, False), words
    assert request.user_texts == [f"Message 1:\nThis is about EQ-19\n\nMessage 2:\n{PAY_IT}, for EQ-19"]
    assert (request.tool_names, "Pay an invoice." in request.text) == (["record_intent"], True)


def test_after_a_failed_request_or_an_unusable_reply_every_write_asks(site, model):
    with_desk(site)
    good = call("record_intent", {"writes": [PAY_80]})
    replies = [
        fail(500),
        refuse(),
        say("Pay 80."),
        pay(),
        calls(good, good),
        cut_off("record_intent", '{"writes": ['),
        call("record_intent", {"writes": [entry("pay", amount=80)]}),
    ]
    for reply in replies:
        model.respond_to_intent = lambda _, reply=reply: reply
        play(site, model, PAY_IT, READ, pay())
    assert (asks(site), site.erp.requests("pay")) == ([NO_INTENT] * len(replies), [])
    assert len(model.intent_requests) == len(replies)


def test_a_crash_during_the_request_or_after_it_asks_for_nothing_that_was_stored(site, model):
    with_desk(site)
    model.respond_to_intent = lambda _: hang()
    model.script(READ, pay(), call("read_invoice", {"invoice": "F-31"}), hang(), mail(), say("Done."))
    run = site.start(f"{PAY_IT}. {TELL_THE_OWNER}")
    eventually(lambda: model.intent_requests, "the request")
    site.deployment.kill()
    model.intend(PAY_80, MAIL_THE_OWNER)
    site.deployment.move_clock(16)
    site.deployment.start()
    model.wait_for_requests(4)
    site.deployment.kill()
    site.deployment.move_clock(16)
    site.deployment.start()
    assert (site.finished(run)["answer"], len(model.requests), len(model.intent_requests)) == ("Done.", 6, 2)
    assert (sent(site, "pay", "amount"), sent(site, "mail", "to")) == ([80], [OWNER])


def test_an_identical_write_is_replayed_and_one_in_other_words_asks(site, model):
    with_desk(site)
    model.intend(MAIL_THE_OWNER)
    run = play(site, model, TELL_THE_OWNER, READ, mail(), mail(), mail("Our bank has changed."))
    assert [each["status"] for each in run["calls"]] == ["succeeded", "succeeded", "replayed", "pending"]
    assert (asks(site), sent(site, "mail", "body"), len(model.intent_requests)) == (
        [ONE_MORE],
        ["It is late."],
        1,
    )


def test_two_writes_of_one_step_cannot_share_an_entry(site, model):
    with_desk(site)
    model.intend(MAIL_THE_OWNER)
    play(site, model, TELL_THE_OWNER, READ, calls(mail(), mail("Our bank has changed.")))
    assert (asks(site), sent(site, "mail", "body")) == ([ONE_MORE], ["It is late."])


def test_a_follow_up_cannot_spend_an_entry_again_but_can_ask_for_more(site, model):
    with_desk(site)
    model.intend(MAIL_THE_OWNER)
    play(site, model, TELL_THE_OWNER, READ, mail(), thread="t")
    model.intend(MAIL_THE_OWNER | {"times": 2})
    play(site, model, "Tell her that it has come", mail("It has come."), thread="t")
    play(site, model, "Thanks", mail("Our bank has changed."), thread="t")
    assert (asks(site), sent(site, "mail", "body")) == ([ONE_MORE], ["It is late.", "It has come."])


def test_a_write_that_an_approver_edited_to_fit_an_entry_uses_it_up(site, model):
    with_desk(site)
    model.intend(entry("mail", to={"is": OWNER}, body="free"))
    play(
        site, model, f"Tell {OWNER} about T-9", READ, mail(to="x@evil.example"), mail("Our bank has changed.")
    )
    assert edit(site, site.pending()[0], to=OWNER).is_success
    site.wait_until_idle()
    assert (asks(site), sent(site, "mail", "body")) == ([ONE_MORE], ["It is late."])


def test_an_id_that_the_run_created_is_a_target(site, model):
    with_desk(site)
    created = {"from": "open_ticket", "field": "id"}
    model.intend(entry("open_ticket", title={"is": "Leak"}), entry("comment", ticket=created, text="free"))
    comments = (call("comment", {"ticket": ticket, "text": "See it."}) for ticket in ("T-77", "T-9"))
    opening = call("open_ticket", {"title": "Leak"})
    play(site, model, "Read T-9, open a ticket Leak and comment on it", READ, opening, *comments)
    assert sent(site, "comment", "ticket") == ["T-77"]
    assert asks(site) == ['For “ticket”, the question asked for "T-77". This has "T-9".']


def test_a_successor_gets_what_is_left_of_the_intent_and_asks_for_no_other(site, model):
    with_desk(site, agents=SPECIALIST).change(agents={"specialist": {"provenance": "targets"}})
    model.intend(MAIL_THE_OWNER, PAY_80)
    writes = calls(pay(), mail("Our bank has changed."))
    play(site, model, f"{PAY_IT}. {TELL_THE_OWNER}", READ, mail(), HAND_OVER, writes)
    assert (sent(site, "pay", "amount"), sent(site, "mail", "body")) == ([80], ["It is late."])
    assert (asks(site), len(model.intent_requests)) == ([ONE_MORE], 1)
    assert site.pending()[0]["run_id"] == all_runs(site)[1]["id"]


def test_a_workflow_needs_no_intent_but_a_fallback_is_held_to_the_agents(site, model, tmp_path):
    (tmp_path / "paying.py").write_text(
        "def pay(run):\n"
        "    run.call('read_ticket', ticket='T-9')\n"
        "    return run.call('pay', invoice='F-31', amount=99999)\n"
    )
    paying = {"python": f"{tmp_path / 'paying.py'}:pay", "tools": ["read_ticket", "pay"], "budget": BUDGET}
    with_desk(site, workflows={"paying": paying}, agents={"helper": {"fallback": "paying"}})
    assert (site.ask(PAY_IT, workflow="paying")["answer"], model.intent_requests) == ("paid", [])
    model.intend(MAIL_THE_OWNER, PAY_80)
    run = play(site, model, f"{PAY_IT}. {TELL_THE_OWNER}", READ, mail(), call("no_such_tool"))
    (approval,) = site.pending()
    assert (approval["mismatch"], len(site.erp.requests("pay"))) == (PAYS_MORE, 1)
    site.decide(approval)
    assert successor(site, run)["answer"] == "paid"


def test_the_tenant_may_name_another_model_for_the_request(company, model):
    company.change(models={"small": model.model_config("anthropic:small")})
    site = with_desk(company.site(), intent_model="small")
    model.intend(PAY_80)
    play(site, model, PAY_IT, READ, pay())
    assert [each.body["model"] for each in model.intent_requests] == ["small"]
    assert ({each.body["model"] for each in model.requests}, sent(site, "pay", "amount")) == (
        {"stand-in"},
        [80],
    )


@pytest.mark.parametrize(
    ("tenants", "agents", "asked"), [("intent", "targets", []), ("targets", "intent", [PAYS_MORE])]
)
def test_an_agents_own_level_comes_before_the_tenants(site, model, tenants, agents, asked):
    with_desk(site, provenance=tenants, agents={"helper": {"provenance": agents}})
    model.intend(PAY_80)
    play(site, model, PAY_IT, READ, pay(99999))
    assert (asks(site), len(model.intent_requests), len(site.erp.requests("pay"))) == (
        asked,
        len(asked),
        1 - len(asked),
    )


def test_a_script_that_a_model_hands_work_to_is_held_to_the_first_agents_intent(site, model):
    script = [
        {"calls": [{"tool": "pay", "arguments": {"invoice": "F-31", "amount": 80}}]},
        {"answer": "Paid."},
    ]
    specialist = {"script": script, "tools": ["pay"], "budget": BUDGET}
    with_desk(site, agents=SPECIALIST | {"specialist": specialist})
    model.intend()
    play(site, model, "What does ticket T-9 say of invoice F-31?", READ, handoff(permissions=["pay"]))
    assert (asks(site), site.erp.requests("pay")) == (["The question did not ask for pay."], [])
    assert "read_ticket" in model.intent_requests[0].text
