"""A real server of the Python SDK 1.6.0, from before `server/discover`."""

import os
import signal
import sys

import pytest
from mcp.client import session

from tests.integration.sources.support import SERVERS, call, is_gone, site, until
from tests.support import pip

# With the libraries of its day: it does not import under the newest pydantic.
PACKAGES = [
    *("mcp==1.6.0", "anyio==4.9.0", "httpx==0.28.1", "pydantic==2.12.5", "pydantic-settings==2.8.1"),
    *("sse-starlette==2.2.1", "starlette==0.46.2", "uvicorn==0.34.2"),
]


@pytest.fixture(scope="session")
def libraries():
    return pip.install("mcp", PACKAGES)


def test_it_is_started_again_with_the_older_handshake_and_not_probed_twice(
    libraries, pool, tmp_path, monkeypatch
):
    # It falls silent at the probe, and exits only when it has read another line.
    monkeypatch.setattr(session, "DISCOVER_TIMEOUT_SECONDS", 0.1)
    mcp = {"command": [sys.executable, "-S", str(SERVERS / "early.py")], "env": {"PYTHONPATH": libraries}}
    erp = pool.get(site(tmp_path, {"mcp": mcp}), "a", "erp")
    first = int(call(erp, "pid").result)
    assert (tmp_path / "starts").read_text() == "xx"
    os.kill(first, signal.SIGKILL)
    until(lambda: is_gone(first) and erp._source._launch.has_ended)
    assert int(call(erp, "pid").result) != first
    assert (tmp_path / "starts").read_text() == "xxx"
