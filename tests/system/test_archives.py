"""`sayso archive` beside real workers: what later runs rely on still holds."""

import json
from contextlib import closing

import pytest

from sayso.db import jobs, run_store
from sayso.models import Done, Task
from sayso.runtime import Runtime
from sayso_orchestrator.metrics import rollups
from sayso_orchestrator.runs.learning import learn
from tests.fakes.providers import call, say
from tests.integration.console.support import Visitor
from tests.integration.engine.test_audit import audit, tables_holding, wait_for_seals
from tests.integration.engine.test_memory_runs import FROM_ERP
from tests.integration.engine.test_writes import ALLOW_ALL, KEYED, PURCHASE, purchases
from tests.integration.memory.test_erasure import erase, files_holding
from tests.support.memory import MEMORY, live, store
from tests.support.outside import PART, Coder, outside_site
from tests.support.waiting import eventually

READ = call("read_order", {"order_id": "742"})


@pytest.fixture(autouse=True)
def _archive_folder(deployment, monkeypatch):
    (folder := deployment.folder / "archives").mkdir(exist_ok=True)
    monkeypatch.setitem(deployment.env, "SAYSO_ARCHIVE_DIR", str(folder))


def sayso_archive(site, *arguments, status=0):
    done = site.deployment.sayso("archive", *arguments, "--tenant", site.name)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def let_time_pass(site, seconds):
    """Move the clock, and wait until what is a minute old has been sealed and counted."""
    ledger = site.deployment.ledger
    site.wait_until_idle()
    site.deployment.move_clock(seconds)
    eventually(lambda: not site.get("/v1/runs", status="running")["items"], "sessions to end")
    wait_for_seals(site)

    def is_counted():
        with ledger.write(site.name) as tx:
            if is_behind := rollups.mark(tx) <= tx.now() - 60_000:
                jobs.schedule(tx, Task.ROLL_UP, rollups.SUBJECT)
        return not is_behind

    eventually(is_counted, "the rollups")
    site.wait_until_idle()


def archive_after(site, seconds):
    """Let time pass, archive what is a minute old, and return the number of runs moved."""
    let_time_pass(site, seconds)
    return json.loads(sayso_archive(site, "move", "--older-than", "1m", "--json"))["tenants"][0]["runs"]


def limit(most, window, tool, **measure):
    total = {**measure, "by": "person", "window": window}
    return {"name": tool, "decision": "deny", "tool": tool, "when": {"total": total, "gt": most}}


def statuses(run):
    return [each["status"] for each in run["calls"]]


def figures(site):
    with site.deployment.ledger.read(site.name) as tx:
        return rollups.totals(tx)


def test_keys_threads_figures_and_the_trail_hold_across_an_archive(company, slack, model, tmp_path):
    site = company.slack_site(slack, tools={"order_part": KEYED})
    asking = {"json": {"input": "Buy it.", "thread": "t"}, "headers": {"Idempotency-Key": "once"}}
    model.script(READ, call("order_part", PURCHASE), say("Bought."))
    run = site.request("POST", "/v1/runs", **asking).json()
    (approval,) = site.pending()
    edited = PURCHASE | {"quantity": 3}
    assert site.decide(approval, "edit", arguments=edited).is_success
    site.finished(run)
    model.script(READ, say("Read."))
    slack.mention("U01", "Read it")
    eventually(lambda: len(site.get("/v1/runs", status="finished")["items"]) == 2, "the second run")
    site.wait_until_idle()
    hashes, counted = [event["hash"] for event in site.events(run)], figures(site)
    (kept := tmp_path / "kept.jsonl").write_text(audit(site, "export"))

    assert archive_after(site, 100) == 2

    assert not site.deployment.sql("SELECT 1 FROM events WHERE tenant = :t", t=site.name)
    assert (tables_holding(site, "Bought."), figures(site)) == (set(), counted)
    assert "intact" in audit(site, "verify", "--seal", str(kept))
    assert audit(site, "export").startswith(kept.read_text())
    copy = json.loads(sayso_archive(site, "show", run["id"]))
    assert [event["hash"] for event in copy["events"]] == hashes
    assert [each["tool"] for each in copy["calls"]] == ["read_order", "order_part"]
    assert copy["content"]["answer"] == "Bought."

    again = site.request("POST", "/v1/runs", **asking)
    assert (again.status_code, again.json()["id"]) == (200, run["id"])
    assert all(each["archived_at"] for each in (again.json(), *site.get("/v1/runs")["items"]))
    for part in ("events", "stream"):
        gone = site.request("GET", f"/v1/runs/{run['id']}/{part}")
        assert (gone.status_code, f"sayso archive show {run['id']}" in gone.text) == (410, True)
        assert site.request("GET", f"/v1/runs/{run['id']}/{part}", "colleague").status_code == 404
    assert site.approvals()[0]["status"] == "approved"

    model.script(call("order_part", edited), call("order_part", edited | {"quantity": 9}), say("Done."))
    later = site.ask("Buy it again.", thread="t")
    assert (statuses(later), len(purchases(site))) == (["replayed", "failed"], 1)

    report = site.get("/v1/reports/escalations")
    assert (report["funnel"]["proposed"], bool(report["archived_until"])) == (2, True)

    operator = Visitor(site, "operator")
    assert "Earlier runs are archived" in operator.get("/escalations").text
    for path in ("/runs", f"/runs/{later['id']}", f"/approvals/{approval['id']}"):
        assert operator.get(path).status_code == 200, path
    for path in (f"/runs/{run['id']}", f"/runs/{run['id']}/export"):
        assert (operator.get(path).status_code, "sayso archive show" in operator.get(path).text) == (
            410,
            True,
        )

    # An approval can be reported later still. The run then stays whole, with its new events in the ledger.
    site.post(f"/v1/approvals/{approval['id']}/incident", "buyer")
    wait_for_seals(site)
    assert "intact" in audit(site, "verify")
    assert json.loads(sayso_archive(site, "show", run["id"]))["events"][-1]["type"] == "incident_reported"


def test_an_archived_write_is_not_learned_from_again(company, model):
    mapping = {"subject": "part:{args.part_id}", "attribute": "amount", "value": "result.amount", **FROM_ERP}
    site = company.site(memory=MEMORY, rules=ALLOW_ALL, tools={"order_part": {"facts": [mapping]}})
    model.script(call("order_part", PURCHASE), say("Bought."))
    run = site.ask()
    assert archive_after(site, 100) == 1
    before = live(site, "amount")
    with (
        closing(Runtime.open(site.deployment.settings)) as runtime,
        runtime.ledger.write(site.name) as tx,
        run_store.locked(tx, run["id"]) as state,
    ):
        assert [each.has_facts for each in state.calls] == [True]
        assert learn(tx, state, runtime.config) == Done()
    assert live(site, "amount") == before


def test_running_totals_give_no_room_back(company, model):
    def rules(window):
        return [
            *ALLOW_ALL,
            limit(1, "5m", "read_order", count="calls"),
            limit(150, window, "order_part", sum="amount"),
        ]

    site = company.site(rules=rules("5m"))
    model.script(READ, call("order_part", PURCHASE), say("Bought."))
    site.ask()
    assert archive_after(site, 100) == 0
    assert "Runs of the last 5m stay" in sayso_archive(site, "move", "--older-than", "1m")
    model.script(READ, say("No."))
    assert statuses(site.ask()) == ["denied"]

    assert archive_after(site, 400) == 2
    site.change(rules=rules("1d"))
    model.script(call("order_part", PURCHASE | {"order_id": "743"}), say("No."))
    assert statuses(site.ask()) == ["denied"]


def test_an_outside_agents_idempotency_key_holds(company):
    known, buying = {"order_id": "742", "part_id": "P-17"}, {"args": {"quantity": "any"}}
    site = outside_site(company, rules=ALLOW_ALL, known=known, tools={"order_part": buying})
    coder, calls = Coder(site), {"read_order": {"order_id": "742"}, "order_part": PART}
    first = [coder.call(tool, arguments, key=tool)["id"] for tool, arguments in calls.items()]
    site.deployment.move_clock(700)
    eventually(lambda: site.get("/v1/runs", status="finished")["items"], "the session to end")
    assert archive_after(site, 3700) == 1
    assert [coder.call(tool, arguments, key=tool)["id"] for tool, arguments in calls.items()] == first
    assert len(site.erp.requests()) == 2


def test_erasing_a_fact_reaches_archived_runs_and_those_that_followed_them(company, model):
    site = company.site(memory=MEMORY)
    value = f"vorbix{site.name[5:]}tuz"
    fact = store(site, value, "erp", attribute="spare")
    model.script(say(f"It is {value}."), say(f"As I said, {value}."), say("Hello."))
    using, following = site.ask("The spare of EQ-19?", thread="t"), site.ask("Again?", thread="t")
    unrelated = site.ask("Greet me.")
    assert archive_after(site, 100) == 3
    assert value in sayso_archive(site, "show", following["id"])

    assert set(erase(site, {"id": fact.id})["runs"]) == {using["id"], following["id"]}

    for run in (using, following):
        assert json.loads(sayso_archive(site, "show", run["id"]))["content"] == {}
    assert (tables_holding(site, value), files_holding(site, value)) == (set(), [])
    assert "Hello." in sayso_archive(site, "show", unrelated["id"])
    wait_for_seals(site)
    assert "intact" in audit(site, "verify")


def test_a_run_stays_for_its_grant_and_for_the_review_of_its_incident(company):
    site = company.site(approvers={"default": {"max_grant": "1h"}})
    for order, decision in (("741", {}), ("742", {"grant": {"for": "1h", "times": 1}})):
        run = site.start(f"Order the part for {order}")
        assert site.decide(site.pending()[0], **decision).is_success
        site.finished(run)
    site.post(f"/v1/approvals/{site.approvals()[0]['id']}/incident", "buyer")
    assert [archive_after(site, 100), archive_after(site, 3600)] == [0, 1]
    assert site.run(run)["archived_at"]


def test_mistakes_are_explained(site, deployment, monkeypatch, tmp_path):
    run = site.ask("Why is order 742 still open?")
    assert "30d" in sayso_archive(site, "move", "--older-than", "90", status=2)
    assert "no such run" in sayso_archive(site, "show", "run_0", status=1)
    assert "not been archived" in sayso_archive(site, "show", run["id"], status=2)
    (tmp_path / "a file").touch()
    monkeypatch.setitem(deployment.env, "SAYSO_ARCHIVE_DIR", str(tmp_path / "a file"))
    with pytest.raises(AssertionError, match="cannot be written"):
        archive_after(site, 100)
    monkeypatch.setitem(deployment.env, "SAYSO_ARCHIVE_DIR", str(tmp_path / "not mounted"))
    assert "is not there" in sayso_archive(site, "move", "--older-than", "1m", status=2)
    assert site.run(run)["answer"]
    if deployment.postgres:
        monkeypatch.delitem(deployment.env, "SAYSO_ARCHIVE_DIR")
        assert "SAYSO_ARCHIVE_DIR is required" in sayso_archive(site, "move", "--older-than", "1m", status=2)
