"""Typed edits of a purchase order, and `editable` at each door."""

import json
import re

from sayso_approvals.slack.modals import PREVIEW
from tests.fakes.slack import View
from tests.integration.console.support import Visitor
from tests.support.approving import card_in, edit, fresh, park
from tests.support.editing import LINES, buying, park_order


def test_only_editable_paths_change_over_the_api_and_in_a_terminal(company, model):
    site = company.site(**buying())
    run, approval = park_order(site, model)
    first, second = LINES
    for changes, path in [
        ({"vendor": 1}, "vendor"),
        ({"note": "soon"}, "note"),
        ({"items": [first]}, "items.1"),
        ({"items": [*LINES, first]}, "items.2"),
        ({"items": [second, first]}, "items.0.part"),
    ]:
        refused = edit(site, approval, **changes)
        assert (refused.status_code, f"{path} cannot be edited" in refused.text) == (422, True), refused.text
    assert fresh(site, approval) == approval

    def typed(*changes):
        options = [word for change in changes for word in ("--set", change)]
        whose = ["--person", "buyer", "--digest", approval["digest"]]
        return site.deployment.sayso("approvals", "edit", approval["id"], *whose, *options)

    assert "vendor cannot be edited" in typed("vendor=1").stderr
    assert "EUR 1,178.00 → EUR 459.98" in typed("items.0.quantity=2", "items.0.unitCost=19.99").stdout
    assert site.finished(run)["calls"][0]["status"] == "succeeded"
    edited = fresh(site, approval)
    assert edited["arguments"]["items"] == [first | {"quantity": 2, "unitCost": 1999}, second]
    assert [(change["path"], change["was"], change["now"]) for change in edited["changes"]] == [
        ("items.0.quantity", "4", "2"),
        ("items.0.unitCost", "EUR 189.50", "EUR 19.99"),
        (None, "EUR 1,178.00", "EUR 459.98"),
    ]


def test_an_order_with_more_values_than_a_form_holds_is_still_edited_in_the_console(company, model):
    site = company.site(**buying())
    _, approval = park_order(site, model, items=LINES * 260)
    buyer, path = Visitor(site, "buyer"), f"/approvals/{approval['id']}"
    inputs = dict(
        re.findall(r'<input [^>]*name="(argument:[^"]+)"[^>]*value="([^"]*)"', buyer.get(path).text)
    )
    assert len(inputs) == 500
    typed = inputs | {"argument:items.1.quantity": "3"}
    assert buyer.post(f"{path}/approve", digest=approval["digest"], **typed).status_code == 303
    assert fresh(site, approval)["arguments"]["items"] == [LINES[0], LINES[1] | {"quantity": 3}, *LINES * 259]


def test_a_price_is_edited_in_slack_in_portuguese_with_before_and_after(company, slack, model):
    site = company.slack_site(slack, language="pt-BR", **buying())
    run, approval = park_order(site, model)
    slack.click("U02", card_in(slack), "edit")
    (modal,) = slack.views
    inputs = {block["block_id"]: block["element"] for block in modal.blocks if block["type"] == "input"}
    assert [element["initial_value"] for element in inputs.values()] == ["4", "189,50", "2", "210,00"]
    errors = slack.submit("U02", modal, {"items.1.unitCost": "1,210"}).json()["errors"]
    assert "milhares ou decimais" in errors["items.1.unitCost"]

    state = {"values": {"items.1.unitCost": {"value": {"type": "plain_text_input", "value": "1.210,05"}}}}
    slack.click("U02", modal, PREVIEW, view=modal.payload | {"state": state})
    total = "Total: EUR 1.178,00 → EUR 3.178,10"
    assert total in modal.all_text
    assert fresh(site, approval) == approval

    assert slack.submit("U02", modal, {"items.1.unitCost": "1.210,05"}).body == ""
    site.finished(run)
    assert fresh(site, approval)["arguments"]["items"] == [LINES[0], LINES[1] | {"unitCost": 121005}]
    assert "Unit price: EUR 210,00 → EUR 1.210,05" in card_in(slack, saying=total).all_text


def modal_of_a28723c(site, approval):
    """The edit modal as that commit drew it: one input for each argument, in the tool's own units."""

    def block(name, value):
        element = {"type": "plain_text_input", "initial_value": value}
        if isinstance(value, list):
            element["initial_value"] = json.dumps(value)
        elif not isinstance(value, str):
            element = {"type": "number_input", "initial_value": str(value or "")}
        element["action_id"] = "value"
        return {"type": "input", "block_id": name, "optional": True, "element": element}

    ticket = f"{site.name} {approval['id']} {approval['digest']} whole"
    blocks = [block(*argument) for argument in approval["arguments"].items()]
    modal = {"id": "V1", "type": "modal", "callback_id": "approval_edit", "private_metadata": ticket}
    return View("U02", modal | {"blocks": blocks})


def test_a_modal_from_before_an_upgrade_still_edits_and_its_cents_are_never_read_as_euros(
    company, slack, model
):
    settings = buying(editable=None)
    settings["tools"]["order_part"] = {"show": {"amount": {"money": "EUR", "cents": True}}}
    settings["agents"]["helper"]["tools"].append("order_part")
    site = company.slack_site(slack, **settings)
    for parked, outdated, change in [
        (lambda: park(site, model, amount=18950), {"amount": "17000"}, {"quantity": 3}),
        (lambda: park_order(site, model), {"items": "[]"}, {"vendor": 4418}),
    ]:
        run, approval = parked()
        modal = modal_of_a28723c(site, approval)
        assert "Open it again" in slack.submit("U02", modal, outdated).body
        assert slack.submit("U02", modal, {name: str(value) for name, value in change.items()}).body == ""
        site.finished(run)
        assert fresh(site, approval)["arguments"] == approval["arguments"] | change
