"""Several calls of one step on one card, and decided at one click."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from sayso.messages import translator_in
from sayso_approvals import batch_wording
from sayso_approvals.batches import Member
from sayso_approvals.layout import Card, CardEntry, Total
from sayso_approvals.slack import batch_cards
from sayso_approvals.views import ApprovalView
from tests.acceptance.terminal import Terminal
from tests.fakes.slack_limits import check_message, check_view
from tests.integration.engine.test_approving_stages import STAGED
from tests.support.approving import MORE_PEOPLE, PRECHECK, bought, card_in, edit, fresh
from tests.support.batches import PRICED, park_many
from tests.support.waiting import eventually

BUTTONS = ["approve_all", "leave_out", "reject_all", "open_one"]
pytestmark = pytest.mark.parametrize("deployment", ["distributed"], indirect=True)


def item(approval, verdict="approve", **changes):
    return {"id": approval["id"], "digest": approval["digest"], "verdict": verdict, **changes}


def decide(site, *items, person="buyer", **body):
    return site.post("/v1/approvals/decisions", person, items=items, **body)["items"]


def parts_bought(site):
    return sorted(each["part_id"] for each in bought(site))


def posts(slack, channel="C02"):
    """The first card in a channel, and the replies under it."""
    (card,) = [each for each in slack.messages(channel) if each.thread_ts is None]
    return [card, *(each for each in slack.messages(channel, card.ts) if each.ts != card.ts)]


def input_for(approval):
    return f"{approval['id']} {approval['digest']}"


def test_fifteen_calls_are_one_card_one_reminder_and_one_vote_for_fatigue(company, slack, model):
    site = company.slack_site(slack, tools=PRICED, fatigue={"min_sample": 2, "flood_asks": 2})
    run, approvals = park_many(site, model, 15)
    card = card_in(slack, saying="Waiting: 15")
    assert card.action_ids == BUTTONS
    assert "Total: EUR 1,500.00" in card.block_text
    assert all(f'"P-{number}"' in card.block_text for number in range(1, 16))
    site.deployment.move_clock(13 * 3600)
    eventually(lambda: len(site.events(run, "approval_reminded")) == 15, "the reminders")
    site.wait_until_idle()
    assert [each.text for each in posts(slack)[1:]] == [
        "Reminder: calls on this card still wait for purchasing."
    ]

    slack.click("U02", card, "leave_out")
    form = {input_for(approvals[6]): "reject", "reason": "We have one."}
    (view,) = slack.views
    slack.submit("U02", view, form)
    assert "Not accepted: 15." in slack.submit("U02", view, form).body
    assert site.finished(run)["stop_reason"] == "accepted"
    assert parts_bought(site) == sorted(f"P-{number}" for number in range(1, 16) if number != 7)
    closed = card_in(slack, saying="No. 1-6, 8-15: Approved by buyer. It was carried out.")
    assert 'No. 7: Rejected by buyer. Reason: "We have one."' in closed.block_text
    assert "Total approved: EUR 1,400.00" in closed.block_text
    (buyer,) = site.get("/v1/reports/escalations")["approvers"]
    assert (buyer["votes"], buyer["sample"], buyer["signs"]) == (15, 1, [])


def test_a_click_covers_only_the_versions_on_its_card_and_each_call_opens_alone(company, slack, model):
    site = company.slack_site(slack, people=MORE_PEOPLE, approvers={"default": {"quorum": 2}}, tools=PRECHECK)
    run, (first, second, third) = park_many(site, model, 3)
    card_in(slack, saying="Waiting: 3")
    site.wait_until_idle()
    stale = replace(card_in(slack))
    slack.click("U03", stale, "leave_out")
    assert slack.views == []

    slack.click("U02", stale, "open_one")
    slack.submit("U02", slack.views[-1], {"choice": second["id"]})
    alone = eventually(lambda: [each for each in posts(slack) if "edit" in each.action_ids], "its own card")[
        0
    ]
    assert alone.thread_ts == stale.ts
    edit(site, second, "buyer3", quantity=50)
    with ThreadPoolExecutor() as hands:
        list(hands.map(lambda user: slack.click(user, stale, "approve_all"), ["U02", "U04", "U02", "U04"]))
    assert [fresh(site, each)["status"] for each in (first, second, third)] == [
        "approved",
        "pending",
        "approved",
    ]
    assert [vote["person"] for vote in fresh(site, second)["votes"]] == ["buyer3"]
    eventually(lambda: any("not the one that you saw" in each.all_text for each in slack.ephemerals), "why")

    alone = eventually(lambda: [e for e in posts(slack) if e.thread_ts and "50" in e.block_text], "the edit")[
        0
    ]
    slack.click("U02", alone, "approve")
    site.finished(run)
    assert parts_bought(site) == ["P-1", "P-2", "P-3"]


def test_32_long_calls_fit_slack_and_are_approved_only_where_they_are_shown_whole(company, slack, model):
    site = company.slack_site(slack, language="pt-BR", tools=PRICED)
    run, approvals = park_many(site, model, 32, part="{} " + "palavra " * 25 + "fim")
    card = card_in(slack, saying="Aguardando: 32")
    assert "fim" not in card.block_text
    slack.click("U02", card, "approve_all")
    assert len(site.approvals(status="pending")) == 32
    (view,) = slack.views
    assert str(view.blocks).count('fim"') >= 32
    slack.submit("U02", view, {input_for(approvals[0]): "wait"})
    assert [each["id"] for each in site.approvals(status="pending")] == [approvals[0]["id"]]
    slack.click("U02", card_in(slack, saying="Aguardando: 1"), "reject_all")
    slack.submit("U02", slack.views[-1], {})
    site.finished(run)
    assert len(bought(site)) == 31


def test_each_stage_gets_a_card_of_the_calls_that_have_reached_it(company, slack, model):
    rule = {"name": "both", "decision": "ask", "tool": "order_part", "approvers": ["default", "board"]}
    board = {"board": {"role": "board", "channel": "C03"}}
    slack.add_channel("C03")
    site = company.slack_site(slack, people=MORE_PEOPLE, approvers=board, rules=[rule])
    run, (first, second, third) = park_many(site, model, 3)
    decide(site, item(first), item(second))
    early = replace(card_in(slack, "C03", "Waiting: 2"))
    assert "P-3" not in early.block_text
    slack.click("U06", early, "approve_all")
    slack.click("U02", card_in(slack, saying="Waiting: 1"), "approve_all")
    card = card_in(slack, "C03", "P-3")
    slack.click("U06", early, "approve_all")
    assert fresh(site, third)["status"] == "pending"
    eventually(lambda: any("More calls" in each.text for each in posts(slack, "C03")), "a notice")
    slack.click("U06", card, "approve_all")
    site.finished(run)
    assert parts_bought(site) == ["P-1", "P-2", "P-3"]


def test_a_later_stage_keeps_one_card_when_an_edit_takes_a_call_out_of_its_way(company, slack, model):
    slack.add_channel("C03")
    finance = {"finance": {"role": "finance", "channel": "C03"}}
    site = company.slack_site(slack, **STAGED | {"approvers": finance})
    _, (first, second, third) = park_many(site, model, 3)
    site.decide(first)
    assert edit(site, second, amount=10).json()["status"] == "approved"
    site.decide(third)
    card_in(slack, "C03", "P-3")
    assert "P-1" in posts(slack, "C03")[0].block_text
    assert "P-2" not in posts(slack, "C03")[0].block_text


def test_the_api_decides_or_refuses_each_item_and_a_tired_approver_confirms(company, slack, model):
    slack.add_user("U09")
    fatigue = {"min_sample": 2, "max_per_hour": 1, "flood_asks": 2}
    site, stranger = company.slack_site(slack, fatigue=fatigue), company.site()
    run, (a, b, c, d, e, f) = park_many(site, model, 6)
    assert decide(stranger, item(a))[0]["code"] == 404
    assert decide(site, item(a), person="supervisor")[0]["code"] == 403
    items = [item(a), item(a, "reject"), item(b, digest="old"), item(b, id="apr_0"), item(c, "reject")]
    results = [(each["decided"], each["status"], each["code"]) for each in decide(site, *items)]
    refused = [(False, None, 409), (False, None, 409), (False, None, 404)]
    assert results == [(True, "approved", 200), *refused, (True, "rejected", 200)]
    # The first vote of this click passes the threshold, and does not hold up the second.
    assert [each["status"] for each in decide(site, item(b), item(d))] == ["approved"] * 2
    assert "confirmed" in decide(site, item(e))[0]["detail"]
    assert decide(site, item(e), confirmed=True)[0]["status"] == "approved"

    slack.click("U02", card_in(slack, saying="Waiting: 1"), "approve_all")
    assert fresh(site, f)["status"] == "pending"
    slack.submit("U02", slack.views[-1], {})
    site.finished(run)
    assert len(bought(site)) == 5
    assert site.events(run, "requester_slowed") == []


def test_any_batch_fits_slack_and_each_currency_has_its_sum(site, model):
    _, (approval, _) = park_many(site, model, 2)
    say, ticket = translator_in("pt-BR"), batch_cards.BatchTicket("acme", "batch_1")

    def member(number, text):
        total = Total(amount="0.10", currency=[None, "EUR", "BRL", "EUR"][number % 4], text="0,10")
        card = Card(title="ç" * 60, total=total, entries=[CardEntry(path="note", label="note", text=text)])
        changes = {"id": f"apr_{number:023}", "card": card, "question": text, "reason": f"{number} {text}"}
        return Member(number, None, ApprovalView.model_validate(approval | changes), is_waiting=True)

    for text, count in [("a", 32), ("😀" * 50, 32), ("😀" * 3000, 3)]:
        members = [member(number, text) for number in range(1, 33)]
        card = batch_cards.draw(say, ticket, members)
        check_message(card["text"], card["blocks"])
        check_view(batch_cards.opening(say, ticket, members), "modal")
        modal = batch_cards.deciding(say, ticket, members, {}, say("confirm_why"))
        assert sum(block.get("block_id", "").startswith("apr_") for block in modal["blocks"]) == count
        check_view(modal, "modal")
    assert batch_cards.deciding(say, ticket, [member(1, "a" * 300_000)], {}, "") is None
    assert batch_wording.sums(say, [member.view for member in members]) == [
        "Total: BRL 0,80 + EUR 1,60",
        "Chamadas sem total, que não entram nessa soma: 8",
    ]


def test_a_terminal_shows_each_call_and_asks_which_to_reject(site, model):
    site.change(tools=PRICED)
    run, (first, *_) = park_many(site, model, 4)
    command = ["approvals", "decide", "--tenant", site.name, "--person", "buyer"]
    scripted = site.deployment.sayso(
        *command, "--approve", f"{first['id']}:{first['digest']}", "--reject", "apr_0:0"
    )
    assert scripted.returncode == 1
    assert "Approved: 1. Not accepted: 1." in scripted.stdout
    with Terminal(
        *command, "--run", run["id"], env=site.deployment.env, cwd=site.deployment.folder
    ) as terminal:
        assert "Total: EUR 300.00" in terminal.until("approve the rest:")
        terminal.type("2 9\n")
        terminal.until("approve the rest:")
        terminal.type("2\n")
        terminal.until("Approved: 2. Rejected: 1.")
        assert terminal.exit_status() == 0
    site.finished(run)
    assert parts_bought(site) == ["P-1", "P-2", "P-4"]
