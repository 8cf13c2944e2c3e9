"""The Compose file, and the procedures of docs/how-to/operations.md. No container is started."""

import subprocess
import sys

import pytest

from tests.fakes.providers import call, say
from tests.integration.deploy.compose import SHARED, Composed, filled_in
from tests.integration.deploy.programs import output_of, run
from tests.integration.engine.test_slack_story import reply_with
from tests.integration.telemetry.scraping import figures
from tests.support.deployment import clean_environment
from tests.support.servers import Redis
from tests.support.sites import Company
from tests.support.waiting import eventually


@pytest.fixture
def company(tmp_path, postgres, slack, model):
    """Its configuration holds no secret, so a process can use only those that Compose gives it."""
    secrets = {
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_SIGNING_SECRET": slack.signing_secret,
        "MODEL_API_KEY": model.api_key,
        "ERP_TOKEN": "the-erp-token",
        "OIDC_CLIENT_SECRET": "the-client-secret",
    }
    with Redis() as redis, Composed(tmp_path, postgres, redis, secrets) as deployment:
        company = Company(deployment, tmp_path, model)
        company.slack_site(slack)
        company.change(
            models={"main": {"api_key": "${MODEL_API_KEY}"}},
            slack={"bot_token": "${SLACK_BOT_TOKEN}", "signing_secret": "${SLACK_SIGNING_SECRET}"},
            oidc={"issuer": deployment.url, "client_id": "sayso", "client_secret": "${OIDC_CLIENT_SECRET}"},
        )
        company.sites[0].change(sources={"erp": {"settings": {"token": "${ERP_TOKEN}"}}})
        yield company
        company.check_and_clear()


def stop(deployment, *names):
    """As `docker compose stop` does."""
    for name in names:
        deployment.process(name).terminate()
    assert [deployment.process(name).wait(60) for name in names] == [0] * len(names)
    deployment.kill(*names)


def test_the_services_finish_the_main_story_each_with_only_its_own_secrets(company, slack, model):
    deployment, [site] = company.deployment, company.sites
    common = deployment.services["migrate"]["environment"].keys()
    assert all(name.startswith(("SAYSO_", "OTEL_")) for name in common)
    only_web = {"SAYSO_METRICS_TOKEN", "SAYSO_ARCHIVE_DIR"}
    assert {name: env.keys() - common for name, env in deployment.extra_env.items()} == {
        "web": {"SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET", "OIDC_CLIENT_SECRET", *only_web},
        "steps": {"SLACK_BOT_TOKEN", "MODEL_API_KEY"},
        "tools": {"ERP_TOKEN"},
    }

    model.script(call("read_history", {"order_id": "742"}), say("It waits for part P-17."))
    question = slack.mention("U01", "What is holding up 742?")
    reply_with(slack, question.ts, "It waits for part P-17.")
    slack.mention("U01", "order the part for 742", thread_ts=question.ts)
    [card] = eventually(lambda: slack.messages("C02"), "the card")
    assert slack.click("U02", card, "approve").status == 200
    reply_with(slack, question.ts, "Ordered as PO-742-P-17.")
    assert len(site.erp.requests("order_part")) == 1

    assert site.request("GET", "/metrics", "operator").status_code == 401
    token = {"Authorization": f"Bearer {SHARED['SAYSO_METRICS_TOKEN']}"}
    assert figures(deployment.http.get("/metrics", headers=token).text, site.name)["runs_total accepted"] == 2

    _, _python, *check = deployment.localised(deployment.services["web"]["healthcheck"]["test"])
    assert subprocess.run([sys.executable, *check], capture_output=True).returncode == 0
    stop(deployment, "steps")

    # A newer version has migrated the database under the two that are left.
    deployment.sql("UPDATE alembic_version SET version_num = '9999'")
    assert deployment.process("tools").wait(60) == 2
    assert deployment.sql("SELECT worker FROM heartbeats") == []
    assert deployment.http.get("/readyz").status_code == 503
    stop(deployment, "web")
    [last_words] = [line for line in deployment.log.splitlines() if not line.startswith('{"')]
    assert "Upgrade Sayso" in last_words
    assert not [
        text for text in (*SHARED.values(), "the-erp-token", "holding up", "P-17") if text in deployment.log
    ]
    for command in (["migrate"], *deployment.commands.values()):
        refused = deployment.sayso(*command)
        assert (refused.returncode, "Upgrade Sayso" in refused.stderr) == (2, True)


def test_a_backup_that_is_restored_and_started_paused_does_not_repeat_a_write_made_since(company, tmp_path):
    deployment, [site] = company.deployment, company.sites
    company.site()
    url, backup = deployment.postgres.direct(deployment.variables["database_url"]), tmp_path / "sayso.dump"
    buying = site.start("order the part for 742")
    [approval] = site.pending()
    stop(deployment, "tools")
    site.decide(approval)
    output_of("pg_dump", "--format=custom", "--file", backup, url)
    deployment.start()
    site.finished(buying)

    stop(deployment, "web", "steps", "tools")
    deployment.ledger.engine.dispose()
    deployment.postgres.disconnect(url)  # a pooler's idle sessions
    output_of("pg_restore", "--clean", "--create", "--dbname", f"{url.rpartition('/')[0]}/postgres", backup)
    assert deployment.sayso("pause", "--all", "--tenant", site.name).returncode == 2
    assert deployment.sayso("pause", "--all").stdout.count("the whole tenant") == 2
    deployment.start()
    assert site.reaches(buying, "waiting")["calls"][-1]["status"] == "held"

    site.post(f"/v1/runs/{buying['id']}/cancel")
    assert deployment.sayso("resume", "--all").stdout.count("nothing") == 2
    assert site.ask("why is order 742 still open")["stop_reason"] == "accepted"
    site.wait_until_idle()
    assert len(site.erp.requests("order_part")) == 1


def test_compose_refuses_to_start_without_a_secret(tmp_path):
    for number, left_out in enumerate(SHARED):
        copy = filled_in(tmp_path / str(number), {**SHARED, "SAYSO_SITE": str(tmp_path), left_out: ""})
        refused = run("docker-compose", "config", cwd=copy, env=clean_environment())
        assert refused.returncode != 0
        assert left_out in refused.stderr
