"""The outbox, on real workers, against a Slack that fails in each way it can."""

import pytest

from sayso.db import outbox
from sayso.db.outbox import Address
from sayso.slack import blocks
from sayso.slack.notices import body_of
from tests.fakes.providers import say
from tests.fakes.slack import Message
from tests.support.waiting import eventually

CARDS = Address("C02")


@pytest.fixture
def site(company, slack):
    return company.slack_site(slack)


def put(site, *texts, to=CARDS, key=None, **options):
    with site.deployment.ledger.write(site.name) as tx:
        for text in texts:
            outbox.put(tx, key or text, to, body_of(text), **options)


def shown(slack, channel="C02", thread_ts=None):
    return [message.text for message in slack.messages(channel, thread_ts)]


def calls(slack, method):
    return [call for call in slack.calls if call.method == method]


def expect_refusals(slack, *errors):
    assert slack.violations
    assert [each for each in slack.violations if not any(error in each for error in errors)] == []
    slack.violations.clear()


def hurry(site, probe, seconds=31):
    """Move the clock past each wait, but never past a lease that is held."""
    busy = (
        "SELECT 1 FROM work WHERE tenant = :t AND (holder IS NOT NULL OR due_at <= (SELECT now FROM clock))"
    )

    def step():
        if not (found := probe()) and not site.deployment.sql(busy, t=site.name):
            site.deployment.move_clock(seconds)
        return found

    return eventually(step)


def undeliverable(site):
    return site.get("/v1/messages", status="undeliverable")["items"]


def test_a_direct_message_is_posted_once_and_can_be_edited(site, slack):
    slack.drop_next("chat.postMessage")
    put(site, "first", to=Address("U01"), key="note")
    site.wait_until_idle()
    put(site, "second", to=Address("U01"), key="note")
    site.wait_until_idle()
    assert shown(slack, slack.direct_channel("U01")) == ["second"]


def test_a_reply_waits_for_the_message_that_it_goes_under(site, slack):
    slack.fail_next("chat.postMessage", status=503)
    with site.deployment.ledger.write(site.name) as tx:
        outbox.put(tx, "card", CARDS, body_of("card"))
        outbox.put_reply(tx, "reminder", "card", body_of("reminder"))
    site.wait_until_idle()
    card, reminder = slack.messages("C02")
    assert (card.text, card.thread_ts, reminder.thread_ts) == ("card", None, card.ts)


def test_after_a_burst_a_channel_gets_one_post_a_second_across_its_threads(site, slack):
    for thread in ("1.1", "2.2"):
        put(site, *[f"{thread} #{number:02}" for number in range(20)], to=Address("C02", thread))
    (start,) = site.deployment.sql("SELECT MIN(created_at) AS at FROM outbox WHERE tenant = :t", t=site.name)
    eventually(lambda: len(shown(slack)) >= 10)
    put(site, "elsewhere", to=Address("C01"))
    eventually(lambda: shown(slack, "C01"))
    posted, (clock,) = len(shown(slack)), site.deployment.sql("SELECT now FROM clock")
    assert posted <= 10 + (clock["now"] - start["at"]) / 1000 < 40
    hurry(site, lambda: len(shown(slack)) == 40)
    for thread in ("1.1", "2.2"):
        assert shown(slack, "C02", thread) == sorted(shown(slack, "C02", thread))


def test_retry_after_holds_every_lane_but_no_other_method(site, slack):
    put(site, "old", key="card")
    site.wait_until_idle()
    slack.fail_next("chat.postMessage", retry_after=120)
    put(site, "refused")
    eventually(lambda: "ratelimited" in site.company.log)
    put(site, "held", to=Address("C01"))
    put(site, "new", key="card")
    eventually(lambda: shown(slack) == ["new"])
    assert len(calls(slack, "chat.postMessage")) == 2
    site.deployment.move_clock(121)
    site.wait_until_idle()
    assert (shown(slack), shown(slack, "C01")) == (["new", "refused"], ["held"])


def test_progress_edits_merge_and_hold_up_nothing(site, slack):
    put(site, "step 0", key="progress", progress=True)
    site.wait_until_idle()
    slow = slack.stall_next("chat.update", acted=False)
    put(site, "step 1", key="progress", progress=True)
    eventually(slow.reached.is_set)
    for step in range(2, 30):
        put(site, f"step {step}", key="progress", progress=True)
    put(site, "answer")
    eventually(lambda: shown(slack) == ["step 0", "answer"])
    slow.release()
    site.wait_until_idle()
    assert [call.arguments["text"] for call in calls(slack, "chat.update")] == ["step 1", "step 29"]


def test_a_flood_of_progress_leaves_room_to_edit_a_card(site, slack):
    places = {f"run {number}": Address(slack.add_channel(f"C1{number}").id) for number in range(30)}
    put(site, "open", key="card")
    for words in ("started", "nearly done"):
        site.wait_until_idle()
        for key, place in places.items():  # so many are posted only if they tell of a wait
            put(site, words, to=place, key=key, progress=words != "started")
    eventually(lambda: len(calls(slack, "chat.update")) >= 10)
    put(site, "decided", key="card")
    eventually(lambda: shown(slack) == ["decided"])
    assert len(calls(slack, "chat.update")) < 25
    hurry(site, lambda: all(shown(slack, place.channel) == ["nearly done"] for place in places.values()))


def test_a_deleted_card_comes_back_and_deleted_progress_does_not(site, slack):
    for words in ("before", "after"):
        slack.history.clear()
        put(site, f"card {words}", key="card")
        put(site, f"progress {words}", key="progress", progress=True)
        site.wait_until_idle()
    assert shown(slack) == ["card after"]
    assert undeliverable(site) == []
    expect_refusals(slack, "message_not_found")


def test_a_worker_killed_after_slack_accepted_its_post_does_not_post_again(site, slack):
    slack.clock_skew, slack.drops_metadata = -7200, True
    accepted = slack.stall_next("chat.postMessage", acted=True)
    put(site, "card", "next")
    eventually(accepted.reached.is_set)
    site.deployment.kill("steps")
    accepted.release()
    for number in range(250):  # more than a page of other people's talk
        slack.store(Message("C02", slack.new_ts(), "U01", f"chat {number}"))
    site.deployment.start()
    site.deployment.move_clock(20)
    site.wait_until_idle()
    assert shown(slack) == ["card", "next"]
    assert len(calls(slack, "chat.postMessage")) == 2


def test_a_sender_that_was_fenced_out_has_its_copy_deleted(site, slack):
    frozen = slack.stall_next("chat.postMessage", acted=False)
    put(site, "card")
    eventually(frozen.reached.is_set)
    site.deployment.move_clock(20)
    (standing,) = eventually(lambda: slack.messages("C02"))
    site.wait_until_idle()
    slack.fail_next("chat.delete", status=503)
    frozen.release()
    eventually(lambda: len(calls(slack, "chat.delete")) == 2)
    assert slack.messages("C02") == [standing]


def test_a_sender_that_wakes_and_overwrites_a_newer_edit_leaves_the_card_right(site, slack):
    put(site, "open", key="card")
    site.wait_until_idle()
    frozen = slack.stall_next("chat.update", acted=False)
    put(site, "one vote", key="card")
    eventually(frozen.reached.is_set)
    put(site, "approved", key="card")
    # Moving the clock would not do: the process lives, and may renew its lease first.
    site.deployment.sql("UPDATE work SET holder = 'frozen', due_at = 0 WHERE tenant = :t", t=site.name)
    eventually(lambda: shown(slack) == ["approved"])
    site.wait_until_idle()
    frozen.release()
    eventually(lambda: len(calls(slack, "chat.update")) == 3, "the card to be put right", timeout=10)
    site.wait_until_idle()
    assert shown(slack) == ["approved"]
    assert not site.deployment.sql("SELECT 1 FROM outbox WHERE body IS NOT NULL AND tenant = :t", t=site.name)


def test_a_minutes_outage_and_a_dropped_connection_post_each_message_once(site, slack):
    slack.down = True
    question = slack.mention("U01", "order the part for 742")
    (approval,) = site.pending()
    hurry(site, lambda: len(undeliverable(site)) >= 2, seconds=10)
    site.deployment.move_clock(60)
    assert all(each["retrying"] for each in undeliverable(site))
    for _ in range(2):
        slack.drop_next("chat.postMessage")
    slack.down = False
    hurry(site, lambda: slack.messages("C02"), seconds=10)
    site.decide(approval)
    hurry(site, lambda: "Ordered as" in "".join(shown(slack, "C01")), seconds=2)
    hurry(
        site, lambda: not site.deployment.sql("SELECT 1 FROM outbox WHERE owed AND tenant = :t", t=site.name)
    )
    posted = slack.messages("C01", question.ts) + slack.messages("C02")
    owed = site.deployment.sql("SELECT id FROM outbox WHERE tenant = :t", t=site.name)
    assert sorted(each.metadata["event_payload"]["id"] for each in posted) == sorted(
        row["id"] for row in owed
    )
    assert undeliverable(site) == []


def test_a_post_in_doubt_that_cannot_be_looked_for_is_left_to_ops(site, slack):
    slack.scopes.remove("channels:history")
    slack.drop_next("chat.postMessage")
    put(site, "card", "next")
    site.wait_until_idle()
    (stuck,) = undeliverable(site)
    assert (stuck["key"], stuck["cause"]) == ("card", "missing_scope")
    slack.scopes.append("channels:history")
    site.post(f"/v1/messages/{stuck['id']}/retry")
    site.wait_until_idle()
    assert (shown(slack), undeliverable(site)) == (["card", "next"], [])
    expect_refusals(slack, "missing_scope")


def test_a_private_notice_is_not_tried_for_ever(site, slack):
    slack.fail_next("chat.postEphemeral", status=500, times=100)
    put(site, "no", to=Address("C02", only_for="U01"))
    hurry(site, lambda: [each for each in undeliverable(site) if not each["retrying"]])
    assert len(calls(slack, "chat.postEphemeral")) == 8


def test_rejected_blocks_arrive_whole_and_in_order_as_plain_text(site, slack):
    words = [f"w{number}" for number in range(1500)]
    content = [blocks.plain_section(" ".join(words[at : at + 500])) for at in (0, 500, 1000)]
    content.append(blocks.plain_section("<!channel> https://evil.example"))
    content.append(blocks.actions(blocks.button("Go", "go", "1")))
    slack.fail_next("chat.postMessage", error="invalid_blocks")
    with site.deployment.ledger.write(site.name) as tx:
        outbox.put(tx, "long", CARDS, body_of("preview", content))
        outbox.put(tx, "next", CARDS, body_of("next"))
    site.wait_until_idle()
    *pieces, last = shown(slack)
    assert " ".join(pieces).split()[:1500] == words
    assert ("its buttons are missing" in pieces[-1], last) == (True, "next")


def test_an_answer_whose_channel_was_archived_goes_to_the_asker(site, slack, model):
    model.script(say("It is due on Monday."))
    slack.channels["C01"].is_archived = True
    slack.mention("U01", "When is it due?")
    eventually(lambda: "It is due on Monday." in shown(slack, slack.direct_channel("U01")))
    site.wait_until_idle()
    assert undeliverable(site) == []
    expect_refusals(slack, "is_archived")


def test_a_revoked_token_loses_nothing(site, slack):
    slack.revoked_tokens.add(slack.bot_token)
    put(site, "one", "two")
    (failing,) = hurry(site, lambda: undeliverable(site))
    assert (failing["cause"], failing["retrying"]) == ("token_revoked", True)
    assert "token_revoked" in site.company.log
    slack.bot_token = "xoxb-mended"
    site.company.change(slack=slack.config())
    hurry(site, lambda: shown(slack) == ["one", "two"])
    assert "xoxb" not in site.company.log
    expect_refusals(slack, "token_revoked")


def test_ops_see_a_card_that_was_not_delivered_and_send_it_again(site, slack):
    slack.channels["C02"].is_member = False
    run = site.start("order the part for 742")
    (card,) = eventually(lambda: undeliverable(site))
    assert (card["cause"], card["run_id"], card["retrying"]) == ("not_in_channel", run["id"], False)
    retry = f"/v1/messages/{card['id']}/retry"
    assert site.request("GET", "/v1/messages").status_code == site.request("POST", retry).status_code == 403
    assert site.company.site().request("POST", retry, "operator").status_code == 404
    slack.channels["C02"].is_member = True
    site.post(retry)
    site.wait_until_idle()
    assert "approve" in slack.messages("C02")[0].action_ids
    assert site.request("POST", retry, "operator").status_code == 409
    expect_refusals(slack, "not_in_channel")
