"""What a run knows passes to the runs linked to it, and so do its restrictions, quarantine and erasure."""

import json
import threading

import pytest

from sayso.db import run_store, sign_on_groups
from sayso_orchestrator.runs.readers import READERS
from tests.fakes.providers import call, hang, say
from tests.integration.console.support import Visitor
from tests.integration.engine.linked import FLOWS, ORDER, PART, all_runs, handoff, with_specialist
from tests.integration.engine.test_memory_runs import FROM_ERP, remember
from tests.integration.memory.test_as_shown import submit
from tests.integration.memory.test_erasure import erase, files_holding, tables_holding
from tests.support.memory import MEMORY, live, store
from tests.support.sites import BUDGET

embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
STATE = {"subject": "order:{args.order_id}", "attribute": "state", "value": "result.0", **FROM_ERP}


@pytest.fixture
def site(company):
    return company.site(memory=MEMORY)


@pytest.fixture
def value(site):
    return f"jarvox{site.name[5:]}lum"


def with_workflow(site, function, tools):
    flow = {"python": f"{FLOWS}:{function}", "agents": ["helper"], "tools": tools, "budget": BUDGET}
    site.change(workflows={"chase": flow})


def test_erasure_follows_a_handoff_and_its_reply_into_the_console_and_the_audit_export(site, model, value):
    with_specialist(site, handoffs=["person"])
    fact = store(site, value, "erp", attribute="spare")
    model.script(
        handoff(objective=f"Find {value}"),
        handoff("person", objective=f"Decide on {value}"),
        call("order_part", PART | {"part_id": value}),
    )
    site.ask("Get the spare of EQ-19.", thread="t")
    site.start("Go on.", thread="t")
    (approval,) = site.pending()
    linked = all_runs(site)
    assert [run["link"] for run in linked] == [None, "handoff", "reply"]
    pages = ["/runs", "/approvals", f"/approvals/{approval['id']}", "/attention", "/escalations", "/facts"]
    pages += [f"/runs/{run['id']}{ending}" for run in linked for ending in ("", "/export")]
    operator = Visitor(site, "operator")

    def pages_holding():
        return {path for path in pages if value in operator.read(path)}

    assert pages_holding() >= {f"/runs/{run['id']}" for run in linked} | {f"/approvals/{approval['id']}"}
    path = f"/facts/{fact.id}/erase/fact"
    assert submit(operator, operator.get(path), path, understood="on").status_code == 303
    site.wait_until_idle()

    assert all(run["erased_at"] for run in all_runs(site))
    assert (pages_holding(), tables_holding(site, value), files_holding(site, value)) == (set(), set(), [])
    export = site.deployment.sayso("audit", "export", "--tenant", site.name).stdout
    types = [json.loads(line).get("type") for line in export.splitlines()]
    assert (types.count("content_erased"), types.count("facts_erased"), value in export) == (3, 1, False)


def test_erasing_what_only_a_successor_saw_stops_the_run_that_waits_for_it(site, model, value):
    with_specialist(site)
    fact = store(site, value, "erp", attribute="spare")
    model.script(
        handoff(permissions=["search_memory", "order_part"]),
        call("search_memory", {"query": "spare"}),
        call("order_part", PART | {"part_id": value}),
    )
    site.start()
    site.pending()
    first, second = all_runs(site)
    assert [use["run_id"] for use in site.get(f"/v1/facts/{fact.id}/runs")["items"]] == [second["id"]]

    assert set(erase(site, {"id": fact.id})["runs"]) == {first["id"], second["id"]}
    site.wait_until_idle()
    assert [run["stop_reason"] for run in all_runs(site)] == ["cancelled"] * 2
    assert (tables_holding(site, value), site.erp.requests()) == (set(), [])


def test_erasure_reaches_an_investigation_and_the_choices_that_it_was_offered(site, model, value):
    with_workflow(site, "choose_a_spare", ["search_memory"])
    fact = store(site, value, "erp", attribute="spare")
    model.script(say(json.dumps({"spare": value})))
    assert site.ask("Choose.", workflow="chase")["answer"] == value
    assert len(erase(site, {"id": fact.id})["runs"]) == 2
    assert tables_holding(site, value) == set()


@embedded_only
def test_erasure_reaches_the_workflow_that_took_over(site, model, value):
    fallback = {"workflow": "why-open", "match": [r"order (?P<order_id>\d+)"]}
    site.change(agents={"helper": {"fallback": fallback}})
    fact = store(site, value, "erp", attribute="spare")
    model.script(call("close_order", ORDER))
    site.finished({"id": site.ask(f"Does order 742 wait for {value}?")["successor_id"]})
    assert len(erase(site, {"id": fact.id})["runs"]) == 2
    assert tables_holding(site, value) == set()


@embedded_only
def test_a_fact_that_could_repeat_a_private_handoff_needs_the_roles_that_opened_it(site, model):
    with_specialist(site)
    site.change(
        people={"supervisor": {"roles": ["maintenance", "hr"]}},
        tools={"read_order": {"roles": ["hr"]}, "read_history": {"facts": [STATE]}},
    )
    site.erp.store("order", {"salary": "9000"})
    site.erp.store("history", ["closed"])
    copied = call("read_history", {"order_id": "9000"})
    model.script(call("read_order", ORDER), handoff(evidence=[1]), copied, say("Done."))
    site.ask()
    (fact,) = live(site, "closed")
    assert (fact.subject, fact.readers) == ("order:9000", (("hr",),))


@embedded_only
def test_a_fact_that_could_repeat_a_private_answer_needs_a_role_that_has_lapsed_since(company, site, model):
    provider = {"client_id": "sayso", "client_secret": "never sent", "groups_claim": "groups"}
    company.change(oidc={"issuer": f"{site.deployment.url}/no-provider", **provider})
    site.change(
        people={"supervisor": {"roles": ["maintenance"], "email": "sue@example.com"}},
        oidc={"groups": {"Personnel": "hr", "Admins": "ops"}},
        tools={"read_order": {"roles": ["hr"]}, "read_history": {"facts": [STATE]}},
    )
    site.erp.store("order", {"salary": "9000"})
    site.erp.store("history", ["closed"])
    with site.deployment.ledger.write(site.name) as tx:
        sign_on_groups.replace(tx, "sue@example.com", ["Personnel"], 3_600_000)
    model.script(call("read_order", ORDER), say("The salary is 9000."))
    site.ask(thread="t")
    site.deployment.move_clock(3601)
    model.script(call("read_history", {"order_id": "9000"}), say("Done."))
    site.ask("Go on.", thread="t")
    (fact,) = live(site, "closed")
    assert (fact.subject, fact.readers) == ("order:9000", (("hr",),))


@embedded_only
def test_a_fact_that_could_repeat_a_private_investigation_needs_the_roles_that_opened_it(site, model):
    with_workflow(site, "investigate_and_read", ["read_history"])
    site.change(
        people={"supervisor": {"roles": ["maintenance", "hr"]}},
        tools={"read_order": {"roles": ["hr"]}, "read_history": {"facts": [STATE]}},
    )
    site.erp.store("history", ["closed"])
    model.script(call("read_order", ORDER), say(json.dumps({"part_id": "P-9000", "late": True})))
    site.ask("Chase it.", workflow="chase")
    (fact,) = live(site, "closed")
    assert (fact.subject, fact.readers) == ("order:9000", (("hr",),))


def read_a_salary(site, model, *ending):
    site.change(
        people={"supervisor": {"roles": ["maintenance", "hr"]}},
        tools={"read_order": {"roles": ["hr"]}, "read_history": {"facts": [STATE]}},
    )
    site.erp.store("order", {"salary": "9000"})
    site.erp.store("history", ["closed"])
    model.script(call("read_order", ORDER), *ending)
    run = site.ask(thread="t")
    site.change(people={"supervisor": {"roles": ["maintenance"]}})
    return run


@embedded_only
@pytest.mark.parametrize("way", ["answer", "brief", "answer to an answer"])
def test_a_fact_needs_a_role_that_the_asker_has_lost_since(site, model, way):
    with_specialist(site, handoffs=["person"])
    endings = [handoff(), handoff("person", objective="Is 9000 right?")] if way == "brief" else [say("9000.")]
    first = read_a_salary(site, model, *endings)
    if way == "answer to an answer":
        model.script(say("Yes, 9000."))
        site.ask("Are you sure about that?", thread="t")
        with site.deployment.ledger.write(site.name) as tx, run_store.locked(tx, first["id"]) as state:
            state.erase("retention")
    model.script(call("read_history", {"order_id": "9000"}), say("Done."))
    site.ask("Go on.", thread="t")
    (fact,) = live(site, "closed")
    assert (fact.subject, fact.readers) == ("order:9000", (("hr",),))


@embedded_only
def test_nothing_is_learned_from_a_private_answer_whose_readers_were_never_noted(site, model):
    first = read_a_salary(site, model, say("9000."))
    with site.deployment.ledger.write(site.name) as tx, run_store.locked(tx, first["id"]) as state:
        state.remove(READERS)
    for _ in range(2):
        model.script(call("read_history", {"order_id": "9000"}), remember("closed"), say("Done."))
        assert len(site.events(site.ask("Go on.", thread="t"), "memory_rejected")) == 2
    assert live(site, "closed") == []


@embedded_only
def test_a_successor_cannot_remember_what_its_predecessor_wrote(site, model):
    with_specialist(site)
    site.erp.store("history", ["999 V", "380 V"])
    model.script(
        call("add_note", ORDER | {"text": "999 V"}),
        handoff(permissions=["read_history", "remember"]),
        call("read_history", ORDER),
        remember("999 V"),
        remember("380 V"),
        say("Noted."),
    )
    site.ask()
    assert [fact.value for fact in live(site, "voltage")] == ["380 V"]


@embedded_only
@pytest.mark.parametrize("is_early", [False, True], ids=["after the handoff", "before it"])
def test_a_runs_quarantine_covers_the_runs_that_worked_for_it(site, model, is_early):
    with_specialist(site)
    site.change(tools={"read_history": {"facts": [STATE]}})
    site.erp.store("history", ["closed"])
    gate = threading.Event()
    model.script(hang(gate, then=handoff()), call("read_history", ORDER), say("Done."))
    run = site.start()
    path = f"/v1/quarantines/run/{run['id']}"
    if is_early:
        assert site.request("PUT", path, "operator").is_success
    gate.set(), site.finished(run)
    if not is_early:
        assert site.request("PUT", path, "operator").is_success
    assert live(site, "closed") == []
    assert site.request("DELETE", path, "operator").is_success
    assert len(live(site, "closed")) == 1
