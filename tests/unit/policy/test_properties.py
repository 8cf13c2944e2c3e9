from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.models import HookResult
from sayso.policy.rules import tallies_for, tighten
from tests.unit.policy.support import GROUPS, applies, configure, judge, rule

QUICK = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
STRICTNESS = ["allow", "ask", "deny"]

numbers = st.integers(0, 3)
texts = st.sampled_from(["x", "X ", "y"])
not_numbers = st.sampled_from([None, "1", True, False, float("nan"), [1], {}])
values = numbers | texts | not_numbers
arguments = st.fixed_dictionaries({}, optional={"a": values, "b": st.lists(values, max_size=3)})
orderings = st.sampled_from(["gt", "gte", "lt", "lte", "eq", "ne"])


def comparisons(subjects, operators, operands):
    return st.builds(lambda subject, name, value: {**subject, name: value}, subjects, operators, operands)


def trees(leaves):
    def grow(inner):
        groups = st.dictionaries(
            st.sampled_from(["all", "any"]), st.lists(inner, min_size=1, max_size=3), min_size=1, max_size=1
        )
        return groups | st.fixed_dictionaries({"not": inner})

    return st.recursive(leaves, grow, max_leaves=5)


paths = st.sampled_from([{"arg": "a"}, {"arg": "b.*"}])
totals = st.sampled_from(
    [{"total": {**measure, "by": "person", "window": "1h"}} for measure in ({"sum": "a"}, {"count": "calls"})]
)
SUM_OF_A = {"total": {"sum": "a", "by": "tenant", "window": "1h"}}
conditions = trees(
    comparisons(paths | totals | st.sampled_from([{"sum": "b"}, {"count": "b"}]), orderings, numbers)
    | comparisons(paths, st.sampled_from(["in", "not_in", "matches"]), texts)
    | comparisons(paths, st.just("exists"), st.booleans())
    | st.sampled_from([{"role": "boss"}, {"agent": "trader"}])
)
on_a = trees(comparisons(st.just({"arg": "a"}), orderings, numbers) | st.just({"agent": "trader"}))
tightening = st.builds(rule, st.sampled_from(["deny", "ask"]), st.none() | conditions) | st.builds(
    rule, st.just("ask"), st.none() | conditions, approvers=st.sampled_from(["board", "nobody"])
)
rules = st.lists(tightening | st.builds(rule, st.just("allow"), st.none() | conditions), max_size=3)


@QUICK
@given(
    rules, tightening, st.integers(0, 3), arguments, st.sampled_from(["trade", "quote"]), st.none() | numbers
)
def test_adding_a_deny_or_ask_rule_never_loosens_a_verdict(existing, added, place, arguments, tool, earlier):
    def strictness(config):
        return STRICTNESS.index(judge(config, arguments, tool, earlier=earlier).decision)

    before = strictness(configure(*existing))
    assert strictness(configure(*existing[:place], added, *existing[place:])) >= before
    assert strictness(configure(*existing, operator=[added])) >= before


@QUICK
@given(trees(comparisons(st.just({"arg": "a"}), orderings, numbers)), not_numbers)
def test_no_evaluation_error_allows(when, value):
    assert judge(configure(rule("allow", when)), {"a": value}).decision == "ask"
    assert judge(configure(rule("allow"), rule("deny", when)), {"a": value}).decision == "deny"


@QUICK
@given(on_a, on_a, not_numbers, numbers)
def test_spoiling_a_value_never_earns_a_looser_verdict(allow, deny, spoiled, number):
    config = configure(rule("allow", allow), rule("deny", deny))
    with_spoiled, with_number = (judge(config, {"a": each}).decision for each in (spoiled, number))
    assert STRICTNESS.index(with_spoiled) >= STRICTNESS.index(with_number)


@QUICK
@given(conditions, arguments)
def test_what_an_allow_admits_a_deny_of_the_opposite_does_not_catch(when, arguments):
    assert not (applies("allow", when, arguments) and applies("deny", {"not": when}, arguments))


@QUICK
@given(trees(comparisons(st.just(SUM_OF_A), orderings, numbers)), not_numbers, numbers)
def test_an_unreadable_amount_or_total_never_allows(when, spoiled, number):
    for amount, earlier in ((spoiled, number), (number, None)):
        assert judge(configure(rule("allow", when)), {"a": amount}, earlier=earlier).decision == "ask"
        denying = configure(rule("allow"), rule("deny", when))
        assert judge(denying, {"a": amount}, earlier=earlier).decision == "deny"


@QUICK
@given(st.lists(st.integers(-2000, 600) | st.integers(1, 600), max_size=12))
def test_no_sequence_of_amounts_gets_more_than_the_limit_through_or_is_refused_within_it(cents):
    config = configure(rule("allow"), rule("deny", SUM_OF_A | {"gt": 10}))
    (tally,) = tallies_for(config, "desk", "trade")
    total, spent = 0, 0
    for each in cents:
        allowed = judge(config, {"a": each / 100}, earlier=total).decision == "allow"
        assert allowed == (spent + max(each, 0) <= 1000)
        if allowed:
            total, spent = total + tally.taken_by({"a": each / 100}), spent + max(each, 0)


hook_results = st.builds(
    HookResult,
    st.just("h"),
    st.sampled_from(["question", "call"]),
    st.sampled_from(["deny", "ask", "flag"]),
    texts,
)


@QUICK
@given(rules, arguments, st.lists(hook_results, max_size=3), st.sampled_from([GROUPS, {}]))
def test_hooks_only_tighten_and_a_flag_changes_nothing(existing, arguments, said, groups):
    config = configure(*existing, groups=groups)
    ruled = judge(config, arguments)
    final = tighten(ruled, said, config.tenants["desk"], "trade")
    floors = [
        ruled.decision,
        *(hook_result.decision for hook_result in said if hook_result.decision != "flag"),
    ]
    assert STRICTNESS.index(final.decision) >= max(map(STRICTNESS.index, floors))
    assert final.decision != "ask" or (final.groups and set(final.groups) <= set(groups))
    if set(floors) == {ruled.decision}:
        assert final == ruled
