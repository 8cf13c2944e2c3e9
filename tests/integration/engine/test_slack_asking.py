"""The ways in from Slack, the progress message, the answer and the Home tab."""

import re

import pytest

from tests.fakes.providers import call, say
from tests.integration.engine.test_slack_story import reply_with
from tests.support.sites import BUDGET
from tests.support.waiting import eventually

WHY = "Why is work order 742 still open?"
ORDER = "order the part for 742"


def direct(slack, user, words):
    def probe():
        shown = slack.messages(slack.direct_channel(user))
        return next((each for each in shown if words in each.all_text), None)

    return eventually(probe, f"a direct message with {words!r}")


def whispered(slack, user, words):
    return eventually(lambda: [each for each in slack.ephemerals if each.user == user and words in each.text])


def site_with(company, slack, settings, **changes):
    """`settings` are the tenant's own `slack` section."""
    site = company.slack_site(slack, **changes)
    site.change(slack=settings)
    return site


def runs_of(site):
    return site.get("/v1/runs")["items"][::-1]


def test_one_message_under_eleven_event_ids_as_both_kinds_is_one_run(company, slack):
    site = company.slack_site(slack)
    first = slack.mention("U01", WHY)
    event = {"user": "U01", "channel": "C01", "ts": first.ts, "text": f"<@UBOT> {WHY}"}
    for kind in ["message", "app_mention"] * 5:
        assert slack.event(event | {"type": kind}).status == 200
    reply_with(slack, first.ts, "P-17")
    assert [run["input"] for run in runs_of(site)] == [WHY]
    site.wait_until_idle()
    assert len(slack.messages("C01")) == 2


def test_a_plain_reply_is_taken_only_from_someone_who_asked_and_addresses_nobody(company, slack):
    site = company.slack_site(slack)
    thread = slack.mention("U01", WHY).ts
    reply = {"type": "message", "user": "U01", "channel": "C01", "thread_ts": thread, "text": WHY}
    ignored = [
        {"user": "U03"},
        {"user": "U77"},
        {"user": "UBOT"},
        {"text": f"<@U03> {WHY}"},
        {"text": f"{WHY} <!subteam^S01>"},
        {"thread_ts": None},
        {"thread_ts": "1.000001"},
        {"bot_id": "B02"},
        {"type": "app_mention", "edited": {"user": "U01"}},
        *({"subtype": each} for each in ("message_changed", "message_deleted", "channel_join")),
    ]
    for change in ignored:
        assert slack.event(reply | {"ts": slack.new_ts()} | change).status == 200
    assert len(runs_of(site)) == 1
    slack.message("U01", "why is order 9 still open", thread_ts=thread)
    reply_with(slack, thread, "Order 9 on")
    assert slack.ephemerals == []


def test_commands_and_direct_messages_are_one_private_conversation(company, slack, model):
    site = company.slack_site(slack, workflows={"why-open": {"examples": [WHY]}})
    for text in ("", "help"):
        assert WHY in slack.command("U01", text).json()["text"]
    assert "I do not know you" in slack.command("U77", WHY).json()["text"]
    assert runs_of(site) == []

    assert "direct message" in slack.command("U01", WHY).json()["text"]
    assert f"You asked: {WHY}" in direct(slack, "U01", "P-17").all_text
    model.script(say("On Monday."), say("At noon."))
    slack.direct_message("U01", "When is it due?")
    assert direct(slack, "U01", "On Monday.").thread_ts is None
    slack.direct_message("U01", "What time?")
    direct(slack, "U01", "At noon.")
    assert "P-17 has not arrived" in model.requests[1].text
    assert "On Monday." in model.requests[1].text
    assert slack.messages("C01") == []


def test_channels_route_and_someone_in_two_tenants_picks_once(company, slack):
    north = site_with(company, slack, {"channels": ["C01"]})
    south = company.site(slack={"team_id": "T01", "channels": ["C03"]}, people={"colleague": None})
    slack.mention("U01", WHY, channel="C03")
    slack.mention("U01", WHY, channel="C04")
    whispered(slack, "U01", "do not take questions in this channel")
    slack.direct_message("U03", WHY)
    direct(slack, "U03", f"pump-of-{north.name}")
    assert (len(runs_of(north)), len(runs_of(south))) == (1, 1)

    first = slack.direct_message("U01", WHY)
    slack.direct_message("U01", WHY, ts=first.ts)
    picker = direct(slack, "U01", "Which site")
    assert not re.search(r"\b742\b", str(picker.blocks))  # a random id may hold those digits
    slack.click("U02", picker, f"pick_tenant:{north.name}")
    direct(slack, "U01", "Only the person who asked")
    slack.click("U01", picker, f"pick_tenant:{south.name}")
    direct(slack, "U01", f"pump-of-{south.name}")
    eventually(lambda: not picker.action_ids)
    for site in (north, south):
        assert slack.click("U01", picker.updates[0], f"pick_tenant:{site.name}").status == 200
    assert (len(runs_of(north)), len(runs_of(south))) == (1, 2)

    slack.command("U02", WHY, channel="C04")
    unpicked = direct(slack, "U02", "Which site")
    north.deployment.move_clock(26 * 3600)
    eventually(lambda: "No site was chosen" in unpicked.text)
    north.wait_until_idle()  # the other held question is forgotten by a job of its own
    assert north.deployment.sql("SELECT 1 FROM held_questions WHERE tenant = :t", t=north.name) == []


def test_the_thread_says_whom_it_waits_for_and_then_the_outcome_of_a_decision_over_the_api(company, slack):
    site = company.slack_site(slack)
    site.erp.switch("stall", "order_part")
    thread = slack.mention("U01", ORDER).ts
    progress = reply_with(slack, thread, "role purchasing")
    assert progress.action_ids == ["cancel_run"]
    assert "So far: read_order" in progress.all_text
    assert re.search(r"Who can approve: buyer[\w, ]*\. The request expires <!date", progress.all_text)
    site.decide(site.pending()[0])
    eventually(lambda: "Running order_part" in progress.text)
    site.erp.restore()
    answer = reply_with(slack, thread, "Ordered as PO-742-P-17.")
    eventually(lambda: progress.text == "Done.")
    assert progress.action_ids == []
    assert slack.messages("C01", thread) == [progress, answer]
    assert not any(re.search(r"\b742\b|P-17|pump", each.all_text) for each in progress.updates)


def test_progress_follows_a_pause_and_only_the_asker_or_ops_can_cancel(company, slack):
    site = company.slack_site(slack)
    site.post("/v1/pause")
    site.erp.switch("stall", "read_order")
    mine, theirs = (reply_with(slack, slack.mention(user, WHY).ts, "paused") for user in ("U01", "U03"))
    site.post("/v1/resume")
    eventually(lambda: "Running read_order" in mine.text)
    for user in ("U03", "U77"):
        slack.click(user, mine, "cancel_run")
        whispered(slack, user, "Only the person who asked, or an operator")
    assert "finished" not in [run["status"] for run in runs_of(site)]
    slack.click("U01", mine, "cancel_run")
    slack.click("U09", theirs, "cancel_run")
    assert [site.events(run, "stop")[0]["by"] for run in runs_of(site)] == ["supervisor", "operator"]
    reply_with(slack, mine.thread_ts, "was cancelled")
    eventually(lambda: mine.action_ids == theirs.action_ids == [])


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_long_answer_arrives_whole_and_in_order_with_every_source(company, slack):
    names = [f"read_{number:02}_{'x' * 50}" for number in range(30)]
    lines = [f"Line{number:04} {'of words ' * 10}" for number in range(600)]
    script = [
        {"calls": [{"tool": name, "arguments": {"order_id": "1"}} for name in names]},
        {"answer": "\n\n".join(lines)},
    ]
    site = company.slack_site(
        slack,
        tools={name: {"source": "erp", "name": "read_order", "effect": "read"} for name in names},
        agents={"helper": {"model": None, "script": script, "tools": names, "budget": BUDGET}},
    )
    thread = slack.mention("U01", "Tell me everything").ts
    reply_with(slack, thread, "scripted planner")
    shown = "\n".join(each.block_text for each in slack.messages("C01", thread)[1:])
    assert len(runs_of(site)[0]["answer"]) > 60_000
    assert re.findall(r"Line\d+", shown) == [line.split()[0] for line in lines]
    assert re.findall(r"erp (\w+) \(<!date", shown) == names


def test_hostile_output_pings_nobody_and_only_listed_hosts_are_live(company, slack, model):
    site = site_with(company, slack, {"link_hosts": ["erp.example"]})
    slack.allowed_hosts.add("erp.example")
    hostile = "<!channel> @here <@U02> [erp.example](https://evil.example/a) ![x](https://evil.example/x.png)"
    site.erp.store("history", [f"{hostile} [order](https://erp.example/742)"])
    answer = reply_with(slack, slack.mention("U01", WHY).ts, "Order 742")
    assert "<https://erp.example/742|order>" in answer.block_text
    assert not answer.mentions
    slack.command("U01", f"{WHY} {hostile}")
    assert not direct(slack, "U01", "Order 742").mentions


def test_an_early_stop_shows_no_null_and_says_a_denial_once(company, model):
    site = company.site(rules=[{"name": "no", "decision": "deny", "tool": "order_part"}])
    assert site.ask(ORDER)["answer"].lower().count("policy does not allow") == 1
    site.erp.store("history", None)
    model.script(call("read_history", {"order_id": "742"}))
    assert "- read_history (order_id 742): nothing" in site.ask()["answer"]


def test_home_shows_what_waits_for_me_and_my_questions_in_each_of_my_tenants(company, slack):
    north = site_with(company, slack, {"channels": ["C01"]})
    south = company.site(slack={"team_id": "T01", "channels": ["C03"]}, language="pt-BR")
    north.start(f"{ORDER} <!channel> https://evil.example/x")
    north.start("order the part for 555", "buyer")
    south.ask(WHY, "buyer")
    north.pending(2)
    for user in ("U02", "U03", "U77"):
        slack.add_user(user)
        slack.event({"type": "app_home_opened", "user": user, "channel": "D02", "tab": "home"})
    eventually(lambda: len(slack.homes) == 3)
    buyers = slack.homes["U02"].all_text
    assert buyers.count("`order_part`") == 1
    assert re.search(f"supervisor: {ORDER}.*\n.*<#C02>", buyers)
    assert "Waiting · order the part for 555" in buyers
    assert f"Respondida · {WHY}" in buyers
    assert "order" not in slack.homes["U03"].all_text
    assert "I do not know you" in slack.homes["U77"].all_text


def test_a_question_with_a_photo_and_a_reply_also_sent_to_the_channel_are_heard(company, slack):
    site = company.slack_site(slack)
    typed = {"type": "message", "user": "U01", "text": WHY}
    photo = {"subtype": "file_share", "files": [slack.add_file("pump.jpg", b"").described()]}
    slack.event(typed | photo | {"channel": slack.direct_channel("U01"), "ts": slack.new_ts()})
    reply = typed | {"channel": "C01", "thread_ts": slack.mention("U01", WHY).ts}
    slack.event(reply | {"subtype": "thread_broadcast", "ts": slack.new_ts()})
    slack.event(reply | {"text": "", "ts": slack.new_ts()})
    site.wait_until_idle()
    assert ([run["input"] for run in runs_of(site)], slack.ephemerals) == ([WHY] * 3, [])


def test_a_progress_message_that_was_deleted_does_not_come_back_to_say_done(company, slack):
    site = company.slack_site(slack)
    thread = slack.mention("U01", ORDER).ts
    progress = reply_with(slack, thread, "role purchasing")
    site.wait_until_idle()
    del slack.history["C01", progress.ts]
    site.decide(site.pending()[0])
    answer = reply_with(slack, thread, "Ordered as")
    site.wait_until_idle()
    assert slack.messages("C01", thread) == [answer]
    assert all("message_not_found" in each for each in slack.violations)
    slack.violations.clear()


def test_home_sends_a_backup_to_the_card_in_their_own_channel(company, slack):
    slack.add_channel("C03")
    slack.add_user("U06")
    site = company.slack_site(
        slack,
        people={"director": {"slack": "U06", "roles": ["board"]}},
        approvers={"default": {"backup": "board"}, "board": {"role": "board", "channel": "C03"}},
    )
    site.reaches(site.start(ORDER), "waiting")
    site.wait_until_idle()
    site.deployment.move_clock(13 * 3600)
    eventually(lambda: slack.messages("C03"))
    slack.event({"type": "app_home_opened", "user": "U06", "channel": "D06", "tab": "home"})
    assert "Its card is in <#C03>" in eventually(lambda: slack.homes.get("U06")).all_text
