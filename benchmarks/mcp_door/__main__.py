"""What an allowed read through `/mcp` adds, beside ContextForge: `python -m benchmarks.mcp_door`.

One client calls one MCP server, directly and through each gateway. They take turns call by call,
so that a busy machine slows all alike.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

import psutil
from mcp import Client
from mcp.client.oauth import BearerAuth
from mcp.types import TextContent

from benchmarks.mcp_door import gateways
from benchmarks.mcp_door.gateways import Door
from tests.support.servers import missing_binaries

_TARGET_MS = 10
_TARGET_SHARE = 0.5
_WARM_UP_CALLS = 30
_IDLE_SECONDS = 15
_OURS = ("sayso", "sayso_distributed")
_PEERS = ("contextforge", "contextforge_sessions")


async def timed_read(client: Client, door: Door, order_id: int) -> float:
    started = time.perf_counter()
    result = await client.call_tool(door.tool, {"order_id": order_id})
    elapsed = time.perf_counter() - started
    texts = [block.text for block in result.content if isinstance(block, TextContent)]
    if result.is_error or f'"order-{order_id}"' not in "".join(texts):
        raise RuntimeError(f"{door.url} did not return order {order_id}: {texts}")
    return elapsed * 1000


async def take_turns(doors: Mapping[str, Door], calls: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in doors}
    shuffled = random.Random(0).sample  # or one would always follow another's background work
    async with AsyncExitStack() as connected:
        clients = {}
        for name, door in doors.items():
            auth = BearerAuth(door.token) if door.token else None
            clients[name] = await connected.enter_async_context(Client(door.url, auth=auth))
        for order_id in range(calls):
            for name in shuffled(list(doors), len(doors)):
                times[name].append(await timed_read(clients[name], doors[name], order_id))
    return times


def cpu_ms(processes: Collection[psutil.Process]) -> float:
    """Return the CPU time of these processes and all that they have started."""
    family = [each for process in processes for each in (process, *process.children(recursive=True))]
    return 1000 * sum(sum(process.cpu_times()[:4]) for process in family)


def measure(
    doors: Mapping[str, Door], processes: Mapping[str, Collection[psutil.Process]], calls: int
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """Return each call's time, and each gateway's CPU time for one call, less what it uses when idle."""

    def used() -> tuple[float, dict[str, float]]:
        return time.monotonic(), {name: cpu_ms(own) for name, own in processes.items()}

    asyncio.run(take_turns(doors, _WARM_UP_CALLS))
    began_at, before = used()
    times = asyncio.run(take_turns(doors, calls))
    ended_at, after = used()
    time.sleep(_IDLE_SECONDS)
    rested_at, rested = used()
    idle_periods = (ended_at - began_at) / (rested_at - ended_at)
    busy = {name: after[name] - before[name] - (rested[name] - after[name]) * idle_periods for name in after}
    return times, {name: round(total / calls, 1) for name, total in busy.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=300, help="through each gateway")
    parser.add_argument("--systems", nargs="+", choices=_OURS + _PEERS, default=_OURS + _PEERS)
    options = parser.parse_args()
    if options.calls < 2:
        parser.error("--calls must be at least 2")
    if reason := missing_binaries():
        sys.exit(reason)

    load, total = os.getloadavg()[0], _WARM_UP_CALLS + options.calls
    with tempfile.TemporaryDirectory(prefix="sayso-mcp-") as scratch, ExitStack() as running:
        direct = running.enter_context(gateways.upstream(Path(scratch, "upstream")))
        doors, processes = {"direct": direct}, {}
        for name in dict.fromkeys(options.systems):
            folder, others = Path(scratch, name), set(psutil.Process().children())
            doors[name] = running.enter_context(
                gateways.sayso(folder, direct, total, distributed=name == "sayso_distributed")
                if name in _OURS
                else gateways.context_forge(folder, direct, sessions=name == "contextforge_sessions")
            )
            processes[name] = set(psutil.Process().children()) - others
        times, cpu = measure(doors, processes, options.calls)

    medians = {name: round(statistics.median(taken), 1) for name, taken in times.items()}
    added = {name: round(medians[name] - medians["direct"], 1) for name in medians if name != "direct"}
    for name, taken in times.items():
        p95 = statistics.quantiles(taken, n=20)[-1]
        print(f"{name}: p50 {medians[name]} ms, p95 {p95:.1f} ms, adds {added.get(name, 0)} ms")
    ours = [name for name in _OURS if name in added]
    missed = [f"{name}_ms" for name in ours if added[name] >= _TARGET_MS]
    if peers := [added[name] for name in _PEERS if name in added]:
        missed += [f"{name}_share" for name in ours if added[name] > _TARGET_SHARE * min(peers)]
    print(
        f"The targets: under {_TARGET_MS} ms, and at most half of the faster ContextForge. Missed: {missed}"
    )
    figures = {"calls": options.calls, "p50_ms": medians, "added_ms": added, "cpu_ms": cpu, "missed": missed}
    loads = {"load_before": round(load, 2), "load_after": round(os.getloadavg()[0], 2)}
    print(json.dumps({**figures, **loads, "cores": os.cpu_count()}))
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
