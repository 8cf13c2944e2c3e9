"""Results and attachments that are too long for a model, from the tool's answer to the asker's report."""

import json
import sys
from contextlib import closing

import pytest

from sayso.models import Actor, Attachment
from sayso.results.query import answer_query
from sayso.runtime import Runtime
from sayso_orchestrator.runs.start import Question, start_run
from tests.fakes.providers import call, say
from tests.integration.engine.linked import handoff, with_specialist
from tests.integration.engine.test_slack_asking import direct
from tests.integration.engine.test_slack_asking_privately import in_public

embedded_only = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
ORDERS = [
    {"id": f"W-{number}", "status": "open" if number % 4 else "closed", "cost": 0.1, "phone": "555-0100"}
    for number in range(2000)
]
RESULT = {"orders": ORDERS, "nextCursor": "c2"}
OPEN = {"where": [{"field": "status", "value": "open"}], "sum": "cost"}
UNREAD = [{"kind": "result", "name": "read_history", "why": "result"}]
SERVER = """
from pathlib import Path
from mcp.server import MCPServer

server = MCPServer("orders")

@server.tool()
def read_history(order_id: str) -> str:
    return Path(__file__).with_suffix(".json").read_text()

server.run()
"""


def read(**options):
    return call("read_history", {"order_id": "1"}, **options)


def data_in(shown):
    return json.loads(shown.splitlines()[1])


def test_2000_orders_are_counted_rightly_and_the_conversation_changes_once(site, model):
    site.erp.store("history", [RESULT])
    model.script(
        read(thinking="List them."),
        call("read_result", {"observation": 1, "path": "0.orders", **OPEN}, thinking="Count them."),
        say("1500 are open."),
    )
    run = site.ask()

    first, second, third = model.requests
    assert second.tool_names == third.tool_names == [*first.tool_names, "read_result"]
    assert third.text.startswith(second.text)
    assert "List them." not in second.text
    (shown,) = data_in(second.tool_results[0])
    assert shown == {"orders": ORDERS[: len(shown["orders"])], "nextCursor": "c2"}
    assert f"first {len(shown['orders'])} of 2000 items" in second.tool_results[0]
    assert data_in(third.tool_results[1]) == {
        "path": "0.orders",
        "total": 2000,
        "count": 1500,
        "sum": "150.0",
    }
    assert (run["report"]["unread"], len(site.erp.requests("read_history"))) == ([], 1)


@embedded_only
def test_json_in_an_mcp_text_block_is_selected_and_counted(company, model, tmp_path):
    (tmp_path / "orders.py").write_text(SERVER)
    (tmp_path / "orders.json").write_text(json.dumps(RESULT))
    select = ["orders.*.id", "orders.*.status", "orders.*.cost", "nextCursor"]
    site = company.site(
        sources={"cmms": {"mcp": {"command": [sys.executable, str(tmp_path / "orders.py")]}}},
        tools={"read_history": {"source": "cmms", "select": select}},
    )
    model.script(
        read(),
        call("read_result", {"observation": 1, **OPEN}),
        call("read_result", {"observation": 1, "fields": ["phone"]}),
        say("1500 are open."),
    )
    site.ask()

    shown, counted, hidden = model.requests[-1].tool_results
    assert (data_in(shown)["nextCursor"], data_in(counted)["count"]) == ("c2", 1500)
    assert "no item has" in hidden
    assert "555-0100" not in model.requests[-1].text


@embedded_only
def test_the_report_says_when_a_result_was_read_in_part_also_before_a_handoff(site, model):
    site.erp.store("history", ORDERS)
    model.script(read(), call("read_result", {"observation": 1, "offset": 900}), say("485 are open."))
    report = site.ask()["report"]
    assert report["unread"] == UNREAD
    assert "was not read in full" in report["text"]

    with_specialist(site)
    model.script(read(), handoff(evidence=[1]), say("485 are open."))
    assert site.ask()["report"]["unread"] == UNREAD
    assert "of 2000 items" in model.requests[-1].text


@embedded_only
def test_a_filter_vouches_for_nothing(site, model):
    history = {"untrusted_text": True, "trusted": {"*.id": "order_id"}}
    site.change(provenance="targets", tools={"read_history": history, "add_note": {"args": {"text": "text"}}})
    site.erp.store("history", [*ORDERS, {"id": "W-2000", "status": "X-666"}])
    model.script(
        read(),
        call("read_result", {"observation": 1, "where": {"status": "X-666"}}),
        call("add_note", {"order_id": "W-2000", "text": "Seen."}),
        call("add_note", {"order_id": "X-666", "text": "Seen."}),
    )
    site.start()

    (approval,) = site.pending()
    assert approval["arguments"]["order_id"] == "X-666"
    assert len(site.erp.requests("add_note")) == 1


@embedded_only
def test_a_long_attachment_is_read_in_the_same_way(site, model):
    attachments = [Attachment("file", "note.txt", "Hello."), Attachment("file", "orders.csv", ORDERS)]
    model.script(say("485."), call("read_result", {"attachment": 2, **OPEN}), say("1500."))
    with closing(Runtime.open(site.deployment.settings)) as runtime:
        asker, question = (
            Actor(site.name, "supervisor", frozenset()),
            Question("Open?", attachments=attachments),
        )
        guessed, counted = (
            site.finished({"id": start_run(runtime, asker, question)[0].id}) for _ in range(2)
        )

    assert "of 2000 items" in model.requests[0].text
    assert "read_result" in model.requests[0].tool_names
    assert data_in(model.requests[-1].tool_results[0])["count"] == 1500
    assert [item["name"] for item in guessed["report"]["unread"]] == ["orders.csv"]
    assert counted["report"]["unread"] == []


@embedded_only
def test_only_a_rule_that_names_read_result_covers_it(site, model):
    site.erp.store("history", ORDERS)
    no_order = {"name": "one-order", "decision": "deny", "when": {"not": {"arg": "order_id", "eq": "1"}}}
    by_name = {"name": "no-paging", "decision": "deny", "tool": "read_result"}
    for rule, status in ((no_order, "succeeded"), (by_name, "denied")):
        site.change(rules=[rule])
        model.script(read(), call("read_result", {"observation": 1, **OPEN}), say("Done."))
        assert [made["status"] for made in site.ask()["calls"]] == ["succeeded", status]


@embedded_only
def test_what_is_read_of_a_secret_result_goes_to_the_asker_alone(company, slack, model):
    site = company.slack_site(slack, tools={"read_history": {"secret": True}})
    site.erp.store("history", ORDERS)
    model.script(read(), call("read_result", {"observation": 1, "offset": 1999}), say("The last is W-1999."))
    slack.mention("U01", "Which is the last?")
    direct(slack, "U01", "The last is W-1999.")
    direct(slack, "U01", "was not read in full")
    site.wait_until_idle()
    assert "W-1999" not in in_public(slack)


@embedded_only
def test_others_can_write_while_a_result_is_being_read(site, model, monkeypatch):
    def answer_after_a_write(*arguments):
        site.deployment.sql("UPDATE runs SET max_steps = max_steps WHERE tenant = :t", t=site.name)
        return answer_query(*arguments)

    monkeypatch.setattr("sayso_orchestrator.runs.read_result.answer_query", answer_after_a_write)
    site.erp.store("history", ORDERS)
    model.script(read(), call("read_result", {"observation": 1, **OPEN}), say("1500."))
    site.ask()
    assert '"count": 1500' in model.requests[-1].text
