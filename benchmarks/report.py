"""How quickly the escalation report answers over many calls: `python -m benchmarks.report`."""

import argparse
import json
import os
import platform
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.history import fill
from sayso.db import tokens
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries

_TARGET_MS = 1000
_REQUESTS = 7
_CONFIG = {"version": 1, "tenants": {"site": {"people": {"operator": {"roles": ["ops"]}}, "fatigue": {}}}}


def measure(calls: int) -> dict[str, float]:
    with (
        tempfile.TemporaryDirectory(prefix="sayso-report-") as scratch,
        Postgres() as postgres,
        Redis() as redis,
        Deployment(Path(scratch), postgres, redis, config=_CONFIG) as deployment,
    ):
        fill(deployment, calls)
        with deployment.ledger.write("site") as tx:
            headers = {"Authorization": f"Bearer {tokens.create(tx, 'operator')}"}
        load, times = os.getloadavg()[0], []
        for _ in range(_REQUESTS):
            began = time.monotonic()
            response = deployment.http.get("/v1/reports/escalations", headers=headers)
            times.append((time.monotonic() - began) * 1000)
            if (funnel := response.raise_for_status().json()["funnel"])["proposed"] != calls:
                sys.exit(f"The report counted {funnel['proposed']} of {calls} calls.")
    return {
        "calls": calls,
        "escalated": funnel["escalated"],
        "report_p50_ms": round(statistics.median(times)),
        "report_max_ms": round(max(times)),
        "load_before": round(load, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="calls in the ledger")
    options = parser.parse_args()
    if options.calls < 1:
        parser.error("--calls must be at least 1")
    if reason := missing_binaries():
        sys.exit(reason)

    figures = measure(options.calls)
    missed = ["report_p50_ms"] if figures["report_p50_ms"] >= _TARGET_MS else []
    print(f"The median report took {figures['report_p50_ms']} ms. The target is under {_TARGET_MS}.")
    print(
        json.dumps(
            {**figures, "missed": missed, "cores": os.cpu_count(), "python": platform.python_version()}
        )
    )
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
