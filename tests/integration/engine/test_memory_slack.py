"""Disputes, reviews and corrections in Slack."""

import pytest

from tests.fakes.providers import say
from tests.integration.engine.test_slack_asking_groups import grouped_site
from tests.support.memory import MEMORY, live, store
from tests.support.waiting import eventually


@pytest.fixture
def site(company, slack):
    return company.slack_site(slack, memory=MEMORY | {"stewards": {"role": "purchasing", "channel": "C02"}})


def saying(words, messages):
    return eventually(lambda: next((each for each in messages() if words in each.all_text), None), words)


def test_a_dispute_is_told_to_the_asker_and_settled_by_a_stewards_click(site, slack, model):
    store(site, "380 V", "erp")
    store(site, "220 V <!channel>", "survey")
    card = saying("Sources disagree on equipment:eq-19 voltage", lambda: slack.messages("C02"))
    model.script(say("It is surely 380 V."))
    question = slack.mention("U01", "What is the voltage of EQ-19?")
    answer = saying("surely", lambda: slack.messages("C01", question.ts))
    assert "380 V (erp); 220 V <!channel> (survey)" in answer.block_text

    slack.click("U01", card, "keep_fact:1")
    saying("needs the role purchasing", lambda: slack.ephemerals)
    slack.click("U02", card, "keep_fact:0")
    saying("Settled by buyer", lambda: [card])
    assert "Kept: 380 V" in card.all_text
    assert card.action_ids == []
    slack.click("U02", card.updates[0], "keep_fact:1")
    saying("has been settled", lambda: slack.ephemerals)
    assert [fact.value for fact in live(site, "eq-19")] == ["380 V"]
    assert slack.messages(slack.direct_channel("U02")) == []


def test_what_roles_limit_reaches_no_channel(site, slack, model):
    store(site, "9000 reais", "erp", attribute="price", acl=["purchasing"])
    store(site, "8000 reais", "survey", attribute="price")
    card = saying("Sources disagree", lambda: slack.messages(slack.direct_channel("U02")))
    assert "9000 reais" in card.all_text
    model.script(say("About 9000 reais."))
    question = slack.mention("U02", "What is the price of EQ-19?")
    saying("About 9000", lambda: slack.messages(slack.direct_channel("U02")))
    site.wait_until_idle()
    assert slack.messages("C02") == []
    assert "reais" not in "".join(each.all_text for each in slack.messages("C01", question.ts))


def test_the_asker_says_which_fact_is_wrong_and_a_steward_discards_it(site, slack, model):
    store(site, "380 V", "erp")
    store(site, "basement", "erp", attribute="location")
    model.script(say("In the basement."))
    question = slack.mention("U01", "What is the location of EQ-19?")
    answer = saying("In the basement.", lambda: slack.messages("C01", question.ts))

    slack.click("U03", answer, "answer_is_wrong")
    saying("Only the person who asked", lambda: slack.ephemerals)
    slack.click("U01", answer, "answer_is_wrong")
    choice = saying("Which of these", lambda: slack.ephemerals)
    assert choice.action_ids == ["report_fact:0", "report_fact:1"]
    slack.click("U01", choice, "report_fact:0")
    card = saying("supervisor says that this is wrong", lambda: slack.messages("C02"))
    assert "basement" in card.all_text
    slack.click("U02", card, "keep_fact:none")
    saying("Settled by buyer", lambda: [card])
    assert [fact.value for fact in live(site, "eq-19")] == ["380 V"]


def test_a_steward_by_user_group_gets_a_direct_message_and_can_settle_it(company, slack):
    slack.add_user("U60"), slack.add_user("U03")
    site = grouped_site(company, slack, memory=MEMORY | {"stewards": {"role": "purchasing"}})
    store(site, "9000 reais", "erp", attribute="price", acl=["purchasing"])
    store(site, "8000 reais", "survey", attribute="price")
    card = saying("9000 reais", lambda: slack.messages(slack.direct_channel("U60")))
    slack.click("U60", card, "keep_fact:0")
    saying("Settled by", lambda: [card])
    assert [fact.value for fact in live(site, "price")] == ["9000 reais"]
    assert slack.messages(slack.direct_channel("U50")) == []
