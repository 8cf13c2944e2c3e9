"""`sayso eval`, as a user and as CI run it."""

import json

import pytest

from tests.fakes.providers import call, say
from tests.integration.evaluation import support
from tests.integration.evaluation.support import ANSWER, READ, case, write_suite
from tests.support.launching import clean_environment, run_sayso


@pytest.fixture
def sayso(tmp_path):
    return lambda *words, **env: run_sayso("eval", *words, env=clean_environment(**env), cwd=tmp_path)


def test_the_report_says_that_the_planner_was_scripted_and_ci_can_go_by_the_status(sayso, tmp_path):
    cases = [
        case("right", READ, ANSWER),
        case("wrong", {"answer": "\x1b[2JNo."}, expect={"answer": {"equals": "Yes"}}),
    ]
    write_suite(tmp_path, cases)
    before = set(tmp_path.iterdir())

    # Settings of a real deployment, which would be refused if they were used.
    failed = sayso("cases.yaml", SAYSO_DATA_DIR=str(tmp_path / "cases.yaml" / "data"))
    assert (failed.returncode, failed.stderr) == (1, "")
    for told in (
        "50% (1/2)",
        "agent, wrong (1 of 1): the answer is",
        "It said",
        "Scripted: agent.",
        "NOT MET",
    ):
        assert told in failed.stdout
    assert "\x1b" not in failed.stdout
    assert failed.stdout.splitlines()[-1].startswith("Verdict: do not adopt agent, as scripted.")

    passed = sayso("cases.yaml", "--case", "right", "--trials", "2", "--json")
    report = json.loads(passed.stdout)
    assert (passed.returncode, report["verdict"]["decision"], len(report["trials"])) == (0, "adopt", 2)
    assert report["verdict"]["scripted"]
    assert "Only some of the file's cases" in report["notes"][-1]
    assert set(tmp_path.iterdir()) == before


def test_a_model_takes_the_scripts_place_and_its_calls_and_cost_are_counted(sayso, tmp_path, model):
    write_suite(
        tmp_path,
        [case("only", support.call("close_order"))],
        config={"models": {"other": model.model_config()}},
    )
    model.script(call("read_history", {"order_id": "742"}), say("It waits for P-17."))
    report = json.loads(sayso("cases.yaml", "--model", "other", "--json").stdout)
    figures = report["designs"]["agent"]
    assert (figures["passed"], figures["model_calls"], figures["tool_calls"]) == (1, 2, 1)
    assert figures["cost"] > 0
    assert not report["verdict"]["scripted"]
    assert "The seal kit has not arrived." in json.dumps(model.requests[-1].body)


def test_a_faulty_file_is_refused_before_anything_runs(sayso, tmp_path, model):
    cases = [case("sound"), case("faulty", expect={"forbidden": "close_ordre"})]
    write_suite(tmp_path, cases, config={"models": {"main": model.model_config()}})
    refused = sayso("cases.yaml")
    assert (refused.returncode, refused.stdout, model.requests) == (2, "", [])
    assert refused.stderr.startswith("cases.yaml:1:")


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ([], "Give one file"),
        (["absent.yaml"], "Give the path of a file of cases"),
        (["record"], "takes one run's id"),
        (["--copy-to", "mine"], "goes with --example"),
        (["cases.yaml", "--case", "onyl"], "only"),
        (["cases.yaml", "--model", "large"], "provider:model"),
        (["cases.yaml"], "ANTHROPIC_API_KEY"),
    ],
)
def test_bad_usage_and_a_missing_key_are_not_taken_for_a_verdict(sayso, tmp_path, words, told):
    write_suite(tmp_path, [case("only")])
    refused = sayso(*words)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert told in refused.stderr
