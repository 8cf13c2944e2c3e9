"""A worker dies on either side of the commit that starts a tick's run."""

from sayso_orchestrator.automations.schedules import start_due_runs
from tests.fakes.providers import say
from tests.support.waiting import eventually

HOUR_MS = 3_600_000


def test_a_tick_starts_one_run_wherever_its_worker_dies(stepwise):
    runtime, site = stepwise.runtime, stepwise.site
    stepwise.model.respond = lambda _request: say("None is overdue.")
    schedule = {"cron": "0 * * * *", "person": "supervisor", "input": "Overdue?"}
    site.change(schedules={"posted": schedule | {"channel": "C01"}, "unposted": schedule})

    def look():
        stepwise.as_a_process(start_due_runs, runtime, set())
        return stepwise.sql("SELECT last_run_id FROM automations")

    eventually(look, "a worker to see the schedules")
    mishaps = [(commit, how) for commit in (1, 2) for how in ("die before", "die after")]
    for ticks, (commit, how) in enumerate(mishaps, 1):
        stepwise.pass_time(HOUR_MS)
        stepwise.strike(commit, how)
        look()
        assert stepwise.has_struck
        latest = {row["last_run_id"] for row in look()}
        stepwise.finish()
        look()
        made = stepwise.sql("SELECT id, stop_reason FROM runs ORDER BY created_at")
        assert [row["stop_reason"] for row in made] == ["accepted"] * 2 * ticks
        assert {row["id"] for row in made[-2:]} == latest
        assert sum("None is overdue." in each.all_text for each in stepwise.slack.messages("C01")) == ticks
