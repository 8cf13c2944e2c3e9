"""Slack's agent surface: a thread's status, the steps, the stop button, and doing without them."""

import re

import pytest

from tests.fakes.slack_agent import stop_event
from tests.integration.engine.test_slack_asking import ORDER, WHY, direct, runs_of, whispered
from tests.integration.engine.test_slack_delivery import calls, expect_refusals
from tests.integration.engine.test_slack_story import reply_with
from tests.support.sites import BUDGET
from tests.support.waiting import eventually

SET_STATUS = "agents.sessions.setStatus"
embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def agent_site(company, slack, **changes):
    site = company.slack_site(slack, **changes)
    company.change(slack={"agent": True})
    return site


def shows(slack, status, thread, channel="C01"):
    eventually(lambda: slack.status(thread, channel) == status, f"the status {status}")


def test_the_status_and_steps_follow_a_thread_and_stop_is_for_the_asker_or_ops(company, slack):
    site = agent_site(company, slack)
    thread = slack.mention("U01", ORDER).ts
    shows(slack, "suspended", thread)
    progress = reply_with(slack, thread, "role purchasing")
    assert progress.tasks == [("read_order", "complete"), ("order_part", "pending")]
    assert progress.action_ids == ["cancel_run"]

    site.erp.switch("stall", "read_order")
    slack.mention("U01", WHY, thread_ts=thread)
    shows(slack, "processing", thread)
    for user in ("U03", "U77"):
        slack.event(stop_event(slack, user, "C01", thread))
        whispered(slack, user, "Only the person who asked, or an operator")
    assert [run["status"] for run in runs_of(site)] == ["waiting", "running"]
    slack.event(pressed := stop_event(slack, "U01", "C01", thread))
    shows(slack, "suspended", thread)
    assert [run["stop_reason"] for run in runs_of(site)] == [None, "cancelled"]

    slack.mention("U03", WHY, thread_ts=thread)
    shows(slack, "processing", thread)
    slack.event(stop_event(slack, "U09", "C01", thread))
    assert slack.event(pressed).status == 200  # delivered again, it must not reach the run that waits
    assert [run["stop_reason"] for run in runs_of(site)] == [None, "cancelled", "cancelled"]
    assert [site.events(run, "stop")[0]["by"] for run in runs_of(site)[1:]] == ["supervisor", "operator"]
    assert slack.event(pressed | {"thread_ts": None}).status == 400

    site.erp.restore()
    site.decide(site.pending()[0])
    reply_with(slack, thread, "Ordered as PO-742-P-17.")
    shows(slack, "active", thread)
    assert not any(re.search(r"\b742\b|P-17", each.all_text) for each in progress.updates)


@embedded_only
def test_a_direct_message_has_its_own_thread_and_home_can_cancel(company, slack):
    site = agent_site(company, slack)
    site.erp.switch("stall", "read_order")
    slack.fail_next(SET_STATUS)
    slack.fail_next(SET_STATUS, retry_after=1)
    first, second = (slack.direct_message("U01", text).ts for text in (WHY, ORDER))
    for thread in (first, second):
        shows(slack, "processing", thread, "D01")
    slack.event(stop_event(slack, "U01", "D01", first))
    assert direct(slack, "U01", "was cancelled").thread_ts == first
    shows(slack, "active", first, "D01")
    assert slack.status(second, "D01") == "processing"

    slack.event({"type": "app_home_opened", "user": "U01", "channel": "D01", "tab": "home"})
    home = eventually(lambda: slack.homes.get("U01"))
    assert re.search(f"open questions.*Working · {ORDER}.*recent.*Stopped · Why", home.all_text, re.DOTALL)
    slack.click("U03", home, "cancel_run")
    direct(slack, "U03", "Only the person who asked")
    slack.click("U01", home, "cancel_run")
    eventually(lambda: f"Stopped · {ORDER}" in slack.homes["U01"].all_text)
    assert slack.homes["U01"].action_ids == []
    shows(slack, "active", second, "D01")


@embedded_only
def test_a_run_that_turns_private_loses_its_steps_in_the_channel(company, slack):
    order = {"tool": "order_part", "arguments": {"order_id": "742", "part_id": "P-17"}}
    secret = {"tool": "read_history", "arguments": {"order_id": "742"}}
    script = [{"calls": [order]}, {"calls": [secret]}]
    script += [{"calls": [order | {"arguments": {"order_id": "743", "part_id": "P-17"}}]}]
    helper = {"model": None, "script": script, "tools": ["order_part", "read_history"], "budget": BUDGET}
    site = agent_site(company, slack, tools={"read_history": {"secret": True}}, agents={"helper": helper})
    thread = slack.mention("U01", "Buy P-17 for 742 and 743").ts
    progress = reply_with(slack, thread, "role purchasing")
    assert progress.tasks == [("order_part", "pending")]
    site.decide(site.pending()[0])
    eventually(lambda: "read_history" in progress.all_text and "role purchasing" in progress.text)
    assert progress.tasks == []
    assert {name for call in calls(slack, SET_STATUS) for name in call.arguments} == {
        *("channel_id", "thread_ts", "status")
    }


@embedded_only
def test_where_slack_refuses_the_surface_plain_messages_do_its_work_until_it_is_there(company, slack):
    slack.has_agents = False
    site = agent_site(company, slack)
    thread = slack.mention("U01", ORDER).ts
    reply_with(slack, thread, "role purchasing")
    site.wait_until_idle()
    second = slack.mention("U01", "order the part for 743").ts
    progress = reply_with(slack, second, "role purchasing")
    assert (progress.tasks, progress.action_ids) == ([], ["cancel_run"])
    assert "So far: read_order" in progress.all_text
    slack.click("U01", progress, "cancel_run")
    reply_with(slack, second, "was cancelled")
    site.wait_until_idle()
    assert len(calls(slack, SET_STATUS)) == 1
    assert site.get("/v1/messages?status=undeliverable")["items"] == []

    slack.has_agents, slack.has_plans = True, False
    site.deployment.move_clock(601)
    third = slack.mention("U01", "order the part for 744").ts
    shows(slack, "suspended", third)
    progress = reply_with(slack, third, "role purchasing")
    assert (progress.tasks, progress.action_ids) == ([], ["cancel_run"])
    expect_refusals(slack, "feature_disabled", "invalid_blocks")


@embedded_only
def test_a_status_that_arrives_after_a_newer_one_is_put_right(company, slack):
    site = agent_site(company, slack)
    stall = slack.stall_next(SET_STATUS, acted=False)
    thread = slack.mention("U01", WHY).ts
    reply_with(slack, thread, "P-17")
    assert stall.reached.wait(30)
    eventually(lambda: slack.messages("C01", thread)[0].text == "Done.")
    site.deployment.sql("UPDATE work SET holder = 'frozen', due_at = 0 WHERE tenant = :t", t=site.name)
    shows(slack, "active", thread)
    stall.release()
    eventually(lambda: slack.sessions["C01", thread][-2:] == ["processing", "active"])
