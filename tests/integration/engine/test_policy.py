"""Rules, running totals and hooks, on the running product."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso.db.gate_locks import GATE_LOCK
from tests.fakes.providers import call, say
from tests.support.sites import BUDGET
from tests.support.waiting import eventually
from tests.unit.policy.test_hooks import hook

DAY = 24 * 3600
PERMIT = {"name": "permit", "decision": "allow"}


def trade(amount, symbol="P-17", order="742"):
    return {"tool": "order_part", "arguments": {"order_id": order, "part_id": symbol, "amount": amount}}


def note(text):
    return {"tool": "add_note", "arguments": {"order_id": "742", "text": text}}


def script(*steps, answer="Done."):
    steps = [{"calls": step if isinstance(step, list) else [step]} for step in steps]
    tools = ["order_part", "add_note", "read_history"]
    return {"script": [*steps, {"answer": answer}], "tools": tools, "budget": BUDGET}


def limit(most, decision="deny", by="person", measure=None, tool="order_part"):
    total = {**(measure or {"sum": "amount"}), "by": by, "window": "24h"}
    return {"name": "limit", "decision": decision, "tool": tool, "when": {"total": total, "gt": most}}


def statuses(run):
    return [each["status"] for each in run["calls"]]


def amounts(site):
    return [request["arguments"]["amount"] for request in site.erp.requests("order_part")]


def test_a_desk_denies_restricted_symbols_passes_small_trades_and_counts_them_together(company):
    five = [trade(999, order=str(number)) for number in range(5)]
    site = company.site(
        approvers={"compliance": {"role": "ops"}},
        tools={"order_part": {"approvers": "compliance"}},
        rules=[
            {"name": "restricted", "decision": "deny", "when": {"arg": "part_id", "in": ["ACME"]}},
            {"name": "small", "decision": "allow", "when": {"arg": "amount", "lte": 1000}},
            limit(4000, "ask"),
        ],
        agents={"first": script(trade(1, "ACME"), five), "large": script(trade(1001))},
    )
    run = site.reaches(site.start(agent="first"), "waiting")
    assert statuses(run) == ["denied", *["succeeded"] * 4, "pending"]
    site.start(person="colleague", agent="large")
    asked = [(each["rule"], each["approvers"]) for each in site.pending(2)]
    assert asked == [("limit", "compliance"), (None, "compliance")]
    assert site.approvals()[0]["reason"] == (
        "Check the recent total, with this one."
        " Approval is needed when the asker's total of the amount in 1d is more than 4,000."
    )
    values = {str(value) for event in site.events(run) for value in event.values()}
    assert not values & {"999", "3996", "4995"}


@pytest.mark.parametrize("effect", ["purchase", "read"])
def test_many_runs_at_once_get_exactly_the_limit_through(company, effect):
    site = company.site(
        tools={"order_part": {"effect": effect}},
        rules=[PERMIT, limit(0.3, by="tenant")],
        hooks=[hook("lines_up", timeout="1m")],
        agents={"buy": script(trade(0.1))},
    )
    people = ["supervisor", "colleague"] * 12
    for person in people[:2]:
        site.token(person)
    with ThreadPoolExecutor(len(people)) as pool:
        started = list(pool.map(lambda person: site.start(person=person, agent="buy"), people))
    ended = [site.finished(run) for run in started]
    assert Counter(statuses(run)[0] for run in ended) == {"succeeded": 3, "denied": 21}
    assert amounts(site) == [0.1] * 3


@pytest.mark.parametrize("deployment", ["distributed"], indirect=True)
def test_even_a_read_waits_for_the_gates_lock_when_a_total_covers_it(company):
    site = company.site(
        tools={"order_part": {"effect": "read"}}, rules=[limit(1)], agents={"buy": script(trade(1))}
    )
    blocked = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    with site.deployment.ledger.write(site.name) as rival:
        rival.lock(GATE_LOCK)
        run = site.start(agent="buy")
        eventually(lambda: site.deployment.sql(blocked), "the step to wait for the lock")
        assert statuses(site.run(run)) == []
    assert statuses(site.finished(run)) == ["succeeded"]


def test_a_call_counts_while_it_is_open_or_succeeded_and_a_replay_or_refund_changes_nothing(company):
    agents = {"buy": script(trade(60)), "games": script(trade(40), trade(40), trade(-500), trade(1))}
    site = company.site(rules=[PERMIT, limit(100)], agents=agents)
    site.erp.switch("refuse", "order_part")
    assert statuses(site.ask(agent="buy")) == ["failed"]
    site.erp.restore()
    site.erp.switch("crash", "order_part")
    site.start(agent="buy")
    (unknown,) = site.unknown_calls()
    site.erp.restore()
    site.deployment.move_clock(2 * DAY)
    assert statuses(site.ask(agent="buy")) == ["denied"]
    site.post(f"/v1/calls/{unknown['id']}/resolve", happened=False)
    assert statuses(site.ask(agent="buy")) == ["succeeded"]
    assert statuses(site.ask(agent="games")) == ["succeeded", "replayed", "succeeded", "denied"]
    site.deployment.move_clock(DAY + 1)
    assert statuses(site.ask(agent="buy")) == ["succeeded"]


def test_a_new_total_counts_earlier_calls_to_every_tool_that_its_rule_covers(company):
    site = company.site(rules=[PERMIT], agents={"both": script([trade(60), note("x")])})
    site.ask(agent="both")
    site.change(rules=[PERMIT, limit(100)])
    assert statuses(site.ask(agent="both")) == ["denied", "succeeded"]
    site.change(rules=[PERMIT, limit(4, measure={"count": "calls"}, tool=["order_part", "add_note"])])
    assert statuses(site.ask(agent="both")) == ["succeeded", "denied"]


def test_the_worker_judges_a_call_by_what_came_before_it(company):
    site = company.site(rules=[], agents={"buy": script(trade(60))})
    runs = [site.reaches(site.start(agent="buy"), "waiting") for _ in range(2)]
    site.change(rules=[limit(100)])
    for approval in site.pending(2):
        site.decide(approval)
    assert [statuses(site.finished(run)) for run in runs] == [["succeeded"], ["denied"]]


def test_a_rule_on_an_amount_allows_nothing_that_is_not_a_number(company):
    def rule(decision, when):
        return {"name": decision, "decision": decision, "tool": "add_note", "when": when}

    def spend(extra):
        return {"tool": "add_note", "arguments": {"order_id": "742", "text": "x", "extra": extra}}

    odd = [{}, {"amount": "5"}, {"amount": True}, {"amount": "NaN"}]
    site = company.site(
        rules=[rule("allow", {"arg": "extra.amount", "lte": 100})],
        agents={"odd": script([spend(extra) for extra in [*odd, {"amount": 5}]])},
    )
    assert statuses(site.reaches(site.start(agent="odd"), "waiting")) == [*["pending"] * 4, "succeeded"]


def test_nan_never_reaches_a_rule(company, model):
    site = company.site(rules=[PERMIT, limit(100)])
    model.script(call("order_part", '{"order_id": "742", "part_id": "P", "amount": NaN}'), say("No."))
    assert statuses(site.ask()) == ["invalid"]


def test_no_tenant_loosens_the_operators_rules_or_hooks(company):
    company.change(rules=[limit(100, "ask")], hooks=[hook("by_keyword")])
    site = company.site(
        tools={"order_part": {"effect": "read"}},
        rules=[PERMIT],
        agents={"both": script([trade(101), note("deny: this")])},
    )
    assert statuses(site.reaches(site.start(agent="both"), "waiting")) == ["pending", "denied"]


@pytest.mark.parametrize("function", ["raises", "hangs"])
def test_a_hook_that_raises_or_hangs_denies_the_call(company, function):
    site = company.site(hooks=[hook(function, timeout="300ms")], agents={"write": script(note("x"))})
    run = site.ask(agent="write")
    assert (statuses(run), site.erp.requests()) == (["denied"], [])
    (denial,) = site.events(run, "policy_denied")
    assert (denial["check"], denial["hook"]) == ("hooks", function)
    assert "hunter2" not in company.log + json.dumps([run, site.events(run)])


def test_the_approver_sees_a_hooks_flag_on_an_amount_of_zero(company, slack):
    site = company.slack_site(slack, hooks=[hook("zero_amount")], agents={"buy": script(trade(0.00))})
    run = site.start(agent="buy")
    flag = "The amount for P-17 is 0.00."
    assert [(each["hook"], each["reason"]) for each in site.pending()[0]["flags"]] == [("zero_amount", flag)]
    site.wait_until_idle()
    assert flag in json.dumps([message.blocks for message in slack.messages("C02")])
    (event,) = site.events(run, "hook_remarked")
    assert (event["hook"], event["decision"], "P-17" in json.dumps(event)) == ("zero_amount", "flag", False)
    words = ("--tenant", site.name, "--person", "buyer")
    assert flag in site.deployment.sayso("approvals", "list", *words).stdout


def test_a_call_that_a_hook_asks_about_runs_once_approved_and_then_replays(company):
    site = company.site(hooks=[hook("by_keyword")], agents={"write": script(*[note("ask: why")] * 2)})
    run = site.start(agent="write")
    (approval,) = site.pending()
    assert approval["reason"] == "Check the warning from by_keyword, an automatic check of this action."
    site.decide(approval)
    assert statuses(site.finished(run)) == ["succeeded", "replayed"]


def test_a_denied_question_reaches_no_model_then_or_later(company, model):
    site = company.site(hooks=[hook("by_keyword", on="question")])
    denied = site.ask("deny: swordfish", thread="t")
    assert (denied["stop_reason"], denied["steps"]) == ("too_many_denials", 0)
    assert "It says swordfish" in denied["answer"]
    model.script(say("Hello."))
    assert site.ask("Hello", thread="t")["answer"] == "Hello."
    assert "swordfish" not in json.dumps([[each.body for each in model.requests], site.events(denied)])


def test_an_ask_on_the_question_holds_the_writes_of_the_run_and_of_its_follow_ups(company, model):
    site = company.site(hooks=[hook("by_keyword", on="question")])
    write = call("add_note", note("x")["arguments"])
    model.script(call("read_order", {"order_id": "742"}), write, say("Noted."), write)
    first = site.reaches(site.start("ask: odd", thread="t"), "waiting")
    assert statuses(first) == ["succeeded", "pending"]
    site.decide(site.pending()[0])
    site.finished(first)
    site.start("Do it again", thread="t")
    assert [each["reason"] for each in site.pending()[0]["flags"]] == ["It says odd"]


def test_a_hook_on_the_answer_withholds_it_or_flags_it(company):
    agents = {word: script(answer=f"{word}: swordfish") for word in ("deny", "ask", "flag")}
    site = company.site(hooks=[hook("by_keyword", on="answer")], agents=agents)
    denied, held, flagged = (site.ask(agent=word) for word in agents)
    assert (denied["stop_reason"], denied["withheld_answer"]) == ("invalid_answer", None)
    assert (held["stop_reason"], held["withheld_answer"]) == ("human_decision_required", "ask: swordfish")
    for run in (denied, held):
        assert "swordfish" not in json.dumps(
            [site.get(f"/v1/runs/{run['id']}", "supervisor"), site.events(run)]
        )
    seen = site.get(f"/v1/runs/{flagged['id']}", "supervisor")
    assert (seen["answer"], seen["flags"][0]["reason"]) == ("flag: swordfish", "It says swordfish")


def test_the_findings_of_a_stopped_run_do_not_get_round_a_hook_on_the_answer(company):
    read = {"tool": "read_history", "arguments": {"order_id": "742"}}
    agents = {"loops": script(read, read, read), "waits": script(read, trade(1))}
    site = company.site(hooks=[hook("by_keyword", on="answer")], agents=agents)
    assert "has not arrived" in site.ask(agent="loops")["answer"]
    site.erp.store("history", ["deny: swordfish"])
    looped = site.ask(agent="loops")
    parked = site.reaches(site.start(agent="waits"), "waiting")
    cancelled = site.post(f"/v1/runs/{parked['id']}/cancel")
    assert (looped["stop_reason"], cancelled["stop_reason"]) == ("loop_detected", "cancelled")
    assert "swordfish" not in looped["answer"] + cancelled["answer"]


def test_explain_reads_the_real_totals_and_reserves_nothing(company):
    site = company.site(rules=[PERMIT, limit(100)], agents={"buy": script(trade(60))})
    site.ask(agent="buy")
    words = ("order_part", json.dumps(trade(40.5)["arguments"]), "--tenant", site.name, "--json")
    report = json.loads(site.deployment.sayso("policy", "explain", *words).stdout)
    (total,) = report["totals"]
    assert (report["verdict"], total["before"], total["with_this_call"]) == ("deny", "60", "100.5")
    assert len(site.deployment.sql("SELECT 1 FROM amounts WHERE tenant = :tenant", tenant=site.name)) == 1


@pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
def test_a_pattern_for_one_address_passes_no_list_of_them(company):
    outsiders = {"not": {"arg": "text", "matches": "*@corp.example"}}
    site = company.site(
        rules=[PERMIT, {"name": "outsiders", "decision": "deny", "when": outsiders}],
        agents={"write": script([note("ana@corp.example"), note("eve@evil.example,ana@corp.example")])},
    )
    assert statuses(site.ask(agent="write")) == ["succeeded", "denied"]
