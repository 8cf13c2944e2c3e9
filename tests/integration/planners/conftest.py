import textwrap

import pytest

from tests.fakes.providers import Provider
from tests.integration.planners.driver import BUDGET, Driver, config_with

MODELS = {
    "chat": {"name": "openai-chat:stand-in"},
    "responses": {"name": "openai:gpt-6.1-sol"},
    "anthropic": {"name": "anthropic:claude-sonnet-5-5"},
    "anthropic-streamed": {"name": "anthropic:claude-sonnet-5-5", "max_output_tokens": 32_000},
}


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider
    assert provider.violations == []


@pytest.fixture(params=MODELS)
def model(request, provider):
    settings = MODELS[request.param]
    return provider.model_config(settings["name"]) | settings


@pytest.fixture
def workflow(tmp_path):
    def build(source, model=None, **arguments):
        path = tmp_path / "flows.py"
        path.write_text(textwrap.dedent(source))
        flow = {"python": f"{path}:flow", "budget": BUDGET, "model": "main" if model else None}
        driver = Driver(config_with({"workflows": {"flow": flow}}, model), "workflow", "flow")
        driver.arguments = arguments
        return driver

    return build
