"""A PostgreSQL connection that gives up on a server which has gone silent, or has been replaced.

TCP notices a host that is gone, but not a frozen server, or a proxy that leads nowhere. A time limit on
statements would notice those, and would also end honest long ones, such as a migration. So a statement
that has heard nothing for a while asks, on a new connection, which server is at the address now. It waits
on unless that is another server, or nothing answers.

The statement is never cancelled. A commit that is cancelled while it waits for a synchronous standby is
reported as a success, though the standby may not have it.
"""

import select
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")

QUIET_SECONDS = 3.0
IDLE_SECONDS = 1.0
_FRESH_SECONDS = 1
_SERVER = "SELECT EXTRACT(EPOCH FROM pg_postmaster_start_time()), pg_backend_pid()"


class Silent(psycopg.OperationalError):
    """The connection was closed, and what became of its statement is not known."""


class WatchedConnection(psycopg.Connection[Any]):
    is_worth_waiting: Callable[[], bool] = staticmethod(lambda: False)
    """Asked after each quiet spell."""
    is_pooled = False
    """Whether it leads to a pooler, such as PgBouncer."""
    _used_at = 0.0

    def was_closed_while_idle(self) -> bool:
        """Whether the server or a proxy has hung up. Nothing else is there to read between statements."""
        if time.monotonic() - self._used_at < IDLE_SECONDS:
            return False
        (readable := select.poll()).register(self.fileno(), select.POLLIN)
        return bool(readable.poll(0))

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        self._used_at = time.monotonic()
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        """Pass on the driver's steps. It resumes them several times a second, even if nothing is ready."""
        quiet_since, is_hopeless = time.monotonic(), False
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    quiet_since, is_hopeless = time.monotonic(), False
                elif is_hopeless:  # a step later, since the answer may have come while we asked
                    self.pgconn.finish()
                    raise Silent("the server has stopped answering, or another has taken its place")
                elif time.monotonic() - quiet_since > QUIET_SECONDS:
                    is_hopeless, quiet_since = not self.is_worth_waiting(), time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


class Watcher:
    """Opens one engine's connections, and asks on their behalf which server answers."""

    def __init__(self) -> None:
        self._asking = threading.Lock()
        self._answer: object = None
        self._answered_at = -float("inf")

    def connect(self, *args: Any, **options: Any) -> WatchedConnection:
        connection, server = _open(args, options)
        connection.is_worth_waiting = lambda: self._may_still_answer(connection, server, args, options)
        return connection

    def _may_still_answer(
        self, waiting: WatchedConnection, server: object, args: tuple[Any, ...], options: dict[str, Any]
    ) -> bool:
        # Statements that wait together share one answer, so that this takes one connection at most.
        with self._asking:
            if time.monotonic() - self._answered_at > _FRESH_SECONDS:
                try:
                    connection, self._answer = _open(args, options)
                    connection.close()
                except (psycopg.errors.ConnectionTimeout, Silent):
                    self._answer = None
                except psycopg.Error:
                    # A server's refusal, as for too many connections, says nothing of ours. A pooler also
                    # refuses while its server is down, and meanwhile queues our statement for minutes.
                    return not waiting.is_pooled
                self._answered_at = time.monotonic()
            return self._answer == server


def _open(args: tuple[Any, ...], options: dict[str, Any]) -> tuple[WatchedConnection, object]:
    """Return a new connection, and the time at which its server started, which tells it from any other."""
    connection = WatchedConnection.connect(*args, **options)
    try:
        ((started_at, process_id),) = connection.execute(_SERVER).fetchall()
    except BaseException:
        connection.close()
        raise
    # A pooler makes up the process id that it announces.
    connection.is_pooled = process_id != connection.info.backend_pid
    return connection, started_at
