"""The protocol's own TypeScript reference server, which speaks the 2025-11-25 revision."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from sayso_workers.sources.base import Failed, Succeeded
from sayso_workers.sources.mcp import connection
from tests.integration.sources.support import call, site, until
from tests.support import npm
from tests.support.servers import free_port

PACKAGE, VERSION = "@modelcontextprotocol/server-everything", "2026.8.31"
# It has no setting for its address, and would listen on every interface.
LOOPBACK_ONLY = """
const {Server} = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) { return listen.call(this, port, "127.0.0.1", ...rest) };
"""


@pytest.fixture(scope="session")
def program():
    return str(npm.install(PACKAGE, VERSION) / ".bin/mcp-server-everything")


@contextmanager
def over_http(program, folder, port, transport="streamableHttp"):
    def is_listening():
        assert node.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    (folder / "loopback.cjs").write_text(LOOPBACK_ONLY)
    command = ["node", "--require", folder / "loopback.cjs", program, transport]
    env = {"PATH": os.environ["PATH"], "PORT": str(port)}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as node:
        try:
            until(is_listening)
            yield {"mcp": {"url": f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"}}
        finally:
            node.kill()


@pytest.fixture(params=["stdio", "sandbox", "streamableHttp", "sse"])
def everything(request, program, pool, tmp_path):
    if request.param == "sandbox" and not shutil.which("bwrap"):
        pytest.skip("Not installed: bubblewrap")
    if request.param in ("streamableHttp", "sse"):
        with over_http(program, tmp_path, free_port(), request.param) as source:
            yield pool.get(site(tmp_path, source), "a", "erp")
    else:
        source = {"mcp": {"command": [program, "stdio"]}, "sandbox": request.param == "sandbox"}
        yield pool.get(site(tmp_path, source), "a", "erp")


def test_its_tools_are_found_and_called(everything):
    offers = {offer.name: offer for offer in everything.discover()}
    assert offers["get-sum"].contract.parameters["required"] == ["a", "b"]
    assert call(everything, "echo", message="Olá") == Succeeded("Echo: Olá")
    assert "humidity" in call(everything, "get-structured-content", location="Chicago").result
    assert "[image/png content, not shown]" in call(everything, "get-tiny-image").result
    assert isinstance(call(everything, "get-sum", a="one", b=2), Failed)


def test_a_restart_that_loses_the_session_costs_no_call(program, pool, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "LISTING_FRESH_SECONDS", 0)
    port = free_port()
    for _ in range(2):
        with over_http(program, tmp_path, port) as source:
            everything = pool.get(site(tmp_path, source), "a", "erp")
            assert call(everything, "echo", message="again") == Succeeded("Echo: again")
