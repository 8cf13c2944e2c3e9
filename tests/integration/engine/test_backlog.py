"""Past `quotas.backlog`, new questions are turned away and accepted ones still finish."""

from contextlib import closing
from unittest.mock import Mock

import pytest

from sayso.db import jobs
from sayso.errors import BacklogFull
from sayso.runtime import Runtime
from sayso_orchestrator.runs import start
from sayso_orchestrator.runs.start import Question, start_run
from tests.support.waiting import eventually

WHY = "Why is order 742 still open?"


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
    monkeypatch.setattr(start, "time", Mock(monotonic=lambda: 0))
    monkeypatch.setattr(jobs, "count_runs_in_hand", counting := Mock(wraps=jobs.count_runs_in_hand))
    with closing(Runtime.open(site.deployment.settings)) as runtime:
        asker = runtime.actor(site.name, "supervisor")
        for _ in range(10):
            start_run(runtime, asker, Question(WHY))
        for _ in range(10):
            with pytest.raises(BacklogFull):
                start_run(runtime, asker, Question(WHY))
    assert counting.call_count == 2
