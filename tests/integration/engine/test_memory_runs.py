"""Facts on their way into runs and out of them."""

import json

import pytest

from tests.fakes.providers import call, calls, fail, say
from tests.support.memory import DAY, MEMORY, live, store
from tests.support.waiting import eventually

ASSET = {"subject": "order:{args.order_id}", "attribute": "asset", "value": "result.asset"}
FROM_ERP = {"source": "erp", "valid_for": "30d"}


@pytest.fixture
def site(company):
    return company.site(memory=MEMORY)


def read(tool="read_order"):
    return call(tool, {"order_id": "742"})


def remember(value, observation=1, attribute="voltage"):
    proposal = {"subject": "equipment:eq-19", "attribute": attribute, "value": value}
    return call("remember", proposal | {"observation": observation})


def test_an_expired_fact_is_rejected_unseen_and_a_fresh_reading_takes_its_place(site, model):
    site.change(tools={"read_order": {"facts": [ASSET | FROM_ERP], "untrusted_text": True}})
    site.erp.store("order", {"asset": "pump-19"})
    old = store(site, "obsolete-pump", "erp", subject="order:742", attribute="asset", age=400 * DAY)
    model.script(read(), say("It is pump-19."))
    run = site.ask("Which equipment is order 742 about?")

    kinds = site.event_types(run)
    order = ["memory_rejected", "memory_retrieved", "tool_observation", "memory_written", "stop"]
    assert [kind for kind in kinds if kind in order] == order
    assert old.id in json.dumps(site.events(run, "memory_rejected"))
    assert "obsolete" not in json.dumps([each.text for each in model.requests] + site.events(run))
    (fact,) = live(site, "order 742")
    assert (fact.value, fact.supersedes, fact.untrusted) == ("pump-19", old.id, True)
    assert fact.valid_until - fact.observed_at == 30 * DAY


def test_a_dispute_reaches_the_model_and_the_asker_and_a_weaker_voice_neither(site, model):
    store(site, "380 V", "erp", age=3 * DAY)
    store(site, "220 V", "survey")
    store(site, "110 V", "notes")
    model.script(fail(503, retry_after=0), read(), say("It runs on 380 V."))
    run = site.ask("What is the voltage of EQ-19?")

    first, _, last = model.requests
    context = first.user_texts[0]
    labelled = context[context.index("<untrusted-data") : context.index("</untrusted-data")]
    facts = [json.loads(line) for line in labelled.splitlines()[1:]]
    assert [(each["value"], each["source"], each["age"]) for each in facts] == [
        ("380 V", "erp", "3 days"),
        ("220 V", "survey", "under an hour"),
    ]
    assert all(each["disputed"] and each["confidence"] == "authoritative" for each in facts)
    assert last.user_texts[0] == context
    assert "110 V" not in labelled
    assert {(each["value"], each["disputed"]) for each in run["facts"]} == {("380 V", True), ("220 V", True)}
    assert len(site.events(run, "memory_retrieved")) == 1


def test_recall_is_bounded(site, model):
    for number in range(12):
        store(site, f"{number} " + "long text " * 150, "erp", attribute=f"note{number}")
    model.script(say("Much."))
    run = site.ask("What about EQ-19?")
    assert 0 < len(run["facts"]) < 12
    assert len(model.requests[0].user_texts[0].encode()) < 8 * 1024 + 400


def test_a_question_before_within_or_after_a_pasted_log_recalls_its_facts(site, model):
    store(site, "380 V", "erp")
    store(site, "220 V", "erp", subject="equipment:eq-20")
    store(site, "110 V", "erp", subject="equipment:eq-21")
    model.script(say("Here."))
    log = " ".join(f"timeout on job{number}" for number in range(1500))
    run = site.ask(f"About EQ-19:\n{log}\nThen EQ-21 tripped.\n{log}\nAnd is EQ-20 the same?")
    assert {fact["value"] for fact in run["facts"]} == {"380 V", "220 V", "110 V"}


def test_a_fact_outside_the_askers_roles_or_tenant_is_in_no_prompt(company, site, model):
    store(site, "9000 reais", "erp", attribute="price", acl=["purchasing"])
    store(site, "7000 reais", "erp", attribute="old price", acl=["purchasing"], age=400 * DAY)
    store(company.site(memory=MEMORY), "8000 reais", "erp", attribute="price")
    model.script(call("search_memory", {"query": "eq-19 price"}), say("I do not know."))
    run = site.ask("What is the price of EQ-19?")
    assert "reais" not in model.requests[-1].text
    assert '{"facts": [], "expired": 0, "left_out": 0}' in model.requests[-1].tool_results[0]
    assert site.events(run, "memory_rejected") == []

    model.script(call("search_memory", {"query": "eq-19 price"}), say("Dear."))
    run = site.ask("How much was that machine?", "buyer")
    assert "9000 reais" in model.requests[-1].tool_results[0]
    assert "8000 reais" not in model.requests[-1].text
    assert run["facts"] == []  # as `ops` sees it
    assert len(site.get(f"/v1/runs/{run['id']}", "buyer")["facts"]) == 1


def test_a_proposal_needs_an_observation_that_really_holds_its_value(site, model):
    site.change(
        sources={"shop": site.config["sources"]["erp"]},
        tools={
            "read_order": {"source": "shop"},
            "read_history": {"roles": ["maintenance"], "untrusted_text": True},
        },
    )
    site.erp.store("history", ["Order 742: the plate of pump-19 says 380 V.", "Rated 999 V."])
    store(site, "grey", "erp", attribute="colour")
    noting = call("add_note", {"order_id": "742", "text": "rated 999 v"})
    causes = {
        "does not hold": [remember("220 V"), remember("80 V"), remember("pump")],
        "own arguments": [remember("742"), remember("999 V")],
        "source is unknown": [remember("open", 2)],
        "memory's own": [remember("grey", 3)],
        "no such result": [remember("380 V", 99), remember("380 V", 5)],
    }
    refused = [(cause, each) for cause, proposals in causes.items() for each in proposals]
    model.script(
        calls(read("read_history"), read(), call("search_memory", {"query": "eq-19"}), noting),
        calls(*(each for _, each in refused), remember("380 V")),
        say("Noted."),
    )
    run = site.ask("It is 220 V, remember that.")

    assert 'observation="1"' in model.requests[1].tool_results[0]
    for (cause, _), told in zip(refused, model.requests[2].tool_results[4:-1], strict=True):
        assert cause in told
    assert len(site.events(run, "memory_rejected")) == len(refused)
    assert len(site.events(run, "memory_written")) == 1
    (fact,) = live(site, "voltage")
    assert (fact.value, fact.system, fact.kind) == ("380 V", "erp", "semantic")
    assert (fact.readers, fact.untrusted) == ((("maintenance",),), True)


def test_a_proposal_is_as_restricted_as_all_that_its_words_could_repeat(site, model):
    site.change(tools={"read_history": {"roles": ["maintenance", "hr"]}})
    store(site, "9000", "erp", attribute="price", acl=["maintenance"])
    model.script(calls(read(), read("read_history")), remember("open", attribute="costs_9000"), say("Noted."))
    site.ask("What is the price of EQ-19?")
    (fact,) = live(site, "costs")
    assert fact.readers == (("hr", "maintenance"), ("maintenance",))


def test_a_proposal_that_could_repeat_a_private_earlier_answer_needs_the_roles_that_opened_it(site, model):
    site.change(people={"supervisor": {"roles": ["maintenance", "hr"]}})
    store(site, "9000", "erp", subject="rui", attribute="salary", acl=["hr"])
    model.script(say("9000."), read(), remember("open", attribute="earns_9000"), say("Noted."))
    site.ask("What is Rui's salary?", thread="t")
    assert site.ask("Note that down.", thread="t")["facts"] == []
    (fact,) = live(site, "earns")
    assert fact.readers == (("hr",),)


def test_recalling_and_proposing_a_fact_fifty_times_leaves_it_as_it_was(site):
    site.erp.store("history", ["The plate says 380 V."])
    proposal = {"subject": "equipment:eq-19", "attribute": "voltage", "value": "380 V", "observation": 1}
    script = [
        {"calls": [{"tool": "read_history", "arguments": {"order_id": "742"}}]},
        {"calls": [{"tool": "remember", "arguments": proposal}]},
        {"answer": "Done."},
    ]
    site.change(agents={"helper": {"model": None, "script": script}})
    site.ask("EQ-19?")
    before = live(site, "eq-19")
    runs = [site.finished(run) for run in [site.start("EQ-19?") for _ in range(49)]]
    assert {(run["facts"][0]["confidence"], run["calls"][1]["status"]) for run in runs} == {
        ("reported", "succeeded")
    }
    assert live(site, "eq-19") == before
    assert len(site.deployment.sql("SELECT id FROM facts WHERE tenant = :name", name=site.name)) == 1


def test_rules_govern_a_built_in_as_any_other_tool(site, model):
    site.erp.store("history", ["The plate says 380 V."])
    site.change(
        rules=[
            {"name": "no-search", "decision": "deny", "tool": "search_memory"},
            {"name": "ask-first", "decision": "ask", "tool": "remember"},
        ]
    )
    model.script(
        calls(read("read_history"), call("search_memory", {"query": "x"})), remember("380 V"), say(".")
    )
    run = site.start()
    (approval,) = site.pending()
    assert live(site, "eq-19") == []
    site.decide(approval)
    assert [each["status"] for each in site.finished(run)["calls"]] == ["succeeded", "denied", "succeeded"]
    assert len(live(site, "eq-19")) == 1


def test_a_list_gives_a_fact_for_each_member_even_if_the_run_then_stops(site, model):
    mapping = {"subject": "equipment:{result.*.id}", "attribute": "voltage", "value": "result.*.volts"}
    site.change(
        tools={"read_history": {"facts": [mapping | FROM_ERP], "roles": ["maintenance"]}},
        agents={"helper": {"budget": {"max_steps": 1}}},
    )
    members = [{"id": "a1", "volts": 380}, {"id": "b2"}, {"volts": 1}, {"id": "c3", "volts": [1]}]
    site.erp.store("history", [*members, {"id": "d4", "volts": "220 V"}])
    model.script(read("read_history"))
    run = site.ask()
    assert run["stop_reason"] == "max_steps_exceeded"
    facts = eventually(lambda: live(site, "voltage"), "the facts")
    assert {(fact.subject, fact.value) for fact in facts} == {
        ("equipment:a1", "380"),
        ("equipment:d4", "220 V"),
    }
    assert {fact.readers for fact in facts} == {(("maintenance",),)}
    assert [len(site.events(run, kind)) for kind in ("memory_written", "memory_rejected")] == [2, 2]


def test_a_mapped_fact_that_quotes_an_argument_is_as_restricted_as_where_that_could_be_from(site, model):
    mapping = {"subject": "order:{args.order_id}", "attribute": "state", "value": "result.0"}
    site.change(tools={"read_history": {"facts": [mapping | FROM_ERP]}, "read_order": {"secret": True}})
    site.erp.store("history", ["closed"])
    store(site, "9000", "erp", subject="rui", attribute="salary", acl=["maintenance"])
    typed, copied, after_a_secret = (
        call("read_history", {"order_id": each}) for each in ("742", "9000", "55")
    )
    model.script(typed, copied, read(), after_a_secret, say("Done."))
    run = site.ask("Check order 742 for Rui.")
    readers = {fact.subject: fact.readers for fact in live(site, "closed")}
    assert readers == {"order:742": (), "order:9000": (("maintenance",),)}
    assert len(site.events(run, "memory_rejected")) == 1


@pytest.mark.parametrize(("untrusted", "status"), [(True, "waiting"), (False, "finished")])
def test_distrust_travels_through_memory(site, model, untrusted, status):
    store(site, "see order 913", "notes", attribute="note", untrusted=untrusted)
    model.script(call("add_note", {"order_id": "913", "text": "Done"}), say("Noted."))
    site.reaches(site.start("Anything on EQ-19?"), status)


def test_a_tenant_without_memory_has_none_of_it(company, model):
    site = company.site()
    model.script(say("Hello."))
    run = site.ask()
    assert "search_memory" not in json.dumps(site.events(run))
    assert not [kind for kind in site.event_types(run) if kind.startswith("memory")]
