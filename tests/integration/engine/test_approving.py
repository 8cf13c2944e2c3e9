"""A call that waits for a person."""

import pytest

from tests.fakes.providers import call, calls, say
from tests.support.approving import PRECHECK, PURCHASE, bought, card_in, edit, fresh, park


def test_an_approved_purchase_runs_once(site):
    run = site.reaches(site.start("Order the part for 742"), "waiting")
    (approval,) = site.get("/v1/approvals", "buyer", status="pending")["items"]
    assert (approval["run_id"], approval["tool"]) == (run["id"], "order_part")
    assert approval["arguments"] == PURCHASE | {"quantity": 1, "amount": 100}
    assert site.erp.requests("order_part") == []

    assert site.decide(approval).json()["status"] == "approved"
    assert site.finished(run)["answer"] == "Ordered as PO-742-P-17."
    assert site.decide(approval).status_code == 409
    assert [request["arguments"] for request in site.erp.requests("order_part")] == [approval["arguments"]]
    assert site.events(run, "approval_decided")[0]["by"] == "buyer"


def test_a_rejected_call_gives_the_model_the_reason_and_repeating_it_stops_the_run(site, model):
    model.script(call("order_part", PURCHASE), call("order_part", PURCHASE | {"quantity": 1.0}))
    run = site.start()
    site.decide(site.pending()[0], "reject", reason="We have three in stock.")
    assert site.finished(run)["stop_reason"] == "approval_denied"
    assert "three in stock" in model.requests[1].tool_results[0]
    assert len(site.approvals()) == 1
    assert site.erp.requests() == []


def test_a_workflow_that_is_rejected_stops(site):
    run = site.start("Order the part for 742")
    site.decide(site.pending()[0], "reject")
    assert site.finished(run)["stop_reason"] == "approval_denied"


@pytest.mark.parametrize("person", ["supervisor", "operator", "colleague"])
def test_only_a_member_of_the_group_decides_and_other_tries_are_audited(site, person):
    run = site.start("Order the part for 742")
    assert site.decide(site.pending()[0], person=person).status_code == 403
    assert site.events(run, "decision_refused")[0]["by"] == person
    assert site.run(run)["status"] == "waiting"


def test_nobody_approves_their_own_request_unless_the_group_allows_it(company):
    site = company.site(people={"supervisor": {"roles": ["purchasing"]}})
    site.start("Order the part for 742")
    (approval,) = site.pending()
    assert site.decide(approval, person="supervisor").status_code == 403
    site.change(approvers={"default": {"allow_requester": True}})
    assert site.decide(approval, person="supervisor").status_code == 200


def test_a_wrong_digest_or_verdict_approves_nothing(site):
    site.start("Order the part for 742")
    (approval,) = site.pending()
    assert site.decide(approval, digest="0" * 64).status_code == 409
    assert [site.decide(approval, verdict).status_code for verdict in (None, "", "yes", True)] == [422] * 4
    assert site.pending() == [approval]


def test_only_those_involved_can_read_an_approval(site):
    site.start("Order the part for 742")
    (approval,) = site.pending()
    for person, may in {"supervisor": True, "buyer": True, "operator": True, "colleague": False}.items():
        assert len(site.get("/v1/approvals", person)["items"]) == may
        assert site.request("GET", f"/v1/approvals/{approval['id']}", person).status_code == (
            200 if may else 404
        )


def test_sixty_hours_of_waiting_use_no_worker_and_none_of_the_deadline(company):
    site = company.site(approvers={"default": {"expire_after": "3d"}})
    run = site.reaches(site.start("Order the part for 742"), "waiting")
    site.wait_until_idle()
    site.deployment.move_clock(60 * 3600)
    site.decide(site.pending()[0])
    assert site.finished(run)["stop_reason"] == "accepted"


def test_an_approval_that_nobody_answers_expires(site, model):
    model.script(call("order_part", PURCHASE), say("Never asked."))
    run = site.start()
    (approval,) = site.pending()
    site.deployment.move_clock(24 * 3600 + 1)
    assert site.finished(run)["stop_reason"] == "approval_expired"
    late = site.decide(approval)
    assert late.status_code == 409
    assert "Expired" in late.json()["detail"]


def test_cancelling_a_parked_run_withdraws_its_approval(site):
    run = site.start("Order the part for 742")
    (approval,) = site.pending()
    site.post(f"/v1/runs/{run['id']}/cancel", "supervisor")
    assert [each["status"] for each in site.approvals()] == ["withdrawn"]
    assert site.decide(approval).status_code == 409
    assert site.erp.requests("order_part") == []


@pytest.mark.parametrize(
    "change",
    [
        {"rules": [{"name": "freeze", "decision": "deny", "effect": "purchase"}]},
        {"tools": {"order_part": {"roles": ["purchasing"]}}},
        {"tools": {"order_part": {"approvers": "bosses"}}, "approvers": {"bosses": {"role": "ops"}}},
    ],
    ids=["denied", "role", "another group"],
)
def test_the_worker_checks_todays_policy_before_it_acts_on_an_approval(site, model, change):
    model.script(call("order_part", PURCHASE), say("It was not allowed after all."))
    run = site.start()
    (approval,) = site.pending()
    site.change(**change)
    site.decide(approval)
    assert site.finished(run)["calls"][0]["status"] == "denied"
    assert site.erp.requests() == []


def test_a_parked_run_outlives_a_restart_of_every_process_with_one_card(company, slack, model):
    site = company.slack_site(slack, tools=PRECHECK)
    run, _ = park(site, model)
    card = card_in(slack)
    site.wait_until_idle()
    site.deployment.restart()
    slack.click("U02", card, "approve")
    assert site.finished(run)["stop_reason"] == "accepted"
    card_in(slack, saying="Approved by buyer. It was carried out.")
    assert len(bought(site)) == len(slack.messages("C02")) == 1


def test_three_calls_of_one_step_are_decided_in_any_order_and_each_gets_one_result(site, model):
    model.script(calls(*(call("order_part", PURCHASE | {"part_id": part}) for part in "ABC")), say("Done."))
    run = site.start()
    waiting = {each["arguments"]["part_id"]: each for each in site.pending(3)}
    site.decide(waiting["C"])
    site.decide(waiting["A"], "reject")
    assert len(model.requests) == 1
    edit(site, waiting["B"], quantity=2)
    assert [each["status"] for each in site.finished(run)["calls"]] == ["rejected", "succeeded", "succeeded"]
    assert sorted((each["part_id"], each["quantity"]) for each in bought(site)) == [("B", 2), ("C", 1)]
    results = zip(["rejected", "PO-742-B", "PO-742-C"], model.requests[1].tool_results, strict=True)
    assert all(words in result for words, result in results)


@pytest.mark.parametrize("ending", ["approval_expired", "cancelled"])
def test_a_strict_provider_takes_the_threads_next_question_after_a_call_was_left_open(site, model, ending):
    model.script(call("order_part", PURCHASE), say("It was never bought."))
    run = site.reaches(site.start(thread="pump"), "waiting")
    if ending == "cancelled":
        site.post(f"/v1/runs/{run['id']}/cancel", "supervisor")
    else:
        site.wait_until_idle()
        site.deployment.move_clock(24 * 3600)
    assert site.finished(run)["stop_reason"] == ending
    assert site.ask("And now?", thread="pump")["answer"] == "It was never bought."


def test_an_approval_is_read_and_edited_from_a_terminal(company, model):
    site = company.site(tools=PRECHECK)
    run, approval = park(site, model, quantity=10)

    def approvals(command, *options):
        return site.deployment.sayso("approvals", command, approval["id"], "--person", "buyer", *options)

    assert "--set quantity" in approvals("edit", "--set", "quantity=two").stderr
    assert "is approved" in approvals("edit", "--set", "quantity=2", "--digest", approval["digest"]).stdout
    site.finished(run)
    shown = approvals("show").stdout
    for words in ("quantity: 2 · edited", 'status: "open"', "Approved by buyer. It was carried out."):
        assert words in shown
    assert fresh(site, approval)["votes"][0]["door"] == "cli"
