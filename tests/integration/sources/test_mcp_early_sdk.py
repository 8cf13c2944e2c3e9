"""A real server of the Python SDK 1.6.0, from before `server/discover`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from mcp.client import session

from tests.integration.sources.support import SERVERS, call, is_gone, site, until

# With the libraries of its day: it does not import under the newest pydantic.
PACKAGES = [
    *("mcp==1.6.0", "anyio==4.9.0", "httpx==0.28.1", "pydantic==2.12.5", "pydantic-settings==2.8.1"),
    *("sse-starlette==2.2.1", "starlette==0.46.2", "uvicorn==0.34.2"),
]
CACHE = Path(__file__).parents[3] / ".pip_cache" / f"mcp-1.6.0-{sys.implementation.cache_tag}"


@pytest.fixture(scope="session")
def libraries():
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        if not (CACHE / "installed").exists():
            options = ["--upgrade", "--only-binary=:all:", "--no-compile", "--retries=1", "--timeout=20"]
            command = [sys.executable, "-m", "pip", "install", "--target", CACHE / "lib", *options, *PACKAGES]
            pip = subprocess.run(command, capture_output=True, text=True)
            if pip.returncode and "connection broken" in pip.stderr:
                pytest.skip("There is no network to fetch mcp 1.6.0 from")
            assert pip.returncode == 0, pip.stderr
            (CACHE / "installed").touch()
    return str(CACHE / "lib")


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
