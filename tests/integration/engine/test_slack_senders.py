"""Edited messages, and who counts as a colleague in Enterprise Grid and in shared channels."""

import pytest

from tests.integration.engine.test_slack_asking import ORDER, WHY, runs_of, whispered
from tests.integration.engine.test_slack_story import reply_with
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


def edit(slack, ts, before, after, *, seconds_later=5, by="U01"):
    """Deliver both of the events that Slack sends for one edit."""
    old = {"type": "message", "user": "U01", "ts": ts, "text": before}
    new = old | {"text": after, "edited": {"user": by, "ts": f"{float(ts) + seconds_later:.6f}"}}
    changed = {"type": "message", "subtype": "message_changed", "message": new, "previous_message": old}
    for event in (changed | {"ts": slack.new_ts()}, new | {"type": "app_mention"}):
        assert slack.event(event | {"channel": "C01"}).status == 200


def test_a_mention_added_by_editing_gets_one_answer_and_mending_it_none(company, slack):
    site = company.slack_site(slack)
    asked = "<@UBOT> Why is work order *742* still open?"
    ts = slack.message("U01", WHY).ts
    edit(slack, ts, WHY, asked, by="U03")
    edit(slack, ts, asked, f"{asked} Thanks", seconds_later=90_000)
    assert runs_of(site) == []

    edit(slack, ts, WHY, asked)
    reply_with(slack, ts, "P-17")
    for before, after in [
        (asked, "<@UBOT> why is order 9 still open"),
        (asked, "<@UBOT> help"),
        (WHY, asked),
    ]:
        edit(slack, ts, before, after)
    site.wait_until_idle()
    assert [run["planner"] for run in runs_of(site)] == ["why-open"]
    assert (len(slack.messages("C01")), slack.ephemerals) == (2, [])

    old = slack.message("U01", WHY).ts
    edit(slack, old, WHY, asked, seconds_later=900_000)
    reply_with(slack, old, "P-17")


def test_colleagues_from_any_workspace_ask_and_click_and_outsiders_do_neither(company, slack):
    site = company.slack_site(slack)
    slack.enterprise_id = "E01"
    slack.add_channel("C05", is_ext_shared=True)
    for user in ("U01", "U02"):
        slack.add_user(user, team_id="T02", enterprise_id="E01")
    slack.add_user("U03", team_id="T77", enterprise_id="E77")
    slack.add_user("U09", team_id="E77", enterprise_id="E77")
    ours = [{"enterprise_id": "E01", "team_id": "T01", "user_id": "UBOT", "is_bot": True}]
    theirs = {"team_id": "T77", "enterprise_id": "E77", "authorizations": ours}

    for outsider in ("U03", "U09"):
        slack.mention(outsider, WHY, channel="C05", **theirs)
        whispered(slack, outsider, "only for people of the company")
    slack.fail_next("users.info", status=503)
    assert slack.mention("U01", WHY, channel="C05", **theirs).status == 503
    assert runs_of(site) == []
    slack.mention("U01", WHY, channel="C05", **theirs)
    assert len(runs_of(site)) == 1

    thread = slack.mention("U01", ORDER).ts
    progress = reply_with(slack, thread, "role purchasing")
    slack.click("U09", progress, "cancel_run")
    whispered(slack, "U09", "Only the person who asked")
    slack.click("U09", progress, "cancel_run", team={"id": "T77"}, enterprise={"id": "E77"})
    (card,) = eventually(lambda: slack.messages("C02"))
    slack.click("U02", card, "approve", team={"id": "T02"})
    reply_with(slack, thread, "Ordered as")
