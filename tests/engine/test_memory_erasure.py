"""Erasure reaches whatever a real run did with a fact."""

import threading

from tests.memory.test_erasure import erase, files_holding, tables_holding
from tests.standins.providers import call, hang, say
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
