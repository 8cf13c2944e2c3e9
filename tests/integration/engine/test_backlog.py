"""Past `quotas.backlog`, new questions are turned away and accepted ones still finish."""

from contextlib import closing
from unittest.mock import Mock

import pytest

from sayso.db import jobs
from sayso.errors import BacklogFull
from sayso.runtime import Runtime
from sayso_orchestrator.runs import backlog
from sayso_orchestrator.runs.start import Question, start_run
from tests.support.mcp_door import READ, McpCaller, text_of
from tests.support.outside import PART, Coder, outside_site
from tests.support.waiting import eventually

WHY = "Why is order 742 still open?"
ORDER = {"order_id": "742"}


def post(site, key=None):
    return site.request("POST", "/v1/runs", headers=key and {"Idempotency-Key": key}, json={"input": WHY})


def test_a_full_backlog_turns_questions_away_until_it_has_drained(company, slack):
    site, neighbour = company.slack_site(slack, quotas={"backlog": 3}), company.site()
    site.post("/v1/pause")
    accepted = [post(site, f"key-{number}").json() for number in range(3)]

    refusal = post(site)
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "30")
    assert "quotas.backlog" in refusal.json()["detail"]
    assert slack.mention("U01", WHY).status == 200
    assert "Please ask again" in eventually(lambda: slack.ephemerals)[0].all_text
    assert post(site, "key-0").json()["id"] == accepted[0]["id"]
    assert len(site.get("/v1/runs")["items"]) == 3
    assert neighbour.ask(WHY)["stop_reason"] == "accepted"

    site.post("/v1/resume")
    assert [site.finished(run)["stop_reason"] for run in accepted] == ["accepted"] * 3
    eventually(lambda: post(site).status_code == 201, "room for a question")


def test_runs_that_have_ended_or_wait_for_a_person_leave_room_at_once(company):
    site = company.site(quotas={"backlog": 1})
    site.ask(WHY)
    site.reaches(site.start("order the part for 742"), "waiting")
    assert site.ask(WHY)["stop_reason"] == "accepted"


def test_a_burst_is_not_counted_question_by_question(company, monkeypatch):
    site = company.site(quotas={"backlog": 10})
    site.post("/v1/pause")
    monkeypatch.setattr(backlog, "time", Mock(monotonic=lambda: 0))
    monkeypatch.setattr(jobs, "count_runs_in_hand", counting := Mock(wraps=jobs.count_runs_in_hand))
    with closing(Runtime.open(site.deployment.settings)) as runtime:
        asker = runtime.actor(site.name, "supervisor")
        for _ in range(10):
            start_run(runtime, asker, Question(WHY))
        for _ in range(10):
            with pytest.raises(BacklogFull):
                start_run(runtime, asker, Question(WHY))
    assert counting.call_count == 2


def test_an_outside_agents_idle_sessions_take_no_room(company):
    coder = Coder(site := outside_site(company, quotas={"backlog": 1}))
    assert [coder.call("read_order", ORDER, name)["status"] for name in "abc"] == ["succeeded"] * 3
    assert site.ask(WHY)["stop_reason"] == "accepted"


def test_a_full_backlog_turns_away_only_the_outside_calls_that_would_add_to_it(company):
    coder = Coder(site := outside_site(company, quotas={"backlog": 1}))
    purchase = coder.call("order_part", PART, wait=0)
    site.erp.switch("hold", "read_order")
    read = coder.call("read_order", ORDER, "busy", wait=0)

    refusal = coder.request("POST", "/v1/calls", json={"tool": "read_order", "arguments": ORDER})
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "30")
    result = McpCaller(site).call(READ)
    assert (result["isError"], "quotas.backlog" in text_of(result)) == (True, True)
    assert coder.call("order_part", PART, wait=0)["id"] == purchase["id"]
    assert coder.call("shell", {"command": "make"}, wait=0)["status"] == "pending"
    assert len(site.get("/v1/runs")["items"]) == 2

    site.erp.restore()
    assert coder.settled(read)["status"] == "succeeded"
    eventually(lambda: post(site).status_code == 201, "room for a question")


def test_an_outside_agent_takes_no_place_among_the_concurrent_runs(company):
    slow_notes = {"add_note": {"args": {"order_id": "order", "text": "text"}}}
    site = outside_site(company, quotas={"concurrent_runs": 1}, tools=slow_notes, known={"order": "742"})
    site.erp.switch("hold", "add_note")
    note = (coder := Coder(site)).call("add_note", ORDER | {"text": "Seen."}, wait=0)
    site.erp.wait_until("held", "add_note")
    assert site.ask(WHY)["stop_reason"] == "accepted"
    assert site.run({"id": note["run_id"]})["calls"][0]["status"] == "sending"
    site.erp.restore()
    assert coder.settled(note)["status"] == "succeeded"
