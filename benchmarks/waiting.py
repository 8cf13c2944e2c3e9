"""What waiting requests cost, and how soon they are answered: `python -m benchmarks.waiting`."""

import argparse
import asyncio
import json
import os
import platform
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil

from sayso.db import tokens
from sayso.redaction import configure_logging
from sayso.runtime import Runtime
from sayso_orchestrator.runs.finish import cancel
from sayso_orchestrator.worker_app import work_gets_done
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries

_FEW = 10
_TIMED = 50
_SAMPLES, _SAMPLE_SECONDS = 50, 0.1
# Starlette's pool lets a thread go once it has been idle for 10 s.
_SETTLE_SECONDS = 12
_AGENT = {"script": [{"answer": "Done."}], "budget": {"max_steps": 2, "deadline": "5m", "max_cost": 1}}
_TENANT = {"people": {"robot": {"roles": ["ops"]}}, "agents": {"helper": _AGENT}}

Figures = dict[str, float]


class Site:
    """A paused tenant, whose runs all wait until it is resumed."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        with deployment.ledger.write("site") as tx:
            self._bearer = f"Bearer {tokens.create(tx, 'robot')}"
        self.post("/v1/pause")

    def post(self, path: str, **body: str) -> dict[str, str]:
        response = self.deployment.http.post(path, json=body, headers={"Authorization": self._bearer})
        return dict(response.raise_for_status().json())

    def start(self, count: int) -> list[str]:
        with ThreadPoolExecutor(_FEW) as pool:
            return list(pool.map(lambda _: self.post("/v1/runs", input="Hello")["id"], range(count)))

    async def get(self, path: str) -> bytes:
        """Make a request on a bare socket, since an HTTP library would add its own time."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.deployment.port)
        with closing(writer):
            headers = f"Host: localhost\r\nAuthorization: {self._bearer}\r\nConnection: close"
            writer.write(f"GET {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            return await reader.read()

    def wait_on(self, run_ids: list[str]) -> list[asyncio.Task[bytes]]:
        """Every other request is a stream."""
        endings = ("?wait=300", "/stream")
        paths = [f"/v1/runs/{run_id}{endings[number % 2]}" for number, run_id in enumerate(run_ids)]
        return [asyncio.create_task(self.get(path)) for path in paths]


async def _cost(site: Site, requests: list[asyncio.Task[bytes]]) -> Figures:
    """Sample the web process while these requests wait."""
    web = psutil.Process(site.deployment.process("web").pid)
    await asyncio.sleep(_SETTLE_SECONDS)
    await site.get("/readyz")  # the pool drops its idle threads only when it is used
    web.cpu_percent()
    connections = []
    for _ in range(_SAMPLES):
        peers = [each.raddr.port for each in web.net_connections("tcp") if each.raddr]
        connections.append(peers.count(site.deployment.ledger.engine.url.port or 0))
        await asyncio.sleep(_SAMPLE_SECONDS)
    if any(request.done() for request in requests) or not max(connections):
        sys.exit("A request did not wait, or the database's connections were not found.")
    return {
        "requests": len(requests),
        "database_connections": max(connections),
        "threads": web.num_threads(),
        "memory_mb": round(web.memory_info().rss / 1e6),
        "cpu_percent": web.cpu_percent(),
    }


async def _delays(site: Site, run_ids: list[str]) -> Figures:
    """Time the answer to a wait, from another process's commit. For comparison, time a plain read too."""
    delays, reads, commits = [], [], []
    with closing(Runtime.open(site.deployment.settings)) as runtime, work_gets_done(runtime):
        runtime.ledger.commit_hook = lambda _moment: commits.append(time.perf_counter())
        robot = runtime.actor("site", "robot")
        assert robot is not None
        for run_id in run_ids:
            waiting = asyncio.create_task(site.get(f"/v1/runs/{run_id}?wait=60"))
            await asyncio.sleep(0.1)
            cancel(runtime, robot, run_id)
            if b"cancelled" not in await waiting:
                sys.exit("A wait ended before its run.")
            delays.append((answered := time.perf_counter()) - commits[-1])
            await site.get(f"/v1/runs/{run_id}")
            reads.append(time.perf_counter() - answered)
    return {
        "commit_to_answer_p50_ms": round(statistics.median(delays) * 1000, 1),
        "plain_read_p50_ms": round(statistics.median(reads) * 1000, 1),
    }


async def measure(site: Site, count: int) -> tuple[Figures, Figures, Figures]:
    run_ids = site.start(count)
    requests = site.wait_on(run_ids[:_FEW])
    few = await _cost(site, requests)
    requests += site.wait_on(run_ids[_FEW:])
    many = await _cost(site, requests)
    delays = await _delays(site, site.start(_TIMED))
    site.post("/v1/resume")
    answers = await asyncio.wait_for(asyncio.gather(*requests), 300)
    return few, many, {**delays, "answered": sum(b'"accepted"' in answer for answer in answers)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1000, help="requests that wait, each on its own run")
    count = parser.parse_args().requests
    if count < _FEW:
        parser.error(f"--requests must be at least {_FEW}")
    if reason := missing_binaries():
        sys.exit(reason)
    configure_logging("warning")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    load, config = os.getloadavg()[0], {"version": 1, "tenants": {"site": _TENANT}}
    with (
        tempfile.TemporaryDirectory(prefix="sayso-waiting-") as scratch,
        Postgres() as postgres,
        Redis() as redis,
        Deployment(Path(scratch), postgres, redis, config=config) as deployment,
    ):
        few, many, figures = asyncio.run(measure(Site(deployment), count))
    met = {
        "database_connections": many["database_connections"] <= few["database_connections"],
        "answered": figures["answered"] == count,
    }
    missed = [name for name, is_met in met.items() if not is_met]
    for cost in (few, many):
        print(f"{cost['requests']} waiting requests: {cost['database_connections']} database connections.")
    machine = {"load_before": round(load, 2), "cores": os.cpu_count(), "python": platform.python_version()}
    print(json.dumps({"few": few, "many": many, **figures, "missed": missed, **machine}))
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
