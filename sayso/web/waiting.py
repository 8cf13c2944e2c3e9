"""Lets a request wait for a run to change, without holding a thread or a database connection."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Annotated, TypeVar

from fastapi import Query

from sayso.db.changes import Changes
from sayso.db.engine import DatabaseUnavailable
from sayso.runtime import Runtime

T = TypeVar("T")

MAX_WAIT_SECONDS = 300
_PAUSE_IN_AN_OUTAGE = 1

Wait = Annotated[
    float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Answer when it has ended, or after so many seconds.")
]


async def wait_for(
    runtime: Runtime,
    tenant_id: str,
    run_id: str,
    look: Callable[[], T],
    is_over: Callable[[T], bool],
    seconds: float,
    *,
    only_end: bool = False,
) -> T:
    """Return what `look` finds, once `is_over` accepts that, the time is up or the server is stopping.

    `only_end` spares a look after each commit, for a caller that waits for the run to finish.
    """
    if seconds <= 0:
        return await asyncio.to_thread(look)
    async with looks(runtime, tenant_id, run_id, look, seconds, only_end=only_end) as findings:
        async for finding in findings:
            if is_over(finding):
                break
    return finding


@asynccontextmanager
async def looks(
    runtime: Runtime,
    tenant_id: str,
    run_id: str,
    look: Callable[[], T],
    seconds: float = math.inf,
    *,
    every: float = math.inf,
    only_end: bool = False,
) -> AsyncIterator[AsyncIterator[T]]:
    """Give what `look` finds now, after each change to the run, and at least once in `every` seconds.

    `look` may block, as it runs on a pool thread. The series ends after `seconds`, or when the server stops.
    """
    changes, changed, loop = runtime.ledger.changes, asyncio.Event(), asyncio.get_running_loop()

    def signal() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(changed.set)

    with changes.watching(tenant_id, run_id, signal, only_end=only_end):
        async with aclosing(_findings(changes, changed, look, time.monotonic() + seconds, every)) as findings:
            yield findings


async def _findings(
    changes: Changes, changed: asyncio.Event, look: Callable[[], T], deadline: float, every: float
) -> AsyncGenerator[T, None]:
    yield await asyncio.to_thread(look)
    pause = every
    while (left := deadline - time.monotonic()) > 0 and not changes.is_closing:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(left, pause, MAX_WAIT_SECONDS)):
                await changed.wait()
        changed.clear()
        try:
            finding, pause = await asyncio.to_thread(look), every
        except DatabaseUnavailable:
            pause = _PAUSE_IN_AN_OUTAGE
        else:
            yield finding
