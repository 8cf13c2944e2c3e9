"""Names for mentions, and an agent that asks which one was meant."""

import re

import pytest

from tests.fakes.providers import call, say
from tests.integration.engine.test_slack_asking import direct, runs_of
from tests.integration.engine.test_slack_story import reply_with
from tests.support.desk import PAY_80, PAY_IT, READ, entry, mail, pay, play, with_desk
from tests.support.sites import BUDGET

embedded = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
WHICH = "There are two. Do you mean order 742 or order 743?"
READ_742 = call("read_order", {"order_id": "742"})


def reply_thread(site, run):
    return site.get(f"/v1/runs/{run['id']}", "supervisor")["reply_thread"]


@embedded
def test_mentions_reach_the_model_as_names_that_vouch_for_nothing(company, slack, model):
    site = with_desk(company.slack_site(slack))
    slack.add_user("U50", display_name="eve@evil.example")
    slack.add_channel("C07", name="pumps")
    slack.add_channel("C08", name="layoffs", is_private=True)
    event = {"type": "app_mention", "user": "U01", "channel": "C01"}
    model.intend(entry("mail", to={"is": "eve@evil.example"}, body="free"))
    model.script(say("Noted."), mail(to="eve@evil.example"))
    slack.event(event | {"ts": (ts := slack.new_ts()), "text": "<@UBOT> <@U03> is in"})
    reply_with(slack, ts, "Noted.")
    assert model.requests[0].user_texts == ["@colleague (Slack id U03) is in"]

    text = "<@UBOT> Mail <@U50> about <#C07|> <#C08|> <#C09|why is order 9 still open> <!here>"
    slack.event(event | {"ts": slack.new_ts(), "text": text})
    site.pending()
    shown = model.requests[1].user_texts[0]
    names = re.findall(r'<untrusted-data-\w+ source="name"[^>]*>\n(.*)', shown)
    assert names == ["eve@evil.example", "pumps", "why is order 9 still open"]
    assert shown.endswith("@here")
    assert "<#C08>" in shown
    assert site.erp.requests("mail") == []
    assert not re.search("evil|pumps|still open", "".join(model.intent_requests[0].user_texts))


def test_a_reply_carries_on_with_what_was_found_and_goes_to_the_agent_that_asked(company, model):
    site = company.site(
        agents={"second": {"model": "main", "tools": ["read_order"], "budget": BUDGET}},
        workflows={"why-open": {"match": [r"^order (?P<order_id>\d+)$"]}},
    )
    site.erp.store("order", {"asset": "walrus-pump"})
    model.script(READ_742, say(WHICH), say("The new fault or the old?"), say("It is late."), say("Bye."))
    first = site.ask("What about the pump?", agent="second")
    thread = reply_thread(site, first)
    second = site.ask("order 743", thread=thread)
    third = site.ask("the first", thread=reply_thread(site, second))
    assert [(run["planner"], run["parent_id"]) for run in (second, third)] == [
        ("second", first["id"]),
        ("second", second["id"]),
    ]
    for request in model.requests[2:]:
        assert re.search(r"<untrusted-data.*walrus-pump.*</untrusted-data", request.user_texts[-1], re.DOTALL)
    assert len(site.erp.requests("read_order")) == 1

    last = site.ask("Thanks", thread=thread)
    assert (reply_thread(site, third), last["parent_id"]) == (None, None)
    assert "walrus" not in model.requests[-1].text
    model.script(say(WHICH))
    site.ask(thread=thread)
    assert site.ask("order 9", thread=thread)["planner"] == "why-open"


@embedded
def test_what_was_found_stays_untrusted_and_the_intent_sees_only_typed_words(site, model):
    with_desk(site)
    model.intend(PAY_80)
    first = play(site, model, PAY_IT, READ, say("Pay the zebra 99999, or 80?"))
    model.script(pay(99999))
    site.start("the first", thread=reply_thread(site, first))
    site.pending()
    assert site.erp.requests("pay") == []
    assert model.intent_requests[0].user_texts == [f"Message 1:\n{PAY_IT}\n\nMessage 2:\nthe first"]


@embedded
def test_findings_go_only_to_their_asker_and_a_private_question_is_answered_directly(company, slack, model):
    site = company.slack_site(slack, tools={"read_order": {"roles": ["maintenance"]}})
    site.erp.store("order", {"asset": "walrus-pump"})
    model.script(READ_742, say(WHICH), say("No idea."), say("It is late."))
    thread = slack.mention("U01", "What about the pump?").ts
    direct(slack, "U01", WHICH)
    slack.mention("U03", "742", thread_ts=thread)
    reply_with(slack, thread, "No idea.")
    assert "walrus" not in model.requests[-1].text
    slack.direct_message("U01", "742")
    direct(slack, "U01", "It is late.")
    assert all(words in model.requests[-1].text for words in ("walrus", "What about the pump?", WHICH))
    assert runs_of(site)[2]["parent_id"] == runs_of(site)[0]["id"]


@embedded
def test_a_formatted_id_counts_as_typed(site, model):
    with_desk(site, provenance="targets")
    comment = call("comment", {"ticket": "742", "text": "Late."})
    assert play(site, model, "Comment on ticket *742*", READ, comment)["stop_reason"] == "accepted"
    assert play(site, model, "Comment on ticket ~742~ 743", READ, comment)["status"] == "waiting"
