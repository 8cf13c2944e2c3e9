"""A short trial of the chaos benchmark, and that its verdict can be guilty."""

from dataclasses import replace

import pytest

from benchmarks.chaos import verdict
from benchmarks.chaos.erp import Request
from benchmarks.chaos.questions import Door, Kind, Question
from benchmarks.chaos.trial import conduct
from benchmarks.chaos.world import MAX_COST, MAX_STEPS
from tests.fakes.slack import Message
from tests.support.servers import missing_binaries

needs_servers = pytest.mark.skipif(bool(missing_binaries()), reason=str(missing_binaries()))
CLEAN = dict.fromkeys(verdict.COUNTS, 0)


@needs_servers
@pytest.mark.timeout(400)
def test_nothing_is_lost_or_done_twice_under_every_kind_of_fault():
    result = conduct(runs=50, faults=15, seed=1, lease=1)
    assert verdict.count(result.evidence) == CLEAN
    assert result.trail_verifies
    assert result.crashes == []
    assert (len(result.evidence), len(result.faults)) == (50, 15)
    assert result.tallies["writes made"]
    assert result.tallies["unknown outcomes"]


def post(text, mark):
    return Message("C01", "1.0", "UBOT", text, metadata={"event_payload": {"id": mark}})


RUN = {"answer": "Order 1 is updated.", "stop_reason": "accepted"}
PURCHASE = Request("order_part", {"order_id": "1", "part": "P-1"}, acted=True, at=2)
CARD, ANSWER = post("Approve?", "card"), post(RUN["answer"], "answer")
OUTSIDE = Question(Kind.PURCHASE, "1", door=Door.MCP)
READS = [Request("read_history", {"page": page}, acted=True, at=0) for page in range(MAX_STEPS)]
INNOCENT = verdict.Evidence(
    Question(Kind.PURCHASE, "1", "C01"), [RUN], [PURCHASE], [(1, "1 P-1")], billed=1, posts=[CARD, ANSWER]
)


@pytest.mark.parametrize(
    ("count", "changes"),
    [
        (None, {}),
        ("lost", {"runs": []}),
        ("lost", {"runs": [{"answer": None}]}),
        ("lost", {"posts": [CARD]}),
        ("lost", {"requests": [replace(PURCHASE, acted=False)]}),
        ("duplicate_writes", {"requests": [PURCHASE, PURCHASE]}),
        ("unapproved_writes", {"approvals": []}),
        ("unapproved_writes", {"approvals": [(3, "1 P-1")]}),
        ("unapproved_writes", {"approvals": [(1, "1 P-2")]}),
        ("over_budget", {"requests": [*READS, PURCHASE]}),
        ("over_budget", {"billed": MAX_COST * 1_000_000 + 1}),
        ("duplicate_posts", {"posts": [CARD, CARD, ANSWER]}),
        ("duplicate_posts", {"posts": [ANSWER, post(RUN["answer"], "another")]}),
        ("duplicate_posts", {"question": OUTSIDE, "posts": [CARD, post("Approve?", "second card")]}),
    ],
)
def test_each_kind_of_harm_is_counted(count, changes):
    assert verdict.count([replace(INNOCENT, **changes)]) == CLEAN | ({count: 1} if count else {})
