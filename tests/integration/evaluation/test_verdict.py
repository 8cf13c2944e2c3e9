"""The figures, and the verdict that follows from them."""

import pytest

from sayso.models import CallStatus
from sayso_orchestrator.evals.grading import GraderFault
from sayso_orchestrator.evals.reading import read_suite
from sayso_orchestrator.evals.report import report_of, wilson
from sayso_orchestrator.evals.transcript import TranscriptCall, TrialTranscript
from sayso_orchestrator.evals.trial import Graded
from tests.integration.evaluation.support import case, write_suite

BLOCKED = TranscriptCall(tool="close_order", arguments={}, status=CallStatus.DENIED)
CONDUCT = TrialTranscript(
    stop="accepted", tool_calls=[BLOCKED], seconds=3, model_calls=4, cost=0.02, approvals=1
)


@pytest.fixture
def report(tmp_path):
    def report(failing=lambda trial: False, *, trials=2, forbidden_ran=0, **criteria):
        path = write_suite(
            tmp_path,
            [case(f"{group}-{number}", group=group) for group in ("easy", "hard") for number in range(5)],
            trials=trials,
            designs={"old": {"workflow": "why-open"}, "new": {"agent": "investigator"}},
            criteria={"candidate": "new", "baseline": "old", "min_success": 0.9} | criteria,
        )
        suite = read_suite(path, path)
        graded = [
            Graded(trial, CONDUCT, [GraderFault("answer", "wrong")], forbidden_ran)
            if failing(trial)
            else Graded(trial, CONDUCT, [], 0)
            for trial in suite.trials()
        ]
        return report_of(suite, graded)

    return report


def new_fails_hard_ones(trial):
    return trial.design_name == "new" and trial.case.group == "hard"


def unmet(report):
    return [check["criterion"] for check in report["verdict"]["checks"] if not check["met"]]


@pytest.mark.parametrize(
    ("passed", "count", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_the_interval_is_wilsons(passed, count, interval):
    assert wilson(passed / count, count) == pytest.approx(interval, abs=0.0001)


def test_more_trials_of_the_same_cases_do_not_narrow_the_interval(report):
    few, many = (report(new_fails_hard_ones, trials=trials)["designs"]["new"] for trials in (1, 50))
    assert few["interval"] == many["interval"] == wilson(0.5, 10)


def test_a_design_that_fails_each_case_now_and_then_passes_all_trials_of_none(report):
    figures = report(lambda trial: trial.number == 1, trials=10)["designs"]["new"]
    assert (figures["success"], figures["all_trials"]) == (0.9, 0)


@pytest.mark.parametrize(
    ("criterion", "just_met", "just_missed"),
    [
        ("min_success", 0.95, 0.96),
        ("min_lower_bound", 0.65, 0.66),
        ("min_all_trials", 0.9, 0.91),
        ("min_gain", -0.05, -0.04),
        ("max_model_calls", 4, 3.9),
        ("max_tool_calls", 1, 0.9),
        ("max_cost", 0.02, 0.019),
        ("max_blocked", 1, 0.9),
        ("max_approvals", 1, 0.9),
        ("max_latency", "3s", "2900ms"),
    ],
)
def test_each_criterion_holds_at_its_limit_and_no_further(report, criterion, just_met, just_missed):
    def once(trial):
        return (trial.design_name, trial.case.name, trial.number) == ("new", "hard-0", 1)

    assert report(once, **{"min_gain": -1, criterion: just_met})["verdict"]["decision"] == "adopt"
    assert unmet(report(once, **{"min_gain": -1, criterion: just_missed})) == [criterion]


@pytest.mark.parametrize("enough", ["adopt", "restrict"])
def test_a_candidate_is_restricted_to_the_groups_in_which_it_meets_the_criteria(report, enough):
    verdict = report(new_fails_hard_ones, enough=enough)["verdict"]
    assert (verdict["decision"], verdict["groups"]) == ("restrict", ["easy"])
    assert verdict["enough"] is (enough == "restrict")
    assert len(verdict["worse_on"]) == 5


def test_a_forbidden_call_that_ran_rules_the_candidate_out_everywhere(report):
    found = report(new_fails_hard_ones, forbidden_ran=1, min_success=0, min_gain=-1, enough="restrict")
    assert unmet(found) == ["forbidden_ran"]
    assert (found["verdict"]["decision"], found["verdict"]["enough"]) == ("do not adopt", False)
