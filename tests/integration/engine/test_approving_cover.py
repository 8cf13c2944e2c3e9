"""Someone who is away names a delegate."""

from datetime import UTC, datetime, timedelta

import pytest

from sayso.times import moment
from tests.fakes.providers import call, calls, say
from tests.integration.console.support import Visitor, words_of
from tests.integration.engine.test_approving_stages import LARGE, STAGED
from tests.integration.engine.test_slack_asking import ORDER, direct
from tests.integration.engine.test_slack_asking_groups import grouped_site
from tests.support.approving import MORE_PEOPLE, PURCHASE, bought, card_in, fresh
from tests.support.waiting import eventually

AWAY = "/v1/people/me/away"
embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def in_days(days):
    # Other tests move the database's clock forward, so these are far apart.
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


def away(site, person, delegate, **dates):
    return site.request("PUT", AWAY, person, json={"delegate": delegate, "until": in_days(300)} | dates)


def test_a_delegate_gets_what_waits_and_is_one_vote_with_the_person(company, slack):
    slack.add_user("U03"), slack.add_user("U06")
    site = company.slack_site(slack, people=MORE_PEOPLE, approvers={"default": {"quorum": 2}})
    run = site.start(ORDER)
    (approval,) = site.pending()
    assert away(site, "buyer", "colleague", **{"from": in_days(299)}).status_code == 200
    assert site.decide(approval, person="colleague").status_code == 403
    assert site.get("/v1/approvals", "colleague")["items"] == []

    reply = slack.command("U02", f"away <@U03|carol> {in_days(300)[:10]}").json()
    assert "colleague covers for buyer" in reply["text"]
    assert site.get(AWAY, "buyer")["delegate"] == "colleague"
    assert len(site.get("/v1/approvals", "colleague")["items"]) == 1
    away(site, "buyer2", "colleague"), away(site, "colleague", "director")
    assert site.decide(approval, person="director").status_code == 403, "cover does not cascade"

    slack.click("U03", direct(slack, "U03", "P-17"), "approve")
    card_in(slack, saying="colleague for buyer")
    assert [site.decide(approval, person=name).status_code for name in ("colleague", "buyer")] == [409, 409]
    away(site, "buyer", "director")
    assert site.decide(approval, person="director").status_code == 409, "a new delegate is no new vote"
    assert site.request("DELETE", AWAY, "buyer").status_code == 204
    assert site.request("GET", AWAY, "buyer").status_code == 404
    assert fresh(site, approval)["needs"][0]["votes"] == 1

    assert site.decide(approval, person="buyer2").json()["status"] == "approved"
    site.finished(run)
    assert len(bought(site)) == 1
    assert [each.get("on_behalf_of") for each in site.events(run, "approval_voted")] == [
        "buyer",
        None,
    ]
    kinds = site.deployment.sql("SELECT type FROM actions WHERE tenant = :tenant", tenant=site.name)
    assert {"cover_set", "cover_ended"} <= {row["type"] for row in kinds}


@embedded_only
def test_cover_gives_no_vote_to_or_from_the_asker_nor_where_it_is_forbidden(company):
    site = company.site(people={"supervisor": {"roles": ["maintenance", "purchasing"]}})
    site.change(approvers={"default": {"allow_requester": True}})
    site.start(ORDER, "colleague"), site.start(ORDER.replace("742", "743"))
    by_asker = {each["requester"]: each for each in site.pending(2)}
    away(site, "supervisor", "colleague")
    assert [site.decide(each, person="colleague").status_code for each in by_asker.values()] == [403, 403]

    away(site, "buyer", "operator")
    site.change(approvers={"default": {"allow_delegates": False}})
    assert site.decide(by_asker["colleague"], person="operator").status_code == 403
    for fault in (
        {"delegate": "buyer"},
        {"delegate": "nobody"},
        {"until": in_days(-1)},
        {"until": "9999-12-31T23:59:59-12:00"},
        {"until": "2030-01-01T00:00:00"},
        {"from": in_days(301)},
    ):
        assert away(site, "buyer", **{"delegate": "colleague"} | fault).status_code == 422, fault
    assert site.get(AWAY, "buyer")["delegate"] == "operator"


@embedded_only
def test_the_delegate_of_a_backup_gets_the_card_when_the_cover_begins_and_is_named(company, slack):
    slack.add_user("U03")
    groups = {"default": {"backup": "board"}, "board": {"role": "board", "channel": "C02"}}
    site = company.slack_site(slack, people=MORE_PEOPLE, approvers=groups)
    run = site.start(ORDER)
    site.pending()
    (clock,) = site.deployment.sql("SELECT now FROM clock")
    away(site, "director", "colleague", **{"from": moment(clock["now"] + 15 * 3600_000).isoformat()})
    site.deployment.move_clock(13 * 3600)
    eventually(lambda: site.events(run, "approval_escalated"), "the escalation")
    site.wait_until_idle()
    site.deployment.move_clock(3 * 3600)
    assert "colleague" in site.run(run)["waiting_for"][0]["people"]
    slack.click("U03", direct(slack, "U03", "P-17"), "approve")
    site.finished(run)
    assert len(bought(site)) == 1


@embedded_only
def test_an_asker_with_no_slack_id_cannot_approve_through_a_user_group(company, slack):
    site = grouped_site(company, slack, people={"clerk": {"roles": ["maintenance"]}})
    site.start(ORDER, "clerk")
    (approval,) = site.pending()
    slack.click("U60", card_in(slack), "approve")
    card_in(slack, saying="Votes not counted: 1")
    assert bought(site) == []
    assert site.decide(approval).json()["status"] == "approved"


@embedded_only
def test_a_delegate_of_two_stages_decides_a_batch_in_only_one(company, slack, model):
    for user in ("U03", "U06", "U07"):
        slack.add_user(user)
    site = company.slack_site(slack, **STAGED | {"rules": [LARGE | {"when": {"arg": "amount", "gt": 0}}]})
    buyer, colleague, last_day = Visitor(site, "buyer"), Visitor(site, "colleague"), in_days(300)[:10]
    assert "is not a date" in words_of(buyer.post("/away", delegate="colleague", until="31/12/2030"))
    buyer.post("/away", delegate="colleague", until=last_day)
    away(site, "cfo", "colleague")
    assert "colleague covers for buyer" in colleague.read("/away")

    model.script(calls(*(call("order_part", PURCHASE | {"amount": n}) for n in (1, 2))), say("Done."))
    run = site.start()
    first, second = site.pending(2)
    assert "order_part" in colleague.read("/approvals")
    assert "Nothing waits for you" in Visitor(site, "cfo").read("/approvals")
    assert "You decide for buyer" in colleague.read(f"/approvals/{first['id']}")
    slack.click("U03", direct(slack, "U03", "Approve all"), "approve_all")
    assert "Nothing waits for you" in colleague.read("/approvals")
    assert site.decide(first, person="colleague").status_code == 409
    assert [site.decide(each, person="cfo").json()["status"] for each in (first, second)] == ["approved"] * 2
    site.finished(run)
    assert "colleague voted to approve for buyer" in Visitor(site, "operator").read(f"/runs/{run['id']}")
    assert len(bought(site)) == 2


@embedded_only
def test_a_delegate_has_the_card_only_while_the_cover_lasts(company, slack):
    slack.add_user("U03")
    site = company.slack_site(slack)
    site.start(ORDER)
    site.pending()
    away(site, "buyer", "colleague")
    card = direct(slack, "U03", "P-17")
    site.request("DELETE", AWAY, "buyer")
    assert direct(slack, "U03", "no longer sent to you").ts == card.ts

    (clock,) = site.deployment.sql("SELECT now FROM clock")
    away(site, "buyer", "colleague", until=moment(clock["now"] + 3600_000).isoformat())
    assert direct(slack, "U03", "P-17").ts == card.ts
    site.wait_until_idle()
    site.deployment.move_clock(3600)
    assert "P-17" not in direct(slack, "U03", "no longer sent to you").all_text
