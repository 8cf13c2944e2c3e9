"""Facts and conflicts, as people use them over HTTP and from the command line."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.memory.support import MEMORY, SUBJECT, add, body, conflicts, days, disputes, listed


@pytest.fixture
def site(company):
    return company.site(**MEMORY)


def test_an_unfit_fact_is_refused_with_its_cause_and_not_echoed(site):
    site.change(sources={"erp": {"settings": {"token": "plain-looking-words"}}})
    token = "ghp_" + "a1B2" * 9
    for fact, cause in [
        (body("380 V", source=None), "body.source"),
        (body("380 V", ""), "has no source"),
        (body("380 V", "rumour"), "source is unknown"),
        (body("380 V", age=-20_000), "in the future"),
        (body("380 V", confidence="authoritative"), "body.confidence"),
        (body(" "), "value is empty"),
        (body("380 V", acl=[""]), "not a role"),
        (body(f"use {token}"), "looks like a credential"),
        (body("hunter2", subject="token=", attribute="password"), "by its attribute's name"),
        (body("log in with plain-looking-words"), "configured secret"),
    ]:
        response = site.request("POST", "/v1/facts", "operator", json=fact)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text
        assert not any(text in response.text for text in (token, "plain-looking", "rumour"))
    assert site.request("POST", "/v1/facts", "supervisor", json=body("380 V")).status_code == 403
    assert listed(site) == []


def test_two_authorities_that_disagree_are_both_disputed_until_a_steward_keeps_one(site):
    site.change(memory={"stewards": {"role": "purchasing"}})
    kept = add(site, "380 V")
    add(site, "380v", "notes"), add(site, "Grundfos", attribute="maker")
    assert conflicts(site) == []
    assert add(site, "220 V", "survey", age=5)["disputed"]
    assert disputes(site) == {"380 V": True, "380v": True, "220 V": True, "Grundfos": False}
    found = site.get("/v1/facts", q="220 V", limit=1)["items"]
    assert {fact["source"]["system"] for fact in found} == {"erp", "notes", "survey"}

    [conflict] = conflicts(site)
    path = f"/v1/conflicts/{conflict['id']}/resolve"
    tries = [("supervisor", kept["id"]), ("buyer", "fact_1"), ("buyer", kept["id"]), ("buyer", kept["id"])]
    statuses = [site.request("POST", path, who, json={"keep": keep}).status_code for who, keep in tries]
    assert statuses == [403, 422, 200, 409]
    add(site, "220 V", "survey", age=5), add(site, "220 V", "survey", age=1)
    assert (disputes(site), conflicts(site)) == ({"380 V": False, "380v": False, "Grundfos": False}, [])
    assert [each["settled_by"] for each in conflicts(site, status="settled")] == ["buyer"]


def test_a_newer_reading_supersedes_and_a_late_one_does_not(site):
    first = add(site, "220 V", age=9)
    assert add(site, "380 V", age=1)["supersedes"] == first["id"]
    assert add(site, "110 V", age=5)["status"] == "superseded"
    assert (disputes(site), conflicts(site)) == ({"380 V": False}, [])
    page = site.get("/v1/facts/history", subject="Equipment:EQ-19", limit=2)
    rest = listed(site, path="/v1/facts/history", subject=SUBJECT, cursor=page["next"])
    assert [fact["value"] for fact in page["items"] + rest] == ["110 V", "380 V", "220 V"]


def test_writers_racing_on_one_attribute_always_yield_one_conflict(site):
    site.token("operator")
    with ThreadPoolExecutor(2) as pool:
        for number in range(15):
            rivals = [("380 V", "erp"), ("220 V", "survey")]
            for each in [pool.submit(add, site, *rival, subject=f"pump-{number}") for rival in rivals]:
                each.result()
    assert [len(conflict["facts"]) for conflict in conflicts(site)] == [2] * 15


def test_a_fact_outside_ones_roles_or_tenant_appears_nowhere(site, company):
    other = company.site(**MEMORY)
    add(site, "380 V")
    hidden = add(site, "220 V", "survey", acl=["health"])
    assert not hidden["disputed"]
    [conflict] = conflicts(site, "nurse")
    assert disputes(site, "nurse") == {"380 V": True, "220 V": True}
    for place, person, seen in [(site, "supervisor", 1), (site, "operator", 1), (other, "nurse", 0)]:
        for asked in ({"limit": 9}, {"subject": SUBJECT}, {"q": "EQ-19"}):
            assert disputes(place, person, **asked) == ({"380 V": False} if seen else {})
        assert listed(place, person, q="220") == conflicts(place, person) == []
        assert len(listed(place, person, "/v1/facts/history", subject=SUBJECT)) == seen
        for path in (f"facts/{hidden['id']}", f"facts/{hidden['id']}/runs", f"conflicts/{conflict['id']}"):
            assert place.request("GET", f"/v1/{path}", person).status_code == 404
        assert place.request("POST", f"/v1/facts/{hidden['id']}/report", person).status_code == 404
    path = f"/v1/facts/{hidden['id']}"
    assert other.request("DELETE", path, "nurse").status_code == 404
    assert site.request("DELETE", path, "supervisor").status_code == 403
    preview = site.request("DELETE", path, "operator", params={"dry_run": True}).json()
    assert (preview["facts"], preview["shown"]) == (1, [])
    assert site.request("DELETE", path, "operator").json()["facts"] == 1
    assert (disputes(site, "nurse"), conflicts(site, "nurse")) == ({"380 V": False}, [])


def test_a_right_guess_at_a_hidden_value_is_answered_like_a_wrong_one(site):
    add(site, "asthma", age=20, acl=["health"])
    site.post("/v1/facts", "nurse", **body("diabetes", acl=["health"]))
    guesses = [body(value, age=age) for value in ("asthma", "diabetes", "gout") for age in (1, 30)]
    guesses.append(body("diabetes", age=1, acl=["ops"]))
    answers = [site.request("POST", "/v1/facts", "operator", json=guess) for guess in guesses]
    [(status, text)] = {(answer.status_code, answer.text) for answer in answers}
    assert (status, "you may not read" in text) == (403, True)
    assert (disputes(site, "nurse"), disputes(site, "operator")) == ({"diabetes": False}, {})


def test_a_fact_reported_wrong_stays_in_use_until_it_is_rejected(site):
    path = f"/v1/facts/{add(site, '380 V')['id']}/report"
    review = site.post(path, "supervisor")
    assert site.post(path, "colleague")["id"] == review["id"]
    assert (review["cause"], review["reported_by"]) == ("reported", "supervisor")
    assert disputes(site) == {"380 V": False}
    site.post(f"/v1/conflicts/{review['id']}/resolve", keep=None)
    assert (disputes(site), conflicts(site)) == ({}, [])


def test_a_quarantine_holds_what_a_source_said_and_says_until_it_is_released(site):
    add(site, "380 V"), add(site, "220 V", "survey")
    assert site.request("PUT", "/v1/quarantines/source/survey", "operator").status_code == 204
    assert site.request("PUT", "/v1/quarantines/source/survy", "operator").status_code == 404
    assert add(site, "110 V", "survey", age=1)["status"] == "quarantined"
    assert (disputes(site, q="EQ-19"), conflicts(site)) == ({"380 V": False}, [])
    released = site.deployment.sayso(
        "facts", "quarantine", "--source", "survey", "--release", "--tenant", site.name
    )
    assert "nothing" in released.stdout
    assert (disputes(site), len(conflicts(site))) == ({"380 V": True, "110 V": True}, 1)


def test_the_command_line_finds_facts_and_erases_only_when_told_twice(site):
    def facts(*arguments):
        return site.deployment.sayso("facts", *arguments, "--tenant", site.name)

    add(site, "220 V", valid_until=days(-1)), add(site, "380 V\x1b[2J", age=1)
    assert "voltage: 380 V\\x1b" in facts("search", "eq 19?").stdout
    assert "superseded" in facts("history", SUBJECT).stdout
    asked = facts("erase", "--subject", SUBJECT)
    assert (asked.returncode, "would erase 2 facts" in asked.stdout, len(listed(site))) == (2, True, 1)
    assert "Erased 2 facts" in facts("erase", "--subject", SUBJECT, "--yes").stdout
    assert listed(site) == []
