"""How quickly /metrics answers over a long history and a backlog: `python -m benchmarks.metrics`."""

import argparse
import json
import math
import os
import platform
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.history import fill
from sayso_orchestrator.metrics import rollups
from tests.integration.telemetry.scraping import samples
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries
from tests.support.waiting import eventually

_TARGET_MS = 300
_REQUESTS = 40
# One call in a hundred waits, for a tool that is paused.
_BACKLOG = """INSERT INTO work
    (tenant, task, subject, queue, priority, due_at, again, losses, retries, awaits)
    SELECT tenant, 'sayso.call', id, 'tools', 0, now + 86400000, FALSE, 0, 0, 'resumed'
    FROM calls, clock ORDER BY created_at DESC LIMIT :waiting"""


def _is_rolled_up(deployment: Deployment) -> bool:
    with deployment.ledger.read("site") as tx:
        return bool(rollups.mark(tx) > tx.now() - 120_000)


def _scrape(deployment: Deployment, events: int) -> float:
    began = time.monotonic()
    response = deployment.http.get("/metrics")
    took = (time.monotonic() - began) * 1000
    if not response.is_success:
        sys.exit(f"/metrics answered {response.status_code}:\n{deployment.log[-2000:]}")
    counted = sum(each.value for each in samples(response.text) if each.name == "sayso_proposals_total")
    if counted != events:
        sys.exit(f"/metrics counted {counted:.0f} of {events} calls.")
    return took


def _percentiles(name: str, deployment: Deployment, events: int) -> dict[str, float]:
    times = sorted(_scrape(deployment, events) for _ in range(_REQUESTS))
    return {
        f"{name}_p50_ms": round(statistics.median(times)),
        f"{name}_p95_ms": round(times[math.ceil(0.95 * len(times)) - 1]),
    }


def measure(events: int, tenants: int) -> dict[str, float]:
    sites = ["site", *(f"idle-{number}" for number in range(1, tenants))]
    config = {"version": 1, "tenants": {name: {} for name in sites}}
    with (
        tempfile.TemporaryDirectory(prefix="sayso-metrics-") as scratch,
        Postgres() as postgres,
        Redis() as redis,
        Deployment(Path(scratch), postgres, redis, config=config) as deployment,
    ):
        deployment.kill("steps")  # or it would move the rollups' mark past a history that is yet to come
        fill(deployment, events)
        without_rollups = _scrape(deployment, events)
        began = time.monotonic()
        deployment.start()
        eventually(lambda: _is_rolled_up(deployment), "the rollups", timeout=1200)
        rolling = time.monotonic() - began
        load = os.getloadavg()[0]
        usual = _percentiles("metrics", deployment, events)
        deployment.sql(_BACKLOG, waiting=events // 100)
        deployment.sql("ANALYZE work")
        backlogged = _percentiles("backlogged", deployment, events)
    return {
        "events": events,
        "tenants": tenants,
        **usual,
        **backlogged,
        "without_rollups_ms": round(without_rollups),
        "rolling_up_seconds": round(rolling, 1),
        "load_before": round(load, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="events, and calls, in the ledger")
    parser.add_argument("--tenants", type=int, default=1, help="all but the first are idle")
    options = parser.parse_args()
    if options.events < 1 or options.tenants < 1:
        parser.error("--events and --tenants must be at least 1")
    if reason := missing_binaries():
        sys.exit(reason)

    figures = measure(options.events, options.tenants)
    missed = [name for name, ms in figures.items() if name.endswith("_p95_ms") and ms >= _TARGET_MS]
    print(
        f"At p95, /metrics took {figures['metrics_p95_ms']} ms, and {figures['backlogged_p95_ms']} "
        f"with a backlog. The target is under {_TARGET_MS}."
    )
    machine = {"cores": os.cpu_count(), "python": platform.python_version()}
    print(json.dumps({**figures, "missed": missed, **machine}))
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
