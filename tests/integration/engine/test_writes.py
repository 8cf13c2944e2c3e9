"""A write that may have happened is never blindly repeated."""

import signal

import pytest

from tests.fakes.providers import call, say
from tests.support.deployment import freeze
from tests.support.sites import merged
from tests.support.waiting import eventually

PURCHASE = {"order_id": "742", "part_id": "P-17"}
PAST_THE_LEASE = 16
KEYED = {"key": ["order_id", "part_id"], "key_ttl": "7d"}
ALLOW_ALL = [{"name": "all", "decision": "allow"}]


@pytest.fixture
def shop(company):
    """A site whose purchases need no approval, with the given safeguards on `order_part`."""

    def make(safeguards=None, **changes):
        tools = {"order_part": safeguards or {}, "find_purchase": {"source": "erp", "effect": "read"}}
        return company.site(**merged({"tools": tools, "rules": ALLOW_ALL}, changes))

    return make


def buy_then_report(request):
    return say(request.tool_results[-1]) if request.tool_results else call("order_part", PURCHASE)


def purchases(site):
    return site.erp.requests("order_part")


def test_after_a_kill_the_lookup_settles_the_write_even_if_the_model_asks_again(shop, model):
    site = shop({"lookup": "find_purchase"})
    site.erp.switch("hold", "order_part")
    model.script(call("order_part", PURCHASE), call("order_part", PURCHASE), say("Bought."))
    run = site.start()
    site.erp.wait_until("held", "order_part")
    site.deployment.restart("tools")
    site.deployment.move_clock(PAST_THE_LEASE)
    run = site.finished(run)
    assert [made["status"] for made in run["calls"]] == ["succeeded", "replayed"]
    assert '"found": true' in model.requests[1].tool_results[0]
    assert site.events(run, "tool_observation")[0]["settled_by"] == "find_purchase"
    assert [request["tool"] for request in site.erp.requests()] == ["order_part", "find_purchase"]
    assert len({request["key"] for request in site.erp.requests()}) == 1


def test_with_no_lookup_the_asker_is_told_and_an_operator_decides(company, slack, model):
    site = company.slack_site(slack, rules=ALLOW_ALL)
    site.erp.switch("drop", "order_part")
    model.script(call("order_part", PURCHASE), call("order_part", PURCHASE), say("Bought."))
    question = slack.mention("U01", "Buy it")
    eventually(
        lambda: any("operator has to check" in each.all_text for each in slack.messages("C01", question.ts))
    )
    (unknown,) = site.unknown_calls()
    assert "ConnectionResetError" in unknown["doubt"]
    site.deployment.move_clock(3600)
    site.erp.restore()
    path = f"/v1/calls/{unknown['id']}/resolve"
    assert site.request("POST", path, "supervisor", json={"happened": False}).status_code == 403
    assert site.request("POST", path, "operator", json={"happened": "no"}).status_code == 422
    site.post(path, happened=False)
    run = site.finished({"id": unknown["run_id"]})
    assert [made["status"] for made in run["calls"]] == ["failed", "succeeded"]
    assert site.request("POST", path, "operator", json={"happened": True}).status_code == 409
    assert len(purchases(site)) == 1


def test_a_write_that_outlasts_its_time_out_is_not_resent_and_its_late_result_is_recorded(shop, model):
    site = shop({"timeout": "200ms", "lookup": "find_purchase", "settle_after": "1s"})
    site.erp.switch("stall", "order_part")
    model.respond = buy_then_report
    run = site.start()
    eventually(lambda: site.events(run, "lookup"))
    site.deployment.move_clock(600)
    eventually(lambda: len(site.events(run, "lookup")) >= 2)
    site.erp.restore()
    assert "PO-742-P-17" in site.finished(run)["answer"]
    assert len(purchases(site)) == len(site.events(run, "write_started")) == 1


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_a_worker_that_freezes_just_before_sending_is_not_overtaken(shop, model):
    site = shop({"lookup": "find_purchase", "settle_after": "1s", "timeout": "1h"})
    deployment = site.deployment
    site.erp.switch("stall", "order_part")
    model.respond = buy_then_report
    run = site.start()
    site.erp.wait_until("stalled", "order_part")
    frozen = deployment.processes.pop("tools")
    freeze(frozen)
    try:
        site.erp.restore()
        deployment.start("tools")
        deployment.move_clock(PAST_THE_LEASE)
        eventually(lambda: site.events(run, "lookup"))
        deployment.move_clock(600)
        eventually(lambda: len(site.events(run, "lookup")) >= 2)
        assert purchases(site) == []
        frozen.send_signal(signal.SIGCONT)
        assert "PO-742-P-17" in site.finished(run)["answer"]
    finally:
        frozen.kill()
        frozen.wait()
    assert len(purchases(site)) == 1


def test_finding_nothing_permits_a_resend_only_after_the_attempt_ended_and_settled(shop, model):
    site = shop({"lookup": "find_purchase", "settle_after": "10m"})
    site.erp.switch("drop", "order_part")
    model.respond = buy_then_report
    run = site.start()
    eventually(lambda: site.events(run, "lookup"))
    site.erp.restore()
    site.deployment.move_clock(300)
    site.wait_until_idle()
    assert purchases(site) == []
    site.deployment.move_clock(301)
    assert site.finished(run)["calls"][0]["status"] == "succeeded"
    assert len(purchases(site)) == 1


@pytest.mark.parametrize("hindrance", ["no settle_after", "lookup fails", "run stopped"])
def test_nothing_is_resent_on_weaker_grounds(shop, model, hindrance):
    site = shop({"lookup": "find_purchase", "settle_after": None if hindrance == "no settle_after" else "1m"})
    site.erp.switch("drop", "order_part")
    if hindrance == "lookup fails":
        site.erp.switch("refuse", "find_purchase")
    model.respond = buy_then_report
    run = site.start()
    eventually(lambda: site.events(run, "lookup"))
    if hindrance == "run stopped":
        site.post(f"/v1/runs/{run['id']}/cancel")
    site.erp.restore("drop")
    site.deployment.move_clock(3600)
    site.wait_until_idle()
    assert site.run(run)["calls"][0]["status"] == ("failed" if hindrance == "run stopped" else "unknown")
    assert purchases(site) == []


def test_an_idempotent_tool_is_resent_under_its_key_and_a_new_proposal_is_replayed(shop, model):
    site = shop({"idempotent": True})
    site.erp.switch("crash", "order_part")
    model.script(call("order_part", PURCHASE), call("order_part", PURCHASE), say("Bought."))
    run = site.start()
    eventually(lambda: site.events(run, "outcome_unknown"))
    site.erp.restore()
    assert [made["status"] for made in site.finished(run)["calls"]] == ["succeeded", "replayed"]
    attempts = [request["key"] for request in purchases(site)]
    assert len(attempts) > len(set(attempts)) == 1


def test_a_refused_resend_does_not_prove_that_the_first_attempt_failed(shop, model):
    site = shop({"idempotent": True})
    site.erp.switch("hold", "order_part")
    site.erp.switch("crash", "order_part")
    model.respond = buy_then_report
    run = site.start()
    site.erp.wait_until("held", "order_part")
    site.erp.switch("refuse", "order_part")
    site.erp.restore("hold")
    eventually(lambda: len(site.events(run, "outcome_unknown")) == 3)
    site.wait_until_idle()
    assert site.unknown_calls()[0]["attempts"] == 3


def test_two_supervisors_ordering_at_once_cause_one_card_and_one_purchase(company, model):
    site = company.site(tools={"order_part": KEYED})
    model.respond = buy_then_report
    runs = [site.start(person=person) for person in ("supervisor", "colleague") * 4]
    for run in runs:
        site.reaches(run, "waiting")
    (approval,) = site.approvals()
    site.decide(approval)
    assert all("PO-742-P-17" in site.finished(run)["answer"] for run in runs)
    assert len(purchases(site)) == 1


def test_the_same_business_key_with_other_arguments_is_a_conflict_until_it_lapses(shop, model):
    site = shop(KEYED)

    def order(**changes):
        model.script(call("order_part", PURCHASE | changes), say("Done."))
        return site.ask(person="colleague")["calls"][0]["status"]

    assert [order(), order(), order(quantity=5), order(part_id=" p-17")] == [
        "succeeded",
        "replayed",
        *["failed"] * 2,
    ]
    assert "Conflict" in model.requests[-1].tool_results[0]
    assert order(part_id="P-18") == "succeeded"
    site.deployment.move_clock(7 * 86400 + 1)
    assert order() == "succeeded"
    assert len({request["key"] for request in purchases(site)}) == 3


def test_a_business_key_is_freed_when_its_holder_is_rejected(company, model):
    site = company.site(tools={"order_part": KEYED})
    model.respond = buy_then_report
    site.reaches(site.start(), "waiting")
    follower = site.reaches(site.start(person="colleague"), "waiting")
    site.decide(site.pending()[0], "reject")
    assert "ended as rejected" in site.finished(follower)["answer"]
    site.reaches(site.start(person="colleague"), "waiting")
    assert [each["status"] for each in site.approvals()] == ["rejected", "pending"]


def test_a_write_that_definitely_failed_may_be_tried_again(shop, model):
    site = shop(KEYED)
    site.erp.switch("refuse", "order_part")

    def respond(request):
        if request.tool_results:
            site.erp.restore()
        return say("Bought.") if len(request.tool_results) == 2 else call("order_part", PURCHASE)

    model.respond = respond
    assert [made["status"] for made in site.ask()["calls"]] == ["failed", "succeeded"]
    assert "stocktaking" in model.requests[1].tool_results[0]


def test_while_a_write_is_unknown_others_to_that_tool_from_the_thread_ask(shop, model):
    site = shop()
    site.erp.switch("crash", "order_part")
    model.respond = buy_then_report
    site.start(thread="pumps")
    site.unknown_calls()
    site.erp.restore()
    site.start(thread="pumps")
    assert "unknown outcome" in site.pending()[0]["reason"]
    assert site.ask(thread="lifts")["calls"][0]["status"] == "succeeded"


def test_a_late_success_overturns_an_operators_ruling(shop, model):
    site = shop(KEYED | {"timeout": "200ms"})
    site.erp.switch("stall", "order_part")
    model.respond = buy_then_report
    run = site.start()
    site.post(f"/v1/calls/{site.unknown_calls()[0]['id']}/resolve", happened=False)
    site.finished(run)
    site.erp.restore()
    eventually(lambda: site.run(run)["calls"][0]["status"] == "succeeded")
    again = site.ask()
    assert (again["calls"][0]["status"], len(purchases(site))) == ("replayed", 1)
    assert "PO-742-P-17" in again["answer"]


@pytest.mark.parametrize("state", ["pending", "rejected", "forged"])
def test_a_call_without_leave_that_is_put_on_the_tool_queue_by_hand_is_refused(site, state):
    run = site.start("Order the part for 742")
    (approval,) = site.pending()
    values = {"tenant": site.name, "call": approval["call_id"]}
    if state == "rejected":
        site.decide(approval, "reject")
        site.finished(run)
    elif state == "forged":
        site.deployment.sql(
            "UPDATE calls SET status = 'queued', verdict = 'allow' WHERE id = :call", **values
        )
        site.deployment.sql(
            "UPDATE runs SET working_calls = 1, waiting_calls = 0 WHERE tenant = :tenant", **values
        )
    site.deployment.sql(
        "INSERT INTO work (tenant, task, subject, queue, priority, due_at, again, losses, retries) "
        "VALUES (:tenant, 'sayso.call', :call, 'tools', 0, 0, FALSE, 0, 0)",
        **values,
    )
    site.wait_until_idle()
    assert site.run(run)["calls"][-1]["status"] == {"forged": "denied"}.get(state, state)
    assert purchases(site) == []


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_no_write_is_sent_past_the_deadline_even_with_no_step_worker(shop, model):
    site = shop()
    site.ask("Why is order 742 still open?")
    model.script(say("Warm."))
    site.ask()
    steps, tools = (site.deployment.process(name) for name in ("steps", "tools"))
    model.respond = buy_then_report
    site.wait_until_idle()
    freeze(tools)
    try:
        run = site.start()
        eventually(lambda: site.run(run)["calls"])
        freeze(steps)
        site.deployment.move_clock(3600)
        tools.send_signal(signal.SIGCONT)
        eventually(lambda: site.run(run)["calls"][0]["status"] == "cancelled")
    finally:
        steps.send_signal(signal.SIGCONT)
        tools.send_signal(signal.SIGCONT)
    assert site.finished(run)["stop_reason"] == "deadline_exceeded"
    assert purchases(site) == []


@pytest.mark.parametrize("retried_by", ["the same run", "another run"])
def test_a_second_try_is_never_sent_once_the_first_turns_out_to_have_happened(company, model, retried_by):
    site = company.site(tools={"order_part": KEYED | {"timeout": "200ms"}})
    site.erp.switch("stall", "order_part")
    model.script(call("order_part", PURCHASE))
    if retried_by == "another run":
        model.respond = buy_then_report
    first = second = site.start()
    site.decide(site.pending()[0])
    site.post(f"/v1/calls/{site.unknown_calls()[0]['id']}/resolve", happened=False)
    if retried_by == "another run":
        site.finished(first)
        second = site.start()
    (again,) = site.pending()
    site.erp.restore()
    eventually(lambda: site.run(first)["calls"][0]["status"] == "succeeded")
    site.wait_until_idle()
    site.decide(again)
    ending = {"the same run": "cancelled", "another run": "replayed"}[retried_by]
    assert site.finished(second)["calls"][-1]["status"] == ending
    assert len(purchases(site)) == 1


def test_a_lookup_result_that_lacks_its_field_proves_nothing(shop, model):
    site = shop({"lookup": {"tool": "find_purchase", "fields": ["misspelt"]}, "settle_after": "1m"})
    site.erp.switch("crash", "order_part")
    model.respond = buy_then_report
    run = site.start()
    eventually(lambda: site.events(run, "lookup"))
    site.deployment.move_clock(600)
    site.wait_until_idle()
    assert (site.run(run)["calls"][0]["status"], len(purchases(site))) == ("unknown", 1)


def test_an_idempotent_write_is_never_ruled_out_by_its_lookup_and_keeps_its_key(shop, model):
    site = shop({"idempotent": True, "lookup": "find_purchase", "settle_after": "1s"})
    site.erp.switch("drop", "order_part")
    model.script(call("order_part", PURCHASE), call("order_part", PURCHASE), say("Bought."))
    run = site.start()
    eventually(lambda: site.events(run, "lookup"))
    site.deployment.move_clock(600)
    site.wait_until_idle()
    (unknown,) = site.unknown_calls()
    site.erp.restore()
    site.post(f"/v1/calls/{unknown['id']}/resolve", happened=False)
    site.finished(run)
    assert [request["key"] for request in purchases(site)] == [unknown["idempotency_key"]]


def test_a_resend_waits_for_a_source_that_is_down(shop, model):
    site = shop({"idempotent": True})
    site.erp.switch("hold", "order_part")
    site.erp.switch("crash", "order_part")
    model.respond = buy_then_report
    run = site.start()
    site.erp.wait_until("held", "order_part")
    site.change(sources={"erp": {"settings": {"down": "${NOT_SET_ANYWHERE}"}}})
    site.erp.restore("hold")
    site.unknown_calls()
    site.wait_until_idle()
    site.erp.restore()
    site.change(sources={"erp": {"settings": {"down": None}}})
    site.deployment.move_clock(60)
    assert site.finished(run)["calls"][0]["status"] == "succeeded"


def test_a_paused_lookup_is_not_called(shop, model):
    site = shop({"lookup": "find_purchase"})
    site.post("/v1/pause", tool="find_purchase")
    site.erp.switch("crash", "order_part")
    model.respond = buy_then_report
    run = site.start()
    assert eventually(lambda: site.events(run, "lookup"))[0]["answered"] is False
    assert site.erp.requests("find_purchase") == []


def test_a_run_that_stops_early_still_tells_of_a_replayed_purchase(shop, model):
    site = shop(KEYED)
    for _ in range(2):
        model.script(call("order_part", PURCHASE), call("no_such_tool"))
        assert "PO-742-P-17" in site.ask()["answer"]
