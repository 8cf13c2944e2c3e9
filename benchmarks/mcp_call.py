"""What Sayso adds to a warm stdio MCP call: `python -m benchmarks.mcp_call`.

Each side has its own process of one server. They take turns, so that a busy machine slows both alike.
"""

import argparse
import asyncio
import json
import secrets
import statistics
import sys
import time
from contextlib import closing

from mcp import Client, StdioServerParameters

from sayso.config.model import Config
from sayso_workers.sources.base import Invocation, Succeeded
from sayso_workers.sources.pool import SourcePool

_TARGET_MS = 5
_WARM_UP_CALLS = 50
_SECRETS = 20
_SERVER = ["-m", "mcp_server_time"]
_TOOL, _ARGUMENTS = "get_current_time", {"timezone": "Asia/Tokyo"}


def through_pool(pool: SourcePool, config: Config) -> float:
    """All that a tool worker asks of the pool for one call: the contract, then the call."""
    started = time.perf_counter()
    source = pool.get(config, "site", "clock")
    source.describe([_TOOL])
    outcome = source.call(
        Invocation(
            name=_TOOL,
            arguments=_ARGUMENTS,
            person="p",
            run_id="r",
            is_write=False,
            idempotency_key="k",
            timeout=30,
        )
    )
    elapsed = time.perf_counter() - started
    assert isinstance(outcome, Succeeded)
    assert outcome.result["timezone"] == _ARGUMENTS["timezone"]
    return elapsed * 1000


async def through_sdk(client: Client) -> float:
    started = time.perf_counter()
    result = await client.call_tool(_TOOL, _ARGUMENTS)
    elapsed = time.perf_counter() - started
    assert not result.is_error
    return elapsed * 1000


async def measure(calls: int) -> dict[str, float]:
    env = {f"N{number}_TOKEN": secrets.token_hex(20) for number in range(_SECRETS)}
    clock = {"mcp": {"command": [sys.executable, *_SERVER], "env": env}}
    config = Config.model_validate({"version": 1, "tenants": {"site": {"sources": {"clock": clock}}}})
    with closing(SourcePool()) as pool:
        async with Client(StdioServerParameters(command=sys.executable, args=_SERVER)) as client:
            pairs = [
                (await through_sdk(client), through_pool(pool, config)) for _ in range(_WARM_UP_CALLS + calls)
            ]
    figures = {}
    for side, times in zip(("sdk", "sayso"), zip(*pairs[_WARM_UP_CALLS:], strict=True), strict=True):
        figures[f"{side}_median_ms"] = statistics.median(times)
        figures[f"{side}_p95_ms"] = statistics.quantiles(times, n=20)[-1]
    figures["added_ms"] = figures["sayso_median_ms"] - figures["sdk_median_ms"]
    return {name: round(value, 2) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1000)
    if (calls := parser.parse_args().calls) < 2:
        parser.error("--calls must be at least 2")
    figures = asyncio.run(measure(calls))
    for label, side in (("The SDK alone", "sdk"), ("Through Sayso", "sayso")):
        print(f"{label}: median {figures[f'{side}_median_ms']} ms, p95 {figures[f'{side}_p95_ms']} ms")
    met = figures["added_ms"] <= _TARGET_MS
    print(f"Added: {figures['added_ms']} ms. Target: within {_TARGET_MS} ms, {'met' if met else 'missed'}")
    print(json.dumps({"calls": calls, "secrets": _SECRETS, **figures, "target_ms": _TARGET_MS, "met": met}))


if __name__ == "__main__":
    main()
