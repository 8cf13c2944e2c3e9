"""Each thing that is measured. Every figure that is compared with another comes from the same run."""

import statistics
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager

from benchmarks import history
from benchmarks.throughput.ours import BUSY, QUIET, SPLIT_WORKERS, running_sayso
from benchmarks.throughput.peers import Tuning, running_peer
from benchmarks.throughput.systems import PROCESSES, TURNS, Burst, System, Watch, watching
from sayso_orchestrator.runs.start import Question
from tests.support.servers import Postgres

# On two cores, `--only tune` found nothing that beats these by more than the machine's noise.
BEST = {
    "dbos_queue": Tuning(processes=2, concurrency=16, connections=8),
    "dbos_direct": Tuning(processes=2, concurrency=4, connections=8),
    "langgraph": Tuning(processes=2, concurrency=4, connections=8),
}
SYSTEMS = ("sayso", "sayso_inline", "sayso_split", *BEST)
_WARM_UP = 50
_IDLE_RUNS = 50
_IN_FLIGHT = 300
_LONG_RUNS = 10
_OLD_RUNS = 100_000
_BACKLOG = 5000
_QUIET_RUNS = 60


@contextmanager
def warm(postgres: Postgres, name: str, tuning: Tuning | None = None) -> Iterator[Watch]:
    """Started afresh, since a system that polls would slow whichever was being timed beside it."""
    starting: AbstractContextManager[System]
    if name in BEST:
        starting = running_peer(name, postgres.new_database(), tuning or BEST[name])
    elif name == "sayso_split":
        starting = running_sayso(postgres, workers=SPLIT_WORKERS)
    else:
        starting = running_sayso(postgres, inline=name == "sayso_inline")
    with starting as system, watching(system) as watch:
        watch.burst(_WARM_UP)
        yield watch


def rates(postgres: Postgres, runs: int, bursts: int, systems: Sequence[str]) -> dict[str, float]:
    timed: dict[str, list[Burst]] = {name: [] for name in systems}
    for number in range(bursts):
        print(f"Burst {number + 1} of {bursts}", file=sys.stderr)
        first = number % len(systems)
        for name in (*systems[first:], *systems[:first]):
            with warm(postgres, name) as watch:
                timed[name].append(watch.burst(runs))
    medians = {name: statistics.median(each.rate for each in own) for name, own in timed.items()}
    for name, own in timed.items():
        ratio = f", {medians[name] / medians['dbos_queue']:.2f}x" if "dbos_queue" in medians else ""
        print(f"{name:<13}{_spread(own)}{ratio}. {_cost(own)}")
    return medians


def idle(postgres: Postgres) -> None:
    for name in ("sayso", "sayso_inline", "dbos_queue"):
        with warm(postgres, name) as watch:
            seconds = []
            for number in range(_IDLE_RUNS):
                time.sleep(0.05 + number % 10 / 1000)  # so that no poll is always met at the same moment
                seconds.append(watch.burst(1, poll=0.001).seconds)
        print(f"One run on an idle system, {name}: p50 {statistics.median(seconds) * 1000:.1f} ms")


def in_flight(postgres: Postgres) -> None:
    unlimited = {"dbos_queue": Tuning(concurrency=0), "dbos_direct": Tuning(concurrency=_IN_FLIGHT)}
    for name in ("sayso", *unlimited):
        with warm(postgres, name, unlimited.get(name)) as watch, ThreadPoolExecutor(1) as asker:
            bursts = asker.submit(_three_slow_bursts, watch)
            megabytes = connections = 0.0
            while not bursts.done():
                megabytes, connections = max(megabytes, watch.megabytes), max(connections, watch.connections)
                time.sleep(0.25)
        print(
            f"{_IN_FLIGHT} runs in flight (ideal {TURNS} s), {name}: "
            f"{statistics.median(bursts.result()):.2f} s, "
            f"at most {megabytes:.0f} MB and {connections:.0f} connections"
        )


def long_runs(postgres: Postgres) -> None:
    """A step's cost is the time from its call's proposal to the next one's."""
    with running_sayso(postgres) as sayso, watching(sayso) as watch:
        watch.burst(_WARM_UP)
        for number in range(_LONG_RUNS):
            sayso.ask(Question("How is every order?", agent="long"))
            watch.wait_for(_WARM_UP + number + 1)
        gaps = sayso.deployment.sql(
            "SELECT step, created_at - lag(created_at) OVER (PARTITION BY run_id ORDER BY step) AS ms "
            "FROM calls"
        )
    early, late = (
        statistics.mean(each.ms for each in gaps if abs(each.step - step) <= 3) for step in (10, 100)
    )
    print(f"Step 10: {early:.1f} ms. Step 100: {late:.1f} ms, {late / early:.2f}x")


def old_runs(postgres: Postgres, runs: int, bursts: int) -> None:
    with (
        running_sayso(postgres) as fresh,
        watching(fresh) as on_fresh,
        running_sayso(postgres) as aged,
        watching(aged) as on_aged,
    ):
        aged.deployment.kill()
        history.fill(aged.deployment, calls=5 * _OLD_RUNS)
        on_aged.execute("CHECKPOINT")
        aged.deployment.start()
        on_fresh.burst(runs)
        on_aged.burst(runs)
        pairs = [(on_fresh.burst(runs), on_aged.burst(runs)) for _ in range(bursts)]
    without, among = zip(*pairs, strict=True)
    ratio = statistics.median(second.rate / first.rate for first, second in pairs)
    print(f"With no old runs: {_spread(without)}. With {_OLD_RUNS:,}: {_spread(among)}, {ratio:.2f}x")


def quiet_tenant(postgres: Postgres) -> None:
    unfinished = "SELECT count(*) FROM work WHERE task = 'sayso.step' AND tenant = '{}'"
    with running_sayso(postgres) as sayso, watching(sayso) as watch:
        watch.burst(_WARM_UP)
        least = sys.maxsize
        for _ in range(_QUIET_RUNS):
            while (queued := watch.count(unfinished.format(BUSY))) < _BACKLOG + 100:
                sayso.submit(_BACKLOG + 150 - queued)
            sayso.ask(Question("How are orders 1 and 2?"), QUIET)
            while watch.count(unfinished.format(QUIET)):
                time.sleep(0.05)
            least = min(least, watch.count(unfinished.format(BUSY)))
        took = sayso.deployment.sql(
            "SELECT finished_at - created_at AS ms FROM runs "
            "WHERE tenant = :quiet AND stop_reason = 'accepted'",
            quiet=QUIET,
        )
    cuts = statistics.quantiles((each.ms for each in took), n=20)
    print(
        f"A quiet tenant's {len(took)} runs, beside {least:,} or more queued: "
        f"p50 {cuts[9]:.0f} ms, p95 {cuts[18]:.0f} ms"
    )


def tune(postgres: Postgres, runs: int) -> None:
    tried: Mapping[str, tuple[int, ...]] = {
        "dbos_queue": (0, 4, 16),
        "dbos_direct": (1, 2, 4, 8),
        "langgraph": (1, 2, 4, 8),
    }
    for name, concurrencies in tried.items():
        for tuning in (Tuning(processes, each) for processes in (1, 2, 3) for each in concurrencies):
            with warm(postgres, name, tuning) as watch:
                print(f"{name}, {tuning}: {watch.burst(runs).rate:.0f} runs/s")


def _three_slow_bursts(watch: Watch) -> list[float]:
    return [watch.burst(_IN_FLIGHT, turn_seconds=1).seconds for _ in range(3)]


def _cost(bursts: list[Burst]) -> str:
    def thousands(kind: str) -> float:
        return statistics.median(each.used[kind] / each.runs for each in bursts) / 1000

    cpu = ", ".join(f"{thousands(kind):.1f} ms in {kind}" for kind in PROCESSES)
    return f"A run takes {cpu}, {thousands('tables'):.1f} kB of tables and {thousands('log'):.1f} kB of log"


def _spread(bursts: list[Burst] | tuple[Burst, ...]) -> str:
    each = [burst.rate for burst in bursts]
    return f"{statistics.median(each):.0f} runs/s ({min(each):.0f} to {max(each):.0f})"
