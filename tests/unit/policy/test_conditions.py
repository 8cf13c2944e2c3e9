import pytest

from tests.unit.policy.support import applies, truth

BROKEN = {"arg": "absent", "gt": 1}


@pytest.mark.parametrize(
    ("test", "value", "expected"),
    [
        ({"gt": 1000}, 1000, False),
        ({"gt": 1000}, 1000.01, True),
        ({"gte": 0.1}, 0.1, True),
        ({"lt": 5}, 5, False),
        ({"lte": 5}, 5.0, True),
        ({"gt": 2**53}, 2**53 + 1, True),
        ({"eq": 2}, 2.0, True),
        ({"eq": 900}, "900", None),
        ({"eq": 1}, True, None),
        ({"eq": True}, 1, None),
        ({"eq": False}, False, True),
        ({"ne": "a"}, "b", True),
        ({"ne": "a"}, None, None),
        ({"in": ["a", 1]}, 1, True),
        ({"in": ["a"]}, ["a"], None),
        ({"not_in": ["a", "b"]}, "b", False),
        ({"matches": "*@corp.example"}, "ana@corp.example", True),
        ({"matches": "*@corp.example"}, "ana@corp.example.evil", False),
        ({"matches": "*@corp.example"}, "ana@corp.example\n", None),
        ({"matches": "*drop*"}, "a\ndrop\nb", True),
        ({"matches": ["P-?", "[x]"]}, "[x]", True),
        ({"matches": ["P-?", "[x]"]}, "P-17", False),
        ({"matches": "*"}, 7, None),
        ({"exists": True}, 0, True),
        ({"exists": True}, None, False),
        ({"exists": False}, None, True),
    ],
)
def test_operators_and_their_negations(test, value, expected):
    when = {"arg": "v", **test}
    assert truth(when, {"v": value}) is expected
    assert truth({"not": when}, {"v": value}) is (None if expected is None else not expected)


@pytest.mark.parametrize("amount", [None, "5", True, float("nan"), float("-inf"), [5], {"n": 5}])
def test_an_amount_that_is_no_number_is_an_error(amount):
    for arguments in ({"amount": amount}, {}):
        assert truth({"arg": "amount", "lt": 100}, arguments) is None
        assert applies("ask", {"arg": "amount", "gt": 100}, arguments)


@pytest.mark.parametrize(
    "symbol",
    [
        "acme",
        " ACME",
        "ACME\n",
        "ＡＣＭＥ",
        "AC\u200bME",
        "ÁCME",
        "АСМЕ",
        "ΑCΜΕ",
        "ᴀᴄᴍᴇ",
        "𝐀𝐂𝐌𝐄",
        "ACME\u3164",
    ],
)
@pytest.mark.parametrize(
    "test", [{"in": ["ACME"]}, {"eq": "ACME"}, {"not_in": ["ACME"]}, {"matches": "AC?E"}]
)
def test_a_look_alike_neither_dodges_a_deny_nor_earns_an_allow(symbol, test):
    assert truth({"arg": "symbol", **test}, {"symbol": symbol}) is None


@pytest.mark.parametrize("symbol", ["ACMF", "ACME2", "СБЕР", "東京電力", ""])
def test_other_text_is_simply_different(symbol):
    assert truth({"arg": "symbol", "in": ["ACME"]}, {"symbol": symbol}) is False


def test_no_text_makes_a_pattern_hang():
    assert truth({"arg": "v", "matches": "*a" * 20 + "*b"}, {"v": "a" * 200_000}) is False


@pytest.mark.parametrize(
    ("to", "denied", "allowed"),
    [
        (["ana", "bo"], False, True),
        (["ana", "eve"], True, False),
        (["ana", 5], True, False),
        ([], False, False),
    ],
)
def test_one_stranger_among_many_is_caught_however_the_rule_is_phrased(to, denied, allowed):
    known, unknown = ({"arg": "to.*", operator: ["ana", "bo"]} for operator in ("in", "not_in"))
    for when in (unknown, {"not": known}, {"not": {"any": [known]}}):
        assert applies("deny", when, {"to": to}) is denied
    for when in (known, {"not": unknown}, {"not": {"not": known}}):
        assert applies("allow", when, {"to": to}) is allowed


def test_an_item_without_the_field_spoils_an_allow():
    assert truth({"arg": "items.*.price", "lt": 10}, {"items": [{"price": 1}, {}]}) is None


def test_nothing_exists_in_an_empty_list():
    assert truth({"arg": "files.*", "exists": False}, {"files": []}) is True
    assert truth({"arg": "files.*", "exists": True}, {"files": []}) is False


@pytest.mark.parametrize(
    ("when", "items", "expected"),
    [
        ({"sum": "items.*.n", "eq": 0.3}, [{"n": 0.1}, {"n": 0.2}], True),
        ({"sum": "items", "eq": 1}, [1e40, 1, -1e40], True),
        ({"sum": "items", "eq": 0}, [], True),
        ({"sum": "items.*.n", "lt": 9}, [{"n": 1}, {}], None),
        ({"sum": "items", "lt": 9}, [1, True], None),
        ({"count": "items", "eq": 2}, ["a", "b"], True),
        ({"count": "items.*", "eq": 0}, [], True),
        ({"count": "items.*.*", "eq": 3}, [[1, 2], {"a": 3}], True),
        ({"count": "items", "lt": 9}, "text", None),
    ],
)
def test_sums_are_exact_and_counts_need_a_list(when, items, expected):
    assert truth(when, {"items": items}) is expected


def test_conditions_see_the_roles_and_the_planner():
    assert truth({"role": ["a", "b"]}, {}, roles=["b", "c"]) is True
    assert truth({"role": "a"}, {}) is False
    assert truth({"not": {"role": "a"}}, {}) is True
    assert truth({"agent": "night"}, {}, planner="night") is True
    assert truth({"not": {"agent": ["night"]}}, {}, planner="night") is False


def test_an_error_is_outweighed_only_where_it_could_not_matter():
    yes, no = {"agent": "trader"}, {"agent": "other"}
    assert truth({"all": [yes, BROKEN]}, {}) is None
    assert truth({"any": [no, BROKEN]}, {}) is None
    assert truth({"not": {"all": [BROKEN, yes]}}, {}) is None
    assert truth({"all": [BROKEN, no]}, {}) is False
    assert truth({"any": [BROKEN, yes]}, {}) is True
