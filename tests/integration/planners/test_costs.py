from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from sayso.config.planners import Price, known_price
from sayso.models import StopReason
from sayso_orchestrator.planners.base import Answer
from sayso_orchestrator.planners.llm.cost import Rates, cost, output_cap, worst_case
from tests.fakes.providers import call, cut_off, say
from tests.integration.planners.driver import agent_on

RATES = st.decimals(min_value=0, max_value=500, places=4)


@given(
    st.builds(Rates, RATES, RATES, RATES, RATES),
    st.tuples(*[st.integers(0, 10**6)] * 3),
    st.integers(1, 10**5),
    st.integers(-10, 10**8),
)
def test_a_permitted_request_never_passes_the_budget_whatever_is_cached(rates, counts, wanted, left):
    tokens, read, written = counts
    if (cap := output_cap(rates, tokens, wanted, left)) is not None:
        assert 0 < cap <= wanted
        charge = cost(rates, tokens, cap, cache_read=read, cache_write=written)
        assert 0 <= charge <= worst_case(rates, tokens, cap) <= left
        assert rates.output * cap <= Decimal(left) / 2


def test_the_worst_case_is_reserved_and_the_real_cost_rounded_up(provider, model):
    provider.script(say("Done.", input_tokens=101, output_tokens=10))
    agent = agent_on(model | {"price": {"input": "0.15", "output": "0.6"}})
    agent.step()

    [request] = provider.requests
    assert request.max_tokens == model.get("max_output_tokens", 8192)
    assert agent.meter.reservations[0] >= 0.15 * len(request.text.encode()) + 0.6 * request.max_tokens
    assert agent.meter.charges == [22]


def test_later_bounds_start_from_the_usage_that_was_reported(provider, model):
    provider.script(call("read_order", input_tokens=5000, output_tokens=30), say("Done."))
    agent = agent_on(model | {"price": {"input": 1, "cache_write": 1, "output": 0}})
    agent.step(question="x" * 20_000)
    agent.observe("y" * 1000)
    agent.step(question="x" * 20_000)

    first, second = agent.meter.reservations
    assert first > 20_000
    assert 6030 < second < 6500


def test_output_is_capped_at_half_of_what_is_left(provider, model):
    provider.script(cut_off("read_order", '{"order'))
    agent = agent_on(model)
    agent.meter.budget = 30_000

    assert agent.step().reason is StopReason.COST_EXCEEDED
    assert provider.requests[0].max_tokens == 1000
    assert 0 < agent.meter.left < 15_000


def test_a_request_that_cannot_be_afforded_is_not_sent(provider, model):
    agent = agent_on(model)
    agent.meter.budget = 2000

    assert agent.step().reason is StopReason.COST_EXCEEDED
    assert provider.requests == agent.meter.charges == []


def test_a_reply_without_usage_keeps_its_reservation(provider, model):
    provider.script(say("Done.", reports_usage=False))
    agent = agent_on(model)

    assert agent.step() == Answer("Done.")
    assert agent.meter.charges == agent.meter.reservations != [0]


def test_a_free_model_needs_no_budget(provider, model):
    provider.script(say("Done."))
    agent = agent_on(model | {"price": {"input": 0, "output": 0}})
    agent.meter.budget = 0

    assert agent.step() == Answer("Done.")


def test_known_prices_are_those_of_the_dearest_tier():
    assert known_price("openai-chat:gpt-4o") == Price(input="2.5", output=10, cache_read="1.25")
    assert known_price("anthropic:claude-sonnet-4-5") == Price(
        input=6, output="22.5", cache_read="0.6", cache_write="7.5"
    )
    assert known_price("openai:home-made") is known_price("ollama:gpt-4o") is known_price("gpt-4o") is None


def test_a_known_model_needs_no_configured_price(provider):
    provider.script(say("Done.", input_tokens=100, output_tokens=10))
    agent = agent_on(provider.model_config("openai-chat:gpt-4o") | {"price": None})
    agent.step()

    assert agent.meter.charges == [350]
