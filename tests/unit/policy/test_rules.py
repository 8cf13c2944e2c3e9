import gc
import weakref

import pytest

from tests.unit.policy.support import configure, judge, rule

LARGE = {"arg": "amount", "gt": 1000}


@pytest.mark.parametrize(
    ("symbol", "amount", "expected"),
    [
        ("ACME", 5, ("deny", "restricted", None)),
        ("acme ", 5, ("deny", "restricted", None)),
        ("INIT", 1000, ("allow", "small", None)),
        ("INIT", 1001, ("ask", None, "compliance")),
        ("INIT", "5", ("ask", None, "compliance")),
    ],
)
def test_a_desk_denies_restricted_symbols_passes_small_trades_and_asks_about_the_rest(
    symbol, amount, expected
):
    config = configure(
        rule("allow", {"arg": "amount", "lte": 1000}, name="small"),
        rule("deny", {"arg": "symbol", "in": ["ACME"]}, name="restricted"),
        approvers="compliance",
    )
    ruling = judge(config, {"symbol": symbol, "amount": amount})
    assert (ruling.decision, ruling.rule, ruling.approvers) == expected


def test_a_tenant_cannot_loosen_an_operator_rule():
    assert judge(configure(rule("allow"), operator=[rule("ask")]), {}).decision == "ask"
    assert judge(configure(rule("ask"), operator=[rule("deny")]), {}).decision == "deny"
    assert judge(configure(rule("deny"), operator=[rule("ask")]), {}).decision == "deny"


def test_by_default_reads_pass_and_the_rest_ask_or_are_denied():
    assert judge(configure(groups={}), {}, tool="quote").decision == "allow"
    assert judge(configure(), {}).approvers == "default"
    denied = judge(configure(groups={}), {})
    assert (denied.decision, denied.rule, denied.approvers) == ("deny", None, None)
    assert "no approver group default" in denied.reason


def test_a_rule_needs_both_its_tool_and_its_effect():
    config = configure(rule("deny", tool=["trade", "quote"], effect="purchase"))
    assert [judge(config, {}, tool=tool).decision for tool in ("trade", "quote")] == ["deny", "allow"]


def test_among_asks_the_operator_wins_then_the_quorum_then_a_condition_then_the_order():
    ranked = [
        rule("ask", name="quorum", approvers="board"),
        rule("ask", LARGE, name="condition", approvers="compliance"),
        rule("ask", name="earlier"),
    ]
    last = rule("ask", name="later")
    for index, best in enumerate(ranked):
        assert judge(configure(*reversed(ranked[index:]), last), {"amount": 5000}).rule == best["name"]
    assert judge(configure(*ranked, operator=[last]), {"amount": 5000}).rule == "later"


def test_an_ask_that_nobody_could_answer_is_denied_even_beside_one_that_somebody_could():
    ruling = judge(configure(rule("ask", name="lost", approvers="auditors"), operator=[rule("ask")]), {})
    assert (ruling.decision, ruling.rule) == ("deny", "lost")


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (rule("ask", LARGE), "Check the amount. Approval is needed when the amount is more than 1,000."),
        (rule("ask", LARGE, description="Compra acima do limite"), "Compra acima do limite"),
        (
            rule("ask", effect="purchase"),
            "Check what is bought, and what it costs. A rule says that this always needs approval.",
        ),
        (rule("deny", tool="trade"), "every call to trade is denied"),
        (rule("deny", {"not": {"arg": "to.*", "in": ["a", "b"]}}), 'some to.* is not "a" or "b"'),
        (
            rule("deny", {"all": [{"count": "to", "gte": 1}, {"not": {"all": [{"role": "boss"}, LARGE]}}]}),
            "the number of to is at least 1 and "
            "(the asker does not have the role boss or amount is at most 1000)",
        ),
    ],
)
def test_the_reason_is_the_rule_in_plain_words(given, reason):
    assert judge(configure(given), {"amount": 4321, "to": ["eve"]}).reason == reason


def test_a_rule_applied_by_an_error_says_so_without_quoting_the_value():
    reason = judge(configure(rule("ask", LARGE)), {"amount": "secret"}).reason
    assert "assumed" in reason
    assert "secret" not in reason


def test_a_replaced_configuration_is_neither_kept_nor_mistaken_for_the_new_one():
    for decision in ["allow", "deny"] * 3:
        config = configure(rule(decision))
        assert judge(config, {}).decision == decision
        watched = weakref.ref(config)
        del config
        gc.collect()
        assert watched() is None
