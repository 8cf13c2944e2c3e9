import socket
import threading
import time

import pytest

from sayso.models import StopReason
from sayso_orchestrator.planners.base import Answer, TryLater
from tests.fakes.providers import call, fail, hang, refuse, say
from tests.fakes.providers_responses import event_stream
from tests.integration.planners.driver import agent_on


def test_a_busy_provider_is_asked_again_later_and_costs_nothing_meanwhile(provider, model):
    provider.script(fail(429, retry_after=7), fail(529), fail(500), say("Done."))
    agent = agent_on(model)

    assert agent.step() == TryLater(7)
    assert 1 <= agent.step(attempt=2).seconds <= 2
    assert 2 <= agent.step(attempt=3).seconds <= 4
    assert (len(provider.requests), agent.meter.charges) == (3, [0, 0, 0])
    assert agent.step(attempt=4) == Answer("Done.")


def test_retries_end_at_max_attempts_or_short_of_the_deadline(provider, model):
    provider.script(fail(503, retry_after=30))
    agent = agent_on(model | {"max_attempts": 2})

    exhausted, too_late = agent.step(attempt=2), agent.step(seconds_left=20)

    assert exhausted.reason is too_late.reason is StopReason.DEPENDENCY_UNAVAILABLE
    assert "HTTP 503" in exhausted.detail
    assert "2 attempts" in exhausted.detail
    assert "deadline" in too_late.detail


@pytest.mark.parametrize("retry_after", ["soon", "nan", "-5", "0", "Wed, 21 Oct 2015 07:28:00 GMT"])
def test_an_odd_retry_after_gives_a_short_wait(provider, retry_after):
    provider.script(fail(429, retry_after=retry_after))

    assert 0 < agent_on(provider.model_config()).step().seconds <= 1


@pytest.mark.parametrize(
    "reply",
    [
        fail(403, "misalignment_policy_violation"),
        fail(400, "content_filter"),
        refuse(),
        call("read_order", {"order_id": "1"}, ending="refusal"),
    ],
    ids=["policy", "filter", "refusal", "refusal with a call"],
)
def test_a_block_or_refusal_ends_the_run(provider, model, reply):
    provider.script(reply)

    assert agent_on(model).step().reason is StopReason.PROVIDER_BLOCKED
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (fail(404, "model_not_found"), "model's name"),
        (fail(429, "insufficient_quota"), "quota"),
        (fail(400, message="Bad field: the user's private words"), "HTTP 400"),
    ],
)
def test_a_rejection_is_explained_and_not_retried(provider, model, reply, advice):
    provider.script(reply)
    agent = agent_on(model)

    stop = agent.step()

    assert stop.reason is StopReason.DEPENDENCY_UNAVAILABLE
    assert advice in stop.detail
    assert "private" not in stop.detail
    assert agent.meter.charges == [0]


def test_a_wrong_key_is_neither_shown_nor_logged(provider, model, capsys):
    stop = agent_on(model | {"api_key": "sk-mistyped"}).step()

    assert provider.violations.pop() == "wrong API key"
    assert "API key" in stop.detail
    assert "mistyped" not in stop.detail + "".join(capsys.readouterr())


@pytest.mark.parametrize("drip", [False, True])
def test_a_provider_that_hangs_cannot_outlast_the_deadline(provider, model, drip):
    provider.script(say("Warm."), hang(drip=drip))
    agent = agent_on(model)
    agent.step()

    started = time.monotonic()
    stop = agent.step(seconds_left=0.3)

    assert stop.reason is StopReason.DEADLINE_EXCEEDED
    assert time.monotonic() - started < 3
    assert agent.meter.charges[-1] == agent.meter.reservations[-1] > 0


def test_nothing_is_sent_after_the_deadline(provider):
    agent = agent_on(provider.model_config())

    assert agent.step(seconds_left=0).reason is StopReason.DEADLINE_EXCEEDED
    assert provider.requests == agent.meter.charges == []


def test_a_request_of_unknown_fate_is_retried_and_stays_charged(provider, model):
    at_once = threading.Event()
    at_once.set()
    provider.script(hang(at_once), hang(at_once, drip=True), fail(504), hang())
    agent, impatient = agent_on(model), agent_on(model | {"timeout": "100ms"})

    proposals = [agent.step(), agent.step(), agent.step(), impatient.step()]

    assert all(isinstance(proposal, TryLater) for proposal in proposals)
    assert agent.meter.charges == agent.meter.reservations
    assert impatient.meter.charges == impatient.meter.reservations


def test_a_refused_connection_is_retried_and_costs_nothing(model):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        agent = agent_on(model | {"base_url": f"http://127.0.0.1:{not_listening.getsockname()[1]}"})

        assert isinstance(agent.step(), TryLater)
    assert agent.meter.charges == [0]


def test_a_request_that_the_library_refuses_to_send_costs_nothing(provider):
    agent = agent_on(provider.model_config("openai-chat:gpt-5.6"))

    assert "through this API" in agent.step().detail
    assert (provider.requests, agent.meter.charges) == ([], [0])


def test_a_stream_that_ends_early_yields_no_call(provider, monkeypatch):
    def without_its_end(request, message):
        return event_stream(request, message).partition("event: message_delta")[0]

    monkeypatch.setattr("tests.fakes.providers.event_stream", without_its_end)
    provider.script(call("read_order", {"order_id": "1"}))
    agent = agent_on(provider.model_config("anthropic:stand-in") | {"max_output_tokens": 32_000})

    assert isinstance(agent.step(), TryLater)
    assert agent.meter.charges == agent.meter.reservations
