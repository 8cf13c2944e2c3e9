"""How a call is laid out for approvers."""

import pytest

from sayso import name_lookups
from sayso.config.tools import Tool
from sayso.messages import translator_in
from sayso.models import Contract
from sayso_approvals.layout import Layout, lines_of

TOTAL = {"sum": "items.*.cost", "times": "items.*.count", "money": "EUR", "cents": True}
PART = {"items.*.id": {"lookup": {"tool": "read_part", "field": "name"}}}


def tool(**settings):
    return Tool(source="erp", effect="purchase", **settings)


def draw(arguments, *, language="en", schema=None, judged=None, found=None, **settings):
    say, contract = translator_in(language), schema and Contract("", schema)
    card = Layout(say, tool(**settings), contract, arguments, judged or arguments, found or {}).card("buy")
    return card, lines_of(say, card.entries)


def test_with_no_configuration_every_nested_value_is_shown_under_its_title_or_name():
    schema = {"properties": {"to": {"title": "Ship to", "properties": {"zip": {"title": "Postcode"}}}}}
    arguments = {"to": {"zip": "01310", "tags": ["a", None]}, "rows": [{"a": 1}, {"b": {"c": []}}], "x": {}}
    card, lines = draw(arguments, schema=schema)
    assert (card.title, card.total) == ("buy", None)
    assert lines == [
        *("Ship to:", '• Postcode: "01310"', "• tags:", '• 1. "a"', "• 2. null"),
        *("rows:", "1. a: 1", "2.", "• • b:", "• • • c: []"),
        "x: {}",
    ]


def test_titles_that_only_repeat_names_and_broken_schemas_are_ignored():
    for schema in ({"properties": {"part_id": {"title": "Part Id"}}}, {"$ref": "#/nowhere"}, {"type": 7}):
        assert draw({"part_id": 1}, schema=schema)[1] == ["part_id: 1"]


@pytest.mark.parametrize(
    ("language", "cost", "text"),
    [("en", 29450, "EUR 1,178.00"), ("pt-BR", 29450, "EUR 1.178,00"), ("en", 0.1, "EUR 0.004")],
)
def test_the_total_is_exact_and_counts_a_default_that_is_not_sent(language, cost, text):
    sent, judged = {"items": [{"cost": cost}]}, {"items": [{"cost": cost, "count": 4}]}
    card, lines = draw(sent, judged=judged, language=language, total=TOTAL)
    assert card.total.text == text
    assert lines[1].endswith(f"Subtotal: {text}")


@pytest.mark.parametrize("item", [{"cost": 5}, {"cost": "5", "count": 1}, {"cost": -5, "count": 1}, "five"])
def test_a_total_that_cannot_be_worked_out_says_so(item):
    card, _ = draw({"items": [{"cost": 100, "count": 1}, item]}, total=TOTAL)
    assert card.total.amount is None
    assert card.total.text.startswith("cannot be worked out")


def test_no_key_or_value_passes_for_a_row_a_label_or_a_total():
    arguments = {"id": 1, "Vendor": 2, "Total": 3, "a\nb": "x\n2. y\u202e\u200b", "items": [{"subtotal": 1}]}
    assert draw(arguments, total=TOTAL, show={"id": "Vendor"})[1] == [
        *("Vendor (id): 1", '"Vendor": 2', '"Total": 3', r'"a\nb": "x\n2. y\u202e\u200b"'),
        *("items:", '1. "subtotal": 1'),
    ]


def test_a_name_stays_with_its_id_and_reads_are_bounded():
    items = [{"id": f"P-{number}"} for number in range(name_lookups.MOST_READS + 1)]
    reads = name_lookups.reads_for(tool(show=PART), {"items": [items[0], *items]})
    assert len(reads) == name_lookups.MOST_READS
    found = {key: {"name": f"Part {read.arguments['id']}", "failed": False} for key, read in reads.items()}
    assert draw({"items": [items[-1], items[3]]}, show=PART, found=found)[1][1:] == [
        '1. id: "P-50" (the name was not looked up)',
        '2. id: "Part P-3" (P-3)',
    ]


def test_titles_are_kept_out_of_the_digest_so_that_a_pinned_tool_stays_pinned():
    plain = {"properties": {"title": {"default": {"title": "x"}}}, "dependentRequired": {"title": ["a"]}}
    titled = plain | {"properties": {"title": {"title": "Heading", "default": {"title": "x"}}}}
    contract = Contract.with_titles_apart("", titled)
    assert contract.digest == Contract("", plain).digest
    assert contract.for_people.parameters == titled


def test_a_quantity_is_not_money_when_the_total_multiplies_it_by_a_price():
    total = TOTAL | {"sum": "items.*.count", "times": "items.*.cost"}
    show = {"items.*.cost": {"money": "EUR", "cents": True}}
    _, lines = draw({"items": [{"count": 4, "cost": 18950}]}, total=total, show=show)
    assert lines[1] == "1. count: 4 · cost: EUR 189.50 · Subtotal: EUR 758.00"


def test_true_and_false_are_neither_ids_nor_names():
    assert [name_lookups.is_id(value) for value in (False, True, 0, "0")] == [False, False, True, True]
