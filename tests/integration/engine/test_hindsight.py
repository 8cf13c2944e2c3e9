"""`sayso policy replay` and `suggest`, on the history of real runs."""

import copy
import io
import json
import subprocess

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from sayso_orchestrator.cli.commands import app
from tests.integration.engine.test_policy import DAY, PERMIT, limit, script, statuses, trade
from tests.unit.policy.test_hooks import hook

LARGE = {"name": "large", "decision": "ask", "tool": "order_part", "when": {"arg": "amount", "gt": 100}}
HISTORY = {"tool": "read_history", "arguments": {"order_id": "742"}}
on_one_set_up = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


@pytest.fixture(autouse=True)
def _logging_left_alone(monkeypatch):
    monkeypatch.setattr("sayso_orchestrator.cli.session.configure_logging", lambda level: None)


def decided(site, agent, verdict="approve", text="Buy it.", **body):
    run = site.reaches(site.start(text, agent=agent), "waiting")
    for approval in site.pending():
        assert site.decide(approval, verdict, **body).is_success
    return site.finished(run)


def whole(site):
    tenants = {each.name: each.config for each in site.company.sites}
    return json.loads(json.dumps(site.company.config | {"tenants": tenants}))


def policy(site, *arguments):
    command = ["policy", *arguments, "--tenant", site.name]
    done = CliRunner().invoke(app, command, env=site.deployment.env, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def replayed(site, *options, **changes):
    config, path = whole(site), site.erp.folder / "candidate.yaml"
    config["tenants"][site.name] |= copy.deepcopy(changes)
    path.write_text(json.dumps(config))
    done = policy(site, "replay", str(path), *options)
    return json.loads(done.stdout) if "--json" in options else done.stdout


def changes(report):
    return [
        (each["arguments"]["amount"], each["was"]["verdict"], each["would_be"]["verdict"])
        for each in report["changes"]
    ]


def suggested(site, min_sample=2):
    return policy(site, "suggest", "--min-sample", str(min_sample))


def test_replay_judges_what_was_proposed_by_the_totals_of_its_moment(company):
    huge = {**LARGE, "name": "huge", "when": {"arg": "amount", "gt": 800}, "approvers": "board"}
    site = company.site(
        approvers={"board": {"role": "ops"}},
        rules=[PERMIT, huge, LARGE, limit(1000)],
        agents={f"buy{n}": script(trade(n, "P\x9b2J\u202e")) for n in (50, 200, 600, 900)},
    )
    run = site.reaches(site.start(agent="buy600"), "waiting")
    assert statuses(site.ask(agent="buy900")) == ["denied"]
    site.decide(site.pending()[0], "reject")
    site.finished(run)
    run = site.reaches(site.start(agent="buy900"), "waiting")
    site.decide(site.pending()[0], "edit", "operator", arguments=trade(150)["arguments"])
    site.decide(site.pending()[0])
    site.finished(run)
    decided(site, "buy200")
    site.deployment.move_clock(DAY / 2)
    site.ask(agent="buy50")

    same = replayed(site, "--json")
    assert (same["changes"], same["summary"]["judged"]) == ([], 5)
    looser = replayed(site, "--json", rules=[PERMIT, limit(1000)])
    # Had the 600 gone through, it would have left no room for the 900.
    assert changes(looser) == [(600, "ask", "allow"), (900, "ask", "deny"), (200, "ask", "allow")]
    assert (looser["summary"]["asks_saved"], looser["summary"]["newly_refused"]) == (2, 1)

    erase = "DELETE FROM contents WHERE tenant = :tenant AND name = :name"
    site.deployment.sql(erase, tenant=site.name, name=f"arguments:{looser['changes'][2]['call']}")
    assert replayed(site, "--json")["summary"]["erased"] == 1
    # The edited 150 and the erased 200 still count, though both came before the period.
    assert changes(replayed(site, "--json", "--since", "1h", rules=[PERMIT, limit(400, "ask")])) == []
    text = replayed(site, "--since", "1h", rules=[PERMIT, limit(399, "ask")])
    assert "allow (rule permit) -> ask default (rule limit)" in text
    assert "1  asks added" in text
    assert not {"\x9b", "\u202e"} & set(text)


@pytest.mark.parametrize(
    ("deployment", "rules", "line_end", "program"),
    [("embedded", [], "\r\n", ["git", "apply"]), ("distributed", [PERMIT, LARGE], "\n", ["patch", "-p1"])],
    indirect=["deployment"],
)
def test_a_suggestion_allows_the_next_such_call_but_no_larger_one(company, rules, line_end, program):
    usual = [trade(amount, order=str(amount)) for amount in (110, 120, 130, 140, 150, 160)]
    agents = {"usual": script(usual), "big": script(trade(900))}
    agents["next"] = script([trade(160), trade(161), trade(160, "P-18")])
    site = company.site(rules=rules or None, agents=agents)
    written = io.StringIO()
    YAML().dump(whole(site), written)
    text = "# Ours.\n" + written.getvalue().replace("gt: 100", "gt: 100  # agreed in May")
    site.deployment.configure(text.replace("\n", line_end))
    decided(site, "usual")
    decided(site, "big", "reject")

    done, path = suggested(site, 6), site.deployment.variables["config"]
    assert "6 approved unedited. It would have saved 6 asks" in done.stderr
    assert 'no bound on "order_id"' in done.stderr
    assert path.read_text() == text
    subprocess.run(program, input=done.stdout_bytes, cwd=path.parent, check=True)
    assert path.read_text().count("#") == text.count("#")
    site.deployment.configure(path.read_bytes().decode())  # renamed into place, it loads at once
    run = site.start(agent="next")
    assert statuses(site.reaches(run, "waiting")) == ["succeeded", "pending", "pending"]


@on_one_set_up
def test_an_ask_that_nobody_was_shown_is_not_one_that_a_rule_would_save(company):
    agents = {"usual": script([trade(10), trade(30)]), "unseen": script(trade(20))}
    site = company.site(agents=agents, tools={"order_part": {"precheck": "read_order"}})
    run = site.start(agent="usual")
    for approval in site.pending(2):
        site.decide(approval)
    site.finished(run)
    site.erp.switch("refuse", "read_order")
    site.finished(site.start(agent="unseen"))
    assert "It would have saved 2 asks" in suggested(site).stderr


@on_one_set_up
@pytest.mark.parametrize("fate", ["was rejected", "was edited", "expired", "had an incident"])
def test_no_rule_is_offered_that_would_have_allowed_what_approvers_did_not(company, fate):
    site = company.site(agents={"usual": script([trade(10), trade(30)]), "odd": script(trade(20))})
    decided(site, "usual")
    if fate == "expired":
        run = site.reaches(site.start(agent="odd"), "waiting")
        site.deployment.move_clock(2 * DAY)
        site.finished(run)
    elif fate == "had an incident":
        decided(site, "odd")
        site.post(f"/v1/approvals/{site.approvals()[-1]['id']}/incident", "buyer")
    elif fate == "was edited":
        decided(site, "odd", "edit", arguments=trade(500)["arguments"])
    else:
        decided(site, "odd", "reject")
    done = suggested(site)
    assert done.stdout == ""
    assert f"which {fate}" in done.stderr


@on_one_set_up
@pytest.mark.parametrize(
    "cause", ["provenance", "a hook", "an operator's rule", "running total", "the template"]
)
def test_only_the_tenants_own_rules_on_single_calls_are_ever_loosened(company, cause):
    steps = [HISTORY, [trade(110), trade(120)]]
    site = company.site(rules=[PERMIT], agents={"usual": script(*steps)})
    if cause == "provenance":
        site.change(tools={"read_history": {"untrusted_text": True}})
    elif cause == "a hook":
        site.change(hooks=[hook("by_keyword", on="question")])
    elif cause == "an operator's rule":
        company.change(rules=[LARGE])
    elif cause == "running total":
        site.change(rules=[PERMIT, limit(100, "ask")])
    else:
        company.change(templates={"plant": {"rules": [LARGE]}})
        site.change(extends="plant")
        company.site(extends="plant")
    decided(site, "usual", text="ask: Is this wise?")
    assert replayed(site, "--json")["changes"] == []
    done = suggested(site)
    assert done.stdout == ""
    assert cause in done.stderr
