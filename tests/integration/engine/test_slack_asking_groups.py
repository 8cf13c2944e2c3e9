"""People and roles that come from Slack's user groups."""

from tests.integration.engine.test_slack_asking import ORDER, WHY, direct, runs_of, site_with, whispered
from tests.integration.engine.test_slack_story import reply_with
from tests.support.waiting import eventually


def grouped_site(company, slack, **changes):
    slack.add_group("S01", ["U50"])
    slack.add_group("S02", ["U60", "U03"])
    site = site_with(company, slack, {"groups": {"S01": ["maintenance"], "S02": ["purchasing"]}}, **changes)
    read = "SELECT 1 FROM user_groups WHERE tenant = :t AND read_at > 0"
    eventually(lambda: len(site.deployment.sql(read, t=site.name)) == 2, "the timer's first reading")
    site.wait_until_idle()
    return site


def listings(slack):
    return [each.method for each in slack.calls].count("usergroups.users.list")


def test_a_groups_members_ask_and_approve_without_being_listed(company, slack):
    site = grouped_site(company, slack, tools={"read_order": {"roles": ["maintenance"]}})
    site.change(people={"buyer": None})
    slack.mention("U50", ORDER)
    (card,) = eventually(lambda: slack.messages("C02"))
    assert site.get("/v1/approvals", "colleague")["items"], "a listed person gains the group's roles"

    # A vote does not rest on a list that is over a minute old, even if Slack sent no event.
    slack.groups["S02"] = ["U61"]
    site.deployment.move_clock(61)
    slack.click("U60", card, "approve")
    assert site.pending()
    slack.click("U61", card, "approve")
    direct(slack, "U50", "Ordered as")
    assert [each["person"] for each in site.erp.requests("order_part")] == ["slack:U50"]

    slack.groups["S01"] = ["U51"]
    change = {"subteam_id": "S01", "added_users": ["U51"], "removed_users": ["U50"]}
    slack.event({"type": "subteam_members_changed", **change})
    slack.mention("U50", WHY)
    whispered(slack, "U50", "I do not know you")
    slack.mention("U51", WHY)
    assert [run["person"] for run in runs_of(site)] == ["slack:U50", "slack:U51"]


def test_strangers_cannot_make_us_hammer_slack_and_an_outage_refuses_no_member(company, slack):
    site = grouped_site(company, slack)
    site.deployment.move_clock(61)
    before = listings(slack)
    for number in range(10):
        assert slack.mention(f"U7{number}", WHY).status == 200
    assert listings(slack) == before + 2

    slack.groups["S01"].append("U51")
    site.deployment.move_clock(61)
    slack.fail_next("usergroups.users.list", status=503, times=2)
    first = slack.mention("U51", WHY)
    assert first.status == slack.mention("U51", WHY, ts=first.ts).status == 503
    assert "Try again" in slack.command("U51", WHY).json()["text"]
    assert listings(slack) == before + 4
    assert slack.mention("U50", WHY).status == 200
    site.deployment.move_clock(60)
    assert slack.mention("U51", WHY, ts=first.ts).status == 200
    reply_with(slack, first.ts, "P-17")
    assert "U51" not in [each.user for each in slack.ephemerals]


def test_the_timer_refreshes_lists_and_one_that_it_cannot_refresh_lapses(company, slack):
    site = grouped_site(company, slack)

    def status_for(person):
        return site.request("GET", "/v1/runs", person).status_code

    assert (status_for("slack:U50"), status_for("slack:U51"), status_for("slack:U03")) == (200, 401, 401)
    slack.groups["S01"] = ["U51"]
    site.deployment.move_clock(16 * 60)
    eventually(lambda: (status_for("slack:U50"), status_for("slack:U51")) == (401, 200))

    site.wait_until_idle()
    slack.fail_next("usergroups.users.list", status=503, times=100)
    site.deployment.move_clock(5 * 3600)
    assert status_for("slack:U51") == 200
    site.deployment.move_clock(2 * 3600)
    assert status_for("slack:U51") == 401
    assert slack.mention("U51", WHY).status == 503
    reply_with(slack, slack.mention("U01", WHY).ts, "P-17")


def test_a_group_with_no_channel_gets_a_private_runs_card_directly_and_sees_who_asked(company, slack):
    site = grouped_site(company, slack, approvers={"default": {"channel": None}})
    for user in ("U03", "U60"):
        slack.add_user(user)
    slack.command("U50", ORDER)
    cards = {user: direct(slack, user, "Approve order_part?") for user in ("U02", "U03", "U60")}
    assert "slack:U50 is <@U50>" in cards["U60"].block_text
    site.wait_until_idle()
    site.deployment.move_clock(13 * 3600)
    eventually(lambda: slack.messages(cards["U02"].channel, cards["U02"].ts), "a reminder")
    slack.click("U60", cards["U60"], "approve")
    direct(slack, "U50", "Ordered as")
    site.wait_until_idle()
    for card in cards.values():
        assert (card.action_ids, "slack:U60 is <@U60>" in card.block_text) == (["incident"], True)
    assert slack.messages("C01") == slack.messages(slack.direct_channel("U01")) == []


def test_a_member_keeps_their_direct_card_while_the_groups_list_has_lapsed(company, slack):
    site = grouped_site(company, slack, approvers={"default": {"channel": None}})
    for user in ("U03", "U60"):
        slack.add_user(user)
    slack.command("U50", ORDER)
    cards = {user: direct(slack, user, "Approve order_part?") for user in ("U02", "U60")}
    site.wait_until_idle()
    slack.fail_next("usergroups.users.list", status=503, times=100)
    site.deployment.move_clock(13 * 3600)
    eventually(lambda: slack.messages(cards["U02"].channel, cards["U02"].ts), "a reminder")
    owed = "SELECT 1 FROM outbox WHERE tenant = :t AND owed"
    eventually(lambda: not site.deployment.sql(owed, t=site.name), "every edit to be sent")
    assert "approve" in cards["U60"].action_ids


def test_someone_whose_slack_id_is_removed_gets_no_second_name_to_vote_with(company, slack):
    site = grouped_site(company, slack)
    site.change(approvers={"default": {"quorum": 2}})
    noted = "SELECT 1 FROM listed_users WHERE tenant = :t AND slack_user = 'U03'"
    eventually(lambda: site.deployment.sql(noted, t=site.name))
    site.start(ORDER)
    (approval,) = site.pending()
    (card,) = eventually(lambda: slack.messages("C02"))
    site.change(people={"colleague": {"slack": None, "roles": ["purchasing"]}})
    assert site.decide(approval, person="colleague").status_code == 200
    slack.click("U03", card, "approve")
    assert [vote["person"] for vote in site.pending()[0]["votes"]] == ["colleague"]

    site.change(people={"colleague": None})
    assert site.request("GET", "/v1/runs", "slack:U03").status_code == 200
