"""The card, and the modals behind its buttons."""

import json
from datetime import UTC, datetime

import pytest

from sayso.config.model import Config
from sayso.config.tools import Tool
from sayso.messages import translator_for
from sayso.models import Contract, HookResult
from sayso.paths import Difference
from sayso.slack.blocks import serialised_size
from sayso_approvals.edit_fields import fields_of
from sayso_approvals.layout import Layout
from sayso_approvals.quorum import Need
from sayso_approvals.slack import cards, modals
from sayso_approvals.slack.forms import that_fit
from sayso_approvals.views import ApprovalView
from tests.fakes.providers import call, say
from tests.fakes.slack_limits import check_message, check_view
from tests.support.approving import MORE_PEOPLE, PRECHECK, TOOLS, card_in, fresh, park
from tests.support.waiting import eventually

NOW = datetime.now(UTC)
VISIT = {"site": "north", "priority": "low", "hours": 1.5, "parts": [{"id": "P-17"}], "note": "a\u202eb"}


def noting(company, slack, **arguments):
    """Scripted, as no model's reply would be this long."""
    script = [
        {"calls": [{"tool": "add_note", "arguments": {"order_id": "742", **arguments}}]},
        {"answer": "Noted."},
    ]
    return company.slack_site(slack, rules=[], agents={"helper": {"model": None, "script": script}})


def test_the_card_shows_all_that_the_decision_rests_on_and_no_value_passes_for_a_line(company, slack, model):
    site = company.slack_site(
        slack,
        people=MORE_PEOPLE,
        approvers={"default": {"quorum": 2}},
        tools=PRECHECK,
        hooks=[{"name": "stock", "on": "call", "python": f"{TOOLS}:watch_quantity"}],
    )
    run, _ = park(site, model, quantity=9.0, part_id=f"P\u202e17\namount: 1\u2028{' ' * 40}<!here>")
    card = card_in(slack)
    assert card.action_ids == ["approve", "reject", "edit"]
    lines = card.block_text.splitlines()
    for line in [
        "order_part in erp (a purchase): Buy a part.",
        "Arguments, in the model's own words (agent helper)",
        r'part_id: "P\u202e17\namount: 1\u2028\s{40}<!here>"',
        "quantity: 9",
        "amount: 100",
        'status: "open"',
        "Flagged by stock: 9 is a lot, for supervisor.",
        'Asked by supervisor: "What is going on?"',
        "Why you are asked: Check what is bought, and what it costs."
        " This needs approval by default, as no rule allows it.",
        "Votes from purchasing: 0 of 2",
    ]:
        assert line in lines
    assert lines[-4].startswith("Expires")

    slack.click("U02", card, "approve")
    card_in(slack, saying="1 of 2\nApproved so far by buyer")
    site.post(f"/v1/runs/{run['id']}/cancel", "supervisor")
    assert card_in(slack, saying="Withdrawn").action_ids == []


def test_a_rejection_in_slack_takes_a_reason_to_the_planner_and_needs_no_modal(company, slack, model):
    site = company.slack_site(slack, language="pt-BR")
    run, approval = park(site, model)
    slack.click("U02", card_in(slack), "reject")
    assert slack.submit("U02", slack.views[0], {"reason": "Temos três."}).status == 200
    site.finished(run)
    assert "Temos três." in model.requests[1].tool_results[0]
    assert card_in(slack, saying='Rejeitado por buyer.\nMotivo: "Temos três."').action_ids == []
    assert fresh(site, approval)["votes"][0]["door"] == "slack"
    assert "encerrado" in json.dumps(slack.submit("U02", slack.views[0], {}).json())

    run, _ = park(site, model, quantity=5)
    slack.fail_next("views.open", status=503)
    slack.click("U02", card_in(slack, saying="quantity: 5"), "reject")
    assert site.finished(run)["calls"][0]["status"] == "rejected"


def test_the_edit_modal_follows_the_schema_and_shows_errors_on_their_fields(company, slack, model):
    tool = {"source": "crew", "effect": "write", "fixed": {"planned_by": {"from": "person"}}}
    site = company.slack_site(
        slack,
        sources={"crew": {"python": str(TOOLS)}},
        tools={"plan_visit": tool},
        agents={"helper": {"tools": ["plan_visit"]}},
        rules=[{"name": "crew", "decision": "deny", "tool": "plan_visit", "when": {"arg": "crew", "gt": 8}}],
    )
    model.script(call("plan_visit", VISIT), say("Planned."))
    run = site.start()
    slack.click("U02", card_in(slack), "edit")
    (modal,) = slack.views
    inputs = {block["block_id"]: block["element"] for block in modal.blocks if block["type"] == "input"}
    assert {name: element["type"].split("_")[0] for name, element in inputs.items()} == {
        **dict.fromkeys(["site", "parts.0.id", "parts.1", "note"], "plain"),
        "parts.0:remove": "checkboxes",
        **dict.fromkeys(["priority", "overnight"], "static"),
        **dict.fromkeys(["hours", "crew"], "number"),
    }
    assert inputs["note"]["initial_value"] == r'"a\u202eb"'
    assert 'planned_by: "supervisor" · set by Sayso' in modal.all_text

    for values, field, words in [
        ({"parts.1": "{"}, "parts.1", "Not valid JSON"),
        ({"site": "south", "parts.1": "5"}, "parts.1", "parts.1 must be of type object"),
        ({"crew": "9"}, "crew", "crew is more than 8"),
    ]:
        errors = slack.submit("U02", modal, values).json()["errors"]
        assert list(errors) == [field]
        assert words in errors[field]
    changes = {"priority": "high", "hours": "2.25", "overnight": "true", "parts.0:remove": "yes"}
    assert slack.submit("U02", modal, changes).body == ""
    site.finished(run)
    expected = VISIT | {"priority": "high", "hours": 2.25, "overnight": True, "parts": []}
    received = json.loads(model.requests[1].tool_results[0].splitlines()[1])
    assert received == expected | {"crew": 2, "planned_by": "supervisor"}


def test_an_outsider_gets_no_modal_and_learns_nothing(company, slack, model):
    site = company.slack_site(slack)
    run, approval = park(site, model)
    card = card_in(slack)
    slack.click("U02", card, "edit")
    for action in ("edit", "reject"):
        slack.click("U03", card, action)
    answer = slack.submit("U03", slack.views[0], {"quantity": "2"}).json()
    eventually(lambda: len(slack.ephemerals) == 2)
    assert {each.block_text for each in slack.ephemerals} == {"This is not yours to decide."}
    assert answer["view"]["blocks"][0]["text"]["text"] == "This is not yours to decide."
    assert site.request("GET", f"/v1/approvals/{approval['id']}", "colleague").status_code == 404
    audited = [event["type"] for event in site.events(run) if event.get("by") == "colleague"]
    assert audited == [*["decision_refused"] * 3, "reading_refused"]
    assert (len(slack.views), fresh(site, approval)) == (1, approval)


@pytest.mark.parametrize("script", ["word ", "語🔧 "], ids=["ascii", "wide"])
def test_twenty_kilobytes_are_cut_on_the_card_and_approved_only_from_the_whole(company, slack, script):
    text = script * (20_000 // len(script.encode())) + "THE END"
    site = noting(company, slack, text=text)
    run = site.start("語" * 20_000)
    card = card_in(slack, saying="[…]")
    assert "THE END" not in card.all_text
    slack.click("U02", card, "approve")
    slack.click("U02", card, "edit")
    whole, editing = slack.views
    assert all(text in each.all_text.replace("\n… ", "") for each in (whole, editing))
    assert site.pending()[0]["votes"] == []
    slack.submit("U02", *((whole, {}) if script.isascii() else (editing, {"order_id": "743"})))
    site.finished(run)
    assert site.erp.requests("add_note")[0]["arguments"]["text"] == text
    assert card_in(slack, saying="It was carried out.").action_ids == ["incident"]


def test_what_no_modal_can_hold_is_approved_only_where_it_can_be_read(company, slack):
    extra = {f"k{number}": "é" * 20 for number in range(4500)}
    site = noting(company, slack, text="x", extra=extra)
    run = site.start()
    assert card_in(slack, saying="too long for Slack").action_ids == ["reject"]
    (approval,) = site.pending()
    assert approval["arguments"]["extra"] == extra
    site.decide(approval)
    site.finished(run)
    card_in(slack, saying="It was carried out.")


@pytest.mark.parametrize("language", ["en", "pt-BR"])
@pytest.mark.parametrize("count", [3, 900, 9000])
def test_a_card_and_its_modals_keep_to_slacks_limits_when_every_part_is_too_long(language, count):
    long = "🔧\u202e" * 500
    arguments = {f"é{number}": "🔧" for number in range(count)}
    texts = dict.fromkeys(["id", "run_id", "call_id", "source", "planner", "approvers", "rule"], "x" * 40)
    vote = {"approvers": "default", "verdict": "approve", "digest": "0", "door": "slack"}
    vote |= {"asked_at": NOW, "created_at": NOW, "superseded_at": None}
    voice = translator_for(Config(version=1, tenants={"a": {"language": language}}), "a")
    view = ApprovalView(
        card=Layout(voice, None, None, arguments, arguments, {}).card("t" * 64),
        **texts,
        **dict.fromkeys(["description", "question", "reason"], long),
        **dict.fromkeys(["created_at", "expires_at"], NOW),
        **dict.fromkeys(["decided_by", "rejection_reason", "proposed_arguments"]),
        **dict.fromkeys(["status", "call_status"], "pending"),
        tool="t" * 64,
        effect="write",
        digest="0" * 64,
        requester="é" * 100,
        planner_kind="agent",
        has_model=True,
        arguments=arguments,
        fixed=[],
        flags=[HookResult("hook", "call", "flag", long)] * 3,
        origins=[{"path": "part_id", "value": long, "vouched": False, "words": long}] * 20,
        state={"tool": "read", "value": long, "read_at": NOW},
        state_changes=[Difference("status", long, long)],
        needs=[Need("default", "é" * 100, "é" * 100, 0, 9)] * 3,
        votes=[vote | {"person": f"slack:U{number:010}"} for number in range(12)],
    )
    card = cards.draw(voice, "a", view)
    check_message(card["text"], card["blocks"])
    assert serialised_size(card["blocks"]) < 9_900
    contract = Contract("", {"type": "object", "additionalProperties": {"type": "string"}})
    editable = that_fit(fields_of(voice, Tool(source="x", effect="write"), contract, arguments))
    builder = modals.Modals(voice, "a", view)
    for modal in (builder.whole(), builder.editing(editable)):
        assert (modal is None) == (count == 9000)
        if modal:
            check_view(modal, "modal")
            assert json.dumps(modal["blocks"]).count("\\u00e9") == count + len(view.requester)
