"""Each tick starts one run, whatever the workers do."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from sayso.runtime import Runtime
from sayso.times import moment
from sayso_orchestrator.automations.schedules import start_due_runs
from tests.fakes.providers import say
from tests.integration.console.support import Visitor
from tests.integration.engine.test_slack_asking import direct
from tests.support.waiting import eventually

ZONE = "America/Sao_Paulo"
DAY = 86_400


def now_at(site):
    return moment(site.deployment.sql("SELECT now FROM clock")[0]["now"]).astimezone(ZoneInfo(ZONE))


def daily(site, text, **settings):
    """Its tick is half a day away, so only a move of the clock brings it. Returns the hour."""
    hour = (now_at(site).hour + 12) % 24
    schedule = {"cron": f"0 {hour} * * *", "person": "supervisor", "input": text, **settings}
    site.change(timezone=ZONE, schedules={"digest": schedule})
    runs_once_caught_up(site)
    return hour


def runs_once_caught_up(site):
    ahead = "SELECT 1 FROM automations WHERE tenant = :t AND next_at > (SELECT now FROM clock)"
    eventually(lambda: site.deployment.sql(ahead, t=site.name), "the schedule to be ahead of the clock")
    return site.get("/v1/runs")["items"]


def test_one_run_for_a_tick_after_downtime_with_many_workers_and_none_while_it_is_open(site):
    site.change(approvers={"default": {"expire_after": "30d"}})
    hour, deployment = daily(site, "Order the part for 742"), site.deployment
    operator = partial(Visitor, site, "operator")  # a session does not outlast the day
    assert runs_once_caught_up(site) == []

    deployment.kill()
    deployment.move_clock(3 * DAY)
    with closing(Runtime.open(deployment.settings)) as runtime, ThreadPoolExecutor(6) as workers:
        eventually(lambda: not runtime.live_config.write_delay(runtime.config))
        list(workers.map(lambda _: start_due_runs(runtime, set()), range(6)))
    assert len(deployment.sql("SELECT 1 FROM runs WHERE tenant = :t", t=site.name)) == 1
    deployment.start()
    (approval,) = site.pending()
    assert approval["requester"] == "supervisor"

    deployment.move_clock(DAY)
    (first,) = runs_once_caught_up(site)
    assert f"{hour:02}:00 UTC-03. The last run was still open." in operator().read("/schedules")
    site.decide(approval, "reject")
    site.finished(first)

    assert operator().post("/schedules/schedule/pause", name="digest").status_code == 303
    deployment.move_clock(DAY)
    with closing(Runtime.open(deployment.settings)) as runtime:
        start_due_runs(runtime, set())
    assert "Paused by operator" in operator().read("/schedules")
    operator().post("/schedules/schedule/resume", name="digest")
    assert len(runs_once_caught_up(site)) == 1

    deployment.move_clock(DAY)
    assert len(runs_once_caught_up(site)) == 2
    assert "Skipped" not in operator().read("/schedules")


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_the_answer_is_posted_to_the_channel_and_times_follow_the_zone(company, slack, model):
    company.deployment.keep_clear_of_midnight(ZONE)
    site = company.slack_site(slack)
    model.script(say("Two orders are overdue."))
    daily(site, "List the overdue orders", channel="C01")
    site.deployment.move_clock(DAY)
    (answer,) = eventually(lambda: [each for each in slack.messages("C01") if "Two orders" in each.all_text])
    assert "Asked automatically: List the overdue orders" in answer.all_text
    assert "-03:00." in model.requests[0].text

    run = site.ask("Why is order 742 still open?")
    assert run["report"]["text"].endswith(" UTC-03)")
    visitor = Visitor(site, "buyer")
    assert " UTC-03" in Visitor(site, "operator").get("/runs").text
    visitor.post("/away", delegate="supervisor", until=f"{now_at(site):%Y-%m-%d}")
    assert "00:00 UTC-03" in visitor.read("/away")


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_nothing_is_posted_to_a_channel_that_another_company_reads(company, slack, model):
    slack.add_channel("C05", is_ext_shared=True)
    site = company.slack_site(slack)
    model.script(say("Two orders are overdue."))
    daily(site, "List the overdue orders", channel="C05")
    slack.fail_next("conversations.info", status=503)
    site.deployment.move_clock(DAY)
    site.finished(eventually(lambda: site.get("/v1/runs")["items"])[0])
    site.wait_until_idle()
    assert slack.messages("C05") == []
    direct(slack, "U01", "Two orders are overdue.")
