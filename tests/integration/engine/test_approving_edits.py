"""Editing a call, and the state that an approval rests on."""

import hashlib

from tests.fakes.providers import call, say
from tests.support.approving import MORE_PEOPLE, PRECHECK, PURCHASE, TOOLS, bought, card_in, edit, fresh, park
from tests.support.waiting import eventually

LARGE = {"name": "large", "decision": "ask", "tool": "order_part", "when": {"arg": "amount", "gt": 1000}}
SMALL = {"name": "small", "decision": "allow", "tool": "order_part", "when": {"arg": "amount", "lt": 10}}


def test_an_edit_from_ten_to_two_runs_the_model_is_told_and_ten_again_runs_nothing(site, model):
    run, approval = park(site, model, call("order_part", PURCHASE | {"quantity": 10}), quantity=10)
    edited = edit(site, approval, quantity=2).json()
    assert (edited["status"], edited["proposed_arguments"]) == ("approved", approval["arguments"])
    assert edited["digest"] != approval["digest"]
    assert site.finished(run)["stop_reason"] == "approval_denied"
    assert [each["quantity"] for each in bought(site)] == [2]
    assert '"quantity" was 10 and is now 2' in model.requests[1].tool_results[0]
    assert len(site.approvals()) == 1

    kept = site.deployment.sql("SELECT salt, body FROM contents WHERE run_id = :run", run=run["id"])
    digests = {hashlib.sha256((row["salt"] + row["body"]).encode()).hexdigest() for row in kept}
    recorded = {
        value for event in site.events(run) for key, value in event.items() if key.endswith("_digest")
    }
    assert site.events(run, "approval_edited")[0]["arguments_digest"] in recorded <= digests


def test_a_workflow_carries_on_with_the_edited_calls_result(site):
    run = site.start("Order the part for 742")
    edit(site, site.pending()[0], part_id="P-18")
    assert site.finished(run)["answer"] == "Ordered as PO-742-P-18."


def test_an_edit_meets_the_whole_gate_and_a_refused_one_changes_nothing(company, model):
    total = {"total": {"sum": "amount", "by": "tenant", "window": "1d"}, "gt": 250}
    site = company.site(
        tools={"order_part": {"key": ["order_id"], "key_ttl": "7d", "fixed": {"part_id": "P-17"}}},
        rules=[{"name": "daily", "decision": "deny", "tool": "order_part", "when": total}],
        hooks=[{"name": "stock", "on": "call", "python": f"{TOOLS}:watch_quantity"}],
    )
    model.script(*(call("order_part", {"order_id": order, "quantity": 9}) for order in ("741", "742")))
    site.reaches(site.start(), "waiting")
    run = site.reaches(site.start(), "waiting")
    approval = site.approvals()[1]
    for changes, status, words in [
        ({"quantity": "two"}, 422, "quantity must be of type integer"),
        ({"colour": "red"}, 422, "colour is not an argument"),
        ({"part_id": "P-18"}, 422, "part_id is set by Sayso"),
        ({"tenant_id": "another"}, 403, "another tenant"),
        ({"amount": 151}, 403, "total of amount"),
        ({"quantity": 13}, 403, "never in stock"),
        ({"order_id": "741"}, 409, "already"),
        ({"order_id": "741", "quantity": 1}, 409, "Conflict"),
    ]:
        refused = edit(site, approval, **changes)
        assert (refused.status_code, words in refused.json()["detail"]) == (status, True), refused.text
    assert site.decide(approval, "edit").status_code == site.decide(approval, arguments={}).status_code == 422
    assert "integer" not in edit(site, approval, "colleague", quantity="two").text
    assert fresh(site, approval) == approval
    assert len(site.events(run, "decision_refused")) == 9

    # Its own first amount no longer counts, and its new one does.
    model.script(say("Done."), call("order_part", {"order_id": "743", "amount": 1}), say("Refused."))
    edited = edit(site, approval, amount=150, quantity=7).json()
    assert [flag["reason"] for flag in edited["flags"]] == ["7 is a lot, for supervisor."]
    assert site.finished(run)["calls"][0]["status"] == "succeeded"
    assert site.ask()["calls"][0]["status"] == "denied"


def test_an_edit_resets_the_votes_and_never_escapes_the_group_that_was_asked(company, model):
    site = company.site(
        people=MORE_PEOPLE,
        approvers={"board": {"role": "board", "quorum": 2}},
        rules=[LARGE | {"approvers": "board"}, SMALL],
    )
    run, first = park(site, model, amount=5000)
    site.decide(first, person="director")
    allowed = edit(site, first, "director2", amount=5).json()
    assert (allowed["status"], allowed["approvers"]) == ("pending", "board")
    assert [vote["superseded_at"] is None for vote in allowed["votes"]] == [False, True]

    back = edit(site, allowed, "director2", amount=5000).json()
    assert [site.decide(old, person="director").status_code for old in (first, allowed)] == [409, 409]

    middling = edit(site, back, "director2", amount=500).json()
    assert {need["approvers"]: need["votes"] for need in middling["needs"]} == {"board": 1, "default": 0}
    assert site.decide(middling).json()["status"] == "pending"
    assert site.decide(middling, person="director").json()["status"] == "approved"
    site.finished(run)
    assert [each["amount"] for each in bought(site)] == [500]


def test_an_edit_that_needs_another_group_goes_there(company, slack, model):
    slack.add_channel("C03")
    board = {"board": {"role": "board", "channel": "C03"}}
    site = company.slack_site(
        slack, people=MORE_PEOPLE, approvers=board, rules=[LARGE | {"approvers": "board"}]
    )
    run, approval = park(site, model)
    card_in(slack)
    raised = edit(site, approval, amount=5000).json()
    assert (raised["status"], raised["rule"], raised["needs"][0]["votes"]) == ("pending", "large", 0)
    assert site.decide(raised, person="buyer2").status_code == 403
    slack.click("U06", card_in(slack, "C03", "amount: 5000 · edited"), "approve")
    site.finished(run)
    assert [each["amount"] for each in bought(site)] == [5000]
    for channel in ("C02", "C03"):
        assert card_in(slack, channel, "It was carried out.").action_ids == ["incident"]


def test_two_groups_are_reminded_in_the_order_that_locks_their_lanes(company, slack, model):
    slack.add_channel("C03")
    board = {"board": {"role": "board", "channel": "C03", "quorum": 2}}
    site = company.slack_site(
        slack, people=MORE_PEOPLE, approvers=board, rules=[LARGE | {"approvers": "board"}]
    )
    edit(site, park(site, model, amount=5000)[1], "director", amount=500)
    card_in(slack, "C02")
    site.wait_until_idle()
    site.deployment.move_clock(13 * 3600)
    written = "SELECT lane FROM outbox WHERE tenant = :t AND key LIKE '%reminder%' ORDER BY position"
    reminders = eventually(lambda: site.deployment.sql(written, t=site.name))
    assert [row["lane"][:3] for row in reminders] == ["C02", "C03"]


def test_a_twin_that_waited_for_a_call_does_not_get_the_edited_result(company, model):
    site = company.site(tools={"order_part": {"key": ["order_id"], "key_ttl": "7d"}})
    first, twin = (site.reaches(site.start("Order the part for 742"), "waiting") for _ in range(2))
    edit(site, site.pending()[0], quantity=2)
    assert site.finished(first)["stop_reason"] == "accepted"
    assert "changed its arguments" in site.finished(twin)["answer"]
    assert len(bought(site)) == 1


def test_if_the_order_changes_while_the_approval_waits_nothing_is_written(company, slack, model):
    site = company.slack_site(slack, tools=PRECHECK)
    run, approval = park(site, model, call("order_part", PURCHASE), say("Bought."))
    assert approval["state"]["value"] == {"id": "742", "status": "open"}
    card = card_in(slack, saying='status: "open"')
    site.erp.store("order", {"status": "closed"})
    slack.click("U02", card, "approve")
    assert 'status: "open" → "closed"' in card_in(slack, saying="the state had changed").all_text
    assert fresh(site, approval)["state_changes"] == [{"path": "status", "was": "open", "now": "closed"}]
    (again,) = site.pending()
    assert 'was "open" and is now "closed"' in model.requests[1].tool_results[0]
    assert bought(site) == []

    site.erp.store("order", {"status": "closed", "asset": "not among the fields"})
    site.decide(again)
    assert site.finished(run)["answer"] == "Bought."
    assert len(bought(site)) == 1


def test_nobody_is_asked_before_the_precheck_and_a_failing_one_fails_the_call(company, slack, model):
    site = company.slack_site(slack, tools=PRECHECK)
    site.erp.switch("stall", "read_order")
    model.script(call("order_part", PURCHASE | {"order_id": "404"}), say("No such order."))
    run = site.start()
    site.erp.wait_until("stalled", "read_order")
    assert (site.run(run)["calls"][0]["status"], site.approvals()) == ("checking", [])
    site.erp.restore()
    assert site.finished(run)["calls"][0]["status"] == "failed"
    assert "There is no order 404" in model.requests[1].tool_results[0]
    site.wait_until_idle()
    assert site.approvals() == slack.messages("C02") == site.events(run, "approval_requested") == []

    run, approval = park(site, model)
    site.erp.switch("refuse", "read_order")
    site.decide(approval)
    assert (site.finished(run)["calls"][0]["status"], bought(site)) == ("failed", [])


def test_an_edit_that_points_the_precheck_elsewhere_is_read_again_before_anyone_decides(company, model):
    site = company.site(tools=PRECHECK)
    run, approval = park(site, model)
    site.erp.switch("stall", "read_order")
    edited = edit(site, approval, order_id="743").json()
    assert (edited["status"], edited["state"], site.decide(edited).status_code) == ("checking", None, 409)
    site.erp.restore()
    (shown,) = site.pending()
    assert (shown["state"]["value"]["id"], shown["needs"][0]["votes"]) == ("743", 0)
    assert site.decide(edited).status_code == 409
    assert edit(site, shown, quantity=2).json()["status"] == "approved"
    site.finished(run)
    assert [(each["order_id"], each["quantity"]) for each in bought(site)] == [("743", 2)]

    run, approval = park(site, model)
    edit(site, approval, order_id="404")
    assert site.finished(run)["calls"][0]["status"] == "failed"
    eventually(lambda: fresh(site, approval)["status"] == "withdrawn")


def test_an_edit_is_no_vote_for_a_value_that_its_author_never_saw(company, slack, model):
    site = company.slack_site(slack)
    run, _ = park(site, model, amount=5)
    slack.click("U02", card_in(slack), "edit")
    slack.submit("U02", slack.views[0], {"amount": ""})
    (defaulted,) = site.pending()
    assert (defaulted["arguments"]["amount"], defaulted["needs"][0]["votes"]) == (100, 0)

    site.change(tools={"order_part": {"fixed": {"part_id": "P-99"}}})
    refixed = edit(site, defaulted, quantity=2).json()
    assert (refixed["status"], refixed["arguments"]["part_id"], bought(site)) == ("pending", "P-99", [])

    # The default is the value that they have now been shown.
    assert (
        site.decide(refixed, "edit", arguments={"order_id": "742", "quantity": 3}).json()["status"]
        == "approved"
    )
    site.finished(run)
    assert [(each["quantity"], each["amount"]) for each in bought(site)] == [(3, 100)]
