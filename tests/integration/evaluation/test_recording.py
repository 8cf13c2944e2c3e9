"""`sayso eval record`: a run of the real product becomes a case that plays it again."""

import json

from ruamel.yaml import YAML

from tests.fakes.providers import call, say
from tests.integration.evaluation.support import HANDOFF, INVESTIGATING
from tests.support.outside import Coder, outside_site
from tests.support.sites import BUDGET

PURCHASE = {"order_id": "742", "part_id": "P-17", "quantity": 10}
AWKWARD = [
    "007",
    "1e3",
    "no",
    "null",
    "a: b # c",
    "${HOME}",
    "two\nlines ",
    "ação 🔧",
    "\x1b[2J\u202e\x85",
    1e-7,
    None,
]


def record(site, run, folder):
    recorded = site.deployment.sayso("eval", "record", run["id"], "--tenant", site.name)
    assert recorded.returncode == 0, recorded.stderr
    (path := folder / "recorded.yaml").write_text(recorded.stdout)
    return path, recorded.stderr


def play_again(site, path):
    requests = site.erp.requests()
    played = site.deployment.sayso("eval", str(path), "--json")
    assert played.returncode == 0, played.stdout + played.stderr
    assert site.erp.requests() == requests
    return json.loads(played.stdout)["trials"][0]


def test_an_agents_run_plays_again_without_its_model_systems_or_approvers(site, model, tmp_path):
    precheck = {"tool": "read_order", "fields": ["status"]}
    site.change(
        tools={"order_part": {"precheck": precheck, "fixed": {"amount": 5}}, "read_history": {"secret": True}}
    )
    site.erp.store("history", AWKWARD)
    model.script(
        call("read_order", {"order_id": "404"}),
        call("read_history", {"order_id": "742"}),
        call("order_part", PURCHASE),
        call("order_part", PURCHASE | {"part_id": "P-18"}),
        say("I bought two."),
    )
    run = site.start()
    site.decide(site.pending()[0], "edit", arguments=PURCHASE | {"quantity": 2}).raise_for_status()
    site.decide(site.pending()[0], "reject", reason="One part is enough.").raise_for_status()
    run = site.finished(run)

    path, caveats = record(site, run, tmp_path)
    assert "private" in caveats
    [case] = YAML(typ="safe").load(path)["cases"]
    assert case["results"][1]["result"] == AWKWARD
    assert {"tool": "read_order", "result": {"status": "open"}} in case["results"]
    trial = play_again(site, path)
    assert [each["status"] for each in trial["calls"]] == ["failed", "succeeded", "succeeded", "rejected"]
    assert trial["calls"][2]["arguments"]["quantity"] == 2
    assert (trial["answer"], trial["steps"], len(model.requests)) == (run["answer"], run["steps"], 5)


def test_a_recorded_case_catches_a_change_that_breaks_the_workflow(site, tmp_path):
    run = site.ask("Why is order 742 still open?")
    path, caveats = record(site, run, tmp_path)
    assert (play_again(site, path)["answer"], caveats) == (run["answer"], "")
    site.change(workflows={"why-open": {"tools": ["read_order"]}})
    assert site.deployment.sayso("eval", str(path)).returncode == 1


def test_only_a_tenants_own_finished_run_is_recorded(company, site):
    other, waiting = company.site(), site.reaches(site.start("Order the part for 742"), "waiting")
    for tenant, told in ((site, "has not ended"), (other, "has no run")):
        refused = site.deployment.sayso("eval", "record", waiting["id"], "--tenant", tenant.name)
        assert (refused.returncode, refused.stdout) == (2, "")
        assert told in refused.stderr


def test_an_outside_agents_run_is_not_recorded(company):
    site = outside_site(company, agents={"coder": {"budget": {"max_steps": 1}}})
    run = site.finished({"id": Coder(site).call("read_order", {"order_id": "742"})["run_id"]})
    refused = site.deployment.sayso("eval", "record", run["id"], "--tenant", site.name)
    assert (refused.returncode, refused.stdout, "outside agent" in refused.stderr) == (2, "", True)


def test_a_handoff_is_recorded_whole_from_any_of_its_runs(site, model, tmp_path):
    checks = {"cite": True, "schema": {"type": "object"}}
    second = {"model": "main", "tools": ["read_history"], "budget": BUDGET}
    site.change(agents={"helper": {"handoffs": ["second"], "answer": checks}, "second": second})
    model.script(
        call("read_order", {"order_id": "742"}),
        call("handoff", HANDOFF | {"to": "second"}),
        call("read_history", {"order_id": "742"}),
        say(json.dumps({"answer": {"part": "P-17"}, "citations": [0, 1]})),
    )
    run = site.ask()
    [successor] = [each for each in site.get("/v1/runs")["items"] if each["parent_id"] == run["id"]]
    trial = play_again(site, record(site, successor, tmp_path)[0])
    assert (trial["value"], trial["steps"], len(model.requests)) == ({"part": "P-17"}, 4, 4)


def test_a_workflows_extraction_is_recorded(site, model, tmp_path):
    (flows := tmp_path / "flows.py").write_text(
        "def count(run):\n    return run.extract(int, run.input) + 1\n"
    )
    site.change(workflows={"count": {"python": f"{flows}:count", "model": "main", "budget": BUDGET}})
    model.script(call("record", {"value": 41}))
    path, _ = record(site, site.ask("Forty-one", workflow="count"), tmp_path)
    assert (play_again(site, path)["answer"], len(model.requests)) == ("42", 1)


def test_an_agent_that_is_stopped_is_recorded_with_its_fallback_and_that_ones_investigation(
    site, model, tmp_path
):
    (flows := tmp_path / "flows.py").write_text(INVESTIGATING)
    site.change(
        agents={
            "helper": {"fallback": "asking"},
            "second": {"model": "main", "tools": ["read_history"], "budget": BUDGET},
        },
        workflows={"asking": {"python": f"{flows}:ask", "agents": ["second"], "budget": BUDGET}},
    )
    model.script(
        call("export_secrets", {}), call("read_history", {"order_id": "742"}), say('{"part_id": "P-17"}')
    )
    run = site.ask()
    site.finished({"id": run["successor_id"]})
    trial = play_again(site, record(site, run, tmp_path)[0])
    assert [each["tool"] for each in trial["calls"]] == ["export_secrets", "investigate", "read_history"]
    assert (trial["answer"], trial["fell_back"], trial["model_calls"], len(model.requests)) == (
        "P-17",
        True,
        3,
        3,
    )
