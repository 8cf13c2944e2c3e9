"""What the journeys pass by: searching, linked runs, tired approvers, suggested rules and quarantines."""

import re

from sayso.audit.retention import erase_content
from sayso.db import run_store
from sayso.db.paging import Window
from sayso.models import Actor
from sayso_orchestrator.runs import search
from sayso_orchestrator.runs.search import Wanted, find_runs
from tests.fakes.providers import call, calls, say
from tests.integration.console.support import Visitor, words_of
from tests.integration.engine.linked import FLOWS, all_runs, handoff, with_specialist
from tests.support import memory
from tests.support.approving import PURCHASE, TOOLS, bought
from tests.support.sites import BUDGET
from tests.support.waiting import eventually

QUESTIONS = [f"Why is order 1 still open? {rest}" for rest in ("AÇÃO já", "100% sure", 'a_b "c\\d"', "acao")]


def purchases(site, model, count):
    model.script(
        calls(*(call("order_part", PURCHASE | {"order_id": str(n)}) for n in range(count))), say("Done.")
    )
    site.start()
    return site.pending(count)


def test_a_search_takes_words_as_typed_and_finds_them_in_any_runs_question_or_answer(
    site, model, monkeypatch
):
    made = [site.ask(text)["id"] for text in QUESTIONS]
    waiting = site.reaches(site.start("Order the part for 742", "colleague"), "waiting")["id"]
    monkeypatch.setattr(search, "SEARCHED_FIRST", 2)

    def found(person="supervisor", roles=(), **wanted):
        ids, cursor, reader = [], None, Actor(site.name, person, frozenset(roles))
        with site.deployment.ledger.read(site.name) as tx:
            while True:
                page = find_runs(tx, reader, Window(1, cursor), Wanted(**wanted))
                assert page.items or not (ids or page.next), "an empty page among others"
                ids += [run.id for run in page.items]
                if not (cursor := page.next):
                    return ids[::-1]

    for text, place in (("ação JÁ", 0), ("%", 1), ("_", 2), ('"c\\d"', 2), ("ACAO", 3), (made[1], 1)):
        assert found(text=text) == [made[place]], text
    assert found(text="order") == found(stop_reason="accepted") == found(planner="why-open") == made
    assert found(text="text") == found(text=waiting) == found(status="waiting") == []
    assert found("operator", ["ops"], status="waiting") == found("colleague") == [waiting]

    model.script(say("O ROLAMENTO não chegou. Ошибка"))
    answered = site.ask("How are things?", "colleague")["id"]
    for _ in range(2):  # among the latest runs, and then behind them
        for text in ("rolamento", "NÃO things", "ошибка", "rolamento o"):
            assert found("colleague", text=text) == found("operator", ["ops"], text=text) == [answered]
            assert found(text=text) == []
        assert found("colleague", text="rolamento 742") == []
        site.ask(QUESTIONS[3], "colleague"), site.ask(QUESTIONS[3], "colleague")
    with site.deployment.ledger.write(site.name) as tx, run_store.locked(tx, answered) as state:
        erase_content(tx, state, "Erased.", reason="retention")
    assert found("colleague", text="rolamento") == []


def test_a_form_sent_twice_asks_once(site):
    visitor = Visitor(site, "supervisor")
    places = {visitor.post("/runs", text=QUESTIONS[0], once="a").headers["location"] for _ in range(2)}
    assert places == {f"/console/runs/{run['id']}" for run in site.get("/v1/runs")["items"]}
    assert len(places) == 1


def test_a_timeline_gives_each_verdicts_reason_and_only_ops_sees_arguments(company, model):
    rule = {
        "name": "too-large",
        "decision": "deny",
        "tool": "order_part",
        "when": {"arg": "amount", "gt": 500},
    }
    site = company.site(rules=[rule])
    model.script(
        calls(call("order_part", PURCHASE | {"amount": 501}), call("read_order", {"order_id": "404"})),
        call("read_order", "{"),
        say("No luck."),
    )
    path = f"/runs/{site.ask()['id']}"
    own, operators = (Visitor(site, person).read(path) for person in ("supervisor", "operator"))
    assert "Denied · amount is more than 500 · rule too-large" in own
    assert re.search(r"Step 1 .* order_part Denied .* read_order Failed .* Step 2 .* Invalid .* Answer", own)
    for detail in ("P-17", "There is no order 404"):
        assert (detail in own, detail in operators) == (False, True)


def test_a_run_leads_to_the_runs_that_are_linked_to_it(company, model):
    site = company.site(agents={"helper": {"fallback": "why-open"}})
    site.change(workflows={"why-open": {"match": [r"^about (?P<order_id>\d+)"]}})
    model.script(call("close_order", {"order_id": "742"}))
    first = site.ask("About 742", agent="helper")
    second = site.finished({"id": first["successor_id"]})
    visitor = Visitor(site, "supervisor")
    for here, there in ((first, second), (second, first)):
        page = visitor.get(f"/runs/{here['id']}")
        assert f'href="/console/runs/{there["id"]}"' in page.text
        assert "why-open took over from the agent helper" in words_of(page)


def test_a_call_that_never_reached_the_rules_is_shown_with_its_reason(site, model):
    model.script(call("close_order", {"order_id": "742"}))
    run = site.ask()
    (denial,) = site.events(run, "policy_denied")
    assert f"Denied · {denial['reason']}" in Visitor(site, "supervisor").read(f"/runs/{run['id']}")


def test_a_run_that_handed_over_says_what_its_successor_waits_for(site, model):
    with_specialist(site)
    model.script(handoff(), call("order_part", PURCHASE))
    run = site.start("Chase it", agent="helper")
    (approval,), operator = site.pending(), Visitor(site, "operator")
    page = operator.get(f"/runs/{run['id']}")
    assert f'href="/console/runs/{approval["run_id"]}">Open the linked run' in page.text
    assert re.search("order_part waits for approvers .* handed to specialist", words_of(page))
    assert "specialist · handoff · order_part waits for approvers" in operator.read("/runs")
    assert re.findall(r"Chase it supervisor · (\w+) · order_part waits", operator.read("/queues")) == [
        "helper"
    ]


def test_an_investigation_and_its_workflow_lead_to_each_other(site, model):
    flow = {"python": f"{FLOWS}:investigate_twice", "agents": ["helper"], "budget": BUDGET}
    site.change(workflows={"count": flow})
    model.script(say('{"value": 3}'))
    site.ask(workflow="count")
    (first, *others), visitor = all_runs(site), Visitor(site, "supervisor")
    page = visitor.get(f"/runs/{first['id']}")
    assert words_of(page).count("helper was asked to investigate") == len(others) == 2
    for other in others:
        assert f'href="/console/runs/{other["id"]}"' in page.text
        assert f'href="/console/runs/{first["id"]}"' in visitor.get(f"/runs/{other['id']}").text


def test_the_runs_that_have_been_open_longest_say_why(site):
    operator = Visitor(site, "operator")
    site.erp.switch("stall", "read_order")
    site.start("Why is order 1 still open?")
    site.erp.wait_until("stalled", "read_order")
    operator.post("/pauses/pause")
    held = site.start("Why is order 2 still open?")
    both = r"order 1 .* read_order waits for its source .* order 2 .* why-open is held by a pause"
    eventually(lambda: re.search(both, operator.read("/queues")), "both reasons")
    assert "is held by a pause. Open Needs attention" in operator.read(f"/runs/{held['id']}")


def test_an_edit_reads_each_kind_of_input_and_leaves_the_rest_as_it_was(company, model):
    site = company.site(
        sources={"planning": {"python": str(TOOLS)}},
        tools={"plan_visit": {"source": "planning", "effect": "purchase"}},
        agents={"helper": {"tools": ["plan_visit"], "budget": BUDGET}},
    )
    given = {"site": "a\u200bb", "priority": "low", "hours": 1.5, "note": "one\ntwo"}
    model.script(call("plan_visit", given), say("Planned."))
    site.start()
    (approval,), buyer = site.pending(), Visitor(site, "buyer")
    assert "a\\u200bb" in buyer.read(f"/approvals/{approval['id']}")
    typed = {
        "site": '"a\\u200bb"',
        "priority": "high",
        "overnight": "true",
        "parts.0": '{"id": 1}',
        "note": "one\r\ntwo",
    }
    form = {f"argument:{name}": text for name, text in typed.items()}
    assert (
        buyer.post(f"/approvals/{approval['id']}/edit", digest=approval["digest"], **form).status_code == 303
    )
    changed = {"priority": "high", "overnight": True, "parts": [{"id": 1}]}
    assert site.approvals()[0]["arguments"] == approval["arguments"] | changed


def test_a_tired_approver_has_to_confirm_and_only_they_and_ops_see_the_flag(company, model):
    site = company.site(fatigue={"min_sample": 2, "max_streak": 1, "streak_gap": "5m"})
    *earlier, last = purchases(site, model, 3)
    buyer, path = Visitor(site, "buyer"), f"/approvals/{last['id']}/approve"
    for approval in earlier:
        site.decide(approval)
    refused = buyer.post(path, digest=last["digest"])
    assert (refused.status_code, 'name="confirmed"' in refused.text) == (409, True)
    assert buyer.post(path, digest=last["digest"], confirmed="on").status_code == 303
    eventually(lambda: len(bought(site)) == 3, "the purchases")
    assert site.get(f"/v1/approvals/{last['id']}")["votes"][0]["door"] == "console"
    for person, is_shown in (("buyer", True), ("operator", True), ("colleague", False)):
        assert ("Long streak" in Visitor(site, person).read("/escalations")) == is_shown


def test_asks_that_were_always_approved_become_a_suggested_rule(company, model):
    site = company.site()
    for approval in purchases(site, model, 20):
        site.decide(approval)
    operator = Visitor(site, "operator")
    page = eventually(
        lambda: "Replaying" not in (text := operator.read("/escalations/rules")) and text, "advice"
    )
    assert "Would have saved 20 asks" in page
    assert "- arg: amount lte: 100" in page


def test_facts_keep_to_their_readers_and_a_quarantine_sets_a_source_aside(company):
    site = company.site(memory=memory.MEMORY)
    secret = memory.store(site, "4711", "erp", attribute="door code", acl=["maintenance"])
    fact = memory.store(site, "380 V", "survey")
    operator, supervisor = Visitor(site, "operator"), Visitor(site, "supervisor")
    assert "4711" in supervisor.read("/facts", q="door code")
    assert operator.get(f"/facts/{secret.id}").status_code == 404
    for path in ("/facts", f"/facts/{fact.id}", f"/facts/{fact.id}/erase/subject"):
        assert "4711" not in operator.read(path)
    for action, is_listed in (("impose", False), ("release", True)):
        operator.post(f"/quarantines/source/{action}", name="survey")
        assert ("380 V" in supervisor.read("/facts")) == is_listed
    supervisor.post(f"/facts/{fact.id}/report")
    assert "supervisor reported it as wrong" in operator.read("/attention")
