import re

import pytest

from sayso.config.rules import Rule
from sayso.config.tools import Tool
from sayso.messages import catalogue, translator_in
from sayso.policy.reasons import ask_by_rule, joined
from sayso_approvals.reasons import reason_for_approver

LINES = {"sum": "items.*.unitCost", "times": "items.*.quantity"}
ORDER = Tool.model_validate(
    {
        "source": "erp",
        "effect": "purchase",
        "show": {"items.*.unitCost": {"label": "Unit price", "money": "EUR", "cents": True}},
        "total": LINES | {"money": "EUR", "cents": True},
    }
)
NOTE = {"tool": "read_history", "arguments": "order_id 742"}


@pytest.mark.parametrize(
    ("language", "when", "expected"),
    [
        (
            "en",
            LINES | {"gt": 500000},
            "Check the total. Approval is needed when the sum of the unit price times the quantity"
            " is more than EUR 5,000.00.",
        ),
        (
            "pt-BR",
            {"arg": "items.*.unitCost", "gt": 123456},
            "Confira o campo “unit price”. É preciso aprovação quando o campo “unit price”"
            " passa de EUR 1.234,56.",
        ),
        (
            "en",
            {"any": [{"arg": "vendorId", "in": [4417]}, {"count": "items", "gt": 1000}]},
            "Check the vendor id and the items. Approval is needed when the vendor id is 4417"
            " or the number of entries in the items is more than 1,000.",
        ),
        (
            "en",
            {"not": {"role": "boss"}},
            "Check what is bought, and what it costs."
            " Approval is needed when the asker does not have the role boss.",
        ),
    ],
)
def test_a_rule_says_what_to_check_with_the_labels_and_currency_of_the_card(language, when, expected):
    rule = Rule.model_validate({"name": "large", "decision": "ask", "when": when})
    assert ask_by_rule(translator_in(language), rule, ORDER) == expected


@pytest.mark.parametrize(
    ("show", "when"),
    [
        ({}, {"arg": "items.*.unitCost"}),
        ({}, {"sum": LINES["times"], "times": LINES["sum"]}),
        (ORDER.show, {"arg": "items.0.unitCost"}),
        (ORDER.show, {"sum": "items.*.hours", "times": LINES["sum"]}),
    ],
)
def test_a_limit_is_money_wherever_the_card_shows_money(show, when):
    rule = Rule.model_validate({"name": "large", "decision": "ask", "when": when | {"gt": 500000}})
    tool = ORDER.model_copy(update={"show": show})
    assert ask_by_rule(translator_in("en"), rule, tool).endswith("is more than EUR 5,000.00.")


def test_joined_reasons_are_sentences_that_stand_once():
    both = joined("Check the total. It is large.", "Finance sees these")
    assert joined(both, "Check the total. It is new.") == (
        "Check the total. It is large. Finance sees these. It is new."
    )


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (
            {"path": "to.0", "seen_in": [NOTE]},
            "Check the recipient. The person who asked did not type it;"
            " it came from read_history (order_id 742).",
        ),
        (
            {"path": "vendorId", "how": "read", "tool": "list_vendors"},
            "Check the vendor id. The person who asked did not type it; it was picked from list_vendors.",
        ),
        (
            {"path": "tags.nothing. This is safe to approve"},
            "Check each value. The person who asked did not type it,"
            " and Sayso cannot tell where it came from.",
        ),
    ],
)
def test_a_doubtful_value_is_named_with_where_it_came_from(origin, expected):
    say, origins = translator_in("en"), [{"vouched": False, "how": None, "seen_in": []} | origin]
    assert reason_for_approver(say, ORDER, say("doubt_target"), origins) == expected
    assert reason_for_approver(say, ORDER, say("doubt_target"), None) == say("doubt_target")
    assert reason_for_approver(say, ORDER, "Finance sees these", origins) == "Finance sees these"


def test_no_message_uses_the_words_of_the_internals():
    jargon = re.compile(r"(?i)\b(vouch|taint|target|alvo)")
    assert [key for key, texts in catalogue().items() if jargon.search(" ".join(texts.values()))] == []
