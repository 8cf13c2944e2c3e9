"""An erased value is nowhere, and nothing brings it back."""

import subprocess
import threading

import pytest
import sqlalchemy as sa

from sayso.config.loading import load_config
from sayso.db import outbox
from sayso.runtime import Runtime
from sayso_memory import erasure
from sayso_memory.conflicts import review_key
from sayso_memory.erasure import Eraser
from sayso_memory.models import Claim, Origin, Reader, Rules
from sayso_memory.search.ranking import recall
from sayso_memory.service import write, write_one
from sayso_memory.words import tenant_mark
from tests.fakes.providers import call, hang, say
from tests.integration.memory.support import MEMORY, SUBJECT, add, conflicts, days, listed
from tests.support.waiting import eventually

PURCHASE = {"order_id": "742", "part_id": "P-17"}


@pytest.fixture
def site(company):
    return company.site(**MEMORY)


@pytest.fixture
def value(site):
    """One word, which the index keeps as it is, and which no other test has used."""
    return f"quixz{''.join(chr(ord('a') + int(digit)) for digit in site.name[5:])}zork"


def saw(site, run, fact):
    with site.deployment.ledger.write(site.name) as tx:
        erasure.record_use(tx, run["id"], [fact["id"]])


def erase(site, fact, **params):
    response = site.request("DELETE", f"/v1/facts/{fact['id']}", "operator", params=params)
    assert response.is_success, response.text
    return response.json()


def tables_holding(site, value):
    names = sa.inspect(site.deployment.ledger.engine).get_table_names()
    return {name for name in names if value in str(site.deployment.sql(f"SELECT * FROM {name}"))}


def files_holding(site, value):
    """In another process, as closing the file in this one would drop SQLite's locks on it."""
    return subprocess.run(
        ["grep", "-rlaF", value, site.deployment.folder], capture_output=True
    ).stdout.split()


def config_of(site):
    return load_config(site.deployment.variables["config"])


def test_a_recall_and_the_record_of_its_use_take_four_statements(site, model):
    model.script(say("Hello."))
    run, config, ledger = site.ask("Hi"), config_of(site), site.deployment.ledger
    usual = {"attribute": "note", "system": "erp", "origin": Origin.PERSON, "written_by": "operator"}
    claims = [Claim(subject=f"s{number}", value="pump", **usual) for number in range(150)]
    claims.append(Claim(subject="hall", value="a pump leaks", **usual))
    claims.append(Claim(subject="roof", value="a pump leaks", observed_at=1, valid_until=2, **usual))
    with ledger.write(site.name) as tx:
        write(tx, config, claims)

    statements = []
    with ledger.write(site.name) as tx:
        tx.now()
        sa.event.listen(tx.connection, "before_cursor_execute", lambda *event: statements.append(event[2]))
        recalled = recall(tx, Reader(Rules.of(config, site.name), ()), "Which pump leaks?")
        erasure.record_use(tx, run["id"], [found.fact.id for found in recalled.found])
        assert len(statements) <= 4
    assert (recalled.found[0].fact.subject, len(recalled.found), len(recalled.expired)) == ("hall", 20, 1)


def test_an_erased_value_is_in_no_table_index_or_file_and_the_chains_still_verify(site, model, value):
    add(site, f"{value} once", age=20)
    fact = add(site, value)
    rival = add(site, "220 V", "survey")
    filler = {"attribute": "note", "system": "erp", "origin": Origin.PERSON, "written_by": "operator"}
    with site.deployment.ledger.write(site.name) as tx:
        write(tx, config_of(site), [Claim(subject=f"s{n}", value=f"quixy{n}", **filler) for n in range(500)])
    model.script(say("Hello."), say(f"It is {value}."), say(f"Yes, {value}."), say("Elsewhere."))
    before, first, follow_up = (site.ask(text, thread="t") for text in ("Hi", "Which?", "Sure?"))
    elsewhere = site.ask("Other", thread="u")
    saw(site, first, fact)
    assert [use["run_id"] for use in listed(site, path=f"/v1/facts/{fact['id']}/runs")] == [first["id"]]
    assert listed(site, "colleague", f"/v1/facts/{fact['id']}/runs") == []

    preview = erase(site, fact, dry_run=True)
    assert (preview["facts"], preview["conflicts"], preview["runs"]) == (2, 1, [first["id"], follow_up["id"]])
    assert tables_holding(site, value) >= {"facts", "fact_words", "contents"}
    assert site.deployment.postgres or files_holding(site, value)

    assert erase(site, fact) == preview | {"dry_run": False, "shown": []}
    assert (tables_holding(site, value), files_holding(site, value[4:])) == (set(), [])
    answers = [site.run(run)["answer"] for run in (before, first, follow_up, elsewhere)]
    assert answers == ["Hello.", None, None, "Elsewhere."]
    assert ([each["id"] for each in listed(site, subject=SUBJECT)], conflicts(site)) == ([rival["id"]], [])
    assert len(listed(site, q="quixy250")) == 1
    assert "erasing facts" in site.company.log
    model.script(say("No idea."))
    assert site.ask("And now?", thread="t")["answer"] == "No idea."
    assert value not in model.requests[-1].text


def test_a_step_and_a_write_that_were_under_way_bring_nothing_back(site, model, value):
    site.change(rules=[{"name": "all", "decision": "allow"}])
    fact, gate = add(site, value), threading.Event()
    site.erp.switch("hold", "order_part")
    model.script(call("order_part", PURCHASE | {"part_id": value}), hang(gate, then=say(value)))
    writing = site.start(f"Buy {value} for order 742")
    site.erp.wait_until("held", "order_part")
    thinking = site.start()
    model.wait_for_requests(2)
    saw(site, writing, fact), saw(site, thinking, fact)

    assert set(erase(site, fact)["cancelled_runs"]) == {writing["id"], thinking["id"]}
    gate.set(), site.erp.restore()
    eventually(lambda: site.run(writing)["calls"][0]["status"] == "succeeded", "the late result")
    site.wait_until_idle()
    assert [site.run(run)["stop_reason"] for run in (writing, thinking)] == ["cancelled", "cancelled"]
    assert site.get("/v1/calls")["items"][0]["arguments"] is None
    assert tables_holding(site, value) == set()
    with pytest.raises(erasure.FactErased):
        saw(site, thinking, fact)
    again = {"subject": "s", "attribute": "a", "system": "erp", "origin": Origin.MAPPED, "written_by": "x"}
    with pytest.raises(erasure.FactErased), site.deployment.ledger.write(site.name) as tx:
        write_one(tx, config_of(site), Claim(value=value, run_id=writing["id"], **again))


def test_a_waiting_approval_is_withdrawn_and_its_card_redrawn_without_the_value(company, slack, model):
    site, value = company.slack_site(slack, **MEMORY), "quixzcardzork"
    fact = add(site, value)
    model.script(call("order_part", PURCHASE | {"part_id": value}))
    slack.mention("U01", "Buy it")
    (card,) = eventually(lambda: slack.messages("C02"), "the card")
    assert value in card.all_text
    saw(site, site.get("/v1/runs")["items"][0], fact)
    erase(site, fact)
    eventually(lambda: "has been erased" in card.all_text, "the card to be redrawn")
    site.wait_until_idle()
    assert [(each["status"], each["arguments"]) for each in site.approvals()] == [("withdrawn", None)]
    assert (tables_holding(site, value), value in card.all_text) == (set(), False)


def test_the_sweep_finishes_an_erasure_that_was_cut_short_and_applies_retention(site, model, value):
    def dies(*_):
        raise SystemExit

    site.change(memory={"retention": "30m"})
    fact = add(site, value)
    add(site, "old", age=20, attribute="maker"), add(site, "new", attribute="maker")
    add(site, "expired", attribute="model", valid_until=days(-1))
    model.script(call("order_part", PURCHASE | {"part_id": value}))
    run = site.start()
    site.pending()
    saw(site, run, fact)
    runtime = Runtime.open(site.deployment.settings)
    with pytest.raises(SystemExit):
        Eraser(runtime, site.name, dies).erase(erasure.of_fact(fact["id"]), by="operator")
    runtime.close()
    assert [each["value"] for each in listed(site)] == ["new"]

    site.deployment.move_clock(3601)
    stored = "SELECT value FROM facts WHERE tenant = :tenant"
    eventually(lambda: len(site.deployment.sql(stored, tenant=site.name)) == 1, "the sweep")
    assert site.run(run)["stop_reason"] == "cancelled"
    assert tables_holding(site, value) == tables_holding(site, tenant_mark(site.name) + "expired") == set()
    assert [each["value"] for each in listed(site)] == ["new"]


def test_a_runs_facts_are_set_aside_until_another_reading_gives_them(site, model):
    model.script(say("Noted."))
    run = site.ask()
    claim = {"subject": SUBJECT, "attribute": "maker", "system": "erp", "origin": Origin.MAPPED}
    with site.deployment.ledger.write(site.name) as tx:
        write_one(tx, config_of(site), Claim(value="Acme", written_by="x", run_id=run["id"], **claim))
    assert site.request("PUT", f"/v1/quarantines/run/{run['id']}", "operator").is_success
    assert listed(site) == listed(site, q="acme") == []
    site.post("/v1/facts", subject=SUBJECT, attribute="maker", value="Acme", source={"system": "erp"})
    assert [fact["run_id"] for fact in listed(site, q="acme")] == [None]


def test_a_run_in_quarantine_neither_renews_nor_replaces_what_is_in_use(site, model):
    model.script(say("Noted."))
    run, fact = site.ask(), add(site, "380 V")
    assert site.request("PUT", f"/v1/quarantines/run/{run['id']}", "operator").is_success
    claim = {"subject": SUBJECT, "attribute": "voltage", "system": "erp", "origin": Origin.MAPPED}
    for said in ("380 V", "220 V"):
        with site.deployment.ledger.write(site.name) as tx:
            write_one(tx, config_of(site), Claim(value=said, written_by="x", run_id=run["id"], **claim))
        assert listed(site) == [fact]


def test_an_undelivered_review_is_erased_though_its_steward_has_left(site, value):
    fact, _ = add(site, value), add(site, "220 V", "survey")
    key = f"{review_key(conflicts(site)[0]['id'])}:U99"
    with site.deployment.ledger.write(site.name) as tx:
        outbox.put(tx, key, outbox.Address("U99"), {"text": value})
        outbox.mark_failed(tx, outbox.get(tx, key), "user_disabled", for_good=True)
    assert "outbox" in tables_holding(site, value)
    erase(site, fact)
    assert tables_holding(site, value) == set()


def test_a_follow_up_is_erased_though_the_clock_was_set_back(site, model):
    fact = add(site, "380 V")
    model.script(say("380 V."), say("Yes, 380 V."), say("Still 380 V."))
    runs = [site.ask("What is the voltage of EQ-19?", thread="t")]
    for seconds in (-120, 240):
        site.deployment.move_clock(seconds)
        runs.append(site.ask("Sure?", thread="t"))
    site.deployment.move_clock(-120)
    erase(site, fact)
    site.deployment.move_clock(120)
    assert [site.run(run)["answer"] for run in runs] == [None] * 3
