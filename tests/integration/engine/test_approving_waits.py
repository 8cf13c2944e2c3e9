"""What an asker is told of who can approve."""

from tests.support.approving import park


def test_the_asker_sees_whose_vote_would_count_and_until_when(company, model):
    buyers = {f"z{number}": {"roles": ["purchasing"]} for number in range(8)}
    people = buyers | {"supervisor": {"roles": ["purchasing"]}}
    site = company.site(people=people, approvers={"default": {"quorum": 2}})
    run, approval = park(site, model)
    (wait,) = site.run(run)["waiting_for"]
    assert (wait["approval_id"], wait["expires_at"]) == (approval["id"], approval["expires_at"])
    assert (wait["people"], wait["more_people"]) == (["buyer", *list(buyers)[:7]], True)

    site.decide(approval)
    (wait,) = site.run(run)["waiting_for"]
    assert (wait["people"], wait["more_people"]) == (list(buyers), False)

    site.decide(approval, person="z0")
    assert site.finished(run)["waiting_for"] == []
