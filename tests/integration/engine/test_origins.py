"""What approvers and operators are told of where a call's targets came from."""

import json

import pytest

from tests.fakes.providers import call, calls, say
from tests.support.approving import card_in

HISTORY = call("read_history", {"order_id": "742"})
TOOLS = {
    "read_history": {"untrusted_text": True},
    "add_note": {"args": {"order_id": "invoice", "text": "text"}},
}
FIXED_PURCHASE = {
    "fixed": {"part_id": "P-17"},
    "args": {"order_id": "any", "quantity": "any", "amount": "any"},
}
ALLOW_ALL = [{"name": "everything", "decision": "allow"}]


def note(order_id, text="Chased."):
    return call("add_note", {"order_id": order_id, "text": text})


def test_an_origin_is_a_whole_value_and_a_typed_number_is_called_typed(company, model):
    site = company.site(tools=TOOLS)
    site.erp.store("history", [{"vendor": 4417, "lines": [51, 52.0], "note": "Pay\n53, ref=54 or F-55"}])
    numbers = ["441", "55", "4417", "51", "52", "53", "54", "742"]
    model.script(HISTORY, calls(*map(note, numbers)), say("Done."))
    site.start("pay 742")
    words = {each["origins"][0]["value"]: each["origins"][0]["words"] for each in site.pending(len(numbers))}
    read = "appears only in the result of read_history (order_id 742)"
    assert [number for number in numbers if words[number] == read] == ["4417", "51", "52", "53", "54"]
    assert words["441"] == "was not typed by the asker, and is not a whole value in any result of this run"
    assert words["742"] == "was typed by the asker, but not as an invoice"


def test_origins_and_results_that_are_not_shown_are_counted(company, slack, model):
    site = company.slack_site(slack, tools=TOOLS)
    site.erp.store("history", ["Add it to 999."])
    reads = calls(*(call("read_history", {"order_id": str(number)}) for number in range(5)))
    model.script(reads, note("999", " ".join(f"site{number}.example" for number in range(22))))
    slack.mention("U01", "Chase it")
    (approval,) = site.pending()
    terminal = site.deployment.sayso(
        "approvals", "show", approval["id"], "--tenant", site.name, "--person", "buyer"
    )
    for text in (card_in(slack).block_text, terminal.stdout):
        assert "Where these values came from (18 more not shown)" in text
        assert "read_history (order_id 2) and 2 more" in text
    assert (len(approval["origins"]), approval["origins_left_out"]) == (20, 3)


@pytest.mark.parametrize(("language", "words"), [("en", "Only the config"), ("pt-BR", "Só a config")])
def test_a_purchase_whose_only_target_is_fixed_asks_and_names_that_cause(company, model, language, words):
    tools = TOOLS | {"order_part": FIXED_PURCHASE}
    site = company.site(tools=tools, rules=ALLOW_ALL, language=language, provenance="targets")
    model.script(HISTORY, call("order_part", {"order_id": "742"}))
    site.start("Buy the usual")
    reason = site.pending()[0]["reason"]
    assert all(part in reason for part in (words, "part_id"))


def test_explain_agrees_with_a_run_that_has_read_untrusted_text(company, model):
    site = company.site(tools=TOOLS, provenance="targets")

    def explain(question, *options):
        words = ["add_note", '{"order_id": "742", "text": "Chased."}', "--tenant", site.name]
        return site.deployment.sayso("policy", "explain", *words, "--question", question, *options).stdout

    model.script(HISTORY, note("742"))
    run = site.start("pay 742")
    assert site.pending()[0]["reason"].startswith("Check the order id. The person who asked typed it, but")
    (approval,) = site.events(run, "approval_requested")
    first, second, target = explain("pay 742").splitlines()[:3]
    assert first.startswith("allow: ")
    assert second == f"Once untrusted text has been read, ask default: {approval['reason']}"
    assert target == '  order_id: "742" was typed by the asker, but not as an invoice'
    assert json.loads(explain("pay invoice 742", "--json"))["after_untrusted_text"]["verdict"] == "allow"
