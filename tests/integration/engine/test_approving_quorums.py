"""Several approvers, and what happens when none of them answers."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.approving import MORE_PEOPLE, bought, card_in, fresh, park
from tests.support.waiting import eventually

HOUR = 3600


def test_a_quorum_counts_each_member_once_and_simultaneous_votes_execute_once(company, model):
    people = MORE_PEOPLE | {"supervisor": {"roles": ["purchasing"]}}
    site = company.site(people=people, approvers={"default": {"quorum": 2}})
    run, approval = park(site, model)
    assert site.decide(approval, person="supervisor").status_code == 403
    assert site.decide(approval).json()["needs"][0]["votes"] == 1
    assert site.decide(approval).status_code == 409
    assert site.run(run)["status"] == "waiting"

    rivals = ["buyer2", "buyer3"]
    list(map(site.token, rivals))
    with ThreadPoolExecutor() as pool:
        statuses = pool.map(lambda person: site.decide(approval, person=person).status_code, rivals)
        assert sorted(statuses) == [200, 409]
    assert site.finished(run)["stop_reason"] == "accepted"
    assert len(bought(site)) == 1
    votes = fresh(site, approval)["votes"]
    assert [(vote["verdict"], vote["door"], vote["digest"]) for vote in votes] == [
        ("approve", "api", approval["digest"])
    ] * 2
    assert all(approval["created_at"] == vote["asked_at"] for vote in votes)


def test_a_vote_lapses_with_its_role_and_any_members_rejection_closes_the_request(company, model):
    site = company.site(people=MORE_PEOPLE, approvers={"default": {"quorum": 2}})
    run, approval = park(site, model)
    site.decide(approval)
    site.change(people={"buyer": {"roles": []}})
    assert site.decide(approval).status_code == 403
    assert site.decide(approval, person="buyer2").json()["status"] == "pending"
    rejected = site.decide(approval, "reject", "buyer2").json()
    assert [vote["superseded_at"] is None for vote in rejected["votes"]] == [True, False, True]
    assert site.finished(run)["calls"][0]["status"] == "rejected"


def test_nobody_answers_so_there_is_a_reminder_then_the_backup_then_expiry(company, slack):
    slack.add_channel("C03")
    groups = {"default": {"backup": "board"}, "board": {"role": "board", "channel": "C03"}}
    site = company.slack_site(slack, people=MORE_PEOPLE, approvers=groups)
    question = slack.mention("U01", "order the part for 742")
    card = card_in(slack)

    def after(hours):
        site.wait_until_idle()
        site.deployment.move_clock(hours * HOUR)

    def thread():
        return "\n".join(each.all_text for each in slack.messages("C01", question.ts))

    after(6)
    assert "Reminder" in eventually(lambda: slack.messages("C02", card.ts))[0].all_text
    assert slack.messages("C03") == site.get("/v1/approvals", "director")["items"] == []
    after(6)
    second = card_in(slack, "C03", "purchasing or board")
    card_in(slack, "C02", "purchasing or board")
    eventually(lambda: "purchasing / board" in thread())
    after(12)
    for channel in ("C02", "C03"):
        assert card_in(slack, channel, "Expired").action_ids == []
    eventually(lambda: "nobody decided" in thread())
    assert len(slack.messages("C02", card.ts)) == 2

    slack.click("U06", second.updates[0], "approve")
    assert "Expired" in eventually(lambda: slack.ephemerals)[0].all_text
    slack.mention("U01", "Why is order 742 still open?", thread_ts=question.ts)
    eventually(lambda: "has not arrived" in thread())
    assert bought(site) == []


def test_a_backup_group_is_no_way_round_the_quorum(company, model):
    default = {"quorum": 2, "backup": "board", "escalate_after": "1h"}
    site = company.site(people=MORE_PEOPLE, approvers={"default": default, "board": {"role": "board"}})
    run, approval = park(site, model)
    assert site.decide(approval, person="director").status_code == 403
    site.deployment.move_clock(HOUR)
    eventually(lambda: site.events(run, "approval_escalated"))
    voted = site.decide(approval, person="director").json()
    assert (voted["status"], voted["votes"][0]["approvers"]) == ("pending", "board")
    assert voted["votes"][0]["asked_at"] > approval["created_at"]
    assert site.decide(approval).json()["status"] == "approved"
    site.finished(run)
    assert len(bought(site)) == 1
