"""Which arguments are like the approved ones."""

import pytest

from sayso.policy.grants import is_alike

LINE = {"part": "P-17", "quantity": 4}
APPROVED = {"vendor": 1, "urgent": False, "note": "a", "items": [LINE], "ship": {"to": None}}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, True),
        ({"vendor": 1.0}, True),
        ({"note": {"any": ["thing"]}}, True),
        ({"note": ...}, True),
        *(({"items": [LINE | {"quantity": lower}]}, True) for lower in (3, 3.5, 0)),
        *(({"items": [LINE | {"quantity": other}]}, False) for other in (5, 4.001, -1, "3", True, None, [3])),
        *(({"vendor": other}, False) for other in (0, "1", True, [1], None, ...)),
        ({"urgent": 0}, False),
        ({"extra": None}, False),
        ({"ship": {}}, False),
        ({"ship": {"to": None, "note": "b"}}, False),
        ({"items": [LINE, LINE | {"quantity": 0}]}, False),
        ({"items": []}, False),
        ({"items": {"0": LINE}}, False),
        ({"items": [{"part": "P-17"}]}, False),
        ({"items": [LINE | {"part": "p-17"}]}, False),
        ({"items.0.quantity": 1}, False),
    ],
)
def test_only_the_named_arguments_may_differ(changes, expected):
    proposed = {name: value for name, value in (APPROVED | changes).items() if value is not ...}
    assert is_alike(APPROVED, proposed, ["note"], ["items.*.quantity"]) is expected


def test_a_list_whose_members_may_vary_cannot_grow():
    assert is_alike({"tags": ["a"]}, {"tags": ["b"]}, ["tags.*"], [])
    assert not is_alike({"tags": ["a"]}, {"tags": ["a", "b"]}, ["tags.*"], [])


def test_a_negative_number_cannot_be_lowered():
    assert is_alike({"amount": -5}, {"amount": -5}, [], ["amount"])
    assert not is_alike({"amount": -5}, {"amount": -6}, [], ["amount"])
