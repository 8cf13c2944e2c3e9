"""Holds an outside agent's request until its call has settled, or the time is up."""

import time

import anyio
from starlette.concurrency import run_in_threadpool

from sayso.models import OutsideAgent
from sayso.runtime import Runtime
from sayso_orchestrator.outside.views import CallView, read_call

_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.5


async def settled(runtime: Runtime, agent: OutsideAgent, view: CallView, seconds: float) -> CallView:
    give_up_at, pause, joined = time.monotonic() + seconds, _FIRST_PAUSE, view.joined
    while view.id and not view.is_settled and (left := give_up_at - time.monotonic()) > 0:
        await anyio.sleep(min(pause, left))
        view, pause = await run_in_threadpool(read_call, runtime, agent, view.id), min(pause * 1.5, _LONGEST_PAUSE)
    return view.model_copy(update={"joined": joined})
