import json
from itertools import pairwise

from sayso.config.builtins import BUILT_INS
from sayso.models import StopReason
from sayso_orchestrator.planners.base import Answer, Calls, Exchange
from tests.fakes.providers import call, calls, fail, say
from tests.integration.planners.driver import QUESTION, agent_on


def reading_on(provider):
    def respond(_request):
        number = len(provider.requests)
        pair = (call("read_order", {"order_id": f"{number}{side}"}) for side in "ab")
        return calls(*pair, thinking=f"Thought {number}.", text="Reading.")

    return respond


def observe(agent, size):
    number = len(agent.turns) + 1
    agent.observe(*(f"order {number}{side}: " + "x" * size + " end" for side in "ab"))


def test_a_long_run_stays_in_its_context_with_every_call_beside_its_result(provider, model):
    provider.respond = reading_on(provider)
    agent = agent_on(model | {"context_tokens": 6000})
    for _ in range(25):
        agent.step()
        observe(agent, 1500)

    requests = provider.requests
    for request in requests[1:]:
        assert len(request.text) / 4 <= 6000
        assert request.user_texts[0].startswith(QUESTION)
        assert all(" end" in shown for shown in request.tool_results[-2:])
        for _, arguments, shown in request.answered_calls:
            assert f"order {json.loads(arguments)['order_id']}:" in shown
    assert "Tools that ran in them: read_order" in requests[-1].user_texts[0]
    appended = [now for before, now in pairwise(requests) if before.text in now.text]
    assert len(appended) > len(requests) / 2
    assert all(request.thoughts for request in appended)


def test_the_oldest_exchanges_go_first(provider, model):
    provider.script(say("Done."))
    earlier = [Exchange("ana", f"Question {number}?", "x" * 1000) for number in range(20)]
    agent_on(model | {"context_tokens": 3000}).step(earlier=earlier)

    [request] = provider.requests
    assert "Question 0?" not in request.user_texts
    assert request.user_texts[-2] == "Question 19?"
    assert "left out" in request.user_texts[-1]


def test_one_turn_that_is_too_long_has_its_results_cut(provider, model):
    provider.respond = reading_on(provider)
    agent = agent_on(model | {"context_tokens": 3000})
    agent.step()
    observe(agent, 20_000)
    agent.step()

    request = provider.requests[-1]
    assert len(request.text) / 4 <= 3000
    assert ["[Cut:" in shown for shown in request.tool_results] == [True, True]


def test_a_providers_own_limit_is_learned_and_kept(provider, model):
    reading = reading_on(provider)
    too_long = fail(400, "context_length_exceeded")
    provider.respond = lambda request: too_long if len(request.text) > 20_000 else reading(request)
    agent = agent_on(model)
    refusals = 0
    for _ in range(15):
        if agent.step().calls:
            observe(agent, 2000)
        else:
            refusals += 1

    assert refusals == agent.meter.charges.count(0) == 1


def test_shortening_after_a_refusal_can_come_at_the_first_step(provider, model):
    provider.script(fail(400, "context_length_exceeded"), say("Done."))
    agent = agent_on(model)

    assert isinstance(agent.step(earlier=[Exchange("ana", f"{n}?", "x" * 1000) for n in range(8)]), Calls)
    assert agent.step() == Answer("Done.")
    assert 1 < len(provider.requests[-1].user_texts) < 6


def test_what_cannot_be_shortened_stops_the_run(provider, model):
    provider.script(fail(400, "context_length_exceeded"))

    stop = agent_on(model).step()

    assert stop.reason is StopReason.DEPENDENCY_UNAVAILABLE
    assert "too long" in stop.detail


def test_a_result_that_was_cut_to_fit_the_context_can_be_read_and_counts_as_partly_read(provider):
    provider.script(call("read_order", {"order_id": "1"}), say("Done."))
    agent, reader = agent_on(provider.model_config() | {"context_tokens": 3000}), BUILT_INS["read_result"]
    agent.step(reader=reader.contract)
    agent.observe(["x" * 100] * 200)

    assert agent.step(reader=reader.contract).coverage.partly_read == ["read_order"]
    assert [request.tool_names[1:] for request in provider.requests] == [[], ["read_result"]]
