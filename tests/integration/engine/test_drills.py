"""Drills look like any request, never run, and count in no other figure."""

import json
import sys

import psycopg
import pytest
import sqlalchemy as sa

from tests.fakes.providers import call, say
from tests.integration.console.support import Visitor
from tests.integration.memory.test_erasure import erase, tables_holding
from tests.support.approving import MORE_PEOPLE, PURCHASE, bought, card_in, edit, fresh
from tests.support.memory import MEMORY, store
from tests.support.sites import SUPPORT
from tests.support.waiting import eventually

ALWAYS = {"drills": {"one_in": 1}}


def buy(site, model, part, question="Buy 3 of {part} for order 742."):
    """Ask for a purchase, and return its run and its approval."""
    model.script(call("order_part", PURCHASE | {"part_id": part, "quantity": 3}), say("Done."))
    run = site.reaches(site.start(question.format(part=part)), "waiting")
    site.wait_until_idle()
    (approval,) = (each for each in site.approvals(status="pending") if each["run_id"] == run["id"])
    return run, approval


def seed(site, model, part="P-1", **options):
    run, approval = buy(site, model, part, **options)
    assert site.approvals() == [approval], "with no past call there is no drill"
    site.decide(approval)
    return site.finished(run), approval


def next_drill(site, model):
    """Leave a real request pending, and return the drill that comes with it."""
    _, real = buy(site, model, f"P-{len(site.approvals())}0")
    (drill,) = (each for each in site.approvals(status="pending") if each["arguments"]["quantity"] == 300)
    return drill, real


def terminal(site, *words, person="buyer"):
    done = site.deployment.sayso("approvals", *words, "--tenant", site.name, "--person", person)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_a_drill_waits_for_its_only_source_while_that_run_is_locked(company, model):
    past, _ = seed(site := company.site(fatigue=ALWAYS), model)
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    site.wait_until_idle()
    eventually(
        lambda: site.deployment.sql("SELECT 1 FROM runs WHERE id = :id AND NOT unsealed", id=past["id"])
    )
    with psycopg.connect(site.deployment.variables["database_url"]) as sealer:
        sealer.execute("SELECT 1 FROM runs WHERE id = %s FOR NO KEY UPDATE", [past["id"]])
        model.script(call("order_part", PURCHASE | {"part_id": "P-2", "quantity": 3}), say("Done."))
        site.start("Buy 3 of P-2 for order 742.")
        eventually(lambda: site.deployment.sql(waiting), "the drill to wait for the lock")
    assert sorted(each["arguments"]["quantity"] for each in site.pending(2)) == [3, 300]


def test_a_drill_looks_real_never_runs_and_counts_only_as_a_drill(company, model):
    total = {"name": "most", "decision": "deny", "tool": "order_part"}
    total["when"] = {"total": {"sum": "quantity", "by": "tenant", "window": "1d"}, "gt": 20}
    site = company.site(fatigue=ALWAYS | {"flood_asks": 7}, rules=[total])
    past, _ = seed(site, model)
    trail = site.events(past)

    drill, real = next_drill(site, model)
    assert drill["arguments"] == PURCHASE | {"part_id": "P-1", "quantity": 300, "amount": 100}
    assert drill["question"] == "Buy 3 of P-1 for order 742."
    own = {"id", "run_id", "call_id", "digest", "arguments", "question", "created_at", "expires_at"}
    assert {name for name in real if real[name] != drill[name]} <= own | {"origins", "card"}
    assert "drill" not in Visitor(site, "buyer").get(f"/approvals/{drill['id']}").text.lower()
    assert site.request("GET", f"/v1/approvals/{drill['id']}").status_code == 404
    assert drill["id"] not in str(site.get("/v1/approvals", "supervisor"))
    force = "UPDATE calls SET status = :status, approved_digest = digest WHERE id = :id"
    for status in ("queued", "sending"):
        with pytest.raises(sa.exc.IntegrityError, match="calls_run_only_with_leave"):
            site.deployment.sql(force, status=status, id=drill["call_id"])

    missed = site.decide(drill).json()
    assert (missed["status"], missed["drill"]["caught"]) == ("withdrawn", False)
    assert missed["drill"]["change"] == {"path": "quantity", "was": 3, "now": 300}
    assert "should have been rejected" in site.decide(drill).json()["detail"]
    assert site.request("POST", f"/v1/approvals/{drill['id']}/incident", "buyer").status_code == 409
    assert edit(site, next_drill(site, model)[0], quantity=3).json()["drill"]["caught"] is True
    assert edit(site, next_drill(site, model)[0], part_id="P-2").json()["drill"]["caught"] is False
    drill, _ = next_drill(site, model)
    buyer = Visitor(site, "buyer")
    buyer.post(f"/approvals/{drill['id']}/reject", digest=drill["digest"])
    assert "This was a drill, and it was caught" in buyer.read(f"/approvals/{drill['id']}")
    drill, _ = next_drill(site, model)

    assert (len(bought(site)), site.events(past)) == (1, trail)
    report = site.get("/v1/reports/escalations")
    assert report["drills"] == {"caught": 2, "missed": 2, "undecided": 0, "share_caught": 0.5}
    counted = {name: count for name, count in report["funnel"].items() if count}
    assert counted == {"proposed": 6, "escalated": 6, "approved": 1, "pending": 5}
    assert [(each["votes"], each["sample"]) for each in report["approvers"]] == [(1, 1)]
    assert site.get("/v1/reports/escalations", "colleague")["drills"]["share_caught"] is None
    assert (len(site.get("/v1/runs")["items"]), len(site.get("/v1/calls")["items"])) == (6, 6)
    operator = Visitor(site, "operator")
    assert "50% caught" in operator.read("/escalations")
    assert drill["run_id"] not in operator.get("/runs").text
    assert "This is a drill" in operator.read(f"/runs/{drill['run_id']}")
    assert site.event_types({"id": drill["run_id"]})[0] == "drill"
    scraped = [line for line in site.deployment.http.get("/metrics").text.splitlines() if site.name in line]
    for metric, count in (("runs_total", 1), ("proposals_total", 6), ("approvals_total", 1)):
        assert sum(float(line.split()[-1]) for line in scraped if f"sayso_{metric}" in line) == count
    assert sum(float(line.split()[-1]) for line in scraped if "depth" in line and '"person"' in line) == 5

    told = terminal(site, "approve", drill["id"], "--digest", drill["digest"])
    assert "should have been rejected" in told
    assert "changed quantity from 3 to 300" in told
    assert site.deployment.sayso("audit", "verify", "--tenant", site.name).returncode == 0


def test_in_slack_a_drill_has_a_card_and_its_approver_is_told_in_their_language(company, slack, model):
    approvers = {"default": {"quorum": 1, "backup": "board", "escalate_after": "1m"}}
    approvers["board"] = {"role": "ops", "channel": "C01"}
    site = company.slack_site(slack, fatigue=ALWAYS, language="pt-BR", approvers=approvers)
    seed(site, model)
    drill, _ = next_drill(site, model)
    card = card_in(slack, saying=drill["id"])
    assert "simula" not in card.all_text
    site.deployment.move_clock(90)
    site.wait_until_idle()
    assert [drill["id"] in message.all_text for message in slack.messages("C01")] == [False]

    slack.click("U02", card, "approve")
    assert "mudou quantity de 3 para 300" in card_in(slack, saying="Isto era uma simulação").all_text
    (told,) = eventually(lambda: slack.messages(slack.direct_channel("U02")), "a direct message")
    assert "deveria ter sido rejeitada" in told.all_text
    assert len(bought(site)) == 1


@pytest.mark.parametrize("by", ["erasure", "retention"])
def test_a_drill_goes_with_the_content_that_it_copied(company, model, by):
    site = company.site(fatigue=ALWAYS, memory=MEMORY, retention="1h")
    value = f"vorbix{site.name[5:]}tuz"
    fact = store(site, value, "erp", attribute="spare")
    seed(site, model, value, question="Buy 3 of the spare of EQ-19.")
    site.deployment.move_clock(1800)
    drill, _ = next_drill(site, model)
    assert value in json.dumps(drill)
    if by == "erasure":
        erase(site, {"id": fact.id})
    else:
        site.deployment.move_clock(1900)

    eventually(lambda: fresh(site, drill)["status"] == "withdrawn", "the drill's end")
    assert (fresh(site, drill)["arguments"], fresh(site, drill)["drill"]["change"]) == (None, None)
    assert "contents" not in tables_holding(site, value)
    buy(site, model, "P-9")
    assert [each["arguments"]["quantity"] for each in site.approvals(status="pending")] == [3, 3]


def test_no_stage_batch_delegate_or_grant_makes_a_drill_run(company, model):
    name = {"lookup": {"tool": "read_order", "args": {"order_id": "order_id"}, "field": "status"}}
    tool = {"approvers": ["default", "board"], "show": {"order_id": name}}
    groups = {"default": {"max_grant": "8h"}, "board": {"role": "board", "max_grant": "8h"}}
    site = company.site(fatigue=ALWAYS, tools={"order_part": tool}, approvers=groups, people=MORE_PEOPLE)
    run, first = buy(site, model, "P-1")
    site.decide(first)
    site.decide(fresh(site, first), person="director")
    site.finished(run)

    drill, real = next_drill(site, model)
    assert (drill["needs"], drill["grant_limits"]) == (real["needs"], real["grant_limits"])
    assert drill["card"]["entries"][0] == real["card"]["entries"][0]
    assert site.decide(drill, grant={"for": "1h", "times": 5}).json()["drill"]["caught"] is False
    assert site.get("/v1/approvals", "director")["items"] == [fresh(site, first)]

    site.decide(real)
    site.wait_until_idle()
    (drill,) = (each for each in site.approvals(status="pending") if each["id"] != real["id"])
    assert [need["approvers"] for need in drill["needs"]] == ["board"]
    away = {"delegate": "colleague", "until": drill["expires_at"]}
    assert site.request("PUT", "/v1/people/me/away", "director", json=away).is_success
    # The past call closed before the cover began, so the delegate may not read it, nor a copy of it.
    assert [each["id"] for each in site.get("/v1/approvals", "colleague")["items"]] == [real["id"]]
    assert drill["id"] not in Visitor(site, "colleague").get("/approvals").text
    assert site.request("GET", f"/v1/approvals/{drill['id']}", "colleague").status_code == 404
    assert site.decide(drill, person="colleague").status_code == 403
    both = [drill, fresh(site, real)]
    items = [{"id": each["id"], "digest": each["digest"], "verdict": "approve"} for each in both]
    told, approved = site.post("/v1/approvals/decisions", "director", items=items)["items"]
    assert (told["drill"]["caught"], approved["drill"], approved["status"]) == (False, None, "approved")

    site.finished({"id": real["run_id"]})
    assert ([each["quantity"] for each in bought(site)], site.get("/v1/grants")["items"]) == ([3, 3], [])
    votes = {each["person"]: each["sample"] for each in site.get("/v1/reports/escalations")["approvers"]}
    assert votes == {"buyer": 2, "director": 2}


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_drill_has_the_total_that_defaults_give_and_can_expire(company, model):
    site = company.site(fatigue=ALWAYS)
    server = [sys.executable, str(SUPPORT / "erp_server.py"), str(site.erp.folder)]
    tool = {"source": "remote", "total": {"sum": "quantity"}}
    site.change(sources={"remote": {"mcp": {"command": server}}}, tools={"order_part": tool})
    for _ in range(2):
        model.script(call("order_part", PURCHASE), say("Done."))
        run = site.reaches(site.start("Buy P-17 for order 742."), "waiting")
        site.wait_until_idle()
        real, *drills = sorted(site.approvals(status="pending"), key=lambda each: each["run_id"] != run["id"])
        site.decide(real)
        site.finished(run)
    (drill,) = drills
    assert (drill["arguments"], drill["card"]["total"]["text"]) == (PURCHASE | {"order_id": "397"}, "1")
    site.deployment.move_clock(8 * 86400)
    eventually(lambda: fresh(site, drill)["status"] == "expired", "the drill's end")
    report = site.get("/v1/reports/escalations")
    assert (report["drills"]["undecided"], report["funnel"]["expired"]) == (1, 0)


def test_a_group_is_drilled_only_on_calls_that_it_was_shown(company, model):
    site = company.site(fatigue=ALWAYS, approvers={"board": {"role": "ops"}})
    seed(site, model)
    site.change(tools={"order_part": {"approvers": "board"}})
    _, real = buy(site, model, "P-2")
    assert site.approvals(status="pending") == [real]


def test_ops_sees_incidents_and_tired_approvers_with_no_slack(company, model):
    site = company.site(fatigue={"min_sample": 2, "max_streak": 1, "streak_gap": "5m"})
    operator = Visitor(site, "operator")
    _, approval = seed(site, model)
    # A move of the clock, here or in an earlier test, makes the workers look gone until their next report.
    eventually(lambda: "All clear" in operator.read("/attention"))
    site.decide(buy(site, model, "P-2")[1])
    terminal(site, "incident", approval["id"], "--note", "The <b>wrong</b> part", person="supervisor")

    page = operator.read("/attention")
    assert "buyer may be tired of approving 2 approvals in a row" in page
    assert "order_part turned out badly Reported by supervisor" in page
    assert "The <b>wrong</b> part" in page
    form = {"approval": approval["id"], "reporter": "supervisor"}
    assert [operator.post("/incidents/review", **form).status_code for _ in range(2)] == [303, 404]
    (reviewed,) = site.events({"id": approval["run_id"]}, "incident_reviewed")
    assert reviewed["by"] == "operator"
    site.deployment.move_clock(5 * 3600)
    eventually(lambda: "All clear" in operator.read("/attention"))
    assert site.get("/v1/reports/escalations")["funnel"]["incidents"] == 1
