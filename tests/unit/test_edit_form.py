"""The typed inputs of an edit, what they are read as, and the before and after."""

from types import SimpleNamespace

import pytest

from sayso.config.tools import Tool
from sayso.errors import Conflict
from sayso.messages import translator_in
from sayso.models import Contract
from sayso_approvals.edit_fields import fields_of
from sayso_approvals.edit_form import EditForm
from sayso_approvals.models import UnfitEdit

LINE = {
    "type": "object",
    "required": ["part", "quantity", "unitCost"],
    "properties": {
        "part": {"type": "string"},
        "quantity": {"type": "integer", "minimum": 1},
        "unitCost": {"type": "integer", "maximum": 500_000_000},
    },
}
SCHEMA = {
    "type": "object",
    "required": ["items"],
    "properties": {
        "items": {"type": "array", "items": LINE},
        "fee": {"type": "number"},
        "weight": {"type": "number"},
        "ship": {"type": "object", "properties": {"city": {"type": "string"}, "next": {"$ref": "#"}}},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
}
ORDER = {
    "items": [
        {"part": "P-17", "quantity": 4, "unitCost": 18950},
        {"part": "P-18", "quantity": 2, "unitCost": 21000},
    ],
    "weight": 0.1 + 0.2,
}
SHOW = {"items.*.unitCost": {"label": "Unit price", "money": "EUR", "cents": True}, "fee": {"money": "EUR"}}
TOTAL = {"sum": "items.*.unitCost", "times": "items.*.quantity", "money": "EUR", "cents": True}
PRICE = "items.0.unitCost"


def form_of(arguments=ORDER, language="en", **settings):
    say, contract = translator_in(language), Contract("", SCHEMA)
    tool = Tool(source="cmms", effect="purchase", show=SHOW, total=TOTAL, **settings)
    fields = fields_of(say, tool, contract, arguments)
    return EditForm(say, SimpleNamespace(arguments=arguments), tool, contract, fields, 20)


def lines(form, draft):
    return [change.line for change in form.changes_to(draft.arguments)]


@pytest.mark.parametrize("language", ["en", "pt-BR"])
def test_money_is_read_exactly_however_it_is_typed(language):
    form = form_of(language=language)
    own_thousands = "1,178" if language == "en" else "1.178"
    for cents, spellings in {
        1999: ["19.99", "19,99", " 19.99 ", "€19.99", "19,99 €", "EUR 19.99", "19.9900"],
        117850: ["1,178.50", "1.178,50", "1178.5", "1 178,50", "1\u202f178,50"],
        117800: ["1178", own_thousands],
        100000000: ["1,000,000", "1.000.000"],
        -50: ["-0.50", "\N{MINUS SIGN},5", "-€0.50"],
    }.items():
        for typed in spellings:
            assert form.read({PRICE: typed}).arguments["items"][0]["unitCost"] == cents, typed
    assert form.read({"fee": "0,07"}).arguments["fee"] == 0.07


@pytest.mark.parametrize(
    ("language", "field", "typed", "words"),
    [
        ("en", PRICE, "1.178", "could mark thousands or decimals"),
        ("pt-BR", PRICE, "1,178", "milhares ou decimais"),
        ("pt-BR", "weight", "1.125", "Para decimais, escreva 1,125"),
        ("en", PRICE, "19.9999", "at most 2 decimals"),
        ("en", PRICE, "$19.99", "must be in EUR"),
        ("en", PRICE, "5000000.01", "at most 5,000,000"),
        ("en", PRICE, "", "cannot be left empty"),
        ("en", "fee", "0.12345678901234567891", "too many digits"),
        ("en", "items.0.quantity", "1.5", "whole number"),
        ("pt-BR", "items.0.quantity", "0", "no mínimo 1"),
        *(("en", PRICE, typed, "like 189.50") for typed in ("1,17,8", "1.178.50", "1e3", "1€5", "-", "1 5")),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(language, field, typed, words):
    draft = form_of(language=language).read({field: typed})
    assert (list(draft.faults), draft.arguments) == ([field], ORDER)
    assert words in draft.faults[field]


def test_only_editable_values_get_inputs_and_the_untouched_stay_as_they_were():
    form = form_of(language="pt-BR", editable=["items.*.quantity", PRICE])
    assert [(field.full_label, field.initial) for field in form.fields] == [
        ('items 1 ("P-17") › quantity', "4"),
        ('items 1 ("P-17") › Unit price', "189,50"),
        ('items 2 ("P-18") › quantity', "2"),
    ]
    assert not form.read({PRICE: "189,5"}).is_change
    draft = form.read({"items.0.quantity": "2", PRICE: "189,50"})
    assert draft.arguments == ORDER | {"items": [ORDER["items"][0] | {"quantity": 2}, ORDER["items"][1]]}
    assert lines(form, draft) == ["items 1 › quantity: 4 → 2", "Total: EUR 1.178,00 → EUR 799,00"]
    with pytest.raises(Conflict):
        form.read({"items.0.part": "P-99"})
    assert form_of(editable=[]).fields == []


def test_items_are_added_and_removed_and_faults_follow_them():
    form = form_of()
    draft = form.read({"items.0:remove": "yes", "items.1.quantity": "3", "ship.city": "Porto", "tags.0": "a"})
    kept = [ORDER["items"][1] | {"quantity": 3}]
    assert draft.arguments == ORDER | {"items": kept, "ship": {"city": "Porto"}, "tags": ["a"]}
    assert lines(form, draft) == [
        'items 1 › part: "P-17" → (none)',
        "items 1 › quantity: 4 → (none)",
        "items 1 › Unit price: EUR 189.50 → (none)",
        "items 2 › quantity: 2 → 3",
        'ship › city: (none) → "Porto"',
        'tags 1: (none) → "a"',
        "Total: EUR 1,178.00 → EUR 630.00",
    ]
    assert form.faults_in(draft, UnfitEdit("", {"items.0.quantity": "odd"})) == {"items.1.quantity": "odd"}
    added = form.read({"items.2.part": "P-19", "items.2.quantity": "1", "items.2.unitCost": "5"})
    assert added.arguments["items"][2] == {"part": "P-19", "quantity": 1, "unitCost": 500}


def test_a_key_with_a_dot_is_not_mistaken_for_a_path():
    form = form_of(ORDER | {PRICE: 7})
    assert len({field.id for field in form.fields}) == len(form.fields)
    assert form.read({PRICE: "1"}).arguments[PRICE] == 7


def test_a_null_amount_is_typed_as_money_and_stays_null_if_untouched():
    form = form_of(ORDER | {"fee": None})
    assert form.read({"fee": ""}).arguments["fee"] is None
    assert form.read({"fee": "2,50"}).arguments["fee"] == 2.5
