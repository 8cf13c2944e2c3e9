"""A buyer's day, with cards, edits, stages, batches, cover and grants together: in Chromium and in Slack."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.fakes.providers import call, calls, say
from tests.integration.console.support import link_for
from tests.support.approving import card_in
from tests.support.browsing import PHONE, go, press, sees
from tests.support.purchasing import SHOP
from tests.support.sites import merged
from tests.support.waiting import eventually

THEN = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"
QUESTION = "Order the parts for the pump overhaul"
SEALS = {"partId": "P-17", "quantity": 4, "unitCost": 18950}
BEARINGS = {"partId": "P-20", "quantity": 10, "unitCost": 4200}
LARGE = {"sum": "items.*.unitCost", "times": "items.*.quantity", "gt": 70000}
BUYING = merged(
    SHOP,
    {
        "people": {"cfo": {"slack": "U06", "roles": ["finance"]}},
        "tools": {
            "create_po": {
                "show": {"items": "Items", "items.*.quantity": "Quantity"},
                "editable": ["items.*.quantity", "items.*.unitCost"],
                "may_lower": ["items.*.quantity"],
            }
        },
        "rules": [
            {"name": "large", "decision": "ask", "tool": "create_po", "when": LARGE}
            | {"approvers": ["default", "finance"]}
        ],
        "approvers": {"default": {"max_grant": "8h"}, "finance": {"role": "finance", "channel": "C03"}},
    },
)
# Tests that share the deployment move its clock forward.
LAST_DAY = f"{datetime.now(UTC) + timedelta(days=300):%Y-%m-%d}"

pytestmark = pytest.mark.parametrize("deployment", ["embedded"], indirect=True)


@pytest.fixture
def site(company, slack):
    slack.add_user("U03"), slack.add_channel("C03")
    return company.slack_site(slack, **BUYING)


def order(*lines):
    return {"vendorId": 4417, "items": list(lines)}


def bearings(quantity):
    return order(BEARINGS | {"quantity": quantity})


def propose(site, model, *orders):
    model.script(calls(*(call("create_po", each) for each in orders)), say("Done."))
    return site.start(QUESTION)


def placed(site, run):
    """Wait for the run to end, and return the orders that were carried out."""
    site.finished(run)
    made = site.get("/v1/calls", status="succeeded", limit=100)["items"]
    orders = [each["arguments"] for each in made if each["run_id"] == run["id"]]
    return sorted((order(*each["items"]) for each in orders), key=lambda each: each["items"][0]["quantity"])


def open_request(site, page):
    site.pending()
    go(page, "Approvals")
    sees(page, "Buy spare parts")
    page.get_by_role("link", name="Buy spare parts").click()


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_in_the_console(site, model, follow, device):
    buyer, cfo, delegate = (follow(link_for(site, name), **device) for name in ("buyer", "cfo", "colleague"))

    # A large order is read, edited and approved by the buyer. Finance is away, so a delegate decides next.
    run = propose(site, model, order(SEALS, BEARINGS))
    go(cfo, "Approvals")
    cfo.get_by_role("link", name="Away").click()
    cfo.get_by_label("Delegate", exact=True).fill("colleague")
    cfo.get_by_label("Last day").fill(LAST_DAY)
    press(cfo, "Save")
    sees(cfo, "colleague covers for cfo")
    open_request(site, buyer)
    sees(buyer, '"Nordlager GmbH" (4417)')
    buyer.get_by_text("Edit the arguments").click()
    buyer.get_by_label("Quantity").first.fill("2")
    sees(buyer, "EUR 1,178.00 → EUR 799.00")
    press(buyer, "Save and approve")
    sees(buyer, "Approved so far by buyer")
    open_request(site, delegate)
    sees(delegate, "You decide for cfo")
    delegate.get_by_role("button", name="Approve", exact=True).click()
    sees(delegate, "Approved: Buy spare parts.")
    assert placed(site, run) == [order(SEALS | {"quantity": 2}, BEARINGS)]

    # Fifteen small orders are approved, but for the seventh.
    run = propose(site, model, *map(bearings, range(1, 16)))
    site.pending(15)
    go(buyer, "Approvals")
    sees(buyer, "EUR 630.00")
    press(buyer, "Decide together")
    sees(buyer, "EUR 5,040.00")
    buyer.get_by_role("region").filter(has_text="EUR 294.00").get_by_label("Reject").check()
    buyer.locator("#decision").get_by_role("button").click()
    sees(buyer, "Approved: 14. Rejected: 1.")
    assert placed(site, run) == [bearings(count) for count in range(1, 16) if count != 7]

    # A grant covers a smaller order, until it is revoked.
    run = propose(site, model, order(SEALS | {"quantity": 3}))
    open_request(site, buyer)
    buyer.get_by_text("Approve and allow the like").click()
    sees(buyer, f"May be smaller: Items {THEN} Quantity.")
    press(buyer, "Approve with this grant")
    site.finished(run)
    smaller = order(SEALS | {"quantity": 2})
    assert placed(site, propose(site, model, smaller)) == [smaller]
    go(buyer, "Approvals")
    buyer.get_by_role("link", name="Grants").click()
    sees(buyer, "1 of 5 used")
    sees(buyer, "Buy spare parts EUR 568.50")
    press(buyer, "Revoke")
    sees(buyer, "No grant is in force")
    site.reaches(propose(site, model, order(SEALS | {"quantity": 1})), "waiting")


def test_in_slack(site, slack, model):
    run = propose(site, model, order(SEALS, BEARINGS))
    assert "colleague covers for cfo" in slack.command("U06", f"away <@U03> {LAST_DAY}").json()["text"]
    card = card_in(slack, saying="Total: EUR 1,178.00")
    assert "unitCost" not in card.all_text
    assert slack.messages("C03") == []
    slack.click("U02", card, "edit")
    assert slack.submit("U02", slack.views[-1], {"items.0.quantity": "2"}).body == ""
    card = card_in(slack, slack.direct_channel("U03"), saying="EUR 1,178.00 → EUR 799.00")
    slack.click("U03", card, "approve")
    card_in(slack, "C03", saying="Approved by buyer, colleague for cfo. It was carried out.")
    assert placed(site, run) == [order(SEALS | {"quantity": 2}, BEARINGS)]

    run = propose(site, model, *map(bearings, range(1, 16)))
    card = card_in(slack, saying="Waiting: 15")
    assert "do not fit" not in card.all_text
    slack.click("U02", card, "leave_out")
    (seventh,) = (each for each in site.pending(15) if each["card"]["total"]["amount"] == "294.00")
    slack.submit("U02", slack.views[-1], {f"{seventh['id']} {seventh['digest']}": "reject"})
    assert placed(site, run) == [bearings(count) for count in range(1, 16) if count != 7]
    card_in(slack, saying="Total approved: EUR 4,746.00")

    run = propose(site, model, order(SEALS | {"quantity": 3}))
    slack.click("U02", card := card_in(slack, saying="Total: EUR 568.50"), "grant")
    assert slack.submit("U02", slack.views[-1], {}).body == ""
    site.finished(run)
    smaller = order(SEALS | {"quantity": 2})
    assert placed(site, propose(site, model, smaller)) == [smaller]
    slack.event({"type": "app_home_opened", "user": "U02", "channel": "D02", "tab": "home"})
    home = eventually(lambda: slack.homes.get("U02"), "the Home tab").all_text
    assert all(words in home for words in ("Used 1 of 5", "Total: EUR 568.50", '"Mechanical seal" (P-17)'))
    eventually(lambda: "revoke_grant" in card.action_ids, "the button")
    slack.click("U02", card, "revoke_grant")
    card_in(slack, saying="buyer has revoked")
    propose(site, model, order(SEALS | {"quantity": 1}))
    assert "approve" in card_in(slack, saying="Total: EUR 189.50").action_ids
