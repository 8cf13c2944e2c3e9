"""A model's `fallback`, which is asked during an outage and at no other time."""

import pytest

from sayso.models import StopReason
from sayso_orchestrator.planners.base import Answer, Calls, TryLater
from tests.fakes.providers import Provider, call, fail, hang, refuse, say
from tests.integration.planners.driver import BUDGET, Driver, agent_on, config_with


@pytest.fixture(scope="module")
def running():
    with Provider("sk-second-5ecret") as second:
        yield second


@pytest.fixture
def second(running):
    running.requests.clear()
    running.script(say("Done.", input_tokens=100, output_tokens=10))
    yield running
    assert running.violations == []


@pytest.fixture
def pair(provider, second):
    def build(first_changes=None, **second_changes):
        spare = second.model_config("anthropic:claude-sonnet-5-5") | {"price": {"input": 10, "output": 50}}
        first = provider.model_config() | {"fallback": "spare"} | (first_changes or {})
        return agent_on(first, models={"spare": spare | {"fallback": "main"} | second_changes})

    return build


@pytest.mark.parametrize(
    ("outage", "was_free"),
    [
        (fail(503), True),
        (fail(429, retry_after=900), True),
        (fail(429, "insufficient_quota"), True),
        (hang(), False),
    ],
)
def test_the_second_answers_during_an_outage_at_its_own_price(provider, pair, outage, was_free):
    provider.script(outage)
    agent = pair({} if was_free else {"timeout": "50ms"})

    assert agent.step() == Answer("Done.")
    assert agent.meter.charges == [0 if was_free else agent.meter.reservations[0], 1500]


@pytest.mark.parametrize(
    "refusal",
    [refuse(), fail(400, "content_policy_violation"), fail(500, "content_filter"), fail(400), fail(403)],
)
def test_what_was_refused_is_never_sent_on(provider, second, pair, refusal):
    provider.script(refusal)

    assert pair().step().reason in (StopReason.PROVIDER_BLOCKED, StopReason.DEPENDENCY_UNAVAILABLE)
    assert second.requests == []


def test_the_seconds_refusal_ends_the_run(provider, second, pair):
    provider.script(fail(503))
    second.script(refuse())

    assert pair().step().reason is StopReason.PROVIDER_BLOCKED


def test_each_keeps_to_its_own_attempts_and_the_longer_wait(provider, second, pair):
    provider.script(fail(429, retry_after=9))
    second.script(fail(429, retry_after=2))
    agent = pair({"max_attempts": 2}, max_attempts=3)

    assert [agent.step(attempt=1), agent.step(attempt=2)] == [TryLater(9), TryLater(2)]
    assert agent.step(attempt=3).reason is StopReason.DEPENDENCY_UNAVAILABLE
    assert (len(provider.requests), len(second.requests)) == (2, 3)


def test_a_second_that_is_too_dear_or_cannot_see_is_not_asked(provider, second, pair):
    provider.script(fail(503))
    too_dear, blind = pair(price={"input": 1_000_000, "output": 1}), pair(pictures=False)

    assert isinstance(too_dear.step(), TryLater)
    assert too_dear.step(attempt=5).reason is StopReason.COST_EXCEEDED
    assert isinstance(blind.step(pictures=["AAAA"]), TryLater)
    assert second.requests == []


def test_one_models_count_of_tokens_does_not_bound_the_other(provider, second, pair):
    provider.script(call("read_order", input_tokens=100), fail(503), say("Back."))
    second.script(call("read_order", input_tokens=20_000))
    agent = pair(price={"input": 1, "cache_write": 1, "output": 0})
    for _ in range(2):
        assert isinstance(agent.step(question="x" * 20_000), Calls)
        agent.observe("Open.")

    assert agent.meter.reservations[-1] >= agent.meter.charges[-1] == 20_000
    assert agent.step(question="x" * 20_000) == Answer("Back.")
    assert len(provider.requests[-1].answered_calls) == 2


def test_a_workflow_extracts_with_the_second(provider, second, tmp_path):
    provider.script(fail(503))
    second.script(call("record", {"parts": 2}))
    (tmp_path / "flows.py").write_text("def flow(run): return run.extract(dict[str, int], run.input)")
    flow = {"python": f"{tmp_path}/flows.py:flow", "budget": BUDGET, "model": "main"}
    first = provider.model_config() | {"fallback": "spare"}
    config = config_with({"workflows": {"flow": flow}}, first, models={"spare": second.model_config()})
    driver = Driver(config, "workflow", "flow")
    driver.step()

    assert driver.step() == Answer('{"parts": 2}')
