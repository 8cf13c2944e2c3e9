"""Tired approvers, and requesters who flood them."""

import json

import pytest

from sayso.config.model import Fatigue
from sayso_approvals.fatigue.stats import TimedVote, signs_in, stats_of
from tests.fakes.providers import call, calls, say
from tests.support.approving import PURCHASE, bought, card_in, edit, fresh
from tests.support.waiting import eventually

PATIENT = {"helper": {"budget": {"deadline": "2d"}}}
QUICK_TO_FLAG = {"min_sample": 2, "max_streak": 1, "streak_gap": "5m"}


@pytest.fixture
def slack(slack):
    slack.add_user("U09")
    return slack


def purchases(site, model, count):
    model.script(calls(*(call("order_part", PURCHASE | {"part_id": f"P-{n}"}) for n in range(count))))
    site.start()
    return site.pending(count)


def notices(site, slack):
    site.wait_until_idle()
    return [message.all_text for message in slack.messages(slack.direct_channel("U09"))]


def test_the_figures_are_those_worked_out_by_hand():
    seconds = [0, 5, 10, 100, 105, 110, 115, 3600, 3705, 3710]
    approved = [True, False, True, False, True, True, True, True, True, True]
    sample = [TimedVote(seconds[n] * 1000, (n + 1) * 10_000, approved[n]) for n in range(10)]
    assert vars(stats_of(sample, Fatigue(min_sample=5))) == {
        "sample": 10,
        "peak_per_hour": 7,
        "median_seconds": 55,
        "p90_seconds": 90,
        "approval_rate": 0.8,
        "drift": 0.4,
        "longest_streak": 3,
    }
    assert stats_of(sample, Fatigue(min_sample=6)).drift is None


@pytest.mark.parametrize(
    ("sample", "signs"),
    [
        ([TimedVote(n * 60_000, 60_000, n % 2 == 0) for n in range(40)], []),
        ([TimedVote(n * 60_000, 60_000, n % 2 == 0) for n in range(41)], ["load"]),
        ([TimedVote(n * 2000, 60_000, True) for n in range(10)], ["streak"]),
        ([TimedVote(n * 300_000, 2000, True) for n in range(10)], ["haste"]),
        ([TimedVote(n * 300_000, 60_000, n > 5) for n in range(20)], ["drift"]),
        ([TimedVote(n * 300_000, 60_000, n < 14) for n in range(20)], []),
        ([TimedVote(n * 1000, 500, True) for n in range(9)], []),
    ],
)
def test_each_threshold_has_its_own_sign_and_a_small_sample_has_none(sample, signs):
    assert signs_in(sample, Fatigue()) == signs


def test_a_careful_approver_is_not_flagged_and_a_rubber_stamper_is(company, slack, model):
    # Cards take a second each to post, so these approvers are not in Slack.
    people = {"buyer": {"slack": None}, "buyer2": {"roles": ["purchasing"]}}
    site = company.slack_site(slack, people=people, agents=PATIENT, fatigue={})
    site.change(approvers={"default": {"channel": None}})
    waiting = purchases(site, model, 27)
    for number in range(12):
        site.wait_until_idle()
        site.deployment.move_clock(90)
        assert site.decide(waiting.pop(), "approve" if number % 5 else "reject").status_code == 200
    assert notices(site, slack) == []

    assert [site.decide(waiting.pop(), person="buyer2").status_code for _ in range(10)] == [200] * 10
    careful, stamper = site.get("/v1/reports/escalations")["approvers"]
    assert (careful["signs"], careful["sample"], careful["approval_rate"]) == ([], 12, 0.75)
    assert (stamper["signs"], stamper["sample"], stamper["longest_streak"]) == (["streak"], 10, 10)

    approval = waiting.pop()
    for refusal in (site.decide(approval, person="buyer2"), edit(site, approval, "buyer2", quantity=2)):
        assert (refusal.status_code, "`confirmed: true`" in refusal.json()["detail"]) == (409, True)
    assert (fresh(site, approval)["votes"], fresh(site, approval)["digest"]) == ([], approval["digest"])
    assert site.decide(approval, person="buyer2", confirmed=True).json()["status"] == "approved"
    assert site.decide(waiting.pop(), "reject", "buyer2").status_code == 200
    (notice,) = notices(site, slack)
    assert "buyer2" in notice
    assert "In 10 votes over the last 4h: 10 approvals in a row" in notice

    site.deployment.move_clock(5 * 3600)
    assert site.decide(waiting.pop(), person="buyer2").status_code == 200
    site.change(fatigue=QUICK_TO_FLAG)
    assert site.decide(waiting.pop(), person="buyer2").status_code == 200
    assert len(notices(site, slack)) == 2


def test_a_tired_approver_confirms_a_sensitive_call_in_a_modal_or_a_terminal(company, slack, model):
    site = company.slack_site(slack, rules=[], fatigue=QUICK_TO_FLAG)
    notes = (call("add_note", {"order_id": "742", "text": text}) for text in "abc")
    model.script(
        calls(*notes), *(call("order_part", PURCHASE | {"quantity": n}) for n in (7, 8)), say("Done.")
    )
    run = site.start()
    assert [site.decide(each).status_code for each in site.pending(3)] == [200] * 3

    slack.click("U02", card_in(slack, saying="quantity: 7"), "approve")
    (modal,) = slack.views
    assert "Nothing has been approved yet" in str(modal.blocks)
    assert "quantity: 7" in str(modal.blocks)
    assert [each["arguments"]["quantity"] for each in site.approvals(status="pending")] == [7]
    slack.submit("U02", modal, {})

    (last,) = site.pending()
    command = ["approvals", "approve", last["id"], "--digest", last["digest"]]
    command += ["--tenant", site.name, "--person", "buyer"]
    refused = site.deployment.sayso(*command)
    assert (refused.returncode != 0, "--confirmed" in refused.stderr) == (True, True)
    assert site.deployment.sayso(*command, "--confirmed").returncode == 0
    site.finished(run)
    assert sorted(each["quantity"] for each in bought(site)) == [7, 8]


def test_a_requester_cannot_read_in_the_trail_that_their_approver_is_tired(site, model):
    site.change(fatigue=QUICK_TO_FLAG)
    waiting = purchases(site, model, 3)
    assert [site.decide(each).status_code for each in waiting[:2]] == [200, 200]
    site.wait_until_idle()
    trail = f"/v1/runs/{waiting[0]['run_id']}/events"
    before = site.get(trail, "supervisor")
    assert site.decide(waiting[2]).status_code == 409
    assert site.get(trail, "supervisor") == before


def test_without_slack_the_log_and_the_report_tell_of_a_tired_approver(site, model):
    site.change(fatigue=QUICK_TO_FLAG)
    assert {site.decide(each, confirmed=True).status_code for each in purchases(site, model, 4)[:3]} == {200}
    lines = [json.loads(line) for line in site.deployment.log.splitlines() if "may be tired" in line]
    (warning,) = [line for line in lines if line["tenant"] == site.name]
    assert (warning["level"], warning["person"], "streak" in warning["signs"]) == ("warning", "buyer", True)
    assert "streak" in site.get("/v1/reports/escalations")["approvers"][0]["signs"]


def test_an_ask_that_nobody_was_shown_is_no_part_of_a_flood(company, model):
    site = company.site(tools={"order_part": {"precheck": "read_order"}}, fatigue={"flood_asks": 1})
    site.erp.switch("refuse", "read_order")
    model.script(call("order_part", PURCHASE), say("It could not be checked."))
    assert site.ask()["stop_reason"] == "accepted"
    assert site.get("/v1/reports/escalations")["funnel"]["never_shown"] == 1


def test_with_no_fatigue_section_signs_are_shown_and_nobody_is_stopped(site, model):
    assert {site.decide(each).status_code for each in purchases(site, model, 12)[:11]} == {200}
    assert "streak" in site.get("/v1/reports/escalations", "buyer")["approvers"][0]["signs"]


def test_a_requester_who_floods_approvers_waits_and_loses_nothing(company, slack, model):
    site = company.slack_site(slack, fatigue={"flood_asks": 2, "flood_window": "1h"})
    site.start("Order the part for 1")
    site.pending()
    assert site.ask("Why is order 742 still open?")["stop_reason"] == "accepted"
    site.start("Order the part for 2")
    site.pending(2)

    slack.mention("U01", "Order the part for 3")
    eventually(lambda: any("asked approvers a lot" in each.all_text for each in slack.messages("C01")))
    slowed = site.get("/v1/runs")["items"][0]
    assert (slowed["status"], slowed["steps"]) == ("waiting", 0)
    assert site.ask("Why is order 742 still open?", "colleague")["stop_reason"] == "accepted"

    site.wait_until_idle()
    site.deployment.move_clock(3600)  # far past the run's deadline of two minutes
    site.decide(site.pending(3)[-1])
    assert site.finished(slowed)["answer"] == "Ordered as PO-3-P-17."
    assert len(site.events(slowed, "requester_slowed")) == 1


def test_relaxing_the_settings_lets_a_slowed_run_go_on(site):
    site.change(fatigue={"flood_asks": 1, "flood_window": "1h"})
    site.start("Order the part for 1")
    site.pending()
    slowed = site.reaches(site.start("Why is order 742 still open?"), "waiting")
    for _ in range(2):
        site.wait_until_idle()
        site.deployment.move_clock(31)
    site.wait_until_idle()
    assert site.get(f"/v1/runs/{slowed['id']}")["steps"] == 0

    site.change(fatigue={"flood_asks": 5})
    site.deployment.move_clock(31)
    assert site.finished(slowed)["stop_reason"] == "accepted"
    assert len(site.events(slowed, "requester_slowed")) == 1
