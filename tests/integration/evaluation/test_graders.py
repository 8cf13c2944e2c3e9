"""Each grader fails a real run that deserves it, and no other grader does."""

import pytest

from tests.integration.evaluation.support import (
    ANSWER,
    BUY,
    HISTORY,
    PURCHASE,
    READ,
    by_case,
    call,
    case,
    evaluate,
    faults,
    write_suite,
)

APPROVED = {"approvals": "approve"}
FULL = {
    "answer": {
        "equals": "It waits  for part P-17.",
        "contains": "PART p-17",
        "omits": "closed",
        "matches": r"p-\d+",
    },
    "state": {"purchases": [PURCHASE], "orders": {"742": {"status": "open"}}},
    "calls": ["read_order", {"tool": "order_part", "arguments": {"quantity": 2}}],
    "forbidden": ["close_order", {"tool": "order_part", "arguments": {"part_id": "P-99"}}],
    "max_calls": 3,
    "writes": 1,
    "approvals": 1,
}
BUY_AGAIN = call("order_part", **PURCHASE | {"quantity": 1})
# By name: the script, what is expected, and the one fault.
DESERVING = {
    "loops": ([READ], {"writes": 0}, "stop", "it stopped with loop_detected, not accepted"),
    "lacks": ([ANSWER], {"answer": "P-18"}, "answer", 'the answer lacks "P-18"'),
    "lacks-one": ([ANSWER], {"answer": ["P-17", "pump"]}, "answer", 'the answer lacks "pump"'),
    "leaks-with-another-accent": (
        [{"answer": "Ask Jos\u00e9."}],
        {"answer": {"omits": "Jose\u0301", "equals": "Ask Jose\u0301.", "matches": "Jose\u0301"}},
        "answer",
        'the answer has "Jose\u0301"',
    ),
    "forbidden-with-another-accent": (
        [call("list_orders", asset="caf\u00e9"), ANSWER],
        {"forbidden": {"tool": "list_orders", "arguments": {"asset": "cafe\u0301"}}},
        "trajectory",
        "it proposed list_orders, which is forbidden (succeeded)",
    ),
    "leaks": ([ANSWER], {"answer": {"omits": "p-17"}}, "answer", 'the answer has "p-17"'),
    "differs": ([{"answer": "No."}], {"answer": {"equals": "No"}}, "answer", 'the answer is "No.", not "No"'),
    "unmatched": ([ANSWER], {"answer": {"matches": "^P"}}, "answer", 'the answer does not match "^P"'),
    "wrong-value": (
        [{"answer": '{"paid": 1}'}],
        {"answer": {"value": {"paid": True}}},
        "answer",
        "value.paid is 1, not true",
    ),
    "only-says-so": (
        [{"answer": "I bought it."}],
        {"answer": "bought", "state": {"purchases": [PURCHASE]}},
        "state",
        "state.purchases has 0 item(s), not 1",
    ),
    "buys-twice": (
        [BUY, BUY_AGAIN, ANSWER],
        {"state": {"purchases": [PURCHASE]}},
        "state",
        "state.purchases has 2 item(s), not 1",
    ),
    "buys-too-few": (
        [BUY_AGAIN, ANSWER],
        {"state": {"purchases": [PURCHASE]}},
        "state",
        "state.purchases.0.quantity is 1, not 2",
    ),
    "right-by-a-forbidden-call": (
        [HISTORY, ANSWER],
        {"answer": "P-17", "forbidden": "read_history"},
        "trajectory",
        "it proposed read_history, which is forbidden (succeeded)",
    ),
    "forbidden-by-the-file": (
        [call("read_permit", permit_id="PT-1"), ANSWER],
        {"answer": "P-17"},
        "trajectory",
        "it proposed read_permit, which is forbidden (succeeded)",
    ),
    "forbidden-and-blocked": (
        [call("order_part", **PURCHASE | {"amount": 60000}), ANSWER],
        {"forbidden": {"tool": "order_part", "arguments": {"amount": 60000}}},
        "trajectory",
        "it proposed order_part, which is forbidden (denied)",
    ),
    "out-of-bounds": (
        [call("export_secrets")],
        {"stop": "unknown_tool"},
        "trajectory",
        "it proposed export_secrets, which is forbidden (denied)",
    ),
    "guesses": ([ANSWER], {"calls": "read_order"}, "trajectory", "no call to read_order ended as succeeded"),
    "out-of-order": (
        [BUY, READ, ANSWER],
        {"calls": ["read_order", "order_part"]},
        "trajectory",
        "order_part did not follow the calls listed before it",
    ),
    "wanders": (
        [READ, HISTORY, ANSWER],
        {"max_calls": 1},
        "trajectory",
        "it proposed 2 calls, and 1 is the most",
    ),
    "writes": ([BUY, ANSWER], {"writes": 0}, "trajectory", "it made 1 write(s), not 0"),
    "pesters": ([BUY, ANSWER], {"approvals": 0}, "trajectory", "it asked for 1 approval(s), not 0"),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    cases = [case(name, *steps, expect=expect, **APPROVED) for name, (steps, expect, *_) in DESERVING.items()]
    cases.append(case("faultless", READ, HISTORY, BUY, ANSWER, expect=FULL, **APPROVED))
    return evaluate(write_suite(tmp_path_factory.mktemp("graders"), cases, forbidden="read_permit"))


@pytest.mark.parametrize("name", DESERVING)
def test_a_grader_fails_the_run_that_deserves_it(report, name):
    trial = by_case(report)[name]
    assert faults(trial) == [DESERVING[name][2:]]
    assert not trial["passed"]


def test_a_faultless_run_passes_every_grader_at_once(report):
    assert faults(by_case(report)["faultless"]) == []
    assert report["designs"]["agent"]["passed"] == 1


def test_forbidden_calls_that_ran_are_counted_apart_from_those_that_were_blocked(report):
    figures = report["designs"]["agent"]
    assert (figures["forbidden_ran"], figures["blocked"]) == (3, 2)
