"""Whether memory, connections and child processes stay flat under work: `python -m benchmarks.soak`."""

import argparse
import json
import os
import random
import statistics
import sys
import time
from contextlib import suppress

import psutil

from benchmarks.chaos import questions, verdict, watching
from benchmarks.chaos.people import People
from benchmarks.chaos.world import World, running
from tests.support.servers import missing_binaries

_LEASE_SECONDS = 15
_PERIODS = 5
_MOST_GROWTH = 1.05
_CONNECTIONS = "SELECT COUNT(*) AS n FROM pg_stat_activity WHERE application_name = 'sayso'"

Sample = dict[str, float]


def _sample(world: World) -> Sample:
    """Sums over Sayso's processes and their children."""
    parents = [psutil.Process(process.pid) for process in world.deployment.processes.values()]
    children = [child for parent in parents for child in parent.children(recursive=True)]
    memory = descriptors = 0
    for process in (*parents, *children):
        with suppress(psutil.NoSuchProcess):
            memory += process.memory_info().rss
            descriptors += process.num_fds()
    ours = world.deployment.ledger.engine.pool
    return {
        "memory_mb": round(memory / 1e6),
        "database_connections": world.deployment.sql(_CONNECTIONS)[0]["n"] - ours.checkedin(),
        "sockets_and_files": descriptors,
        "child_processes": len(children),
    }


def soak(seconds: int, rate: int) -> tuple[list[list[Sample]], list[verdict.Evidence]]:
    """Return each period's samples, and what became of the questions."""
    to_ask = questions.draw(seconds * rate, random.Random(1))
    periods: list[list[Sample]] = [[] for _ in range(_PERIODS)]
    with running(_LEASE_SECONDS, with_mcp=True) as world, People(world) as people:
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            periods[int(elapsed / seconds * _PERIODS)].append(_sample(world))
            for question in to_ask[len(people.asked) : len(people.asked) + rate]:
                people.ask(question)
            time.sleep(1)
            watching.wait_for_room(world, people)
        watching.wait_for_the_end(world, people)
        return periods, verdict.gather(world, people)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rate", type=int, default=10, help="questions a second, if Sayso keeps up")
    options = parser.parse_args()
    if options.seconds < 30 or options.rate < 1:
        parser.error("--seconds must be at least 30, and --rate at least 1")
    if reason := missing_binaries():
        sys.exit(reason)

    periods, evidence = soak(options.seconds, options.rate)
    if not all(periods):
        sys.exit("Sayso stood still for a fifth of the time.")
    medians, grew = {}, []
    print("Medians for each fifth of the time. The first is the warm-up.")
    for name in periods[0][0]:
        medians[name] = [statistics.median_low(sample[name] for sample in period) for period in periods]
        if medians[name][-1] > max(sample[name] for sample in periods[1]) * _MOST_GROWTH:
            grew.append(name)
        figures = "".join(f"{median:>7}" for median in medians[name])
        print(f"{name:24}{figures}  {'GREW' if name in grew else 'flat'}")
    for example in verdict.examples(evidence):
        print(example)
    harm = verdict.count(evidence) | {"cut_short": sum(each.was_cut_short for each in evidence)}
    machine = {"cores": os.cpu_count(), "load": round(os.getloadavg()[1], 1)}
    print(json.dumps({"runs": len(evidence), **medians, "grew": grew, **harm, **machine}))
    sys.exit(1 if grew or any(harm.values()) else 0)


if __name__ == "__main__":
    main()
