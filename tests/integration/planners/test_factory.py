import json
import subprocess
import sys

import pytest

from sayso.errors import SetupError
from sayso.models import StopReason
from sayso_orchestrator.planners.base import Answer, Calls, ProposedCall
from sayso_orchestrator.planners.factory import planner_for, preload
from tests.fakes.providers import say
from tests.integration.planners.driver import BUDGET, Driver, agent_on, config_with

PRELOAD = """
import json, sys
from sayso_orchestrator.planners.factory import preload
from sayso.config.model import Config
preload(Config.model_validate_json(sys.argv[1]))
libraries = {"anthropic", "botocore", "genai_prices", "google.auth", "google.genai", "openai", "pydantic_ai"}
print(json.dumps(sorted(libraries & set(sys.modules))))
"""


@pytest.mark.parametrize(
    ("name", "imported"),
    [
        (None, []),
        ("openai-chat:stand-in", ["genai_prices", "openai", "pydantic_ai"]),
        ("anthropic:stand-in", ["anthropic", "genai_prices", "pydantic_ai"]),
    ],
)
def test_only_the_libraries_in_use_are_imported(provider, name, imported):
    agent = {"budget": BUDGET} | ({"model": "main"} if name else {"script": [{"answer": "Hi."}]})
    models = {"main": provider.model_config(name or "openai:unused")}
    config = {"version": 1, "models": models, "tenants": {"site": {"agents": {"helper": agent}}}}

    output = subprocess.check_output([sys.executable, "-c", PRELOAD, json.dumps(config)])

    assert json.loads(output) == imported


def test_a_script_is_followed_and_its_last_entry_repeats():
    script = [{"calls": [{"tool": "read_order", "arguments": {"ids": [1]}}]}, {"answer": "Done."}]
    config = config_with({"agents": {"fixed": {"script": script, "budget": BUDGET}}})
    agent = Driver(config, "scripted", "fixed")

    agent.step().calls[0].arguments["ids"].append(2)
    assert agent.step() == Calls([ProposedCall("read_order", {"ids": [1]})])
    agent.observe("one")
    assert agent.step() == Answer("Done.")
    agent.turns *= 5
    assert agent.step() == Answer("Done.")


@pytest.mark.parametrize(
    "run", [("site", "agent", "x"), ("site", "scripted", "helper"), ("x", "agent", "helper")]
)
def test_a_planner_that_left_the_configuration_is_a_setup_error(provider, run):
    with pytest.raises(SetupError, match="no longer configured"):
        planner_for(agent_on(provider.model_config()).config, *run)


@pytest.mark.parametrize(
    ("name", "cap"),
    [
        ("openai-chat:llama-4", "max_tokens"),
        ("ollama:qwen3", "max_tokens"),
        ("openai-chat:o3-pro", "max_completion_tokens"),
        ("openai-responses:stand-in", "max_output_tokens"),
    ],
)
@pytest.mark.filterwarnings("ignore::pydantic_ai.exceptions.DeprecatedModelWarning")
def test_each_server_gets_the_output_cap_that_it_reads(provider, name, cap):
    provider.script(say("Done."))

    assert agent_on(provider.model_config(name)).step() == Answer("Done.")
    assert provider.requests[0].body[cap] == 8192


def test_openai_is_asked_to_keep_no_copy(provider):
    provider.script(say("Done."))
    agent_on(provider.model_config("openai:stand-in")).step()

    assert provider.requests[0].body["store"] is False


def test_a_vendors_key_never_goes_to_a_configured_address(provider, model, monkeypatch):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(variable, "ambient-secret")
    agent_on(model | {"api_key": None}).step()

    assert provider.violations.pop() == "wrong API key"
    assert "ambient-secret" not in str(provider.requests[0].headers)


def test_variables_are_read_when_needed_and_named_when_missing(provider, monkeypatch):
    provider.script(say("Done."))
    monkeypatch.delenv("MODEL_KEY", raising=False)
    monkeypatch.setenv("MODEL_URL", f"{provider.url}/v1")
    agent = agent_on(provider.model_config() | {"api_key": "${MODEL_KEY}", "base_url": "${MODEL_URL}"})
    preload(agent.config)

    stop = agent.step()
    assert stop.reason is StopReason.DEPENDENCY_UNAVAILABLE
    assert "MODEL_KEY" in stop.detail
    monkeypatch.setenv("MODEL_KEY", f"{provider.api_key}\n")
    assert agent.step() == Answer("Done.")


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"base_url": "${BAD_VALUE}"}, "base_url"),
        ({"api_key": "${BAD_VALUE}"}, "API key"),
        ({"price": None}, "price"),
    ],
)
def test_a_model_that_is_set_up_wrongly_says_how(provider, monkeypatch, changes, complaint):
    monkeypatch.setenv("BAD_VALUE", "s3cret\nçx")

    stop = agent_on(provider.model_config() | changes).step()

    assert stop.reason is StopReason.DEPENDENCY_UNAVAILABLE
    assert complaint in stop.detail
    assert "s3cret" not in stop.detail
    assert provider.requests == []
