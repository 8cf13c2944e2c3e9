"""Runs the MCP conformance suite against `/mcp`: `python -m benchmarks.mcp_door.conformance`.

It needs Node.js 22 or later. The suite cannot send a token, so a relay on loopback adds one to each request.
"""

import asyncio
import json
import tempfile
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from sayso.db import tokens
from tests.support import npm
from tests.support.deployment import Deployment
from tests.support.servers import free_port

_SUITE = ("@modelcontextprotocol/conformance", "0.2.0-alpha.12")
_REVISIONS = ("2026-07-28", "2025-11-25")
_TOOLS = ["test_simple_text", "test_error_handling"]
_SOURCE = '''
import sayso

def test_simple_text() -> str:
    """Return a text."""
    return "This is a simple text response for testing."

def test_error_handling() -> str:
    """Fail."""
    raise sayso.ToolError("This tool intentionally returns an error for testing")
'''
_TENANT = {
    "people": {"me": {}},
    "sources": {"suite": {"python": "suite_tools.py"}},
    "tools": {name: {"source": "suite", "effect": "read"} for name in _TOOLS},
    "agents": {"suite": {"external": True, "tools": _TOOLS, "budget": {"max_steps": 500, "deadline": "1h"}}},
}
_REQUEST_LINE_END = b" /mcp HTTP/1.1\r\n"


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, header: bytes = b"") -> None:
    with closing(writer), suppress(ConnectionError):
        while chunk := await reader.read(2**16):
            writer.write(chunk.replace(_REQUEST_LINE_END, _REQUEST_LINE_END + header))


async def _relay(port: int, token: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    from_sayso, to_sayso = await asyncio.open_connection("127.0.0.1", port)
    header = f"Authorization: Bearer {token}\r\n".encode()
    await asyncio.gather(_copy(reader, to_sayso, header), _copy(from_sayso, writer))


async def run_suite(deployment: Deployment, relay_port: int, revision: str) -> Path:
    """Return the folder of results."""
    with deployment.ledger.write("site") as tx:
        token = tokens.create(tx, "me", agent="suite")
    results = Path(deployment.folder, revision)
    command = [npm.install(*_SUITE) / ".bin" / "conformance", "server", "--requirements", revision]
    command += ["--url", f"http://127.0.0.1:{relay_port}/mcp", "--output-dir", results]
    async with await asyncio.start_server(partial(_relay, deployment.port, token), "127.0.0.1", relay_port):
        suite = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.DEVNULL)
        await suite.wait()
    return results


def summarize(results: Path) -> dict[str, object]:
    """Print each failed check. Return which scenarios passed, and how many checks had each outcome."""
    passed: list[str] = []
    failed: list[str] = []
    outcomes = Counter[str]()
    for path in sorted(results.glob("*/checks.json")):
        scenario = path.parent.name.removeprefix("server-").rsplit("-", 6)[0]  # the rest is a time
        checks = json.loads(path.read_text())
        outcomes.update(check["status"].lower() for check in checks)
        failures = [check for check in checks if check["status"] == "FAILURE"]
        for check in failures:
            print(f"{results.name} {scenario} {check['id']}: {check.get('errorMessage', '')[:200]!r}")
        (failed if failures else passed).append(scenario)
    if not outcomes:
        raise SystemExit("The suite did not run. It needs Node.js 22 or later.")
    return {"passed": passed, "failed": failed, "checks": outcomes}


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="sayso-conformance-") as scratch:
        Path(scratch, "suite_tools.py").write_text(_SOURCE)
        deployment = Deployment(Path(scratch), config={"version": 1, "tenants": {"site": _TENANT}})
        relay_port = free_port()
        deployment.extra_env["web"] = {"SAYSO_PUBLIC_URL": f"http://127.0.0.1:{relay_port}"}
        with deployment:
            results = {name: asyncio.run(run_suite(deployment, relay_port, name)) for name in _REVISIONS}
        print(json.dumps({revision: summarize(folder) for revision, folder in results.items()}))


if __name__ == "__main__":
    main()
