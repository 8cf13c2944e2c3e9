"""A purchase order's card, with names that a tool worker looks up."""

from tests.fakes.providers import call, say
from tests.support.approving import card_in, edit, fresh
from tests.support.purchasing import SHOP
from tests.support.waiting import eventually

ORDER = {
    "vendorId": 4417,
    "items": [
        {"partId": "P-17", "quantity": 4, "unitCost": 18950},
        {"partId": "P-99", "quantity": 10, "unitCost": 4200},
    ],
    "memo": "By Friday",
}


def test_names_follow_edits_survive_a_failed_read_and_never_reach_the_planner(company, slack, model):
    site = company.slack_site(slack, **SHOP)
    model.script(call("create_po", ORDER), say("Done."))
    run, card = site.start(), card_in(slack)
    lines = card.block_text.splitlines()
    assert lines[:2] == ["To approve: Buy spare parts", "*Total: EUR 1,178.00*"]
    for line in [
        'Vendor: "Nordlager GmbH" (4417)',
        '1. Part: "Mechanical seal" (P-17) · quantity: 4 · Unit price: EUR 189.50 · Subtotal: EUR 758.00',
        '2. Part: "P-99" (no name was found) · quantity: 10 · Unit price: EUR 42.00 · Subtotal: EUR 420.00',
        'Note to the vendor: "By Friday"',
    ]:
        assert line in lines
    slack.click("U02", card, "exact")
    (modal,) = slack.views
    assert "vendorId: 4417" in str(modal.blocks)

    approval = first = site.approvals(status="pending")[0]
    assert approval["card"]["total"] == {"amount": "1178.00", "currency": "EUR", "text": "EUR 1,178.00"}
    for vendor, words in [
        (1, "Vendor: 1 (the name could not be read)"),
        (4418, r'Vendor: "Sul <!here>\nTotal: EUR 1.00" (4418)'),
    ]:
        # Typing another id is no vote, since its name has not been seen yet.
        assert edit(site, approval, vendorId=vendor).json()["status"] == "checking"
        assert "Nordlager" not in card_in(slack, saying=words).block_text
        approval = eventually(lambda: (now := fresh(site, first))["status"] == "pending" and now, "a vote")

    fewer = [ORDER["items"][0] | {"quantity": 1}]
    assert edit(site, approval, items=fewer).json()["status"] == "approved"
    site.reaches(run, "finished")
    assert "(4418)" in card_in(slack, saying="*Total: EUR 189.50*").block_text
    told = str([request.body for request in model.requests])
    assert "1 lines from 4418" in told
    assert not any(name in told for name in ("Nordlager", "Mechanical seal", "Sul ", "Note to the vendor"))
