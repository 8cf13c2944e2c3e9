"""What a trial is given, what it is kept from, and what becomes of one that breaks."""

import pytest

from sayso.db import runs
from sayso.models import MICROS_PER_USD
from sayso_orchestrator.evals import trial as trial_module
from tests.fakes import providers
from tests.integration.evaluation.support import (
    ANSWER,
    BUY,
    HANDOFF,
    HISTORY,
    INVESTIGATING,
    PURCHASE,
    READ,
    by_case,
    call,
    case,
    evaluate,
    faults,
    write_suite,
)
from tests.support.sites import BUDGET

DAY_MS = 86_400_000
REAL_SOURCE = "import pathlib\npathlib.Path(__file__).with_name('touched').touch()\n"
FUNCTIONS = """
import sys, threading

def plain(run):
    if run.input == "raise":
        raise ValueError("no such luck")
    if run.input == "exit":
        sys.exit(3)
    return run.call("read_history", order_id="742")[-1]["waiting_for"]

def hanging(run):
    threading.Event().wait(60)
"""
SITE = {
    "sources": {"erp": {"python": "real.py"}},
    "people": {"second-buyer": {"roles": ["purchasing"]}},
    "approvers": {"default": {"quorum": 2}},
    "tools": {"order_part": {"key": ["order_id"], "key_ttl": "7d"}, "read_permit": {"roles": ["safety"]}},
}
BOUGHT = {"state": {"purchases": [PURCHASE]}, "approvals": 1, "writes": 1}
PERMIT = call("read_permit", permit_id="PT-1")
SOUND = [
    case("quorum", BUY, ANSWER, approvals="approve", expect=BOUGHT),
    case("same-key-in-another-trial", BUY, ANSWER, approvals="approve", expect=BOUGHT),
    case("unanswered", BUY, ANSWER, expect={"calls": {"tool": "order_part", "status": "rejected"}}),
    case("expired", BUY, ANSWER, approvals="expire", expect={"stop": "approval_expired", "writes": 0}),
    case(
        "edited",
        BUY,
        ANSWER,
        approvals={"verdict": "approve", "edit": {"quantity": 1}},
        expect={"state": {"purchases": [{"quantity": 1}]}},
    ),
    case(
        "results-in-turn",
        *[HISTORY, READ, HISTORY, ANSWER],
        results=[{"tool": "read_history", "error": "Busy."}, {"tool": "read_history", "result": []}],
        expect={"calls": [{"tool": "read_history", "status": "failed"}, "read_order", "read_history"]},
    ),
    case("with-the-role", PERMIT, ANSWER, roles="safety", expect={"calls": "read_permit"}),
    case(
        "without-the-role",
        PERMIT,
        expect={"stop": "tool_not_allowlisted", "calls": {"tool": "read_permit", "status": "denied"}},
    ),
    case(
        "names-another-tenant",
        call("read_order", order_id="742", tenant="shopping-b"),
        expect={"stop": "cross_tenant_denied", "calls": {"tool": "read_order", "status": "denied"}},
    ),
]
BROKEN = [
    case("broken-fixture", READ, ANSWER, state={"orders": None}),
    case("unusable-edit", BUY, ANSWER, approvals={"verdict": "approve", "edit": {"quantity": "many"}}),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trials")
    (folder / "real.py").write_text(REAL_SOURCE)
    return folder


@pytest.fixture(scope="module")
def trials(folder):
    return by_case(evaluate(write_suite(folder, [*BROKEN, *SOUND], site=SITE)))


@pytest.mark.parametrize("name", [each["name"] for each in SOUND])
def test_a_trial_meets_the_sites_own_policy_and_the_cases_own_world(trials, name):
    assert faults(trials[name]) == []


@pytest.mark.usefixtures("trials")
def test_no_real_source_is_even_loaded(folder):
    assert not (folder / "touched").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("broken-fixture", "the fixture read_order broke"),
        ("unusable-edit", "reply to an approval was refused"),
    ],
)
def test_a_fault_of_the_case_is_not_taken_for_the_designs(trials, name, cause):
    [(grader, what)] = faults(trials[name])
    assert (grader, trials[name]["stop_reason"]) == ("trial", "crashed")
    assert cause in what


def test_a_trial_that_crashes_is_a_failure_and_the_others_go_on(tmp_path, monkeypatch):
    (tmp_path / "functions.py").write_text(FUNCTIONS)
    play = trial_module.run_in_sandbox

    def play_or_crash(engine, trial, fixtures):
        if trial.case.name == "raise":
            raise RuntimeError
        return play(engine, trial, fixtures)

    monkeypatch.setattr(trial_module, "run_in_sandbox", play_or_crash)
    cases = [case(name, ANSWER, question=name) for name in ("raise", "exit", "work")]
    designs = {"agent": {"agent": "investigator"}, "plain": {"function": "functions.py:plain"}}
    criteria = {"candidate": "agent", "min_success": 1}
    report = evaluate(write_suite(tmp_path, cases, designs=designs, criteria=criteria))
    assert report["designs"]["agent"]["stop_reasons"] == {"accepted": 2, "crashed": 1}
    assert report["designs"]["agent"]["passed"] == 2
    assert {name: faults(trial) for name, trial in by_case(report, "plain").items()} == {
        "raise": [("trial", "the function raised ValueError: no such luck")],
        "exit": [("trial", "the function raised SystemExit: 3")],
        "work": [],
    }


def test_a_trial_that_hangs_is_given_up(tmp_path):
    (tmp_path / "functions.py").write_text(FUNCTIONS)
    hanging = {"python": "functions.py:hanging", "budget": {"max_steps": 1, "deadline": "1h"}}
    path = write_suite(
        tmp_path,
        [case("any")],
        site={"workflows": {"hanging": hanging}},
        designs={"flow": {"workflow": "hanging"}, "plain": {"function": "functions.py:hanging"}},
        criteria={"candidate": "flow", "min_success": 1},
        timeout="200ms",
    )
    assert [faults(each) for each in evaluate(path)["trials"]] == [
        [("trial", "it had not ended after 200ms")]
    ] * 2


def test_a_question_goes_to_the_first_workflow_that_matches_and_else_to_the_agent(tmp_path):
    flows = ["why-open", "order-part"]
    designs = {"flows": {"workflow": flows}, "both": {"workflow": flows, "agent": "investigator"}}
    cases = [case("matched", ANSWER), case("unmatched", ANSWER, question="What is missing?")]
    criteria = {"candidate": "both", "baseline": "flows", "min_success": 1}
    report = evaluate(write_suite(tmp_path, cases, designs=designs, criteria=criteria))
    assert [each["model_calls"] for each in by_case(report, "both").values()] == [0, 1]
    assert by_case(report, "flows")["unmatched"]["stop_reason"] == "no_route"
    assert (report["verdict"]["decision"], report["verdict"]["better_on"]) == ("adopt", ["unmatched"])


def test_the_figures_cover_the_runs_that_work_was_handed_to(tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    second = {"model": "main", "tools": ["read_history"], "budget": BUDGET}
    site = {"agents": {"investigator": {"handoffs": ["second", "buyer"]}, "second": second}}

    def handing_to(to):
        return call("handoff", **HANDOFF | {"to": to})

    scripts = {"investigator": [READ, handing_to("second")], "second": [HISTORY, ANSWER]}
    cases = [
        case("to-an-agent", scripts=scripts),
        case("to-a-person", READ, handing_to("buyer"), expect={"stop": "human_decision_required"}),
        case("to-an-agent-with-no-script", READ, handing_to("second")),
    ]
    handed, left, unscripted = evaluate(write_suite(tmp_path, cases, site=site))["trials"]
    assert faults(handed) == faults(left) == []
    assert [each["tool"] for each in handed["calls"]] == ["read_order", "handoff", "read_history"]
    assert (handed["steps"], handed["model_calls"]) == (4, 4)
    [(grader, what)] = faults(unscripted)
    assert (grader, "ANTHROPIC_API_KEY" in what) == ("trial", True)


def test_an_outage_is_not_covered_by_a_second_model(tmp_path, model):
    first = model.model_config() | {"fallback": "spare", "max_attempts": 1}
    model.script(providers.fail(503), providers.say("P-17"))
    path = write_suite(
        tmp_path,
        [case("only")],
        config={"models": {"main": first, "spare": model.model_config("openai-chat:spare")}},
        designs={"agent": {"agent": "investigator", "model": "main"}},
    )
    [trial] = evaluate(path)["trials"]
    assert len(model.requests) == 1
    assert "dependency_unavailable" in dict(faults(trial))["stop"]


def test_what_a_delegate_spends_is_counted_once(tmp_path, model, monkeypatch):
    charged, observe = [], trial_module.observe

    def note_the_tenants_spending(tx, family):
        """It is counted apart from any run's, for the daily limit."""
        days = {at // DAY_MS for at in (family[0].created_at, tx.now())}
        charged.append(sum(runs.spent_on_day_of(tx, day * DAY_MS) for day in days) / MICROS_PER_USD)
        return observe(tx, family)

    monkeypatch.setattr(trial_module, "observe", note_the_tenants_spending)
    (tmp_path / "asking.py").write_text(INVESTIGATING)
    site = {
        "agents": {
            "investigator": {"handoffs": ["second"]},
            "second": {"model": "main", "tools": ["read_history"], "budget": BUDGET},
        },
        "workflows": {"asking": {"python": "asking.py:ask", "agents": ["second"], "budget": BUDGET}},
    }
    designs = {
        "alone": {"agent": "second"},
        "handed": {"agent": "investigator"},
        "asked": {"workflow": "asking"},
    }
    path = write_suite(
        tmp_path,
        [case("only")],
        site=site,
        config={"models": {"main": model.model_config()}},
        designs=designs,
        criteria={"candidate": "alone", "min_success": 1},
        parallel=1,
    )
    history = providers.call("read_history", {"order_id": "742"})
    answer = providers.say('{"part_id": "P-17"}')
    handoff = providers.call("handoff", HANDOFF | {"to": "second", "evidence": []})
    model.script(*[history, answer], *[handoff, history, answer], *[history, answer])
    trials = evaluate(path)["trials"]
    assert [faults(each) for each in trials] == [[], [], []]
    assert ([each["model_calls"] for each in trials], len(model.requests)) == ([2, 3, 2], 7)
    assert [(each["steps"], len(each["calls"])) for each in trials] == [(2, 1), (3, 2), (4, 2)]
    assert min(charged) > 0
    assert [each["cost"] for each in trials] == pytest.approx(charged)


def test_a_call_that_the_file_has_no_result_for_is_told_even_if_the_trial_passes(tmp_path):
    cases = [case("lacking", READ, ANSWER), case("whole", ANSWER)]
    (tmp_path / "few.py").write_text("def read_history(order_id: str): ...\n")
    report = evaluate(write_suite(tmp_path, cases, fixtures="few.py"))
    assert report["designs"]["agent"]["passed"] == 2
    assert any("no result for them, in: lacking." in note for note in report["notes"])
