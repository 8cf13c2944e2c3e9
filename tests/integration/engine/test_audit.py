"""Workers seal what really happened, and retention leaves it verifiable."""

import json

import sqlalchemy as sa

from tests.fakes.providers import call, say
from tests.support.waiting import eventually

MARK = "zebra-crossing-7"
PURCHASE = {"order_id": "742", "part_id": MARK}


def audit(site, *arguments, status=0):
    done = site.deployment.sayso("audit", *arguments, "--tenant", site.name)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def wait_for_seals(site):
    waiting = " UNION ".join(
        f"SELECT 1 FROM {each} WHERE tenant = :t AND unsealed" for each in ("runs", "actions")
    )
    eventually(lambda: not site.deployment.sql(waiting, t=site.name), "the sealer")


def tables_holding(site, text):
    inspector = sa.inspect(site.deployment.ledger.engine)
    return {
        table
        for table in inspector.get_table_names()
        if any(column["name"] == "tenant" for column in inspector.get_columns(table))
        and text in str(site.deployment.sql(f"SELECT * FROM {table} WHERE tenant = :t", t=site.name))
    }


def test_runs_and_actions_are_sealed_and_retention_leaves_them_verifiable(company, slack, model, tmp_path):
    site = company.slack_site(slack, retention="30m")
    model.script(call("order_part", PURCHASE), say(f"Bought {MARK}."))
    slack.mention("U01", f"Buy {MARK}")
    (approval,) = site.pending()
    site.post("/v1/pause", tool="add_note")
    assert site.decide(approval, "edit", arguments=PURCHASE | {"quantity": 2}).is_success
    run = site.finished({"id": approval["run_id"]})
    site.wait_until_idle()
    wait_for_seals(site)
    assert "intact" in audit(site, "verify")
    (kept := tmp_path / "kept.jsonl").write_text(audit(site, "export"))
    exported = [json.loads(line) for line in kept.read_text().splitlines()]
    assert [each["hash"] for each in exported if "seq" in each] == [each["hash"] for each in site.events(run)]
    (paused,) = [each for each in exported if each.get("type") == "paused"]
    assert (paused["person"], paused["data"]) == ("operator", {"tool": "add_note"})
    assert MARK not in kept.read_text()
    assert "contents" in tables_holding(site, MARK)

    site.deployment.move_clock(1801)
    young = site.ask("Why is order 742 still open?")
    eventually(lambda: site.run(run)["erased_at"], "retention")
    assert tables_holding(site, MARK) == set()
    assert site.events(run)[-1]["reason"] == "retention"
    assert site.run(young)["answer"]
    assert site.approvals()[0]["status"] == "approved"
    wait_for_seals(site)
    assert "intact" in audit(site, "verify", "--seal", str(kept))

    site.deployment.sql("DELETE FROM actions WHERE tenant = :t AND type = 'paused'", t=site.name)
    assert f"action {paused['id']}: The action has been removed." in audit(site, "verify", status=1)
