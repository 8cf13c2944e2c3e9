"""How time and memory grow with the size of a tool's result: `python -m benchmarks.long_results`.

One worker serves both queues, on PostgreSQL and Redis. An agent lists orders, has `read_result` count and
add up the open ones, and answers. The limit is raised to 20 MiB. The last line is JSON.
"""

import json
import sys
import tempfile
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

import psutil

from sayso.models import Actor
from sayso.runtime import Runtime
from sayso_orchestrator.runs.start import Question, start_run
from sayso_orchestrator.worker_app import work_gets_done
from tests.fakes.providers import Provider, call, say
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries

_LIMIT_BYTES = 20 * 1024 * 1024
_ORDERS_PER_MB = 10_000
_SIZES_MB = (2, 4, 20, 22)
_MOST_GROWTH = 15
"""From 2 MB to 20 MB."""
_POLL_SECONDS = 0.02
_CODE = """
def list_orders(count: int) -> dict:
    orders = [
        {"id": f"W-{n:07}", "status": "open" if n % 4 else "done", "cost": 0.1, "title": f"Pump {n:037}"}
        for n in range(count)
    ]
    return {"orders": orders, "nextCursor": "c2"}
"""


def main() -> None:
    if reason := missing_binaries():
        sys.exit(reason)
    with (
        tempfile.TemporaryDirectory(prefix="sayso-long-results-") as folder,
        Postgres() as postgres,
        Redis() as redis,
        Provider() as provider,
    ):
        Path(folder, "erp.py").write_text(_CODE)
        deployment: Any = Deployment(Path(folder), postgres, redis, config=_config(provider.model_config()))
        deployment.commands = {"worker": ["worker"]}
        with deployment, closing(Runtime.open(deployment.settings)) as runtime, work_gets_done(runtime):
            figures = {}
            for size in _SIZES_MB:
                deployment.restart("worker")  # a process keeps the memory that it has once used
                _measure(deployment, runtime, provider, 1000)  # warm-up
                figures[size] = _measure(deployment, runtime, provider, size * _ORDERS_PER_MB)
                print(f"{size} MB: {figures[size]}")
    growth = {name: round(figures[20][name] / figures[2][name], 1) for name in ("cpu_seconds", "memory_mb")}
    missed = [name for name, times in growth.items() if times > _MOST_GROWTH]
    print(json.dumps({"by_mb": figures, "growth": growth, "missed": missed}))
    sys.exit(1 if missed else 0)


def _measure(deployment: Any, runtime: Runtime, provider: Any, orders: int) -> dict[str, float]:
    """Run one question. Return the worker's CPU time, and by how much its memory grew at most."""
    worker = psutil.Process(deployment.processes["worker"].pid)
    processes = [worker, *worker.children(recursive=True)]
    is_too_large = orders * 1_000_000 // _ORDERS_PER_MB > _LIMIT_BYTES
    query = call("read_result", {"observation": 1, "where": {"status": "open"}, "sum": "cost"})
    provider.script(call("list_orders", {"count": orders}), *([] if is_too_large else [query]), say("Done."))

    def cpu() -> float:
        return sum(sum(process.cpu_times()[:4]) for process in processes)

    def memory() -> int:
        return sum(process.memory_info().rss for process in processes)

    began, cpu_before, memory_before = time.monotonic(), cpu(), memory()
    run, _ = start_run(runtime, Actor("site", "asker", frozenset()), Question("How many are open?"))
    peak = memory_before
    while not deployment.sql("SELECT stop_reason FROM runs WHERE id = :id", id=run.id)[0].stop_reason:
        peak = max(peak, memory())
        time.sleep(_POLL_SECONDS)
    open_orders = orders * 3 // 4
    counted = f'"count": {open_orders}, "sum": "{open_orders * Decimal("0.1")}"'
    told = provider.requests[-1].tool_results[-1]
    if ("limits.result_bytes" if is_too_large else counted) not in told:
        sys.exit(f"For {orders} orders, the model was told: {told[:500]}")
    return {
        "seconds": round(time.monotonic() - began, 2),
        "cpu_seconds": round(cpu() - cpu_before, 2),
        "memory_mb": round((peak - memory_before) / 1e6),
    }


def _config(model: dict[str, Any]) -> dict[str, Any]:
    budget = {"max_steps": 5, "deadline": "5m", "max_cost": 10}
    tenant = {
        "people": {"asker": {"roles": ["staff"]}},
        "sources": {"erp": {"python": "erp.py"}},
        "tools": {"list_orders": {"source": "erp", "effect": "read"}},
        "agents": {"reader": {"model": "main", "tools": ["list_orders"], "budget": budget}},
    }
    limits = {"result_bytes": _LIMIT_BYTES}
    return {"version": 1, "limits": limits, "models": {"main": model}, "tenants": {"site": tenant}}


if __name__ == "__main__":
    main()
