"""Every group that a matching rule names must approve."""

import pytest

from tests.fakes.providers import call, say
from tests.integration.engine.linked import handoff, hook, with_specialist
from tests.support.approving import PRECHECK, PURCHASE, bought, card_in, edit, park

LARGE = {"name": "large", "decision": "ask", "tool": "order_part", "when": {"arg": "amount", "gt": 50}}
FOREIGN = LARGE | {"name": "foreign", "when": {"arg": "part_id", "eq": "P-99"}, "approvers": "compliance"}
TWO_GROUPS = {
    "people": {
        "officer": {"slack": "U06", "roles": ["compliance"]},
        "both": {"slack": "U07", "roles": ["purchasing", "compliance"]},
    },
    "approvers": {"compliance": {"role": "compliance"}},
    "rules": [LARGE, FOREIGN],
}
embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def needs(approval):
    return {need["approvers"]: need["votes"] for need in approval["needs"]}


def test_each_group_gets_a_card_and_only_both_votes_pay(company, slack, model):
    slack.add_channel("C03")
    groups = {"compliance": {"role": "compliance", "channel": "C03"}}
    site = company.slack_site(slack, **TWO_GROUPS | {"approvers": groups, "tools": PRECHECK})
    model.script(call("order_part", PURCHASE | {"part_id": "P-99", "amount": 90}), say("Done."))
    run = site.start()
    (approval,) = site.pending()
    assert needs(approval) == {"default": 0, "compliance": 0}
    assert all(words in card_in(slack).all_text for words in ("more than 50", "P-99"))
    assert site.decide(approval).json()["status"] == "pending"
    assert bought(site) == []
    slack.click("U06", card_in(slack, "C03"), "approve")
    site.finished(run)
    assert len(bought(site)) == 1


def test_someone_in_both_groups_votes_once_for_both(company, model):
    site = company.site(**TWO_GROUPS)
    run, approval = park(site, model, part_id="P-99", amount=90)
    assert len(approval["needs"]) == 2
    assert site.decide(approval, person="both").json()["status"] == "approved"
    site.finished(run)
    assert len(bought(site)) == 1


@embedded_only
def test_the_groups_of_every_agent_in_a_handoff_are_asked(company, model):
    site = company.site(**TWO_GROUPS)
    with_specialist(site)
    site.change(rules=[LARGE | {"when": {"agent": "helper"}}, FOREIGN | {"when": {"agent": "specialist"}}])
    model.script(handoff(), call("order_part", PURCHASE), say("Done."))
    run = site.start()
    (approval,) = site.pending()
    assert site.decide(approval).json()["status"] == "pending"
    site.decide(approval, person="officer")
    site.finished(run)
    assert len(bought(site)) == 1


@embedded_only
def test_an_edit_brings_in_every_group_that_it_matches_and_sheds_no_other(company, model):
    site = company.site(**TWO_GROUPS)
    run, approval = park(site, model, amount=90)
    foreign = edit(site, approval, part_id="P-99").json()
    assert needs(foreign) == {"default": 1, "compliance": 0}
    local = edit(site, foreign, part_id="P-18").json()
    assert needs(local) == {"default": 1, "compliance": 0}
    site.decide(local, person="officer")
    site.finished(run)
    assert [each["part_id"] for each in bought(site)] == ["P-18"]


def test_a_group_that_joins_the_policy_after_the_approval_stops_the_call(company, model):
    site = company.site(**TWO_GROUPS | {"rules": [LARGE]})
    run, approval = park(site, model, part_id="P-99", amount=90)
    site.change(rules=[LARGE, FOREIGN])
    site.decide(approval)
    assert (site.finished(run)["calls"][0]["status"], bought(site)) == ("denied", [])


@embedded_only
def test_a_tenants_rule_does_not_divert_the_ask_of_an_operators_hook(company, model):
    company.change(hooks=[hook("ask_always", "call")])
    site = company.site(**TWO_GROUPS | {"rules": [FOREIGN]})
    run, approval = park(site, model, part_id="P-99")
    assert site.decide(approval, person="officer").json()["status"] == "pending"
    site.decide(approval)
    site.finished(run)
    assert len(bought(site)) == 1
