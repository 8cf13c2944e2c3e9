from decimal import Decimal

import pytest
from pydantic import ValidationError

from sayso.config.rules import Condition, Total
from sayso.policy.conditions import Readings, compile_condition
from sayso.policy.totals import Tally, sum_of_products

LINES = {"sum": "items.*.price", "times": "items.*.n"}
DAILY = {"by": "person", "window": "1d"}


def order(*lines):
    return {"items": [dict(zip(("price", "n"), line, strict=False)) for line in lines]}


@pytest.mark.parametrize(
    ("arguments", "path", "times", "expected"),
    [
        (order((0.1, 3), (19.99, 7)), *LINES.values(), "140.23"),
        (order((10**30 + 1, 10**30 + 1)), *LINES.values(), (10**30 + 1) ** 2),
        (order(), *LINES.values(), 0),
        (order((2,), (3,)) | {"rate": 1.1}, "items.*.price", "rate", "5.5"),
        (order((2, 4), (3, 5)) | {"rate": 2}, "rate", "items.*.n", 18),
        ({"price": 2.5, "n": 4}, "price", "n", 10),
        ({"kits": [{"n": 2, "parts": [1, 2]}, {"n": 10, "parts": [4]}]}, "kits.*.parts.*", "kits.*.n", 46),
        (order((2,), (3,)), "items.*.price", None, 5),
    ],
)
def test_each_number_is_multiplied_by_that_of_its_own_item(arguments, path, times, expected):
    assert sum_of_products(arguments, path, times) == Decimal(expected)


@pytest.mark.parametrize(
    "line", [(5,), (5, None), (5, "2"), (True, 2), (5, float("inf")), (-9000, 1), (9000, -1), (-5, -2)]
)
def test_a_line_that_cannot_be_read_or_is_negative_is_an_error(line):
    check = compile_condition(Condition(**LINES, gt=5000), ["buy"], needs_all=False)

    def truth(*lines):
        return check(Readings(order(*lines), frozenset(), "buyer", {}))

    assert (truth((2500, 2)), truth((2500, 2), (0.01, 1)), truth((9000, 1), line)) == (False, True, None)


def test_a_running_total_adds_up_lines_and_a_refund_makes_no_room():
    tally = Tally.of(Total(**LINES, **DAILY), ["buy"])
    assert tally.claimed_by(order((100, 3), (-100, 3))) == 300
    assert (tally.claimed_by(order((100,))), tally.taken_by(order((100,)))) == (None, 100)
    plain = Tally.of(Total(sum=LINES["sum"], **DAILY), ["buy"])
    assert plain.measure != tally.measure
    assert plain.name == '[["buy"],"items.*.price","person",86400000]'


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"arg": "a", "times": "b"}, "give `sum: PATH` beside it"),
        ({"total": {"count": "calls", "times": "b", **DAILY}}, "give `sum: PATH` beside it"),
        ({"sum": "a.*.x", "times": "b.*.y"}, "different lists"),
        ({"total": {"sum": "a.*.x", "times": "b.*.y", **DAILY}}, "different lists"),
    ],
)
def test_paths_that_cannot_be_paired_are_refused(written, words):
    with pytest.raises(ValidationError, match=words):
        Condition.model_validate(written | {"gt": 1})
