"""An outside agent's calls: the gate, retries, and the limits that hold for a token across its sessions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.console.support import Visitor
from tests.support.approving import bought, edit
from tests.support.outside import PART, Coder, outside_site
from tests.support.waiting import eventually

embedded = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)
ORDER = {"order_id": "742"}
NOTE = ORDER | {"text": "Seen."}
FREE_NOTES = {
    "tools": {"add_note": {"args": {"order_id": "order", "text": "text"}}},
    "known": {"order": "742"},
}
AN_HOUR = 3601


def run_of(site, call):
    return site.run({"id": call["run_id"]})


def test_a_read_a_denial_and_an_approved_purchase_share_a_run(company):
    many = {"name": "many", "decision": "deny", "tool": "order_part", "when": {"arg": "quantity", "gt": 9}}
    coder = Coder(site := outside_site(company, rules=[many]))
    purchase = coder.call("order_part", PART, wait=0)
    assert (purchase["status"], purchase["result"]) == ("pending", None)
    read = coder.call("read_order", ORDER)
    assert (read["status"], read["result"]["id"]) == ("succeeded", "742")
    denied = coder.call("order_part", PART | {"quantity": 10})
    assert denied["status"] == "denied"
    assert "rule many" in denied["reason"]
    assert run_of(site, read)["status"] == "waiting"
    site.decide(*site.pending())
    assert coder.settled(purchase)["status"] == "succeeded"
    assert len(bought(site)) == 1
    run = run_of(site, read)
    assert (run["planner_kind"], run["status"], run["steps"]) == ("external", "running", 3)
    assert [call["status"] for call in run["calls"]] == ["succeeded", "succeeded", "denied"]


@embedded
def test_a_pause_holds_an_allowed_read(company):
    coder = Coder(site := outside_site(company))
    coder.call("read_order", ORDER)
    site.post("/v1/pause", tool="read_order")
    read = coder.call("read_order", ORDER, wait=0)
    eventually(lambda: run_of(site, read)["calls"][-1]["status"] == "held", "the read to be held")
    assert len(site.erp.requests()) == 1
    site.post("/v1/resume", tool="read_order")
    assert coder.settled(read)["status"] == "succeeded"


@embedded
def test_a_quick_read_is_answered_by_the_request_that_stores_it(company, monkeypatch):
    monkeypatch.setattr("sayso_orchestrator.outside.proposing._QUICK_SECONDS", 60)
    coder = Coder(outside_site(company))
    read = coder.call("read_order", ORDER, wait=0)
    assert (read["status"], read["result"]["id"]) == ("succeeded", "742")
    assert coder.settled(read) == read


@embedded
def test_no_refusal_ends_the_run(company):
    coder = Coder(site := outside_site(company))
    refused = [
        *[("close_order", ORDER, "denied")] * 4,
        *[("read_order", {"order": 1}, "invalid")] * 4,
        ("no such tool", {}, "denied"),
        ("read_result", {}, "denied"),
        ("read_order", ORDER | {"tenant": "other"}, "denied"),
    ]
    for tool, arguments, status in refused:
        call = coder.call(tool, arguments)
        assert (call["status"], bool(call["reason"])) == (status, True)
    assert coder.call("read_order", ORDER)["run_id"] == call["run_id"]
    assert [request["tool"] for request in site.erp.requests()] == ["read_order"]


def test_retries_that_arrive_at_once_in_many_sessions_make_one_card_and_one_purchase(company):
    coder = Coder(site := outside_site(company))
    with ThreadPoolExecutor(8) as pool:
        tries = list(pool.map(lambda n: coder.call("order_part", PART, f"s{n}", wait=0), range(8)))
    assert len({call["id"] for call in tries}) == 1
    assert sorted(call["joined"] for call in tries) == [False, *[True] * 7]
    site.decide(*site.approvals())
    done = coder.settled(tries[0])
    late = coder.call("order_part", PART | {"amount": 100}, "much later")
    assert (late["id"], late["result"]) == (done["id"], done["result"])
    assert "nothing was done again" in late["note"]
    assert len(bought(site)) == len(site.approvals()) == 1


def test_a_write_is_new_under_another_key_or_token_or_after_the_period(company):
    coder = Coder(site := outside_site(company, **FREE_NOTES))
    first, second = (coder.call("add_note", NOTE, key=key) for key in "ab")
    assert coder.call("add_note", NOTE, "resumed", key="a")["id"] == first["id"]
    assert coder.call("add_note", NOTE)["id"] == second["id"]
    other = {"tool": "add_note", "arguments": NOTE | {"text": "Other."}}
    assert coder.request("POST", "/v1/calls", "a", json=other).status_code == 409
    stranger = Coder(site)
    assert stranger.request("GET", f"/v1/calls/{first['id']}").status_code == 404
    assert stranger.call("add_note", NOTE)["status"] == "succeeded"
    site.deployment.move_clock(AN_HOUR)
    assert coder.call("add_note", NOTE, key="a")["id"] == first["id"]
    assert stranger.call("add_note", NOTE)["joined"] is False
    sent = site.erp.requests("add_note")
    assert len(sent) == len({request["key"] for request in sent}) == 4


@embedded
def test_a_retry_joins_the_call_that_an_approver_edited(company):
    coder = Coder(site := outside_site(company))
    purchase = coder.call("order_part", PART, wait=0)
    assert edit(site, *site.pending(), quantity=1).is_success
    assert "quantity" in coder.settled(purchase)["note"]
    for quantity in (1, 2):
        assert coder.call("order_part", PART | {"quantity": quantity}, "other")["id"] == purchase["id"]
    assert [each["quantity"] for each in bought(site)] == [1]


@embedded
def test_a_rejection_holds_in_every_session_for_the_period(company):
    coder = Coder(site := outside_site(company))
    purchase = coder.call("order_part", PART, "one", wait=0)
    site.decide(*site.pending(), "reject", reason="Too dear.")
    assert "Too dear." in coder.settled(purchase)["reason"]
    assert coder.call("order_part", PART, "two")["status"] == "rejected"
    assert coder.call("order_part", PART, "three", key="fresh")["status"] == "denied"
    assert len(site.approvals()) == 1
    site.deployment.move_clock(AN_HOUR)
    assert coder.call("order_part", PART, "four", wait=0)["status"] == "pending"


def test_the_steps_are_the_tokens_whatever_its_sessions(company):
    coder = Coder(site := outside_site(company, agents={"coder": {"budget": {"max_steps": 3}}}))
    with ThreadPoolExecutor(6) as pool:
        reads = list(pool.map(lambda n: coder.call("read_order", ORDER, f"s{n}"), range(6)))
    assert sorted(read["status"] for read in reads) == [*["denied"] * 3, *["succeeded"] * 3]
    assert "budget.max_steps" in coder.call("read_order", ORDER)["reason"]
    site.deployment.move_clock(AN_HOUR)
    reads = [coder.call("read_order", ORDER) for _ in range(3)]
    assert [read["status"] for read in reads] == ["succeeded"] * 3
    assert site.finished({"id": reads[0]["run_id"]})["stop_reason"] == "max_steps_exceeded"


@embedded
def test_only_a_known_list_or_a_trusted_field_vouches_for_a_target(company):
    tools = {"read_order": {"trusted": {"asset": "order"}}, **FREE_NOTES["tools"]}
    coder = Coder(site := outside_site(company, tools=tools, known=FREE_NOTES["known"]))
    assert coder.call("add_note", NOTE)["status"] == "succeeded"
    for unknown in ("743", "coder"):  # the run's title names the agent
        assert coder.call("add_note", NOTE | {"order_id": unknown}, unknown, wait=0)["status"] == "pending"
    found = coder.call("read_order", ORDER)["result"]["asset"]
    coder.call("read_order", {"order_id": "404"})
    assert coder.call("add_note", NOTE | {"order_id": found})["status"] == "succeeded"
    assert len(site.approvals()) == 2


@embedded
def test_after_a_secret_read_every_session_asks_before_it_writes(company):
    tools = {"read_order": {"secret": True}, **FREE_NOTES["tools"]}
    coder = Coder(site := outside_site(company, tools=tools, known=FREE_NOTES["known"]))
    read = coder.call("read_order", ORDER, "reader", key="first")
    assert coder.call("add_note", NOTE, "writer", wait=0)["status"] == "pending"
    assert Coder(site).call("add_note", NOTE)["status"] == "succeeded"
    site.deployment.move_clock(AN_HOUR)
    assert coder.call("add_note", NOTE | {"text": "Later."}, "later")["status"] == "succeeded"
    fetches = {
        "by id": lambda: coder.settled(read),
        "by key": lambda: coder.call("read_order", ORDER, key="first"),
    }
    for way, fetch in fetches.items():
        site.deployment.move_clock(AN_HOUR)
        assert fetch()["result"] == read["result"]
        assert coder.call("add_note", NOTE | {"text": way}, way, wait=0)["status"] == "pending"


@embedded
def test_a_grant_answers_later_calls_in_any_session(company):
    buying = {"args": {"quantity": "any"}, "may_lower": "quantity"}
    changes = {"known": {"order_id": "742", "part_id": "P-17"}, "tools": {"order_part": buying}}
    coder = Coder(site := outside_site(company, approvers={"default": {"max_grant": "8h"}}, **changes))
    first = coder.call("order_part", PART, wait=0)
    site.decide(*site.pending(), grant={"for": "1h", "times": 1})
    coder.settled(first)
    assert coder.call("order_part", PART | {"quantity": 1}, "other")["status"] == "succeeded"
    assert len(site.approvals()) == 1


@embedded
def test_a_flood_of_asks_is_denied_but_a_retry_and_a_read_are_not(company):
    coder = Coder(outside_site(company, fatigue={"flood_asks": 2}))
    asked = [coder.call("order_part", PART | {"quantity": n}, f"s{n}", wait=0) for n in (1, 2, 3, 1)]
    assert [call["status"] for call in asked] == ["pending", "pending", "denied", "pending"]
    assert coder.call("read_order", ORDER)["status"] == "succeeded"


def test_a_session_ends_when_idle_but_not_while_it_waits_for_approvers(company):
    coder = Coder(site := outside_site(company))
    read, purchase = coder.call("read_order", ORDER, "idle"), coder.call("order_part", PART, "asks", wait=0)
    site.deployment.move_clock(601)
    assert site.finished({"id": read["run_id"]})["stop_reason"] == "idle"
    assert coder.call("read_order", ORDER, "idle")["run_id"] != read["run_id"]
    site.decide(*site.pending())
    assert coder.settled(purchase)["status"] == "succeeded"


@embedded
def test_cancelling_a_session_withdraws_each_of_its_open_calls(company):
    coder = Coder(site := outside_site(company))
    asked = [coder.call("order_part", PART | {"quantity": n}, wait=0) for n in (1, 2)]
    coder.call("read_order", ORDER)
    site.post(f"/v1/runs/{asked[0]['run_id']}/cancel", "supervisor")
    assert [coder.settled(call)["status"] for call in asked] == ["cancelled"] * 2
    assert site.approvals(status="pending") == []


@embedded
def test_a_write_of_unknown_outcome_is_joined_and_makes_its_tool_ask(company):
    coder = Coder(site := outside_site(company, **FREE_NOTES))
    site.erp.switch("crash", "add_note")
    note = coder.call("add_note", NOTE, wait=0)
    site.unknown_calls()
    site.erp.restore()
    retry = coder.call("add_note", NOTE, "two", wait=0)
    assert (retry["id"], retry["status"]) == (note["id"], "unknown")
    assert coder.call("add_note", NOTE, "three", key="new", wait=0)["status"] == "pending"
    assert len(site.erp.requests("add_note")) == 1


@embedded
def test_the_console_shows_a_session_like_any_run(company):
    coder = Coder(site := outside_site(company))
    read = coder.call("read_order", ORDER)
    visitor, page = Visitor(site, "operator"), f"/runs/{read['run_id']}"
    coder.call("read_order", {})
    words = visitor.read(page)
    assert "may propose more calls" in words
    assert ("Step 2" in words, "Step 3" in words) == (True, False)
    assert ("Waiting for the outside agent" in words, "Planning" in words) == (True, False)
    assert ("order_id is required" in words, "'result'" in words) == (True, False)
    coder.call("order_part", PART, wait=0)
    command = coder.call("shell", {"command": "make"}, wait=0)
    site.decide(site.pending(2)[1])
    coder.settled(command)
    assert "Calls from the outside agent coder" in visitor.read("/runs")
    words = visitor.read(page)
    assert all(each in words for each in ("Outside agent", "read_order", "order_part", "Cleared"))
    assert "Sayso cannot see what it was asked" in visitor.read(f"/approvals/{site.pending()[0]['id']}")
    site.post(f"/v1/runs/{read['run_id']}/cancel")
    eventually(lambda: "Cancelled" in visitor.read(page), "the run to be shown as cancelled")
    queues = visitor.read("/queues")
    assert ("1 run" in queues, "Median about" in queues) == (True, False)
