"""The HTTP API: who sees what, and what it does with bad input."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fakes.providers import call, say

WHY = "Why is work order 742 still open?"


def test_two_tenants_with_the_same_order_see_nothing_of_each_other(company, model):
    ours, theirs = company.site(), company.site()
    their_run = theirs.start("Order the part for 742", thread="same")
    (their_approval,) = theirs.pending()
    model.script(call("read_order", {"order_id": "742"}), say("Open."))
    our_run = ours.ask(thread="same")

    assert ours.name in model.requests[-1].text
    assert not any(words in model.requests[-1].text for words in (theirs.name, "Order the part"))
    assert [run["id"] for run in ours.get("/v1/runs")["items"]] == [our_run["id"]]
    assert [made["run_id"] for made in ours.get("/v1/calls")["items"]] == [our_run["id"]]
    assert ours.approvals() == []
    decision = {"verdict": "approve", "digest": their_approval["digest"]}
    for method, path, theirs_id, body in [
        ("GET", "/v1/runs/{}", their_run["id"], None),
        ("GET", "/v1/runs/{}/events", their_run["id"], None),
        ("POST", "/v1/runs/{}/cancel", their_run["id"], None),
        ("GET", "/v1/approvals/{}", their_approval["id"], None),
        ("POST", "/v1/approvals/{}/decision", their_approval["id"], decision),
        ("POST", "/v1/calls/{}/resolve", their_approval["call_id"], {"happened": True}),
    ]:
        real, imagined = (
            ours.request(method, path.format(each), "operator", json=body) for each in (theirs_id, "x")
        )
        assert (real.status_code, real.json()) == (404, imagined.json())
    assert theirs.run(their_run)["status"] == "waiting"


def test_people_see_their_own_runs_and_ops_sees_all(site):
    run = site.start(WHY)
    assert site.get("/v1/runs", "colleague")["items"] == []
    for method, path in (("GET", ""), ("GET", "/events"), ("POST", "/cancel")):
        assert site.request(method, f"/v1/runs/{run['id']}{path}", "colleague").status_code == 404
    assert len(site.get("/v1/runs", "operator")["items"]) == 1
    assert site.request("GET", "/v1/calls", "supervisor").status_code == 403


def test_a_token_stops_working_when_its_person_leaves(site):
    assert site.request("GET", "/v1/runs", "colleague").status_code == 200
    site.change(people={"colleague": None})
    assert site.request("GET", "/v1/runs", "colleague").status_code == 401


def test_an_idempotency_key_gives_one_run_even_in_a_race(site):
    def post(text, person="supervisor"):
        return site.request("POST", "/v1/runs", person, {"Idempotency-Key": "k"}, json={"input": text})

    site.token("supervisor")
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(post, [WHY] * 6))
    assert sorted(response.status_code for response in responses) == [200] * 5 + [201]
    assert len({response.json()["id"] for response in responses}) == 1
    assert post("Why is order 1 still open?").status_code == 409
    assert post(WHY, "colleague").status_code == 201


def test_lists_are_paged_without_gaps_or_repeats(site):
    made = [site.ask(WHY) for _ in range(5)]

    def walk(path):
        page = site.get(path, limit=2)
        yield from page["items"]
        while page["next"]:
            page = site.get(path, limit=2, cursor=page["next"])
            yield from page["items"]

    assert [run["id"] for run in walk("/v1/runs")] == [run["id"] for run in reversed(made)]
    assert list(walk(f"/v1/runs/{made[0]['id']}/events")) == site.events(made[0])


def test_bad_requests_get_a_4xx_that_names_the_cause(site):
    bodies = {
        b"{": (400, "Not valid JSON"),
        b"\xff\xfe\xfd": (400, "Not valid JSON"),
        b"[]": (422, "body"),
        b'{"input": 5}': (422, "input"),
        b'{"input": " "}': (422, "empty"),
        b'{"input": "a", "input": "b"}': (400, "twice"),
        b'{"input": "a\\u0000"}': (400, "NUL"),
        b'{"input": "\\ud800"}': (400, "surrogate"),
        b'{"input": "a", "tenant": "other"}': (422, "tenant"),
        b'{"input": "a", "agent": "nobody"}': (422, "helper"),
        b'{"input": ' + b"9" * 5000 + b"}": (400, "Not valid JSON"),
        b'{"input": NaN}': (400, "NaN"),
        b"[" * 65 + b"]" * 65: (400, "limits.json_depth"),
        b"[" * 500_000: (400, "limits.json_depth"),
        json.dumps({"input": "é" * 32_769}).encode(): (413, "limits.question_bytes"),
        b" " * (1024 * 1024 + 1): (413, "limits.request_bytes"),
    }
    for body, (status, cause) in bodies.items():
        response = site.request("POST", "/v1/runs", content=body)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), body[:40]
    for path in (
        "/v1/runs/%00",
        "/v1/runs/%ff",
        "/v1/runs?cursor=%00",
        "/v1/runs?limit=501",
        "/v1/runs?cursor=x",
    ):
        assert 400 <= site.request("GET", path).status_code < 500, path
    assert site.get("/v1/runs")["items"] == []


def test_a_limit_can_be_raised(company, model):
    company.change(limits={"question_bytes": 100_000})
    model.script(say("Read it."))
    assert company.site().ask("word " * 14_000)["stop_reason"] == "accepted"


def test_a_question_that_nothing_takes_is_refused_with_what_can_be_asked(company):
    site = company.site(agents=None, workflows={"why-open": {"examples": [WHY]}})
    response = site.request("POST", "/v1/runs", json={"input": "Tell me a joke"})
    assert response.status_code == 422
    assert WHY in response.json()["detail"]


def test_a_question_shaped_to_stall_a_pattern_goes_to_the_agent(company, model):
    site = company.site(workflows={"why-open": {"match": [r"(?P<order_id>(\w+\s?)+)$"]}})
    model.script(say("Fine."))
    assert site.ask("a" * 5000 + "!")["planner"] == "helper"


@pytest.mark.parametrize(
    "arguments",
    [
        '{"order_id": "a\\u0000"}',
        '{"order_id": "\\ud800"}',
        "[" * 5000,
        json.dumps({"order_id": "x" * 300_000}),
    ],
    ids=["NUL", "surrogate", "deep", "large"],
)
def test_arguments_that_cannot_be_sent_as_they_are_go_back_to_the_model(company, model, arguments):
    company.change(models={"main": {"max_output_tokens": 100_000, "price": {"input": 0, "output": 0}}})
    site = company.site()
    model.script(call("read_order", arguments), say("I see."))
    run = site.ask()
    assert (run["stop_reason"], run["calls"][0]["status"]) == ("accepted", "invalid")
    assert site.erp.requests() == []


def test_odd_text_from_tools_and_models_is_stored_safely(site, model):
    site.erp.store("history", ["a\x00b\ud800c", float("nan")])
    model.script(call("read_history", {"order_id": "1"}), say("x\x00y\ud800z"), call("bad\x00\ud800 name"))
    assert site.ask()["answer"] == "x\ufffdy\ufffdz"
    assert "a\ufffdb\ufffdc" in model.requests[1].tool_results[0]
    assert site.ask()["stop_reason"] == "unknown_tool"


def test_a_large_result_is_cut_for_the_model_and_a_huge_one_is_refused(site, model):
    for size, told in ((100_000, "[Cut:"), (5_000_000, "limits.result_bytes")):
        site.erp.store("history", "x" * size)
        model.script(call("read_history", {"order_id": "1"}), say("Seen."))
        assert site.ask()["stop_reason"] == "accepted"
        (result,) = model.requests[-1].tool_results
        assert told in result
        assert len(result) < 34_000
