"""The main story, through signed requests from a strict stand-in for Slack."""

import json
import time

from tests.fakes.providers import call, say
from tests.support.waiting import eventually


def reply_with(slack, thread_ts, words):
    def probe():
        return next((each for each in slack.messages("C01", thread_ts) if words in each.all_text), None)

    return eventually(probe, f"a reply with {words!r}")


def test_a_mention_is_answered_and_a_click_buys_the_part_once(company, slack):
    site = company.slack_site(slack)
    question = slack.mention("U01", "Why is work order 742 still open?")
    assert question.status == 200
    answer = reply_with(slack, question.ts, "Part P-17 has not arrived.")
    assert "Sources: erp read_order" in answer.all_text
    assert "erp read_history" in answer.all_text

    slack.mention("U01", "order the part for 742", thread_ts=question.ts)
    (card,) = eventually(lambda: slack.messages("C02"), "the card")
    assert {"approve", "reject"} <= set(card.action_ids)
    assert "P-17" in card.all_text
    reply_with(slack, question.ts, "purchasing")
    assert site.erp.requests("order_part") == []

    assert slack.click("U02", card, "approve").status == 200
    assert "Changed: erp order_part" in reply_with(slack, question.ts, "Ordered as PO-742-P-17.").all_text
    eventually(lambda: "It was carried out." in card.all_text)
    assert card.action_ids == ["incident"]
    slack.click("U02", card.updates[0], "approve")
    assert "closed" in eventually(lambda: slack.ephemerals)[0].all_text
    site.wait_until_idle()
    assert len(site.erp.requests("order_part")) == len(slack.messages("C02")) == 1


def test_a_follow_up_in_a_thread_sees_its_earlier_questions_and_answers(company, slack, model):
    company.slack_site(slack)
    question = slack.mention("U01", "Why is work order 742 still open?")
    reply_with(slack, question.ts, "P-17")
    model.script(say("On Monday."))
    slack.mention("U03", "When is it due? Ask a@b.example & <me>", thread_ts=question.ts)
    reply_with(slack, question.ts, "On Monday.")
    assert "Part P-17 has not arrived." in model.requests[0].text
    assert model.requests[0].user_texts[-1].endswith("When is it due? Ask a@b.example & <me>")


def test_one_message_under_many_event_ids_is_one_run(company, slack):
    site = company.slack_site(slack)
    first = slack.mention("U01", "Why is work order 742 still open?")
    for _ in range(10):
        assert slack.mention("U01", "Why is work order 742 still open?", ts=first.ts).status == 200
    assert len(site.get("/v1/runs")["items"]) == 1


def test_an_outsiders_click_changes_nothing_and_is_audited(company, slack):
    site = company.slack_site(slack)
    slack.mention("U01", "order the part for 742")
    (card,) = eventually(lambda: slack.messages("C02"))
    for user in ("U01", "U77"):
        slack.click(user, card, "approve")
    eventually(lambda: len(slack.ephemerals) == 2)
    (run,) = site.get("/v1/runs")["items"]
    assert [event["by"] for event in site.events(run, "decision_refused")] == ["supervisor", "slack:U77"]
    assert run["status"] == "waiting"


def test_strangers_and_unknown_workspaces_start_nothing(company, slack):
    site = company.slack_site(slack)
    slack.mention("U77", "Why is work order 742 still open?")
    assert "I do not know you" in eventually(lambda: slack.ephemerals)[0].all_text
    slack.team_id = "T99"
    assert slack.mention("U01", "Why is work order 742 still open?").status == 200
    assert site.get("/v1/runs")["items"] == []


def test_bad_signatures_and_malformed_payloads_are_refused(company, slack):
    company.slack_site(slack)
    challenge = json.dumps({"type": "url_verification", "challenge": "abc"})
    assert slack.send_raw(challenge).json() == {"challenge": "abc"}
    assert slack.send_raw(challenge, signature="v0=00").status == 401
    assert slack.send_raw(challenge, timestamp=int(time.time()) - 600).status == 401
    assert slack.send_raw(challenge, timestamp="soon").status == 401
    mention = {"type": "event_callback", "team_id": "T01", "event": {"type": "app_mention"}}
    for body in ("{", "[]", "payload={", "payload=5", json.dumps(mention), '{"event": 5}', "[" * 100_000):
        assert slack.send_raw(body).status in (200, 400), body[:20]


def test_a_dropped_connection_or_an_outage_posts_each_message_once(company, slack):
    site = company.slack_site(slack)
    slack.fail_next("chat.postMessage", status=503)
    slack.drop_next("chat.postMessage")
    question = slack.mention("U01", "Why is work order 742 still open?")
    reply_with(slack, question.ts, "P-17")
    site.wait_until_idle()
    texts = [message.all_text for message in slack.messages("C01", question.ts)]
    assert len(texts) == len(set(texts))


def test_what_a_tool_or_model_writes_pings_nobody_and_fetches_nothing(company, slack, model):
    site = company.slack_site(slack)
    hostile = "<!channel> @here <@U02> [bank](https://evil.example/a) ![x](https://evil.example/x.png)"
    site.erp.store("history", [hostile])
    model.script(
        call("read_history", {"order_id": "742"}), say(hostile), call("read_history", {"order_id": "742"})
    )
    for words in ("bank", "kept repeating"):
        reply = reply_with(slack, slack.mention("U01", "What do the notes say?").ts, words)
        assert not reply.mentions
    assert slack.violations == []


def test_slacks_retry_after_is_kept_even_when_more_messages_are_owed(company, slack):
    site = company.slack_site(slack)
    slack.mention("U01", "order the part for 1")
    eventually(lambda: slack.messages("C02"))
    site.wait_until_idle()
    slack.fail_next("chat.postMessage", retry_after=60)
    site.start("order the part for 2")
    eventually(lambda: "ratelimited" in site.company.log)
    site.start("order the part for 3")
    eventually(
        lambda: len(site.deployment.sql("SELECT 1 FROM outbox WHERE owed AND tenant = :t", t=site.name)) == 2
    )
    site.ask("Why is order 742 still open?")
    assert len(slack.messages("C02")) == 1
    site.deployment.move_clock(61)
    eventually(lambda: len(slack.messages("C02")) == 3)
    assert "conversations.history" not in [each.method for each in slack.calls]


def test_the_asker_is_told_when_the_card_cannot_be_posted(company, slack):
    site = company.slack_site(slack, approvers={"default": {"channel": "C404"}})
    question = slack.mention("U01", "order the part for 742")
    reply_with(slack, question.ts, "channel_not_found")
    slack.violations.clear()
    site.decide(site.pending()[0])
    reply_with(slack, question.ts, "Ordered as")
    site.wait_until_idle()
    slack.violations.clear()
