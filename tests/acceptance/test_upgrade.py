"""A site on the first schema is migrated, and finishes its work. `format_1/fill.py` made its data."""

import json
import shutil
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
import yaml

from tests.fakes.providers import call, say
from tests.fakes.slack import Message
from tests.support.deployment import Deployment
from tests.support.outside import Coder
from tests.support.servers import Redis
from tests.support.sites import Erp, Site
from tests.support.waiting import eventually

FORMAT_1 = Path(__file__).parent / "format_1"
DOWNTIME_MS = 60_000


class OldSite(Site):
    """The saved tenant, used with the tokens that its people already had."""

    def __init__(self, deployment, saved):
        self.name, self.deployment, self.saved = "north", deployment, saved
        self.erp = Erp(deployment.folder / "erp")
        self.outside = json.loads((saved / "outside.json").read_text(encoding="utf-8"))
        self.runs = {name: {"id": run_id} for name, run_id in self.outside["runs"].items()}

    def token(self, person):
        return self.outside["tokens"][person]

    def approval_of(self, run):
        (approval,) = (approval for approval in self.approvals() if approval["run_id"] == run["id"])
        return approval

    def sayso(self, *arguments):
        command = self.deployment.sayso(*map(str, arguments))
        assert command.returncode == 0, command.stdout + command.stderr
        return command.stdout


@pytest.fixture(params=["sqlite", "postgresql"], ids=["embedded", "distributed"])
def site(request, tmp_path, model, slack):
    with ExitStack() as running:
        servers = ()
        if request.param == "postgresql":
            servers = request.getfixturevalue("postgres"), running.enter_context(Redis())
        deployment = Deployment(tmp_path, *servers, config=(FORMAT_1 / "sayso.yaml").read_text())
        site = OldSite(deployment, FORMAT_1 / request.param)
        for name in ("erp_tools.py", "flows.py"):
            shutil.copy(FORMAT_1 / name, tmp_path)
        deployment.env |= {f"SLACK_{name.upper()}": value for name, value in slack.config().items()}
        deployment.env |= {"MODEL_URL": f"{model.url}/v1", "MODEL_KEY": model.api_key}
        deployment.env["ERP_FOLDER"] = str(site.erp.folder)

        clock_shift_ms = site.outside["stopped_at"] + DOWNTIME_MS - int(time.time() * 1000)
        load_database(deployment, site.saved / "database.sql", clock_shift_ms)
        slack.events_url, slack.clock_skew = f"{deployment.url}/slack/events", clock_shift_ms // 1000
        for message in site.outside["slack"]:
            slack.store(Message(**message))

        site.sayso("migrate")
        running.enter_context(deployment)
        yield site


def load_database(deployment, dump, clock_shift_ms):
    """Load the dump with its `clock` view set back, so that nothing has expired on any later date."""
    before, after = dump.read_text(encoding="utf-8").split(" AS now;")
    script = f"{before} + {clock_shift_ms} AS now;{after}"
    if deployment.postgres:
        with psycopg.connect(deployment.variables["database_url"]) as connection:
            connection.execute(script)
    else:
        deployment.settings.data_file("secret.key").write_text("a key for tests only")
        with closing(sqlite3.connect(deployment.settings.data_file("sayso.db"))) as connection:
            connection.executescript(script)


def in_shape_of(old, new):
    """Return `new` without the fields that `old` lacks, since a later release may add some."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: in_shape_of(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(in_shape_of, old, new))
    return new


def as_lines(value):
    """Pytest shows where two texts differ, but not where two nested values do."""
    return json.dumps(value, indent=1, sort_keys=True)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_an_old_site_migrates_and_finishes_its_work(site, model, slack):
    # One test, because starting the site takes longer than all of these together.
    assert site.deployment.sql("SELECT cost FROM spend WHERE day = 20150") == [{"cost": 17409}]
    everything_reads_as_it_did(site)
    old_facts_are_found_exported_and_imported(site)
    the_old_card_buys_once_and_its_agent_goes_on(site, model, slack)
    the_other_buttons_of_old_cards_open_their_modals(slack)
    waiting_workflows_go_on_unless_the_state_has_changed(site)
    the_unknown_write_is_settled_and_not_sent_again(site, model)
    assert site.finished(site.runs["interrupted"])["answer"] == "Order 9 on bomba-9 is open."
    old_requests_writes_and_threads_are_remembered(site, model)
    the_old_conflict_is_settled(site)
    an_outside_agent_is_added_and_no_old_token_is_its(site)

    site.wait_until_idle()
    writes = [request for request in site.erp.requests() if request["tool"] != "read_order"]
    assert writes == [
        {"tool": "order_part", "arguments": {"order_id": order, "part_id": "P-17"}} for order in "56"
    ]
    assert {run["status"] for run in site.get("/v1/runs")["items"]} == {"finished"}
    the_trail_goes_on_from_its_old_seals(site)
    assert not [line for line in site.deployment.log.splitlines() if '"fault"' in line and '"error"' in line]


def everything_reads_as_it_did(site):
    for approval in site.outside["replies"]["/v1/approvals"]["items"]:
        for origin in approval["origins"]:
            del origin["words"]  # not stored: each release words it for itself
    for path, old in site.outside["replies"].items():
        reply = site.deployment.http.get(path, headers={"Authorization": f"Bearer {site.token('operator')}"})
        assert as_lines(in_shape_of(old, reply.json())) == as_lines(old), path


def old_facts_are_found_exported_and_imported(site):
    def values(person):
        return {fact["value"] for fact in site.get("/v1/facts", person, q="EQ-19")["items"]}

    assert values("supervisor") == {"380 V", "220 V", "Praça São João"}
    assert values("buyer") == values("supervisor") | {"9000 reais"}

    old = records((site.saved / "facts.jsonl").read_text(encoding="utf-8"))
    site.sayso("facts", "import", site.saved / "facts.csv", "--tenant", "empty")
    site.sayso("facts", "import", site.saved / "facts.jsonl", "--tenant", "north")
    for tenant in ("empty", "north"):
        export = site.sayso(
            "facts", "export", "--tenant", tenant, "--person", "operator", "--format", "jsonl"
        )
        facts = [in_shape_of(old[0], fact) for fact in records(export)]
        # The interrupted run may have added a fact by now.
        assert [fact for fact in facts if fact["subject"] != "order:9"] == old, tenant


def the_old_card_buys_once_and_its_agent_goes_on(site, model, slack):
    run = site.runs["waiting_agent"]
    (question,) = (message for message in slack.everything_in("C01") if message.user == "U01")
    cards = slack.messages("C02")
    (card,) = (card for card in cards if site.approval_of(run)["id"] in json.dumps(card.blocks))
    model.script(say("P-17 is on its way."))
    assert slack.click("U02", card, "approve").status == 200

    assert site.finished(run)["stop_reason"] == "accepted"
    (request,) = model.requests
    assert "Buy P-17 for order 5" in request.user_texts[-1]
    assert "380 V" in request.user_texts[0]
    (read, _, order), (write, _, purchase) = request.answered_calls
    assert (read, write) == ("read_order", "order_part")
    assert "bomba-5" in order
    assert "PO-5-P-17" in purchase

    eventually(lambda: "It was carried out." in card.all_text, "the old card to be edited")
    eventually(
        lambda: any("on its way" in reply.all_text for reply in slack.messages("C01", question.ts)),
        "the answer in the old thread",
    )
    slack.click("U02", card.updates[0], "approve")
    assert "closed" in eventually(lambda: slack.ephemerals)[0].all_text
    assert slack.messages("C02") == cards


def the_other_buttons_of_old_cards_open_their_modals(slack):
    as_posted = [(card.updates or [card])[0] for card in slack.messages("C02")]
    for action in ("edit", "reject", "incident"):
        slack.click("U02", [card for card in as_posted if action in card.action_ids][-1], action)
        assert slack.views[-1].payload["callback_id"] == f"approval_{action}"
    assert slack.submit("U02", slack.views[-1], {"reason": "The wrong seal came."}).body == ""


def waiting_workflows_go_on_unless_the_state_has_changed(site):
    unchanged, changed = site.runs["waiting_workflow"], site.runs["waiting_on_old_state"]
    (site.erp.folder / "closed-7").touch()
    for run in (unchanged, changed):
        assert site.decide(site.approval_of(run)).is_success
    assert site.finished(unchanged)["answer"] == "Ordered as PO-6-P-17, for bomba-6."
    assert [call["status"] for call in site.finished(changed)["calls"]] == ["succeeded", "failed"]
    assert site.events(changed, "precheck")[-1]["changed"]


def the_unknown_write_is_settled_and_not_sent_again(site, model):
    (unknown,) = site.unknown_calls()
    model.script(say("The note is on order 8."))
    site.post(f"/v1/calls/{unknown['id']}/resolve", happened=True, result="noted")
    run = site.finished(site.runs["unknown_write"])
    assert (run["answer"], run["calls"][0]["status"]) == ("The note is on order 8.", "succeeded")


def old_requests_writes_and_threads_are_remembered(site, model):
    repeat = site.request(
        "POST", "/v1/runs", headers={"Idempotency-Key": "first"}, json={"input": "status of 1"}
    )
    assert (repeat.status_code, repeat.json()["id"]) == (200, site.runs["workflow"]["id"])

    note = call("add_note", {"order_id": "2", "text": "Vedação trocada"})
    model.script(note, say("It was there already."))
    run = site.ask("Note on order 2 again: Vedação trocada", thread="pumps")
    assert "The note is on order 2." in model.requests[-1].text
    assert run["calls"][0]["status"] == "replayed"


def the_old_conflict_is_settled(site):
    (conflict,) = site.get("/v1/conflicts")["items"]
    (kept,) = (fact for fact in conflict["facts"] if fact["value"] == "380 V")
    site.post(f"/v1/conflicts/{conflict['id']}/resolve", keep=kept["id"])
    facts = site.get("/v1/facts", subject="equipment:eq-19")["items"]
    assert [(fact["value"], fact["disputed"]) for fact in facts if fact["attribute"] == "voltage"] == [
        ("380 V", False)
    ]


def an_outside_agent_is_added_and_no_old_token_is_its(site):
    config = yaml.safe_load((FORMAT_1 / "sayso.yaml").read_text())
    budget = {"max_steps": 2, "deadline": "10m"}
    config["tenants"]["north"]["agents"]["coder"] = {
        "external": True,
        "tools": ["read_order"],
        "budget": budget,
    }
    site.deployment.configure(config)
    coder, read = Coder(site), {"tool": "read_order", "arguments": {"order_id": "3"}}
    eventually(
        lambda: coder.request("GET", "/v1/calls/none").status_code == 404, "the agent to be configured"
    )

    assert site.request("POST", "/v1/calls", json=read).status_code == 403
    old_call = site.run(site.runs["workflow"])["calls"][0]
    assert coder.request("GET", f"/v1/calls/{old_call['id']}").status_code == 404
    first, retry, second = (coder.call(**read, key=key) for key in ("first", "first", "second"))
    assert (first["result"]["asset"], retry["id"], second["joined"]) == ("bomba-3", first["id"], False)
    assert site.finished({"id": first["run_id"]})["stop_reason"] == "max_steps_exceeded"


def the_trail_goes_on_from_its_old_seals(site):
    old_export = site.saved / "audit.jsonl"
    old, new = records(old_export.read_text()), records(site.sayso("audit", "export", "--tenant", "north"))
    assert new[: len(old)] == old
    assert {record.get("subject") for record in new} >= set(site.outside["runs"].values())
    assert "intact" in site.sayso("audit", "verify", "--export", old_export)
    assert "intact" in site.sayso("audit", "verify", "--seal", old_export)
