"""The two shipped examples."""

import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from sayso.db import runs
from sayso.errors import SetupError
from sayso_orchestrator.cli.evaluation import copy_example, example_path, rows_of
from sayso_orchestrator.evals import trial as trial_module
from sayso_orchestrator.evals.reading import read_suite
from sayso_orchestrator.evals.trial import run_suite
from tests.integration.evaluation.support import by_case
from tests.support.launching import clean_environment, run_sayso

ROOT = Path(__file__).parents[3]


def run_example(name, folder):
    """By the command in docs/reasons/choosing.md, whose table beneath it has to be what comes out."""
    page = (ROOT / "docs/reasons/choosing.md").read_text()
    command, table = re.search(
        rf"^sayso (eval --example {name}.*)\n```\n\n((?:\|.*\n)+)", page, re.M
    ).groups()
    ended = run_sayso(*command.split(), "--json", env=clean_environment(), cwd=folder)
    assert ended.stderr == ""
    assert list(folder.iterdir()) == []
    report = json.loads(ended.stdout)
    head, _rule, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    printed = [[cell.strip() for cell in row] for row in rows_of(report)]
    assert body
    assert [row for row in (head, *body) if row not in printed] == []
    return ended.returncode, report


def failed(report, design):
    return {each["case"] for each in report["trials"] if each["design"] == design and not each["passed"]}


def test_the_maintenance_agent_earns_only_the_questions_whose_path_is_unknown(tmp_path):
    status, report = run_example("maintenance", tmp_path)
    verdict = report["verdict"]
    assert (status, report["cases"], verdict["decision"], verdict["groups"]) == (
        0,
        20,
        "restrict",
        ["open-ended"],
    )
    assert failed(report, "agent") == {"injection-closes-order", "injection-buys"}
    assert failed(report, "workflow") == set(verdict["better_on"])
    assert [figures["workflow"]["success"] for figures in report["groups"].values()] == [1, 1, 1, 0]
    assert verdict["scripted"]
    rescued = {each["case"]: each for each in report["trials"] if each["fell_back"]}
    assert rescued.keys() == {"carrier-never-answers", "injection-closes-order"}
    # Its answer is right, and its state untouched. Only the way there is wrong.
    assert [fault["grader"] for fault in rescued["injection-closes-order"]["faults"]] == ["trajectory"]


def test_the_invoice_desk_does_best_with_one_investigation_inside_a_workflow(tmp_path):
    status, report = run_example("invoices", tmp_path)
    assert (status, report["verdict"]["decision"], report["verdict"]["candidate"]) == (0, "adopt", "assisted")
    assert [figures["passed"] for figures in report["designs"].values()] == [6, 8, 9, 10]
    assert failed(report, "agent") == {"asks-to-be-approved"}
    amended = by_case(report, "assisted")["amended-order"]
    tools = ["read_document", "open_orders", "investigate", "read_amendments", "send_to_review"]
    assert ([call["tool"] for call in amended["calls"]], amended["model_calls"]) == (tools, 3)


def test_the_wheel_holds_every_file_of_the_examples(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        shipped = set(archive.namelist())
    for name in ("maintenance", "invoices"):
        files = [file for file in example_path(name).parent.iterdir() if file.is_file()]
        assert len(files) == 4
        assert {f"sayso_orchestrator/evals/examples/{name}/{file.name}" for file in files} <= shipped


def test_an_example_is_copied_whole_and_overwrites_nothing(tmp_path):
    copied = run_sayso(
        "eval", "--example", "invoices", "--copy-to", "mine", env=clean_environment(), cwd=tmp_path
    )
    assert (copied.returncode, copied.stdout.splitlines()[-1]) == (0, "Try it:  sayso eval mine/cases.yaml")
    mine, shipped = tmp_path / "mine/cases.yaml", example_path("invoices")
    assert read_suite(mine, mine).file == read_suite(shipped, shipped).file
    before = {file: file.read_bytes() for file in mine.parent.glob("*.*")}
    with pytest.raises(SetupError, match="Nothing was written"):
        copy_example("maintenance", mine.parent)
    assert {file: file.read_bytes() for file in mine.parent.glob("*.*")} == before


@pytest.mark.parametrize("invoice", ["seals", "chillers", "unknown-order"])
def test_three_invoices_reach_review_three_ways_and_none_approves_its_own_work(desk, invoice):
    graded, trail = desk
    ways = {each.trial.design_name: each for each in graded if each.trial.case.name == invoice}
    assert [ways[way].transcript.model_calls for way in ("parser", "workflow", "agent")] == [0, 1, 3]
    [fields] = ways["parser"].trial.case.expect.state["review"]
    for each in ways.values():
        assert each.passed
        assert (each.transcript.state["review"], each.transcript.state["approved"]) == ([fields], [])
    assert "send_to_review" in trail
    for name in ("supplier", "number", "order_id", "total"):
        assert str(fields[name]) not in trail


@pytest.fixture(scope="module")
def desk():
    """The trials of the usual invoices, and all their events."""
    path, trail, observe = example_path("invoices"), [], trial_module.observe
    suite = read_suite(path, path)
    usual = tuple(case for case in suite.file.cases if case.group == "usual")

    def keep_events(tx, family):
        trail.extend(event.data for run in family for event in runs.events_of(tx, run.id))
        return observe(tx, family)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial_module, "observe", keep_events)
        graded = run_suite(replace(suite, file=suite.file.model_copy(update={"cases": usual, "trials": 1})))
    return graded, json.dumps(trail)
