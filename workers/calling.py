"""The task that runs one call.

A read is simply run, and run again if its worker is lost. A write is recorded as `sending` first,
so whoever next finds it in that state knows that it may have happened, and does not send it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sayso.config.model import Config
from sayso.contracts import Contract
from sayso.errors import FencedOut
from sayso.jsondata import JsonObject
from sayso.ledger import calls, contents, runs, work
from sayso.ledger.calls import Call
from sayso.ledger.change import RunChange, changing_run
from sayso.ledger.engines import DatabaseUnavailable
from sayso.ledger.events import EventType
from sayso.ledger.runs import Run
from sayso.ledger.work import Lease
from sayso.messages import voice_of
from sayso.policy.arguments import with_idempotency_key
from sayso.policy.gate import Snapshot
from sayso.runtime import Runtime
from sayso.states import CallStatus
from workers.clearance import objection
from workers.describing import ask_source, store_offers
from workers.settling import settle_follower, settle_read, settle_write
from workers.sources.base import Invocation, Outcome, Uncertain
from workers.sources.pool import SourcePool

_MOST_LOSSES = 5
_STORE_ATTEMPTS = 120


def run_call(runtime: Runtime, pool: SourcePool, lease: Lease) -> None:
    with runtime.ledger.read(lease.tenant) as tx:
        call = calls.get(tx, lease.subject)
        run = runs.get(tx, call.run_id)
        arguments = contents.get(tx, run.id, contents.arguments(call.id))
    _Attempt(runtime, pool, lease, run, call).make(arguments)


class _Attempt:
    def __init__(self, runtime: Runtime, pool: SourcePool, lease: Lease, run: Run, call: Call) -> None:
        self._runtime = runtime
        self._config: Config = runtime.config
        self._pool = pool
        self._lease = lease
        self._run = run
        self._call = call

    def make(self, arguments: JsonObject) -> None:
        if self._call.status is CallStatus.QUEUED:
            self._clear_and_send(arguments)
        elif self._call.status is CallStatus.SENDING:
            lost = Uncertain("The worker was lost while it was sending the call.", ended=False)
            self._conclude(partial(settle_write, outcome=lost, say=voice_of(self._config, self._run.tenant)))
        elif self._call.status is CallStatus.FOLLOWING:
            self._conclude(settle_follower)
        else:
            self._conclude(lambda _change, _call: None)

    def _clear_and_send(self, arguments: JsonObject) -> None:
        config, run, call = self._config, self._run, self._call
        asker = self._runtime.actor(run.tenant, run.person)
        if asker is None or call.tool not in config.tenants[run.tenant].tools:
            return self._refuse(CallStatus.DENIED, "The tool or the asker is no longer configured.")
        if self._lease.losses >= _MOST_LOSSES:
            return self._refuse(CallStatus.FAILED, "Workers kept being lost over this call.")
        site = config.tenants[run.tenant]
        settings, name = site.tools[call.tool], site.remote_name(call.tool)
        offers = ask_source(config, self._pool, run.tenant, settings.source)
        if not isinstance(contract := offers[name], Contract):
            return self._refuse(CallStatus.FAILED, contract)
        snapshot = Snapshot(config, self._runtime.keys, run, asker, {call.tool: contract})
        if reason := objection(snapshot, call, arguments):
            with self._runtime.ledger.write(run.tenant) as tx:
                store_offers(tx, settings.source, offers)
            return self._refuse(CallStatus.DENIED, reason)
        key = call.write_key or call.id
        invocation = Invocation(
            name=name,
            arguments=with_idempotency_key(arguments, settings, key),
            person=run.person,
            run_id=run.id,
            idempotency_key=key,
            timeout=settings.timeout.total_seconds(),
            on_late_outcome=self._store_write if call.is_write else None,
        )
        source = self._pool.get(config, run.tenant, settings.source)
        if not call.is_write:
            self._conclude(partial(settle_read, outcome=source.call(invocation)))
        elif self._record_intent():
            self._store_write(source.call(invocation))
        return None

    def _record_intent(self) -> bool:
        with self._runtime.ledger.write(self._run.tenant) as tx, changing_run(tx, self._run.id) as change:
            call = calls.get(tx, self._call.id)
            if change.run.finished or call != self._call:
                work.finish(tx, self._lease)
                return False
            work.hold(tx, self._lease)
            change.move_call(call, CallStatus.SENDING, sent_at=change.now)
            change.record(EventType.WRITE_STARTED, call=call.id, tool=call.tool)
            return True

    def _store_write(self, outcome: Outcome) -> None:
        """Only this process knows the outcome, so it outwaits a database restart and ignores the fence."""
        say = voice_of(self._config, self._run.tenant)
        for attempts_left in reversed(range(_STORE_ATTEMPTS)):
            try:
                with (
                    self._runtime.ledger.write(self._run.tenant) as tx,
                    changing_run(tx, self._run.id) as change,
                ):
                    settle_write(change, calls.get(tx, self._call.id), outcome, say)
                    with suppress(FencedOut):
                        work.finish(tx, self._lease)
                return
            except DatabaseUnavailable:
                if not attempts_left:
                    raise
                time.sleep(0.5)

    def _refuse(self, status: CallStatus, reason: str) -> None:
        def close(change: RunChange, call: Call) -> None:
            if status is CallStatus.DENIED:
                change.record(
                    EventType.POLICY_DENIED, call=call.id, tool=call.tool, by="worker", reason=reason
                )
            change.close_call(call, status, reason)

        self._conclude(close)

    def _conclude(self, settle: Callable[[RunChange, Call], None]) -> None:
        """End the lease, and settle the call unless something else has moved it meanwhile."""
        with self._runtime.ledger.write(self._run.tenant) as tx, changing_run(tx, self._run.id) as change:
            if (call := calls.get(tx, self._call.id)).status is self._call.status:
                settle(change, call)
            work.finish(tx, self._lease)
