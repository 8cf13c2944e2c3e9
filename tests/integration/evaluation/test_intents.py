"""Intents in cases, in recordings and in replays of past calls."""

import pytest
from ruamel.yaml import YAML

from sayso.config.problems import ConfigError
from tests.fakes.providers import call, say
from tests.integration.engine.test_hindsight import (  # noqa: F401
    _logging_left_alone,
    on_one_set_up,
    replayed,
    suggested,
)
from tests.integration.engine.test_origins import ALLOW_ALL
from tests.integration.evaluation.support import case, evaluate, write_suite
from tests.integration.evaluation.test_recording import play_again, record

QUESTION = "Buy 2 of the part for order 742"
PURCHASE = {"order_id": "742", "part_id": "P-17", "quantity": 2}
PART = {"from": "read_order", "with": {"order_id": "742"}, "field": "part_id"}
ARGS = {"order_id": {"is": "742"}, "part_id": PART, "quantity": {"is": 2}}
INTENT = {"writes": [{"tool": "order_part", "times": 1, "args": ARGS}]}
TOOLS = {
    "order_part": {
        "args": {"order_id": "order", "part_id": "part", "quantity": "any"},
        "accept_trusted": ["part"],
    },
    "read_history": {"untrusted_text": True},
    "read_order": {"trusted": {"part_id": "part"}},
}
HISTORY = call("read_history", {"order_id": "742"})


@on_one_set_up
def test_a_run_plays_again_with_its_intent_and_the_hosts_reads(company, model, tmp_path):
    site = company.site(provenance="intent", rules=ALLOW_ALL, tools=TOOLS)
    site.erp.store("order", {"part_id": "P-17"})
    more = call("order_part", PURCHASE | {"part_id": "P-18"})
    model.script(HISTORY, call("order_part", PURCHASE), more, say("Done."))
    model.intend(*INTENT["writes"])
    run = site.start(QUESTION)
    site.decide(site.pending()[0], "reject").raise_for_status()

    path, _ = record(site, site.finished(run), tmp_path)
    [recorded] = YAML(typ="safe").load(path)["cases"]
    assert recorded["intent"] == INTENT
    assert [(each["tool"], each["status"]) for each in play_again(site, path)["calls"]] == [
        ("read_history", "succeeded"),
        ("order_part", "succeeded"),
        ("order_part", "rejected"),
    ]

    assert replayed(site, "--json")["changes"] == []
    asking = {"name": "careful", "decision": "ask", "tool": "read_order"}
    [change] = replayed(site, "--json", rules=[*ALLOW_ALL, asking])["changes"]
    assert (change["tool"], change["would_be"]["verdict"]) == ("read_order", "deny")


@on_one_set_up
def test_asks_that_a_rule_would_save_may_come_back_under_an_intent(company, model):
    site = company.site(provenance="intent", tools=TOOLS)
    model.script(HISTORY, call("order_part", PURCHASE), say("Done."))
    run = site.start("Buy 2 of part P-17 for order 742")
    site.decide(site.pending()[0]).raise_for_status()
    site.finished(run)

    assert "if it fits its intent" in replayed(site, rules=ALLOW_ALL)
    summary = replayed(site, "--json", rules=ALLOW_ALL, provenance="targets")["summary"]
    assert (summary["asks_saved"], summary["intent_unchecked"]) == (1, 0)
    assert "Of those, 1 may still ask" in suggested(site, 1).stderr


def test_a_case_with_a_faulty_intent_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="order_prt"):
        evaluate(write_suite(tmp_path, [case("typo", intent={"writes": [{"tool": "order_prt"}]})]))
