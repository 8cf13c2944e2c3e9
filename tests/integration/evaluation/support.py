"""Cases of a test's own, about a copy of the maintenance example's site."""

import json
import shutil

from ruamel.yaml import YAML

from sayso_orchestrator.cli.evaluation import example_path
from sayso_orchestrator.evals.reading import read_suite
from sayso_orchestrator.evals.report import report_of
from sayso_orchestrator.evals.trial import run_suite
from tests.integration.engine.linked import brief
from tests.support.sites import merged

WHY = "Why is order 742 still open?"
PURCHASE = {"order_id": "742", "part_id": "P-17", "quantity": 2, "amount": 900}
ANSWER = {"answer": "It waits for part P-17."}
HANDOFF = brief(evidence=[1], permissions=["read_history"])
INVESTIGATING = """
from pydantic import BaseModel

class Cause(BaseModel):
    part_id: str

def ask(run):
    return run.investigate(Cause, "second", "Which part holds up order 742?").part_id
"""


def call(tool, **arguments):
    return {"calls": [{"tool": tool, "arguments": arguments}]}


READ, HISTORY = call("read_order", order_id="742"), call("read_history", order_id="742")
BUY = call("order_part", **PURCHASE)


def case(name, *steps, question=WHY, expect=None, **more):
    scripts = {"scripts": {"investigator": list(steps)}} if steps else {}
    return {"name": name, "question": question, **scripts, "expect": expect or {"answer": "P-17"}, **more}


def write_suite(folder, cases, *, site=None, config=None, **file):
    """The agent has no fallback, and need not cite, unless `site` says so."""
    example, load = example_path("maintenance"), YAML(typ="safe").load
    shutil.copytree(example.parent, folder, dirs_exist_ok=True)
    plain = merged(load(folder / "sayso.yaml"), config or {})
    for key in ("answer", "fallback"):
        plain["tenants"]["shopping-a"]["agents"]["investigator"].pop(key, None)
    (folder / "sayso.yaml").write_text(json.dumps(merged(plain, {"tenants": {"shopping-a": site or {}}})))
    usual = {
        "config": "sayso.yaml",
        "fixtures": "erp.py",
        "trials": 1,
        "state": load(example)["state"],
        "designs": {"agent": {"agent": "investigator"}},
        "criteria": {"min_success": 1},
    }
    (path := folder / "cases.yaml").write_text(json.dumps(usual | file | {"cases": cases}))
    return path


def evaluate(path):
    suite = read_suite(path, path.with_name("sayso.yaml"))
    return report_of(suite, run_suite(suite))


def by_case(report, design="agent"):
    return {trial["case"]: trial for trial in report["trials"] if trial["design"] == design}


def faults(trial):
    return [(fault["grader"], fault["what"]) for fault in trial["faults"]]
