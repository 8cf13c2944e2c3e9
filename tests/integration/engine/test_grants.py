"""Grants: who can give one, what it covers, and what ends it."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sayso_orchestrator.cli.commands import app
from tests.fakes.providers import call, calls, say
from tests.integration.console.support import Visitor, words_of
from tests.support import desk
from tests.support.approving import MORE_PEOPLE, PRECHECK, PURCHASE, bought, card_in, edit, fresh, park
from tests.support.desk import play
from tests.support.sites import BUDGET, merged
from tests.support.waiting import eventually

HOOKS = Path(__file__).with_name("question_hooks.py")
HOUR = {"for": "1h", "times": 5}
GRANTING = {
    "people": MORE_PEOPLE,
    "approvers": {"default": {"max_grant": "8h"}},
    "tools": {"order_part": {"may_vary": ["order_id"], "may_lower": ["quantity"]}},
}
embedded = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def ask_rule(name, **when):
    return {"name": name, "decision": "ask", "tool": "order_part", "when": when}


def buy(**changes):
    return call("order_part", PURCHASE | {"quantity": 4} | changes)


def granted(company, model, terms=HOUR, **changes):
    """A tenant whose buyer has approved four of a part, and has allowed the like."""
    site = company.site(**merged(GRANTING, changes))
    run, approval = park(site, model, quantity=4)
    answer = site.decide(approval, grant=terms)
    assert answer.json()["grant"], answer.text
    site.finished(run)
    return site


def in_force(site, person="operator"):
    return site.get("/v1/grants", person)["items"]


def statuses(site, model, *proposed, **options):
    """What becomes of one step's calls. The run is then cancelled, so that none is left waiting."""
    model.script(calls(*proposed), say("Done."))
    run = site.start(**options)
    site.wait_until_idle()
    found = [each["status"] for each in site.run(run)["calls"]]
    site.request("POST", f"/v1/runs/{run['id']}/cancel", "operator")
    return found


@embedded
def test_a_grant_covers_like_calls_of_one_person_and_agent_and_is_on_record(company, model):
    other = {"model": "main", "tools": ["order_part"], "budget": BUDGET}
    site = granted(company, model)
    (grant,) = in_force(site, "buyer2")
    assert (grant["person"], grant["granted_by"], grant["used"]) == ("supervisor", ["buyer"], 0)
    assert (len(in_force(site, "supervisor")), in_force(site, "colleague")) == (1, [])
    assert site.request("DELETE", f"/v1/grants/{grant['id']}", "colleague").status_code == 404

    run = play(site, model, "Again", buy(order_id="743", quantity=2))
    (entry,) = run["report"]["writes"]
    assert (entry["outcome"], entry["grant_id"]) == ("done", grant["id"])
    assert "Allowed by a grant from buyer" in run["report"]["text"]
    assert "A grant from buyer allowed it" in Visitor(site, "operator").read(f"/runs/{run['id']}")
    assert [event["use"] for event in site.events(run, "grant_used")] == [1]
    report = site.get("/v1/reports/escalations")
    funnel = report["funnel"]
    assert [funnel[name] for name in ("proposed", "allowed", "granted", "escalated")] == [2, 1, 1, 1]
    assert [approver["votes"] for approver in report["approvers"]] == [1]

    unlike = buy(quantity=5), buy(quantity=-1), buy(part_id="P-18"), buy(amount=99)
    assert statuses(site, model, *unlike) == ["pending"] * 4
    assert statuses(site, model, buy(), person="colleague") == ["pending"]
    # A step that is stopped spends nothing.
    assert statuses(site, model, buy(), call("close_order", {"order_id": "1"})) == ["cancelled", "denied"]
    site.change(agents={"other": other})
    assert statuses(site, model, buy(), agent="other") == ["pending"]
    assert in_force(site)[0]["used"] == 1


def test_the_count_is_exact_within_a_step_and_between_runs(company, model):
    site = granted(company, model)
    two = calls(buy(quantity=1), buy(quantity=2))
    model.respond = lambda request: say("Done.") if request.tool_results else two
    site.post("/v1/pause")
    for _ in range(6):
        site.start()
    site.post("/v1/resume")
    site.pending(7)
    site.wait_until_idle()
    assert (len(bought(site)), len(site.approvals(status="pending")), in_force(site)) == (1 + 5, 7, [])


@embedded
def test_terms_that_cannot_be_granted_cast_no_vote(company, model):
    site = company.site(**GRANTING)
    _, approval = park(site, model)
    bad = {"for": "9h"}, {"for": "0s"}, {"for": 60}, {"times": 0}, {"times": True}, {"times": 1001}
    for changes in bad:
        assert site.decide(approval, grant=HOUR | changes).status_code == 422, changes
    assert site.decide(approval, "reject", grant=HOUR).status_code == 422
    site.change(approvers={"default": {"max_grant": None}})
    assert "needs a max_grant" in site.decide(approval, grant=HOUR).text
    assert fresh(site, approval)["votes"] == []


@embedded
def test_a_grant_takes_every_vote_that_its_call_took(company, model):
    board = {"role": "board", "max_grant": "2h"}
    changes = {"approvers": {"board": board}, "tools": {"order_part": {"approvers": ["default", "board"]}}}
    site = company.site(**merged(GRANTING, changes))
    for first, second in [({}, {"grant": HOUR}), ({"grant": HOUR}, {})]:
        run, approval = park(site, model)
        assert site.decide(approval, **first).is_success
        decided = site.decide(approval, person="director", **second).json()
        assert (decided["status"], decided["grant"]) == ("approved", None)
        site.finished(run)

    run, approval = park(site, model)
    assert site.decide(approval, grant=HOUR).is_success
    edited = edit(site, approval, quantity=2).json()
    assert site.decide(edited, person="director", grant=HOUR).json()["status"] == "approved"
    site.finished(run)
    assert in_force(site) == []

    run, approval = park(site, model)
    assert site.decide(approval, grant={"for": "3h", "times": 2}).status_code == 422
    assert site.decide(approval, grant={"for": "2h", "times": 2}).is_success
    assert site.decide(approval, person="director", grant={"for": "10m", "times": 9}).is_success
    (given,) = site.events(site.finished(run), "grant_given")
    assert [given[name] for name in ("by", "length", "times")] == ["buyer, director", "10m", 2]
    assert statuses(site, model, buy(quantity=1)) == ["succeeded"]


@embedded
def test_other_rules_hooks_and_totals_still_apply(company, model):
    total = {"sum": "quantity", "by": "tenant", "window": "1d"}
    rules = [
        ask_rule("several", arg="quantity", gt=1),
        ask_rule("plant-9", arg="order_id", eq="9"),
        ask_rule("plant-8", arg="order_id", eq="8") | {"decision": "deny"},
        ask_rule("daily", total=total, gt=9),
    ]
    site = granted(company, model, rules=rules)
    others = buy(order_id="9"), buy(order_id="8"), buy(quantity=1)
    assert statuses(site, model, *others) == ["pending", "denied", "pending"]
    site.change(hooks=[{"name": "wary", "on": "call", "python": f"{HOOKS}:ask_about_urgency"}])
    assert statuses(site, model, buy(), text="This is urgent for helper") == ["pending"]
    site.change(hooks=None)
    assert statuses(site, model, buy(), buy(order_id="1")) == ["succeeded", "pending"]
    _, over_the_total = park(site, model, quantity=4)
    assert "running total" in site.decide(over_the_total, grant=HOUR).text


@embedded
def test_intent_and_a_possible_repeat_still_apply(company, model):
    site = desk.with_desk(company.site(**GRANTING), rules=[], tools={"pay": {"may_lower": ["amount"]}})
    run = play(site, model, desk.PAY_IT, desk.pay())
    assert site.decide(site.pending()[0], grant=HOUR).is_success
    site.finished(run)
    model.intend(desk.PAY_80)
    assert play(site, model, desk.PAY_IT, desk.READ, desk.pay())["status"] == "finished"
    assert play(site, model, desk.PAY_IT, desk.READ, desk.pay(70))["status"] == "waiting"
    assert desk.sent(site, "pay", "amount") == [80, 80]

    site = granted(company, model)
    site.erp.switch("crash", "order_part")
    model.script(buy())
    site.reaches(site.start(thread="t"), "waiting")
    site.erp.restore()
    site.request("POST", f"/v1/runs/{site.unknown_calls()[0]['run_id']}/cancel", "operator")
    assert statuses(site, model, buy(quantity=1), thread="t") == ["pending"]


@embedded
def test_a_precheck_has_to_show_what_the_granters_saw(company, model):
    site = granted(company, model, tools=PRECHECK)
    assert statuses(site, model, buy(quantity=1)) == ["succeeded"]
    site.erp.store("order", {"status": "closed"})
    assert statuses(site, model, buy(quantity=1)) == ["pending"]
    funnel = site.get("/v1/reports/escalations")["funnel"]
    assert [funnel[name] for name in ("proposed", "allowed", "granted", "never_shown")] == [3, 1, 1, 0]
    assert in_force(site)[0]["used"] == 1


@embedded
def test_a_change_of_policy_time_and_erasure_each_end_a_grant(company, model):
    site = granted(company, model, rules=[ask_rule("several", arg="quantity", gt=1)])
    before = site.config
    for change in [
        {"rules": [ask_rule("several", arg="quantity", gt=2)]},
        {"approvers": {"default": {"max_grant": "30m"}}},
        {"approvers": {"default": {"max_grant": None}}},
        {"approvers": {"default": {"quorum": 2}}},
        {"people": {"buyer": {"roles": ["maintenance"]}}},
    ]:
        site.config = before
        site.change(**change)
        assert (in_force(site), statuses(site, model, buy())) == ([], ["pending"]), change
    site.config = before
    site.change(tools={"order_part": {"may_vary": ["part_id"]}})
    assert statuses(site, model, buy(part_id="P-1"), buy(order_id="1")) == ["pending"] * 2
    assert len(in_force(site)) == 1

    erased = granted(company, model, terms={"for": "8h", "times": 1}, retention="1h")
    site.deployment.move_clock(3601)
    eventually(lambda: not in_force(erased), "retention")
    for each in (site, erased):
        assert (in_force(each), statuses(each, model, buy())) == ([], ["pending"])


@embedded
def test_revoking_stops_a_call_that_has_not_been_sent(company, model):
    site = granted(company, model)
    (grant,) = in_force(site)
    site.post("/v1/pause", tool="order_part")
    run = play(site, model, "Again", buy())
    assert site.request("DELETE", f"/v1/grants/{grant['id']}", "buyer2").json()["revoked_by"] == "buyer2"
    assert site.request("DELETE", f"/v1/grants/{grant['id']}", "buyer").status_code == 409
    site.post("/v1/resume", tool="order_part")
    assert ([each["status"] for each in site.finished(run)["calls"]], len(bought(site))) == (["denied"], 1)


@embedded
def test_a_grant_is_given_listed_and_revoked_in_slack(company, slack, model):
    slack.add_user("U04")
    site = company.slack_site(slack, language="pt-BR", **GRANTING)
    park(site, model)
    slack.click("U02", card_in(slack), "grant")
    assert "Pode ser menor: quantity." in slack.views[0].all_text
    assert slack.submit("U02", slack.views[0], {"grant_for": "4h", "grant_times": "2"}).body == ""
    card = card_in(slack, saying="buyer permitiu semelhantes para supervisor")
    slack.click("U03", card, "revoke_grant")
    assert [grant["times"] for grant in in_force(site)] == [2]
    slack.event({"type": "app_home_opened", "user": "U04", "channel": "D04", "tab": "home"})
    home = eventually(lambda: slack.homes.get("U04"))
    assert "Usada 0 de 2" in home.all_text
    slack.click("U04", home, "revoke_grant")
    assert card_in(slack, saying="buyer2 revogou a permissão").action_ids == ["incident"]
    eventually(lambda: "Usada" not in slack.homes["U04"].all_text, "a new Home tab")


@embedded
def test_a_grant_is_given_listed_and_revoked_in_the_console_and_the_terminal(company, model):
    site = company.site(**GRANTING)
    buyer, (run, approval) = Visitor(site, "buyer"), park(site, model)
    form = {"digest": approval["digest"], "grant": "yes", "grant_for": "15m", "grant_times": "3"}
    path = f"/approvals/{approval['id']}"
    assert "Approve with this grant" in buyer.read(path)
    assert "whole number" in words_of(buyer.post(f"{path}/approve", **form | {"grant_times": "x"}))
    assert buyer.post(f"{path}/approve", **form).status_code == 303
    site.finished(run)
    assert "0 of 3" in buyer.read("/grants")
    revoke = f"/grants/{in_force(site)[0]['id']}/revoke"
    assert [visitor.post(revoke).status_code for visitor in (Visitor(site, "colleague"), buyer)] == [404, 303]

    def sayso(*arguments):
        command = [*arguments, "--tenant", site.name, "--person", "buyer"]
        return CliRunner().invoke(app, command, env=site.deployment.env, catch_exceptions=False).stdout

    _, approval = park(site, model)
    terms = "--grant-for", "1h", "--grant-times", "5"
    said = sayso("approvals", "approve", approval["id"], "--digest", approval["digest"], *terms)
    assert "buyer allowed the like for supervisor" in said
    assert "Used 0 of 5" in sayso("grants", "list")
    sayso("grants", "revoke", json.loads(sayso("grants", "list", "--json"))[0]["id"])
    assert sayso("grants", "list") == "No grant is in force.\n"
