"""The speed and memory of `sayso facts import` on PostgreSQL: `python -m benchmarks.fact_import`."""

import argparse
import csv
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg

from tests.support.deployment import SAYSO, clean_environment
from tests.support.servers import Postgres

_TARGET_FACTS_A_SECOND = 5000
_MOST_GROWTH = 1.1
_MB = 1_000_000
_CONFIG = {
    "version": 1,
    "tenants": {"plant": {"memory": {"sources": {"erp-assets": "authoritative", "survey": "reported"}}}},
}
# A child's peak memory starts at its parent's size, so a small process does the launching.
_MEASURE = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))"""


def write_register(path: Path, facts: int) -> None:
    """Five facts for each piece of equipment. One piece in a hundred has a voltage that a survey disputes."""
    start = datetime.now(UTC) - timedelta(days=200)
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["subject", "attribute", "value", "source", "record", "observed_at", "acl"])
        for unit in range(facts // 5):
            observed = f"{start + timedelta(seconds=unit):%Y-%m-%d %H:%M:%S}"
            rows = [
                ("model", f"Centrifugal pump CP-{unit % 400}", "erp-assets"),
                ("voltage", f"{(220, 380, 440)[unit % 3]} V", "erp-assets"),
                ("location", f"Praça {unit % 90}, floor {unit % 7}", "erp-assets"),
                ("serial number", f"{unit * 7919:012}", "erp-assets"),
                ("power", f"{unit % 60}.5 kW", "survey") if unit % 100 else ("voltage", "127 V", "survey"),
            ]
            acl = "" if unit % 10 else "maintenance"
            table.writerows([f"equipment:eq-{unit}", *row, f"A-{unit}", observed, acl] for row in rows)


def measure(postgres: Postgres, folder: Path, facts: int) -> dict[str, float]:
    """Into an empty database, from the command's launch to its exit."""
    write_register(file := folder / "facts.csv", facts)
    (config := folder / "sayso.yaml").write_text(json.dumps(_CONFIG))
    url = postgres.new_database()
    env = clean_environment(
        SAYSO_CONFIG=str(config), SAYSO_DATABASE_URL=url, SAYSO_SECRET_KEY="benchmark" * 4
    )
    subprocess.run([SAYSO, "migrate"], env=env, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    command = [sys.executable, "-S", "-c", _MEASURE, SAYSO, "facts", "import", str(file)]
    began = time.perf_counter()
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    with psycopg.connect(url) as connection:
        stored = connection.execute("SELECT count(*) FROM facts").fetchone()
    if done.returncode or stored != (facts,):
        sys.exit(f"The import stored {stored} of {facts} facts:\n{done.stderr}")
    cpu_seconds, peak = map(float, done.stdout.splitlines()[-1].split())
    return {
        "facts": facts,
        "seconds": round(seconds, 2),
        "facts_per_second": round(facts / seconds),
        "command_cpu_seconds": round(cpu_seconds, 2),
        "peak_mb": round(peak / _MB, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 500_000], metavar=("SMALL", "LARGE"))
    sizes = sorted(parser.parse_args().sizes)
    if any(size <= 0 or size % 5 for size in sizes):
        parser.error("each size must be a positive multiple of 5")

    load = os.getloadavg()[0]
    with Postgres(fsync=True) as postgres, tempfile.TemporaryDirectory(prefix="sayso-import-") as scratch:
        small, large = runs = [measure(postgres, Path(scratch), size) for size in sizes]
    print(f"{'Facts':>10}{'Seconds':>10}{'A second':>10}{'CPU s':>10}{'Peak MB':>10}")
    for run in runs:
        print("".join(f"{figure:>10,}" for figure in run.values()))
    rate, growth = min(run["facts_per_second"] for run in runs), large["peak_mb"] / small["peak_mb"]
    met = {"facts_per_second": rate >= _TARGET_FACTS_A_SECOND, "memory_growth": growth <= _MOST_GROWTH}
    missed = [name for name in met if not met[name]]
    figures = {"facts_per_second": rate, "memory_growth": round(growth, 3), "missed": missed, "runs": runs}
    machine = {"cores": os.cpu_count(), "python": platform.python_version(), "load_before": round(load, 2)}
    print(json.dumps(figures | machine))
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
