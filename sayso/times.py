"""Timestamps, retry delays, and waiting for other code with a time limit.

The ledger keeps time as milliseconds since 1970, read from the database's clock. Celery's threads pool
enforces no time limit of its own.
"""

import asyncio
import socket
import threading
from bisect import bisect_left
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, TypeVar

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_WEEK_MS = 7 * 86_400_000
T = TypeVar("T")

_loop: asyncio.AbstractEventLoop | None = None
_loop_lock = threading.Lock()


def moment(at: int) -> datetime:
    """Convert the ledger's milliseconds to a time in UTC."""
    return _EPOCH + timedelta(milliseconds=at)


def instant(when: datetime) -> int:
    """Convert a time to the ledger's milliseconds."""
    return (when - _EPOCH) // timedelta(milliseconds=1)


def optional_moment(at: int | None) -> datetime | None:
    return None if at is None else moment(at)


def local_time(when: datetime, zone: tzinfo, pattern: str = "%Y-%m-%d %H:%M") -> str:
    """Write a time for people to read, like `2030-03-01 07:00 CET` or `2030-03-01 07:00 UTC-03`."""
    try:
        local = when.astimezone(zone)
    except OverflowError:  # within hours of the year 1 or 9999
        local = when
    name = local.tzname() or ""
    return f"{local:{pattern}} {name if name.isalpha() else f'UTC{name}'}"


def local_date(at: int, zone: tzinfo) -> date:
    return moment(at).astimezone(zone).date()


def start_of_day(day: date, zone: tzinfo) -> int:
    return instant(datetime.combine(day, time(), zone))


def utc_offsets(zone: tzinfo, since: int, until: int) -> list[tuple[int, int]]:
    """List when each of the zone's offsets begins in a period, with the offset, both in milliseconds."""

    def offset_at(at: int) -> int:
        return (moment(at).astimezone(zone).utcoffset() or timedelta()) // timedelta(milliseconds=1)

    offsets = [(since, offset_at(since))]
    for start in range(since, until, _WEEK_MS):  # no zone changes its clocks twice in a week
        if (offset := offset_at(start + _WEEK_MS)) != offsets[-1][1]:
            week = range(start, start + _WEEK_MS)
            changed = bisect_left(week, True, key=lambda at: offset_at(at) != offsets[-1][1])
            offsets.append((start + changed, offset))
    return offsets


def backoff(attempt: int, first: float, longest: float) -> float:
    """Return the seconds to wait after this many failures in a row."""
    return min(first * float(2 ** min(attempt - 1, 30)), longest)


def on_own_thread(function: Callable[[], T], name: str) -> Future[T]:
    """Start the function on a thread that can be abandoned: it never holds up the process's exit."""
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 - even SystemExit belongs to whoever waits
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=work, name=name, daemon=True).start()
    return future


def on_shared_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Start the coroutine on the process's one event loop, where clients keep their connections.

    Only Sayso's own code runs there: a user's coroutine could block it.
    """
    global _loop
    with _loop_lock:
        if _loop is None:
            _loop = _new_loop()
            threading.Thread(target=_loop.run_forever, name="shared-loop", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(coroutine, _loop)


def _new_loop() -> asyncio.AbstractEventLoop:
    import uvloop  # most commands need no loop

    class Loop(uvloop.Loop):
        async def getaddrinfo(self, host: Any, port: Any, **options: int) -> Any:
            # uvloop looks up two names at a time, so one source's stalled name would hold up every client.
            lookup = on_own_thread(lambda: socket.getaddrinfo(host, port, **options), "name-lookup")
            return await asyncio.wrap_future(lookup)

    return Loop()


def finishes_within(future: Future[Any], seconds: float) -> bool:
    """Return True if the future finishes in time. A TimeoutError that the work raised counts as finished."""
    with suppress(TimeoutError, CancelledError):
        future.exception(max(seconds, 0))
    return future.done()
