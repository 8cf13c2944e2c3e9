import pytest
from pydantic import ValidationError

from sayso.config.rules import Rule
from tests.unit.policy.support import rule


@pytest.mark.parametrize(
    ("when", "place", "words"),
    [
        ({"arg": "a"}, (), "needs an operator"),
        ({"gt": 1}, (), "needs one of arg"),
        ({"arg": "a", "gt": 1, "lt": 5}, (), "list them under `all`"),
        ({"arg": "a", "role": "x", "eq": 1}, (), "list them under `all`"),
        ({"role": "x", "eq": 1}, (), "goes with arg"),
        ({"sum": "a", "eq": "x"}, (), "compared with numbers"),
        ({"count": "a", "exists": True}, (), "compared with numbers"),
        ({"arg": "a", "gt": "1000"}, ("gt",), "without quotes"),
        ({"arg": "a", "gt": True}, ("gt",), "needs a number"),
        ({"arg": "a", "gt": float("nan")}, ("gt",), "needs a number"),
        ({"arg": "a", "eq": [1]}, ("eq",), "`in` takes a list"),
        ({"arg": "a", "eq": None}, ("eq",), "is empty"),
        ({"arg": "a", "in": []}, ("in",), "is empty"),
        ({"arg": "a", "in": [1, {}]}, ("in", 1), "one text, number or boolean"),
        ({"arg": "a[0]", "eq": 1}, ("arg",), "stands alone"),
        ({"arg": "a", "greater": 1}, ("greater",), "Extra inputs"),
        ({"all": []}, ("all",), "is empty"),
        ({"any": [{"role": "x"}, {"not": {"arg": "a"}}]}, ("any", 1, "not"), "needs an operator"),
    ],
)
def test_one_slip_gives_one_error_at_its_place(when, place, words):
    with pytest.raises(ValidationError) as caught:
        Rule.model_validate(rule("deny", when))
    (error,) = caught.value.errors()
    assert error["loc"] == ("when", *place)
    assert words in error["msg"]


@pytest.mark.parametrize("blank", [{"when": None}, {"when": {}}, {"tool": []}, {"effect": None}])
def test_a_key_left_blank_does_not_widen_an_allow(blank):
    with pytest.raises(ValidationError):
        Rule.model_validate({**rule("allow"), **blank})


def test_approvers_on_an_allow_are_refused_rather_than_ignored():
    with pytest.raises(ValidationError, match="decision: ask"):
        Rule.model_validate(rule("allow", approvers="board"))


def test_editors_are_shown_the_keys_as_they_are_written():
    keys = Rule.model_json_schema()["$defs"]["Condition"]["properties"]
    assert {"in", "not", "not_in"} <= set(keys)
