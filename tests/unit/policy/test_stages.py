import pytest

from sayso.policy.stages import combined, satisfies
from tests.unit.policy.support import configure, judge, rule


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        ("a", "b", "a, b"),
        ("b", "a then b", "a then b"),
        ("a then b", "c", "a, c then b"),
        ("a then b", "b then c", "a then b then c"),
        ("a then c", "a then b then c", "a then b then c"),
        ("a then b", "c then a", "c then a then b"),
    ],
)
def test_two_asks_keep_every_group_and_both_orders(first, second, both):
    assert combined(first, second) == both
    assert satisfies(both, first)
    assert satisfies(both, second)


def test_an_approval_in_another_order_or_in_none_is_not_enough():
    assert not any(satisfies(given, "a then b") for given in ("a, b", "b then a", "a", "a then c", None))


def test_a_tenant_cannot_reverse_the_operators_stages_or_skip_a_tools():
    theirs = rule("ask", name="above", approvers=["default", "board"])
    config = configure(rule("ask", approvers=["board", "compliance", "default"]), operator=[theirs])
    assert judge(config, {}).approvers == "default then board then compliance"
    assert judge(configure(approvers=["default", "board"]), {}).approvers == "default then board"
    assert judge(configure(approvers=["default", "gone"]), {}).decision == "deny"
