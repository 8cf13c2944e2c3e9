"""Runs the MCP conformance suite against `/mcp`: `python -m benchmarks.mcp_door.conformance`.

It needs Node.js 22 or later. The suite cannot send a token, so a relay on loopback adds one to each request.
"""

import asyncio
import json
import sys
import tempfile
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from benchmarks.mcp_door import suite_tools
from sayso.db import tokens
from tests.support import npm
from tests.support.deployment import Deployment
from tests.support.servers import free_port

_SUITE = ("@modelcontextprotocol/conformance", "0.2.0-alpha.12")
_REVISIONS = ("2026-07-28", "2025-11-25")
_TOOLS = list(suite_tools.SCHEMAS)
_TENANT = {
    "people": {"me": {}},
    "sources": {"suite": {"mcp": {"command": [sys.executable, suite_tools.__file__]}}},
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
    """Print each failure and warning. Return the scenarios by result, and count the checks by outcome."""
    scenarios: dict[str, list[str]] = {"passed": [], "failed": [], "skipped": []}
    outcomes = Counter[str]()
    for path in sorted(results.glob("*/checks.json")):
        scenario = path.parent.name.removeprefix("server-").rsplit("-", 6)[0]  # the rest is a time
        checks = json.loads(path.read_text())
        outcomes.update(found := [check["status"].lower() for check in checks])
        for check in checks:
            if check["status"] in ("FAILURE", "WARNING"):
                said = check.get("errorMessage") or check["description"]
                print(f"{results.name} {scenario} {check['status']} {check['id']}: {said[:200]!r}")
        result = "failed" if "failure" in found else "passed" if "success" in found else "skipped"
        scenarios[result].append(scenario)
    if not outcomes:
        raise SystemExit("The suite did not run. It needs Node.js 22 or later.")
    return {**scenarios, "checks": outcomes}


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="sayso-conformance-") as scratch:
        deployment = Deployment(Path(scratch), config={"version": 1, "tenants": {"site": _TENANT}})
        relay_port = free_port()
        deployment.extra_env["web"] = {"SAYSO_PUBLIC_URL": f"http://127.0.0.1:{relay_port}"}
        with deployment:
            results = {name: asyncio.run(run_suite(deployment, relay_port, name)) for name in _REVISIONS}
        print(json.dumps({revision: summarize(folder) for revision, folder in results.items()}))


if __name__ == "__main__":
    main()
