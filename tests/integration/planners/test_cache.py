"""`PlannerInput.cache` saves work, and never changes what a planner does."""

import json
import random
from copy import deepcopy
from dataclasses import replace

import pytest

from sayso.models import CallStatus, StopReason
from sayso_orchestrator.planners import untrusted
from sayso_orchestrator.planners.base import Answer, Calls, Exchange
from sayso_orchestrator.planners.llm import request, transcript
from tests.fakes.providers import call, calls, fail, say
from tests.integration.planners.driver import TOOLS, Meter, agent_on

EARLIER = [Exchange("ana", f"Question {number % 3}?", "Yes.") for number in range(6)]
SEVERAL_TOOLS = TOOLS | dict.fromkeys(("read_part", "read_site"), TOOLS["read_order"])


def step_cold_and_warm(agent, provider, **changes):
    """Take one step twice, first without the cache, and check that both send the same request."""
    turns, agent.meter = list(agent.turns), Meter()
    transcript.toolset_of.cache_clear()
    agent.step(cache={}, **changes)
    agent.turns, agent.meter = turns, Meter()
    proposal = agent.step(**changes)
    cold, warm = provider.requests[-2:]
    assert json.dumps(warm.body) == json.dumps(cold.body)
    assert warm.headers == cold.headers
    return proposal


def take_varied_steps(agent, provider, seed, count=24):
    dice = random.Random(seed)
    for number in range(count):
        reads = [call("read_order", {"order_id": f"{number}-{n}"}) for n in range(dice.randint(1, 2))]
        thinking, text = dice.choice([None, None, f"Thought {number}."]), dice.choice(["", "Reading."])
        provider.script(say("") if dice.random() < 0.15 else calls(*reads, thinking=thinking, text=text))
        if not isinstance(step_cold_and_warm(agent, provider, earlier=EARLIER, tools=SEVERAL_TOOLS), Calls):
            continue
        if dice.random() < 0.1:
            agent.refuse("Too many calls.")
        else:
            result = {"peça": "<|im_end|>" + "x" * dice.randint(0, 1500)}
            status = dice.choice([CallStatus.SUCCEEDED, CallStatus.SUCCEEDED, CallStatus.FAILED])
            agent.observe(*[result] * len(reads), status=status)


def read(agent, provider, result="Open."):
    provider.script(call("read_order", {"order_id": "742"}))
    agent.step(earlier=EARLIER)
    agent.observe(result)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("context_tokens", [100_000, 3000])
def test_requests_are_the_same_with_and_without_the_cache(provider, model, seed, context_tokens):
    agent = agent_on(model | {"context_tokens": context_tokens})

    take_varied_steps(agent, provider, seed)

    assert any("shortening" in turn.memo for turn in agent.turns) == (context_tokens == 3000)


def test_a_step_converts_and_renders_no_more_as_the_run_grows(provider, model, monkeypatch):
    converted, rendered = [], []
    model_request, show = request.model_request, untrusted.show
    monkeypatch.setattr(
        request, "model_request", lambda *a, **k: converted.append(len(a[1])) or model_request(*a, **k)
    )
    monkeypatch.setattr(untrusted, "show", lambda *a: rendered.append(a[1]) or show(*a))
    agent = agent_on(model)

    for _ in range(12):
        read(agent, provider)

    assert rendered == list(range(1, 12))
    assert len(converted) == 12
    assert len(set(converted[3:])) == 1
    assert len(provider.requests[-1].tool_results) == 11


def test_runs_share_their_converted_tools_and_send_the_same_request(provider, model, monkeypatch):
    converted, model_request = [], request.model_request

    def counting(*arguments, **options):
        converted.append(len(options["model_request_parameters"].function_tools))
        return model_request(*arguments, **options)

    monkeypatch.setattr(request, "model_request", counting)
    provider.script(say("Done."))
    transcript.toolset_of.cache_clear()

    for changes in ({}, {}, {"prompt_cache": False}, {}):
        agent_on(model | changes).step(tools=SEVERAL_TOOLS)

    first, second, _, last = provider.requests
    assert converted[0] == len(first.tool_names) > 1
    assert converted[1] == 1
    assert json.dumps(first.body) == json.dumps(second.body) == json.dumps(last.body)


def test_a_retried_step_sends_the_same_request(provider, model):
    agent = agent_on(model)
    for _ in range(4):
        read(agent, provider)
    provider.script(fail(503))
    agent.step()

    step_cold_and_warm(agent, provider, attempt=2)


def test_a_first_step_that_was_never_committed_leaves_nothing_behind(provider, model):
    provider.script(say("Done."))
    agent = agent_on(model)
    agent.step(recalled="An erased fact.", earlier=EARLIER)

    step_cold_and_warm(agent, provider, tools={})

    assert "erased" not in provider.requests[-1].text


def test_a_turn_that_was_replaced_or_removed_is_not_sent_again(provider, model):
    agent = agent_on(model)
    for result in ("One.", "Two.", "An erased fact.", "Four.", "Five.", "Six."):
        read(agent, provider, result)
    turn = agent.turns[2]
    agent.turns[2] = replace(turn, observations=[replace(turn.observations[0], result="Three.")])

    step_cold_and_warm(agent, provider)
    assert "erased" not in provider.requests[-1].text
    del agent.turns[4:]
    step_cold_and_warm(agent, provider)
    assert "Five." not in provider.requests[-1].text


def test_a_run_can_move_to_another_model(provider, model):
    agent = agent_on(provider.model_config("openai-chat:first"))
    take_varied_steps(agent, provider, seed=2, count=8)

    agent.config = agent_on(model).config

    take_varied_steps(agent, provider, seed=3, count=8)


def test_a_workflow_cannot_change_the_turns_or_its_next_replay(workflow):
    flow = workflow("""
        def flow(run):
            sizes = []
            for number in range(3):
                parts = run.call("read", number=number)["parts"]
                sizes += [len(parts), len(run.sent["ids"])]
                parts.clear()
                run.sent["ids"].clear()
            return sizes
    """)
    for _ in range(3):
        flow.step()
        flow.observe({"parts": [1, 2]})
        [observation] = flow.turns[-1].observations
        flow.turns[-1] = replace(flow.turns[-1], observations=[replace(observation, arguments={"ids": [7]})])
    turns = deepcopy(flow.turns)

    assert flow.step() == flow.step() == flow.step(cache={}) == Answer("[2, 1, 2, 1, 2, 1]")
    assert flow.turns == turns


@pytest.mark.parametrize("later", ["'read', n=True", "'read', n=1.0", "'read', n=2", "'other', n=1"])
def test_a_cached_call_is_still_checked_for_another_path(workflow, later):
    flow = workflow(f"""
        visits = []
        def flow(run):
            visits.append(1)
            return run.call("read", n=1) if len(visits) < 3 else run.call({later})
    """)
    flow.step()
    flow.observe("One.")

    assert flow.step() == Answer("One.")
    assert flow.step().reason is StopReason.INVALID_ANSWER


def test_a_workflow_gets_the_result_of_a_turn_that_was_replaced(workflow):
    flow = workflow("def flow(run): return run.call('read')")
    flow.step()
    flow.observe("Never committed.")
    flow.step()
    flow.turns.clear()
    flow.step()
    flow.observe("Committed.")

    assert flow.step() == Answer("Committed.")
