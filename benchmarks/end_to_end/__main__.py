"""The last line is JSON: for each size of run, each system's median milliseconds of CPU time."""

import argparse
import json
import os
import statistics
from collections.abc import Sequence
from contextlib import ExitStack

from benchmarks.end_to_end.systems import SPLIT, SYSTEMS, running
from benchmarks.end_to_end.workload import SIZES, Size
from tests.fakes.providers import Provider

_RUNS = {"small": 60, "large": 16}


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Sayso against LangGraph, and Pydantic AI on DBOS. Run `make bench-env` first."
    )
    parser.add_argument("--runs", type=int, help=f"in each burst; by default {_RUNS}")
    parser.add_argument("--bursts", type=int, default=5)
    parser.add_argument("--at-once", type=int, default=4, help="questions that are open at the same time")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--systems", nargs="+", choices=[*SYSTEMS, SPLIT], default=SYSTEMS)
    options = parser.parse_args()
    medians = {}
    for name in options.sizes:
        print(f"A {name} run:")
        runs = options.runs or _RUNS[name]
        medians[name] = _measure(SIZES[name], options.systems, options.bursts, runs, options.at_once)
    print(json.dumps(medians))


def _measure(size: Size, names: Sequence[str], bursts: int, runs: int, at_once: int) -> dict[str, float]:
    timed: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    with Provider() as model, ExitStack() as started:
        model.respond = size.reply
        systems = [started.enter_context(running(name, size, model)) for name in names]
        for system in systems:
            system.burst(runs, at_once)  # warm-up
        for number in range(bursts):
            first = number % len(systems)
            for system in (*systems[first:], *systems[:first]):
                timed[system.name].append(system.burst(runs, at_once))
    medians = {}
    for name, own in timed.items():
        totals = [sum(burst.values()) for burst in own]
        medians[name] = round(statistics.median(totals), 1)
        parts = ", ".join(f"{part} {statistics.median(burst[part] for burst in own):.1f}" for part in own[0])
        print(f"  {name:<17}{medians[name]} ms ({min(totals):.0f} to {max(totals):.0f}): {parts}")
    print(f"  The load average was {os.getloadavg()[0]:.0f}.", flush=True)
    return medians


if __name__ == "__main__":  # the peers' processes import this module too
    main()
