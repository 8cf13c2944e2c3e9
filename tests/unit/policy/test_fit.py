from typing import Any

import pytest
from pydantic import BaseModel

from sayso.models import Contract
from sayso.policy.explain import misfits
from tests.unit.policy.support import configure, rule


class Leg(BaseModel):
    symbol: str
    price: float | None = None


class Trade(BaseModel):
    amount: int
    legs: list[Leg]
    tags: list[str]
    fees: dict[str, float]
    extra: Any
    desk: str


def check(config):
    return misfits(config, "desk", "trade", Contract("", Trade.model_json_schema()))


@pytest.mark.parametrize(
    "when",
    [
        {"arg": "amount", "gt": 0.5},
        {"arg": "legs.*.symbol", "matches": "A*"},
        {"arg": "legs.0.price", "exists": True},
        {"sum": "legs.*.price", "lt": 9},
        {"sum": "fees", "lt": 9},
        {"count": "legs", "lt": 9},
        {"arg": "extra.any.*.thing", "eq": True},
        {"all": [{"arg": "force", "exists": True}, {"arg": "force", "eq": True}]},
    ],
)
def test_a_condition_that_can_work_is_left_alone(when):
    assert check(configure(rule("deny", when))) == []


@pytest.mark.parametrize(
    ("when", "words"),
    [
        ({"arg": "amuont", "gt": 1}, "which trade does not take. Did you mean amount?"),
        ({"arg": "force", "exists": True}, "which trade does not take"),
        ({"not": {"any": [{"arg": "legs.*.cost", "gt": 1}]}}, "no such path"),
        ({"arg": "legs.symbol", "eq": "A"}, "no such path"),
        ({"arg": "desk", "gt": 1}, "as a number, but in trade it is text"),
        ({"arg": "amount", "in": ["1"]}, "as text, but in trade it is a number"),
        ({"arg": "tags", "in": ["a"]}, "Write tags.* for its members"),
        ({"sum": "tags", "gt": 1}, "as a number, but in trade it is text"),
        ({"count": "amount", "gt": 1}, "needs a list"),
    ],
)
def test_a_condition_that_cannot_work_is_named_with_its_cause(when, words):
    (sentence,) = check(configure(operator=[rule("deny", when, name="limit", tool="trade")]))
    assert sentence.startswith("Rule limit reads")
    assert words in sentence


def test_rules_for_other_tools_are_not_held_against_this_one():
    assert check(configure(rule("deny", {"arg": "other", "gt": 1}, effect="read"))) == []


def test_fixed_arguments_have_to_be_declared_and_to_fit():
    assert check(configure(fixed={"desk": {"from": "person"}, "amount": 3})) == []
    assert check(configure(fixed={"dsek": "a", "amount": {"from": "person"}, "tags": [1]})) == [
        "`fixed` sets dsek, which trade does not take. Did you mean desk?",
        "`fixed` gives amount a value that the schema of trade refuses.",
        "`fixed` gives tags a value that the schema of trade refuses.",
    ]


def test_a_broken_schema_is_reported_with_its_cause():
    (sentence,) = misfits(configure(), "desk", "trade", Contract("", {"required": "amount"}))
    assert sentence == "The schema of trade cannot be used: 'amount' is not of type 'array'"


def test_editable_paths_must_be_in_the_schema_and_not_fixed():
    editable = ["legs.*.price", "fees.x", "extra.a.b", "legs.*.prise", "amout", "desk"]
    config = configure(editable=editable, fixed={"desk": "a"})
    assert [sentence.split()[2] for sentence in check(config)] == ["legs.*.prise,", "amout,", "desk,"]


def test_the_paths_of_cards_and_grants_must_be_in_the_schema():
    config = configure(
        show={"legs.*.prise": {"money": "EUR"}, "legs.*.symbol": "Symbol", "desk": "Desk"},
        total={"sum": "legs.*.price", "times": "amout"},
        may_vary=["tags", "nte"],
        may_lower=["legs.amount"],
        fixed={"desk": "a"},
    )
    assert [sentence.split(",")[0] for sentence in check(config)] == [
        "`show` lists legs.*.prise",
        "`total` lists amout",
        "`may_vary` lists nte",
        "`may_lower` lists legs.amount",
    ]
