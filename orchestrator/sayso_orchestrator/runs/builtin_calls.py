"""The task that runs a call to a built-in tool. `sayso/config/builtins.py` declares them.

A built-in changes only the ledger, so its effect and its result are one commit, and its outcome is
never unknown. It needs no credentials, and so runs on the steps queue.
"""

from collections.abc import Callable, Mapping

from sayso.config.builtins import BUILT_INS
from sayso.db import jobs
from sayso.db.change import RunChange
from sayso.errors import SaysoError, ToolError
from sayso.jsondata import Json
from sayso.models.actor import Actor
from sayso.models.contract import Contract
from sayso.models.event import EventType
from sayso.models.job import Lease
from sayso.models.states import CallStatus
from sayso.tracing import spans
from sayso.tracing.runs import tool_span
from sayso_memory.uses import FactErased
from sayso_workers.authorize import objection
from sayso_workers.job import Job, Overtaken, Workshop
from sayso_workers.throttle import held_for_configuration, take_turn

BuiltInHandler = Callable[[Job, RunChange, Actor], Json]
"""Returns the result, or raises `ToolError` before it has changed anything. Its events stay either way."""

MOVED = object()
"""Returned by a handler that has moved or closed the call itself."""

_NOT_NOW_SECONDS = 0.1


class NotNow(SaysoError):
    """Raised by a handler that would have to wait. Its commit is undone, and it is soon called again."""


class _BuiltInJob(Job):
    def contract_of(self, tool: str) -> Contract:
        return BUILT_INS[tool].contract


def run_built_in(workshop: Workshop, handlers: Mapping[str, BuiltInHandler], lease: Lease) -> None:
    try:
        _work_on(_BuiltInJob(workshop, lease), handlers)
    except (Overtaken, NotNow, FactErased):
        with workshop.runtime.ledger.write(lease.tenant_id) as tx:
            jobs.defer(tx, lease, _NOT_NOW_SECONDS)


def _work_on(job: Job, handlers: Mapping[str, BuiltInHandler]) -> None:
    if held_for_configuration(job):
        return
    call = job.call
    if call.status not in (CallStatus.QUEUED, CallStatus.HELD):
        with job.concluding():
            return
    configured = job.is_configured and job.settings.is_built_in
    refusal = objection(job) if configured else "The tool is no longer configured."
    with job.changing() as change:
        if refusal or job.asker is None:
            change.record(
                EventType.POLICY_DENIED, call=call.id, tool=call.tool, check="worker", reason=refusal
            )
            change.close_call(call, CallStatus.DENIED, refusal)
        elif job.lease.keeps_being_lost:
            change.close_call(call, CallStatus.FAILED, "Workers kept being lost over this call.")
        elif not take_turn(job, change):
            return
        else:
            try:
                with spans.timed(tool_span(call.tool, call.id)):
                    status, result = CallStatus.SUCCEEDED, handlers[call.tool](job, change, job.asker)
            except ToolError as error:
                status, result = CallStatus.FAILED, str(error)
            if result is not MOVED:
                change.close_call(call, status, result)
        jobs.finish(change.tx, job.lease)
