"""What the benchmark needs of each system, and how it watches one."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

import psutil
import psycopg

TURNS = 3
"""With a read after each but the last."""
PROCESSES = ("Python", "PostgreSQL", "Redis")
_SERVERS = {"postgres": "PostgreSQL", "redis-server": "Redis"}
_STUCK_SECONDS = 600
_FASTEST_RATE = 2000


class System(Protocol):
    @property
    def database_url(self) -> str: ...

    @property
    def accepted(self) -> str:
        """A query that counts the runs which have ended well."""

    @property
    def pids(self) -> list[int]: ...

    def submit(self, count: int, turn_seconds: float = 0) -> None:
        """Start this many runs. It may return before they are all stored."""


@dataclass(frozen=True)
class Burst:
    runs: int
    seconds: float
    used: Counter[str]
    """Microseconds of CPU time for each kind of process, and bytes of `tables` and of `log`."""

    @property
    def rate(self) -> float:
        return self.runs / self.seconds


class Watch:
    """Every system is timed alike: from the first submission until its database shows the last run ended."""

    def __init__(self, system: System, connection: psycopg.Connection) -> None:
        self.system = system
        self._connection = connection

    def burst(self, count: int, turn_seconds: float = 0, poll: float = 0.02) -> Burst:
        goal, before, start = self.count(self.system.accepted) + count, self._used(), time.monotonic()
        self.system.submit(count, turn_seconds)
        self.wait_for(goal, poll)
        return Burst(count, time.monotonic() - start, self._used() - before)

    def wait_for(self, accepted: int, poll: float = 0.02) -> None:
        deadline = time.monotonic() + _STUCK_SECONDS
        while (left := accepted - self.count(self.system.accepted)) > 0:
            if time.monotonic() > deadline:
                raise RuntimeError("Some runs never ended well.")
            time.sleep(max(poll, (left - 1) / _FASTEST_RATE))  # polling costs the system CPU time

    def count(self, query: str) -> int:
        return int(self._connection.execute(query).fetchall()[0][0])

    def execute(self, statement: str) -> None:
        self._connection.execute(statement)

    @property
    def connections(self) -> int:
        others = (
            "datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
        return self.count(f"SELECT count(*) FROM pg_stat_activity WHERE {others}")

    @property
    def megabytes(self) -> float:
        return sum(psutil.Process(pid).memory_info().rss for pid in self.system.pids) / 1e6

    def _used(self) -> Counter[str]:
        used = Counter(
            tables=self.count("SELECT pg_database_size(current_database())"),
            log=self.count("SELECT pg_current_wal_lsn() - '0/0'"),
        )
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                used[_SERVERS.get(process.name(), "Python")] += round(sum(process.cpu_times()[:4]) * 1e6)
        return used


@contextmanager
def watching(system: System) -> Iterator[Watch]:
    with psycopg.connect(system.database_url, autocommit=True) as connection:
        yield Watch(system, connection)
