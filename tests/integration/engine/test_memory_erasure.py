"""Erasure reaches whatever a real run did with a fact."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso.db import scope
from sayso_memory import erasure
from sayso_memory import store as fact_store
from sayso_memory.models import Ending
from sayso_memory.tables import facts
from tests.fakes.providers import call, hang, say
from tests.integration.engine.test_writes import ALLOW_ALL, KEYED, PURCHASE, purchases
from tests.integration.memory.test_erasure import erase, files_holding, tables_holding
from tests.support.memory import MEMORY, live, store
from tests.support.waiting import eventually


def test_a_value_that_runs_read_recalled_searched_and_repeated_is_erased_from_all(company, model):
    mapping = {"subject": "order:{args.order_id}", "attribute": "keyholder", "value": "result.keyholder"}
    tools = {"read_order": {"facts": [mapping | {"source": "erp", "valid_for": "1d"}]}}
    site = company.site(memory=MEMORY, tools=tools)
    value = f"vorbix{site.name[5:]}tuz"
    site.erp.store("order", {"keyholder": value})
    store(site, "380 V", "erp")

    model.script(call("read_order", {"order_id": "742"}), say("Read."))
    reading = site.ask("Look it up.")
    model.script(call("search_memory", {"query": "keyholder"}), say(f"It is {value}."))
    searching = site.ask("Who has it?", thread="t")
    model.script(say(f"As I said, {value}."))
    following = site.ask("Again?", thread="t")
    model.script(say("380 V."))
    unrelated = site.ask("And EQ-19?")
    released, asked = threading.Event(), len(model.requests)
    model.script(hang(released, then=say(f"Still {value}.")))
    recalling = site.start("Who is the keyholder?")
    assert value in eventually(lambda: model.requests[asked:], "the request")[0].text

    (fact,) = live(site, "keyholder")
    erased = erase(site, {"id": fact.id})
    released.set()
    site.wait_until_idle()

    assert set(erased["runs"]) == {run["id"] for run in (reading, searching, following, recalling)}
    assert site.run(recalling)["stop_reason"] == "cancelled"
    assert site.run(unrelated)["answer"] == "380 V."
    assert (tables_holding(site, value), files_holding(site, value)) == (set(), [])


def test_erasure_follows_a_replayed_write_which_is_still_never_repeated(company, model):
    site = company.site(memory=MEMORY, tools={"order_part": KEYED}, rules=ALLOW_ALL)
    value = f"vorbix{site.name[5:]}tuz"
    fact = store(site, value, "erp", attribute="spare")
    model.script(call("order_part", PURCHASE | {"part_id": value}), say("Bought."))
    buying = site.ask("Buy the spare of EQ-19.")
    model.script(call("order_part", PURCHASE | {"part_id": value}), say("Bought."))
    replaying = site.ask("Buy it.")
    assert (replaying["facts"], replaying["calls"][0]["status"]) == ([], "replayed")

    assert set(erase(site, {"id": fact.id})["runs"]) == {buying["id"], replaying["id"]}
    assert tables_holding(site, value) == set()
    model.script(call("order_part", PURCHASE | {"part_id": value}), say("Bought."))
    assert site.ask("Buy it.")["calls"][0]["status"] == "replayed"
    assert len(purchases(site)) == 1


def test_a_write_of_unknown_outcome_is_erased_and_can_still_be_settled(company, model):
    site = company.site(memory=MEMORY, tools={"order_part": KEYED}, rules=ALLOW_ALL)
    value = f"vorbix{site.name[5:]}tuz"
    fact = store(site, value, "erp", attribute="spare")
    site.erp.switch("crash", "order_part")
    model.script(call("order_part", PURCHASE | {"part_id": value}))
    run = site.start("Buy the spare of EQ-19.")
    (unknown,) = site.unknown_calls()

    assert erase(site, {"id": fact.id})["cancelled_runs"] == [run["id"]]
    site.erp.restore()
    site.post(f"/v1/calls/{unknown['id']}/resolve", happened=True)
    site.wait_until_idle()
    assert (site.run(run)["calls"][0]["status"], len(purchases(site))) == ("succeeded", 1)
    assert tables_holding(site, value) == set()


# SQLite has one writer at a time, so there the two cannot overlap.
@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_whichever_of_recall_and_erasure_comes_first_no_run_keeps_the_value(company, model):
    site = company.site(memory=MEMORY)
    ledger, value = site.deployment.ledger, f"vorbix{site.name[5:]}tuz"
    model.script(say("Hello."))
    run, fact = site.ask("Hello"), store(site, value, "erp")

    blocked = "SELECT 1 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"
    with ThreadPoolExecutor(1) as pool:
        with ledger.write(site.name) as recalling:
            erasure.record_use(recalling, run["id"], [fact.id])
            erasing = pool.submit(erase, site, {"id": fact.id})
            eventually(lambda: site.deployment.sql(blocked), "the erasure to wait for the recall")
        assert erasing.result()["runs"] == [run["id"]]

    fact, asked = store(site, value, "erp"), len(model.requests)
    with ledger.write(site.name) as tx:
        tx.run(scope.select(facts).with_for_update())
        run = site.start("What is the voltage of EQ-19?")
        put_off = """SELECT 1 FROM work WHERE subject = :run AND holder IS NULL AND published_at IS NULL
            AND due_at > (SELECT now FROM clock)"""
        eventually(lambda: site.deployment.sql(put_off, run=run["id"]), "the recall to give way")
        edits = fact_store.Edits(tx, tx.now())
        edits.end(fact, Ending.ERASING)
        edits.store()
    assert site.finished(run)["facts"] == []
    assert value not in "".join(request.text for request in model.requests[asked:])
