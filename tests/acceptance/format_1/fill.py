"""Fills a site on the first release's schema, and saves what it stored in `sqlite/` and `postgresql/`.

It needs `sqlite3`, `pg_dump` and a checkout of commit a28723c, whose code and test helpers it uses:

    cd THAT_CHECKOUT && PYTHONPATH=. .venv/bin/python PATH_TO/fill.py

The saved files stand for a user's data. Never edit them to make a test pass.
"""

import json
import shutil
import subprocess
import tempfile
import time
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from tests.standins.providers import Provider, call, say
from tests.standins.slack import Slack

from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis
from tests.support.sites import Erp, Site
from tests.support.waiting import eventually

HERE = Path(__file__).parent
SECRET_KEY = "a key for tests only"
# Long ago, so that a test which forgets to set the clock fails at once.
CLOCK_SHIFT = int(datetime(2025, 3, 3, 12, tzinfo=UTC).timestamp() - time.time())


class Backdated(Deployment):
    def start(self):
        output_of(self, "migrate")
        self.move_clock(CLOCK_SHIFT)
        super().start()


class North(Site):
    def __init__(self, deployment, erp):
        self.name, self.deployment, self.erp = "north", deployment, erp
        self._tokens = {
            person: output_of(deployment, "token", "create", "--tenant", "north", "--person", person).strip()
            for person in ("supervisor", "buyer", "operator")
        }


def output_of(deployment, *arguments):
    command = deployment.sayso(*arguments)
    assert command.returncode == 0, command.stdout + command.stderr
    return command.stdout


def add_facts(site):
    for attribute, value, system, more in (
        ("voltage", "380 V", "erp", {}),
        ("voltage", "220 V", "survey", {}),
        ("location", "Basement", "erp", {}),
        ("location", "Praça São João", "erp", {}),
        ("price", "9000 reais", "erp", {"acl": ["purchasing"]}),
    ):
        source = {"system": system, "record": "asset 19"}
        site.post(
            "/v1/facts", subject="equipment:eq-19", attribute=attribute, value=value, source=source, **more
        )


def add_runs(site, model, slack):
    def approval_of(run):
        site.reaches(run, "waiting")
        return next(approval for approval in site.pending() if approval["run_id"] == run["id"])

    headers, question = {"Idempotency-Key": "first"}, {"input": "status of 1"}
    runs = {
        "workflow": site.finished(site.request("POST", "/v1/runs", headers=headers, json=question).json())
    }

    model.script(
        call("read_order", {"order_id": "2"}),
        call("add_note", {"order_id": "2", "text": "Vedação trocada"}),
        say("The note is on order 2."),
    )
    runs["agent"] = site.ask("Note on order 2, for EQ-19: Vedação trocada", thread="pumps")

    for name, order, verdict in (("bought", 3, "approve"), ("rejected", 4, "reject")):
        runs[name] = site.start(f"order the part for {order}")
        assert site.decide(approval_of(runs[name]), verdict, reason="As agreed.").is_success
        site.finished(runs[name])

    model.script(
        call("read_order", {"order_id": "5"}), call("order_part", {"order_id": "5", "part_id": "P-17"})
    )
    slack.mention("U01", "Buy P-17 for order 5, on EQ-19")
    runs["waiting_agent"] = site.reaches({"id": site.pending()[0]["run_id"]}, "waiting")

    for name, order in (("waiting_workflow", 6), ("waiting_on_old_state", 7)):
        runs[name] = site.reaches(site.start(f"order the part for {order}"), "waiting")

    site.erp.switch("crash", "add_note")
    model.script(call("add_note", {"order_id": "8", "text": "Late"}))
    runs["unknown_write"] = site.reaches(site.start("Note on order 8: Late"), "waiting")
    site.unknown_calls()
    site.wait_until_idle()

    site.erp.switch("hold", "read_order")
    runs["interrupted"] = site.start("status of 9")
    site.erp.wait_until("held", "read_order")
    return {name: run["id"] for name, run in runs.items()}


def replies(site, runs):
    """Return what the API answers, by path."""
    paths = ["/v1/approvals", "/v1/conflicts", "/v1/facts/history?subject=equipment:eq-19"]
    for name, run_id in runs.items():
        if name != "interrupted":
            paths += [f"/v1/runs/{run_id}", f"/v1/runs/{run_id}/events"]
    return {path: site.request("GET", path, "operator").raise_for_status().json() for path in paths}


def dump(deployment):
    if deployment.postgres:
        command = ["pg_dump", "--inserts", "--no-owner", deployment.variables["database_url"]]
    else:
        command = ["sqlite3", deployment.folder / "data" / "sayso.db", ".dump"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    # Comments and psql's own commands are left out, so that a driver can load the rest.
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\")))


def fill(target, *servers):
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, Provider() as model, Slack() as slack:
        folder = Path(scratch)
        for name in ("erp_tools.py", "flows.py"):
            shutil.copy(HERE / name, folder)
        (folder / "data").mkdir()
        (folder / "data" / "secret.key").write_text(SECRET_KEY)
        erp = Erp(folder / "erp")
        deployment = Backdated(folder, *servers, config=(HERE / "sayso.yaml").read_text())
        deployment.env |= {f"SLACK_{name.upper()}": value for name, value in slack.config().items()}
        deployment.env |= {
            "MODEL_URL": f"{model.url}/v1",
            "MODEL_KEY": model.api_key,
            "ERP_FOLDER": str(erp.folder),
        }
        slack.events_url, slack.clock_skew = f"{deployment.url}/slack/events", CLOCK_SHIFT
        with deployment:
            site = North(deployment, erp)
            add_facts(site)
            runs = add_runs(site, model, slack)
            eventually(lambda: not deployment.sql("SELECT 1 FROM runs WHERE unsealed"), "the seals")
            output_of(deployment, "audit", "export", "--output", target / "audit.jsonl")
            for name in ("facts.csv", "facts.jsonl"):
                reader = ("--tenant", "north", "--person", "operator")
                output_of(deployment, "facts", "export", *reader, "--output", target / name)
            outside = {
                "tokens": site._tokens,
                "runs": runs,
                "replies": replies(site, runs),
                "slack": [asdict(message) | {"updates": []} for message in slack.history.values()],
            }
            deployment.kill()
            outside["stopped_at"] = deployment.sql("SELECT now FROM clock")[0]["now"]
            deployment.move_clock(-CLOCK_SHIFT)
            (target / "database.sql").write_text(dump(deployment))
        assert model.violations == slack.violations == []
    (target / "outside.json").write_text(json.dumps(outside, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    fill(HERE / "sqlite")
    with Postgres() as postgres, Redis() as redis:
        fill(HERE / "postgresql", postgres, redis)
