"""A list of groups decides in order."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.fakes.providers import call, say
from tests.support.approving import PURCHASE, bought, card_in, edit, fresh, park
from tests.support.waiting import eventually

LARGE = {
    "name": "large",
    "decision": "ask",
    "tool": "order_part",
    "when": {"arg": "amount", "gt": 50},
    "approvers": ["default", "finance"],
}
STAGED = {
    "people": {
        "cfo": {"slack": "U06", "roles": ["finance"]},
        "both": {"slack": "U07", "roles": ["purchasing", "finance"]},
    },
    "approvers": {"finance": {"role": "finance"}},
    "rules": [LARGE],
}
embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def votes_by_stage(approval):
    return [(need["stage"], need["approvers"], need["votes"]) for need in approval["needs"]]


def test_a_later_group_hears_nothing_until_its_turn_and_needs_another_person(company, slack, model):
    slack.add_channel("C03")
    finance = {"role": "finance", "channel": "C03", "expire_after": "72h"}
    site = company.slack_site(slack, **STAGED | {"approvers": {"finance": finance}})
    model.script(call("order_part", PURCHASE | {"amount": 90}), say("Done."))
    run = site.start()
    (approval,) = site.pending()
    card = card_in(slack, saying="Stage 2 of 2. Then finance is asked")
    assert site.decide(approval, person="cfo").status_code == 403
    assert site.decide(approval, "reject", "cfo").status_code == 403
    assert site.get("/v1/approvals", "cfo")["items"] == slack.messages("C03") == []

    with ThreadPoolExecutor() as hands:
        list(hands.map(lambda copy: slack.click("U07", copy, "approve"), [replace(card)] * 3))
    second = card_in(slack, "C03", "Stage 2 of 2. Votes from finance: 0 of 1")
    assert votes_by_stage(fresh(site, approval)) == [(1, "default", 1), (2, "finance", 0)]
    assert fresh(site, approval)["expires_at"][:10] > approval["expires_at"][:10]
    assert [site.decide(approval, person=name).status_code for name in ("both", "buyer")] == [409, 409]
    assert bought(site) == []

    slack.click("U06", second, "approve")
    site.finished(run)
    assert len(bought(site)) == len(site.events(run, "approval_stage_opened")) == 1
    card_in(slack, saying="Approved by both, cfo")


@embedded_only
def test_an_edit_starts_again_from_the_first_stage(company, slack, model):
    site = company.slack_site(
        slack, **STAGED | {"approvers": {"finance": {"role": "finance", "channel": "C02"}}}
    )
    run, approval = park(site, model, amount=90)
    card = card_in(slack)
    site.decide(approval)
    eventually(
        lambda: any("now waits for finance" in m.all_text for m in slack.messages("C02", card.ts)), "a reply"
    )
    edited = edit(site, approval, "both", amount=80).json()
    assert votes_by_stage(edited) == [(1, "default", 0), (2, "finance", 0)]
    assert site.decide(edited, person="cfo").status_code == 403
    assert "not the one that you saw" in site.decide(approval, person="cfo").json()["detail"]
    again = edit(site, edited, amount=70).json()
    assert votes_by_stage(again) == [(1, "default", 1), (2, "finance", 0)]
    # Finance has had the request, so the first stage cannot edit its way round them.
    small = edit(site, again, amount=10).json()
    assert votes_by_stage(small) == [(1, "default", 1), (2, "finance", 0)]
    assert site.decide(small, person="both").json()["status"] == "approved"
    site.finished(run)
    assert [arguments["amount"] for arguments in bought(site)] == [10]


@embedded_only
def test_a_stage_reopens_when_its_voter_loses_the_role(company, model):
    site = company.site(**STAGED)
    run, approval = park(site, model, amount=90)
    site.decide(approval)
    site.change(people={"buyer": {"roles": []}, "buyer2": {"roles": ["purchasing"]}})
    assert site.decide(approval, person="cfo").status_code == 403
    assert site.decide(approval, person="both").json()["status"] == "pending"
    assert site.decide(approval, person="cfo").json()["status"] == "approved"
    site.finished(run)
    assert len(bought(site)) == 1


@embedded_only
def test_votes_that_were_cast_side_by_side_do_not_pay_for_a_new_order_of_stages(company, model):
    side_by_side = [LARGE | {"approvers": "default"}, LARGE | {"name": "too", "approvers": "finance"}]
    site = company.site(**STAGED | {"rules": side_by_side})
    run, approval = park(site, model, amount=90)
    site.change(rules=[LARGE])
    assert site.decide(approval, person="both").json()["status"] == "approved"
    assert [each["status"] for each in site.finished(run)["calls"]] == ["denied"]
    assert bought(site) == []


@embedded_only
def test_someone_whom_a_later_stage_needs_cannot_use_up_their_vote_earlier(company, model):
    site = company.site(**STAGED | {"people": {"both": STAGED["people"]["both"]}})
    run, approval = park(site, model, amount=90)
    assert site.run(run)["waiting_for"][0]["people"] == ["buyer"]
    assert "A later stage needs your vote" in site.decide(approval, person="both").json()["detail"]
    edited = edit(site, approval, "both", amount=80).json()
    assert votes_by_stage(edited) == [(1, "default", 0), (2, "finance", 0)]
    site.decide(edited)
    assert site.decide(edited, person="both").json()["status"] == "approved"
    site.finished(run)
    assert len(bought(site)) == 1
