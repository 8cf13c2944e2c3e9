"""The last line is JSON: each system's runs a second."""

import argparse
import json
from collections.abc import Callable
from functools import partial

from benchmarks.throughput import measures
from tests.support.servers import Postgres

_FURTHER = ("idle", "in-flight", "long-runs", "old-runs", "quiet-tenant")


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Sayso against DBOS and LangGraph. Run `make bench-env` first."
    )
    parser.add_argument("--runs", type=int, default=500, help="in each burst")
    parser.add_argument("--bursts", type=int, default=5)
    parser.add_argument(
        "--systems", nargs="+", choices=measures.SYSTEMS, default=measures.SYSTEMS, help="time only these"
    )
    parser.add_argument("--all", action="store_true", help=f"also measure: {', '.join(_FURTHER)}")
    parser.add_argument(
        "--only", nargs="+", choices=[*_FURTHER, "tune"], help="`tune` tries the peers' settings"
    )
    options = parser.parse_args()
    with Postgres(fsync=True) as postgres:
        further: dict[str, Callable[[Postgres], None]] = {
            "idle": measures.idle,
            "in-flight": measures.in_flight,
            "long-runs": measures.long_runs,
            "old-runs": partial(measures.old_runs, runs=options.runs, bursts=options.bursts),
            "quiet-tenant": measures.quiet_tenant,
            "tune": partial(measures.tune, runs=options.runs),
        }
        for name in options.only or (_FURTHER if options.all else ()):
            further[name](postgres)
        if not options.only:
            rates = measures.rates(postgres, options.runs, options.bursts, options.systems)
            print(json.dumps({name: round(rate, 1) for name, rate in rates.items()}))


if __name__ == "__main__":  # the peers' processes import this module too
    main()
