"""Each feature's CPU time at its usual size, and at ten times that: `python -m benchmarks.growth`."""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.growth.features import FEATURES, Action, World
from tests.fakes.providers import Provider
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis, missing_binaries
from tests.support.sites import Company

_MOST_GROWTH = 12
# The system counts CPU time in steps of 10 ms, so a short action is repeated.
_LEAST_MS = 200
_IDLE_SECONDS = 5


class Meter:
    """Counts the CPU time of every process that this one has started, less what they use when idle."""

    def __init__(self) -> None:
        before = self._used_ms()
        time.sleep(_IDLE_SECONDS)
        self._idle_ms_a_second = (self._used_ms() - before) / _IDLE_SECONDS

    def time(self, action: Action) -> int:
        before, began, times, used = self._used_ms(), time.monotonic(), 0, 0.0
        while not times or (action.can_repeat and used < _LEAST_MS):
            for _ in range(max(times, 1)):  # counting takes time too, so it is done ever more seldom
                action.perform()
                times += 1
            used = self._used_ms() - before
        return max(round((used - (time.monotonic() - began) * self._idle_ms_a_second) / times), 1)

    def _used_ms(self) -> float:
        own = psutil.Process()
        while True:
            with suppress(psutil.NoSuchProcess):  # its time has passed to its parent, so count again
                living = sum(sum(child.cpu_times()[:4]) for child in own.children(recursive=True))
                return float(1000 * (living + sum(own.cpu_times()[2:4])))


def measure(world: World, meter: Meter, name: str) -> dict[str, list[int]]:
    """Return each action's time at the two sizes."""
    usual, actions_at = FEATURES[name]
    times: dict[str, list[int]] = {}
    for size in (usual, 10 * usual):
        for action in actions_at(world, size):
            if action.can_repeat and size == usual:
                action.perform()  # a process imports some libraries only at their first use
            times.setdefault(action.title.format(f"{usual:,}"), []).append(meter.time(action))
        world.clear()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES), help="time only these")
    names = parser.parse_args().only
    if reason := missing_binaries():
        sys.exit(reason)

    figures: dict[str, list[int]] = {}
    with (
        tempfile.TemporaryDirectory(prefix="sayso-growth-") as folder,
        Postgres() as postgres,
        Redis() as redis,
        Provider() as model,
    ):
        deployment = Deployment(Path(folder), postgres, redis)
        deployment.commands = {"web": deployment.commands["web"], "worker": ["worker"]}
        with deployment:
            world, meter = World(Company(deployment, Path(folder), model), model), Meter()
            for name in names:
                for title, (usual, large) in measure(world, meter, name).items():
                    figures[title] = [usual, large]
                    print(f"{usual:7,} ms {large:7,} ms {large / usual:5.1f}x  {title}", flush=True)
    missed = [title for title, (usual, large) in figures.items() if large > _MOST_GROWTH * usual]
    print(json.dumps({"cpu_ms": figures, "missed": missed, "load": round(os.getloadavg()[0], 1)}))
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
