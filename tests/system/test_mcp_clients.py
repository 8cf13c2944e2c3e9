"""Real clients of `/mcp` do a read, a denied call, and a purchase that is approved after their time-out.

Each program in `clients/` makes the three calls, and prints their outcomes as a line of JSON. When it has
read a line, it makes the purchase again, and prints that outcome too.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes.providers_replies import call, say
from tests.support import npm, pip
from tests.support.launching import clean_environment
from tests.support.mcp_door import DENIED, NEWEST, PURCHASE, READ, McpCaller, mcp_site
from tests.support.waiting import eventually

CLIENTS = Path(__file__).parent / "clients"
LAST_HANDSHAKE = "2025-11-25"

pytestmark = pytest.mark.timeout(600)  # a new machine installs the clients first


@pytest.fixture
def deployment(deployments):
    return deployments("distributed")


@pytest.fixture
def frameworks():
    pins = [
        line for line in (CLIENTS / "frameworks.txt").read_text().splitlines() if not line.startswith("#")
    ]
    return {"PYTHONPATH": pip.install("frameworks", pins), "LANGSMITH_TRACING": "false"}


def go_through(company, command, **variables):
    """Run a client, approve its purchase once it has given up, and return what it first printed."""
    site = mcp_site(company)
    caller = McpCaller(site)
    caller.call(READ)  # so that no client's time-out has to cover the start of a source
    calls = json.dumps([READ, DENIED, PURCHASE])
    env = clean_environment(URL=caller.url, TOKEN=caller.token, CALLS=calls, **variables)
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as client:
        try:
            report = json.loads(client.stdout.readline())
            read, denied, purchase = report["outcomes"]
            assert sorted(report["tools"]) == ["add_note", "order_part", "read_order", "sayso_wait"]
            assert json.loads(read)["asset"] == f"pump-of-{site.name}"
            assert "no-notes" in denied
            assert re.search("(?i)timed out", purchase)

            [approval] = site.pending()
            assert site.erp.requests("order_part") == []
            assert site.decide(approval).is_success
            eventually(lambda: site.erp.requests("order_part"), "the purchase, with no client waiting")
            retried, _ = client.communicate("approved\n", timeout=60)
        finally:
            client.kill()
    assert "PO-742-P-17" in json.loads(retried)
    site.wait_until_idle()
    assert [request["tool"] for request in site.erp.requests()] == ["read_order", "read_order", "order_part"]
    assert len(site.approvals()) == 1
    return report


@pytest.mark.parametrize(("mode", "revision"), [("auto", NEWEST), ("legacy", LAST_HANDSHAKE)])
def test_the_python_sdk(company, mode, revision):
    assert go_through(company, [sys.executable, CLIENTS / "python_sdk.py", mode])["revision"] == revision


@pytest.mark.parametrize(
    ("package", "version", "revision"), [("client", "2.6.0", NEWEST), ("sdk", "1.32.3", LAST_HANDSHAKE)]
)
def test_the_typescript_sdk(company, package, version, revision):
    modules = npm.install(f"@modelcontextprotocol/{package}", version)
    command = ["node", CLIENTS / "typescript_sdk.mjs", version[0]]
    assert go_through(company, command, MODULES=str(modules))["revision"] == revision


def test_the_openai_agents_sdk(company, model, frameworks):
    read, denied, purchase = (call(each["name"], each["arguments"]) for each in (READ, DENIED, PURCHASE))
    model.script(read, denied, purchase, say("It timed out."), purchase, say("It is ordered."))
    stand_in = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": model.api_key}
    command = [sys.executable, "-S", CLIENTS / "openai_agent.py"]
    go_through(company, command, OPENAI_AGENTS_DISABLE_TRACING="1", **stand_in, **frameworks)
    assert "PO-742-P-17" in model.requests[-1].text


def test_langgraph(company, frameworks):
    go_through(company, [sys.executable, "-S", CLIENTS / "langgraph_agent.py"], **frameworks)
