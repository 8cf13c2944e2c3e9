"""Who may see an answer in Slack."""

import pytest

from tests.fakes.providers import call, say
from tests.integration.engine.test_slack_asking import ORDER, WHY, direct, runs_of, whispered
from tests.integration.engine.test_slack_story import reply_with
from tests.support.waiting import eventually


def in_public(slack, channel="C01"):
    return "\n".join(
        each.all_text for message in slack.messages(channel) for each in [message, *message.updates]
    )


def test_anothers_follow_up_learns_nothing_of_a_private_answer(company, slack, model):
    site = company.slack_site(slack, tools={"read_history": {"secret": True}})
    thread = slack.mention("U01", WHY).ts
    direct(slack, "U01", "P-17 has not arrived")
    reply_with(slack, thread, "I have replied in a direct message.")

    model.script(say("I cannot say."), say("It is P-17, still."))
    slack.mention("U03", "Which part?", thread_ts=thread)
    reply_with(slack, thread, "I cannot say.")
    assert "P-17" not in model.requests[0].text

    slack.message("U01", "Which part, again?", thread_ts=thread)
    direct(slack, "U01", "It is P-17, still.")
    assert "P-17 has not arrived" in model.requests[1].text
    site.wait_until_idle()
    assert "P-17" not in in_public(slack)


@pytest.mark.parametrize("limit", [{"secret": True}, {"roles": ["maintenance"]}], ids=["secret", "roles"])
def test_an_early_stops_findings_are_as_private_as_an_answer(company, slack, model, limit):
    site = company.slack_site(slack, tools={"read_history": limit})
    model.script(call("read_history", {"order_id": "742"}))
    slack.mention("U01", "What do the notes say?")
    assert "P-17" in direct(slack, "U01", "kept repeating").all_text
    site.wait_until_idle()
    assert [each.text for each in slack.messages("C01")] == ["I have replied in a direct message."]


def test_a_channel_shared_with_another_company_is_shown_nothing(company, slack):
    site = company.slack_site(slack, approvers={"default": {"channel": None}})
    slack.add_channel("C05", is_ext_shared=True)
    slack.add_user("U03", team_id="T77")  # listed, but now of the other company
    slack.mention("U03", WHY, channel="C05")
    whispered(slack, "U03", "only for people of the company")
    assert runs_of(site) == []

    slack.mention("U01", ORDER, channel="C05")
    direct(slack, "U01", "role purchasing")
    site.decide(site.pending()[0])
    direct(slack, "U01", "Ordered as")
    site.wait_until_idle()
    (notice,) = eventually(lambda: slack.messages("C05"))
    assert (notice.text, notice.updates) == ("I will reply in a direct message.", [])
