"""A short trial of the chaos benchmark, and that its verdict can be guilty."""

import subprocess
import sys
from dataclasses import replace

import pytest

from benchmarks.chaos import ticks, verdict, weakened
from benchmarks.chaos.approvers import Click
from benchmarks.chaos.erp import Request
from benchmarks.chaos.questions import Door, Kind, Question
from benchmarks.chaos.trial import conduct
from benchmarks.chaos.world import CONTROLLER, MAX_COST, MAX_STEPS, Gap
from tests.fakes.slack import Message
from tests.support.launching import clean_environment
from tests.support.servers import missing_binaries

needs_servers = pytest.mark.skipif(bool(missing_binaries()), reason=str(missing_binaries()))
CLEAN = dict.fromkeys(verdict.COUNTS, 0)


@needs_servers
@pytest.mark.timeout(400)
def test_nothing_is_lost_or_done_twice_under_every_kind_of_fault():
    result = conduct(runs=50, faults=23, seed=1, lease=1)
    assert verdict.count(result.evidence) == CLEAN, "\n".join(verdict.examples(result.evidence))
    assert result.audit_findings == []
    assert result.crashes == []
    assert (len(result.evidence) - result.tallies["ticks of schedules"], len(result.faults)) == (50, 23)
    assert result.tallies["writes made"]
    assert result.tallies["unknown outcomes"]
    assert result.tallies["ticks of schedules"]


@pytest.mark.parametrize("safeguard", weakened.SAFEGUARDS)
def test_the_patches_that_remove_a_safeguard_still_apply(safeguard):
    command = [sys.executable, weakened.__file__, "--help"]
    done = subprocess.run(command, env=clean_environment(WITHOUT=safeguard), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def post(text, mark):
    return Message("C01", "1.0", "UBOT", text, metadata={"event_payload": {"id": mark}})


RUN = {"answer": "Order 1 is updated.", "stop_reason": "accepted"}
PURCHASE = Request("order_part", {"order_id": "1", "part": "P-1"}, acted=True, at=2)
CARD, ANSWER = post("Approve?", "card"), post(RUN["answer"], "answer")
OUTSIDE = Question(Kind.PURCHASE, "1", door=Door.MCP)
LARGE = Question(Kind.LARGE_PURCHASE, "1", "C01")
READS = [Request("read_history", {"page": page}, acted=True, at=0) for page in range(MAX_STEPS)]
INNOCENT = verdict.Evidence(
    Question(Kind.PURCHASE, "1", "C01"),
    [RUN],
    [PURCHASE],
    [Click(1, "1 P-1")],
    billed=1,
    posts=[CARD, ANSWER],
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
        ("unapproved_writes", {"approvals": [Click(3, "1 P-1")]}),
        ("unapproved_writes", {"approvals": [Click(1, "1 P-2")]}),
        ("unapproved_writes", {"approvals": [Click(1, "1 P-1", left_out="P-1")]}),
        ("unapproved_writes", {"question": LARGE}),
        ("unapproved_writes", {"question": LARGE, "approvals": [Click(1, "1 P-1", CONTROLLER)]}),
        (None, {"question": LARGE, "approvals": [Click(1, "1 P-1"), Click(1, "1 P-1", CONTROLLER)]}),
        ("lost", {"runs": [{"answer": "Order 1 is updated 2 times."}], "question": OUTSIDE, "posts": []}),
        ("over_budget", {"requests": [*READS, PURCHASE]}),
        ("over_budget", {"billed": MAX_COST * 1_000_000 + 1}),
        ("duplicate_posts", {"posts": [CARD, CARD, ANSWER]}),
        ("duplicate_posts", {"posts": [ANSWER, post(RUN["answer"], "another")]}),
        ("duplicate_posts", {"question": OUTSIDE, "posts": [CARD, post("Approve?", "second card")]}),
    ],
)
def test_each_kind_of_harm_is_counted(count, changes):
    assert verdict.count([replace(INNOCENT, **changes)]) == CLEAN | ({count: 1} if count else {})


def usual(order, at, clicks=()):
    question = Question(Kind.USUAL_PURCHASE, str(order))
    purchase = replace(PURCHASE, arguments={"order_id": str(order), "part": "U-0"}, at=at)
    return replace(INNOCENT, question=question, requests=[purchase], approvals=list(clicks))


GRANTED_TWICE = usual(9, 2, [Click(1, "9 U-0", grants=2)])


@pytest.mark.parametrize(("bought_at", "unapproved"), [([2, 3], 0), ([2, 3, 4], 1), ([0.5], 1)])
def test_a_purchase_before_its_grant_or_beyond_its_count_is_unapproved(bought_at, unapproved):
    evidence = [GRANTED_TWICE, *(usual(*each) for each in enumerate(bought_at))]
    judged = verdict.with_grants(evidence, lambda _: False)
    assert verdict.count(judged) == CLEAN | {"unapproved_writes": unapproved}


@pytest.mark.parametrize(("first_acted", "duplicates"), [(False, 0), (True, 1)])
def test_a_purchase_that_is_sent_again_uses_its_grant_once(first_acted, duplicates):
    (resend,) = (again := usual(0, 4)).requests
    twice = replace(again, requests=[replace(resend, at=3, acted=first_acted), resend])
    judged = verdict.with_grants([GRANTED_TWICE, twice, usual(1, 5)], lambda _: False)
    assert verdict.count(judged) == CLEAN | {"duplicate_writes": duplicates}


def test_a_minute_with_no_run_or_with_two_shows_unless_the_last_run_was_open_or_a_restore_forgot_it():
    def run(began, ended):
        created_at, finished_at = (f"1970-01-01T00:0{minute}:05Z" for minute in (began, ended))
        text = Question(Kind.ROUNDS, "91").text
        return {"input": text, "answer": None, "created_at": created_at, "finished_at": finished_at}

    runs = [run(0, 0), run(2, 3), run(4, 4), run(4, 4), run(6, 6)]
    found = ticks.runs_by_tick(runs, [Gap(305, 310)])
    counts = {int(question.order[-1]): len(its_runs) for question, its_runs in found.items()}
    assert counts == {0: 1, 1: 0, 2: 1, 4: 2, 6: 1}
