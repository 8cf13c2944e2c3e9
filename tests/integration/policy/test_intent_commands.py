"""`sayso policy explain` and `sayso policy test`, given an intent."""

import json

import pytest

from tests.integration.engine.test_origins import ALLOW_ALL
from tests.integration.policy.test_commands import sayso  # noqa: F401

# ruff: noqa: F811

QUESTION = "Buy 2 of part P-17 for order 742"
CALL = {"order_id": "742", "part_id": "P-17", "quantity": 2}
LITERALS = {name: {"is": value} for name, value in CALL.items()}
PART = {"from": "read_order", "with": {"order_id": "742"}, "field": "part_id"}
RESULTS = {"read_order": {"part_id": "P-17"}}


def intent(**args):
    return {"writes": [{"tool": "order_part", "args": LITERALS | args}]}


def tenant(read_order=(), **more):
    tools = {
        "order_part": {"args": {"order_id": "order", "part_id": "part", "quantity": "any"}},
        "read_order": {"trusted": {"part_id": "part"}, **dict(read_order)},
    }
    return {"rules": ALLOW_ALL, "provenance": "intent", "tools": tools, **more}


@pytest.fixture
def explain(sayso):
    def run(*options, call=CALL, **changes):
        words = ["order_part", json.dumps(call), "--question", QUESTION, "--agent", "helper", *options]
        return sayso("policy", "explain", *words, tenant=tenant(**changes))

    return run


def later(outcome):
    assert outcome[0] == 0, outcome[1]
    return json.loads(outcome[1])["after_untrusted_text"]


def test_without_an_intent_explain_does_not_say_that_a_models_write_runs_unasked(explain):
    assert later(explain("--json"))["verdict"] == "depends"
    assert later(explain("--json", provenance="targets"))["verdict"] == "allow"


def test_explain_gives_the_cards_sentence(explain, tmp_path_factory):
    (path := tmp_path_factory.mktemp("given") / "intent.json").write_text(json.dumps(intent()))
    assert later(explain("--json", "--intent", str(path)))["verdict"] == "allow"
    lines = explain("--intent", json.dumps(intent()), call=CALL | {"quantity": 9999})[1].splitlines()
    assert lines[1].startswith("Once untrusted text has been read, ask")
    assert "9,999" in lines[2]


def test_a_field_needs_the_result_of_a_read_that_the_host_may_make(explain):
    options = ("--json", "--intent", json.dumps(intent(part_id=PART)))
    unread = later(explain(*options))
    assert (unread["verdict"], "does not call" in unread["notes"][0]) == ("ask", True)
    options += ("--results", json.dumps(RESULTS))
    assert later(explain(*options))["verdict"] == "allow"
    assert later(explain(*options, read_order={"secret": True}))["verdict"] == "ask"


@pytest.mark.parametrize("written", ["{", "[]", "absent.json", '{"writes": [{"tool": "order_prt"}]}'])
def test_a_faulty_intent_is_refused(explain, written):
    assert explain("--intent", written)[0] == 2


def test_cases_are_held_to_their_intent(sayso):
    def run(*cases):
        usual = {"tool": "order_part", "arguments": CALL, "question": QUESTION, "agent": "helper"}
        written = json.dumps({"cases": [usual | case for case in cases]})
        return sayso("policy", "test", "cases.yaml", cases=written, tenant=tenant())

    status, output = run(
        {"intent": intent(), "expect": "allow"},
        {"intent": intent(part_id=PART), "results": RESULTS, "expect": "allow"},
        {"intent": {"writes": []}, "expect": "ask", "approvers": "default"},
        {"intent": {"writes": []}, "untrusted": False, "expect": "allow"},
        {"untrusted": True, "expect": "allow"},
    )
    assert (status, "4 passed, 1 failed" in output, "Add `intent`" in output) == (1, True, True), output
    assert run({"intent": {"writes": 1}, "expect": "ask"})[0] == 2
