"""`sayso check --models`."""

import json
import re

import pytest
from typer import Typer
from typer.testing import CliRunner

from sayso.config.problems import ConfigError
from sayso_orchestrator.cli import configure
from tests.fakes.providers import call, fail, say
from tests.integration.planners.driver import BUDGET

READ = call("read_order", {"order_id": "742"})
NAMES = ["one", "two", "three"]


def obey(request, **options):
    if "read_order" not in request.tool_names:
        return say("OK")
    return say(request.tool_results[0], **options) if request.tool_results else READ


@pytest.fixture
def path(tmp_path, provider):
    functions = "".join(f'def {name}(n: int) -> int:\n    """Counts."""\n' for name in NAMES)
    (tmp_path / "erp.py").write_text(functions)
    tenant = {
        "sources": {"erp": {"python": "erp.py"}},
        "tools": {name: {"source": "erp", "effect": "read"} for name in NAMES},
        "agents": {"helper": {"model": "main", "tools": NAMES, "budget": BUDGET}},
    }
    config = {
        "version": 1,
        "models": {"main": provider.model_config()},
        "tenants": {"a": tenant, "b": tenant},
    }
    (tmp_path / "sayso.yaml").write_text(json.dumps(config, indent=1))
    return tmp_path / "sayso.yaml"


def test_a_model_is_tried_only_when_asked(provider, path, monkeypatch):
    monkeypatch.setattr(configure, "configure_logging", lambda _: None)
    provider.respond = lambda request: obey(request, reports_usage=False)
    app = Typer()
    app.command()(configure.run_check)

    assert CliRunner().invoke(app, [], env={"SAYSO_CONFIG": str(path)}).exit_code == 0
    assert provider.requests == []

    result = CliRunner().invoke(app, ["--models"], env={"SAYSO_CONFIG": str(path)})

    assert result.exit_code == 0
    assert "main called a tool" in result.stdout
    assert "do not count their tokens" in result.stderr
    assert [request.tool_names for request in provider.requests] == [["read_order"], ["read_order"], NAMES]


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([fail(401, message="Bad key sk-stand-in-5ecret")], "Check the API key"),
        ([fail(404, "model_not_found")], "name and its base_url"),
        ([fail(503)], "HTTP 503"),
        ([say("I have no tools.")], "without calling the tool"),
        ([say('<tool_call>{"name": "read_order"}</tool_call>')], "wrote its tool call as text"),
        ([say("Hmm", ending="length")], "cut off"),
        ([call("read_order", "{")], "with the arguments asked for"),
        ([READ, fail(400)], "failed once it was sent the result"),
        ([READ, say("It is P1.")], "did not answer from the tool's result"),
    ],
)
def test_what_is_wrong_with_a_model_is_said(provider, path, replies, words):
    provider.script(*replies)

    with pytest.raises(ConfigError, match=rf"sayso.yaml:\d+: models.main: .*{re.escape(words)}") as raised:
        configure.check(path, with_sources=False, with_models=True)

    assert provider.api_key not in str(raised.value)
    assert len(provider.requests) == len(replies)


@pytest.mark.parametrize(
    ("is_refused", "words"),
    [
        (lambda names: "two" in names, "refuses the tool two"),
        (lambda names: len(names) > 2, "with all 3 tools, but not with fewer"),
    ],
)
def test_a_tool_that_the_provider_refuses_is_named(provider, path, is_refused, words):
    provider.respond = lambda request: fail(400) if is_refused(request.tool_names) else obey(request)

    with pytest.raises(ConfigError, match=f"agents.helper: .*{words}"):
        configure.check(path, with_models=True)
