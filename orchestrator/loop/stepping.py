"""The task that takes one step: read the run, ask its planner, and store what it proposed.

No connection is held while the planner thinks. The commit is fenced by the lease, so however often
the message is delivered, a step is charged once.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from orchestrator.loop.findings import explain_stop
from orchestrator.loop.history import Earlier, History, earlier_in_thread
from orchestrator.loop.meter import DailySpendReached, LedgerMeter
from orchestrator.loop.proposals import MALFORMED_IN_A_ROW, admit_all, store_calls
from orchestrator.loop.stopping import conclude, heed, stop_early
from orchestrator.planners.base import Answer, Calls, Malformed, Proposal, Situation, Stop, TryLater
from orchestrator.planners.choice import planner_for
from sayso import hooks
from sayso.config.model import Quotas
from sayso.errors import FencedOut
from sayso.ledger import contents, pauses, pins, remarks, runs, work
from sayso.ledger.change import ROOM_FOR_A_RUN, RunChange, changing_run
from sayso.ledger.events import EventType
from sayso.ledger.pins import Pin
from sayso.ledger.remarks import Remark
from sayso.ledger.work import Lease, Task, WakeUp
from sayso.people import Actor, find_actor
from sayso.policy.arguments import offered
from sayso.policy.gate import Snapshot, permitted_tools
from sayso.policy.screening import screen_answer, screen_question
from sayso.runtime import Runtime
from sayso.states import CallStatus, RunStatus, StopReason
from sayso.threads import on_own_thread
from sayso.times import moment

_MOST_LOSSES = 5
# A run that ends wakes the next in line. This covers a raised quota, and a next that was cancelled.
_ROOM_RECHECK_SECONDS = 10


def take_step(runtime: Runtime, call_in_place: Callable[[WakeUp], None], lease: Lease) -> None:
    step = _Step(runtime, lease)
    step.take()
    for wake_up in step.inline_calls[1:]:
        on_own_thread(partial(call_in_place, wake_up), "inline-call")
    for wake_up in step.inline_calls[:1]:
        call_in_place(wake_up)


class _Step:
    def __init__(self, runtime: Runtime, lease: Lease) -> None:
        self.inline_calls: list[WakeUp] = []
        self._runtime = runtime
        self._config = runtime.config
        self._lease = lease
        self._pins: Mapping[str, Pin] = {}
        self._tools: Sequence[str] = ()
        self._earlier = Earlier()
        self._hooked = bool(hooks.configured(self._config, lease.tenant, "question"))
        with runtime.ledger.read(lease.tenant) as tx:
            self._run = run = runs.get(tx, lease.subject)
            self._history = History.load(tx, run)
            self._paused = pauses.is_paused(tx)
            site = self._config.tenants.get(run.tenant)
            self._quotas = site.quotas if site else Quotas()
            self._asker = find_actor(tx, site, run.person) if site else None
            if site and self._asker:
                self._tools = permitted_tools(site, run, self._asker)
                self._pins = pins.of_tools(tx, site, self._tools)
            if not run.steps and run.planner_kind == "agent":
                self._earlier = earlier_in_thread(tx, run, hooked=self._hooked)
        self._needs_room = run.deadline_at is None and self._quotas.concurrent_runs is not None
        self._seconds_left = (run.start_clock(lease.claimed_at) - lease.claimed_at) / 1000
        self._meter = LedgerMeter(runtime.ledger, run, lease, self._quotas.daily_spend)

    def take(self) -> None:
        run = self._run
        if run.finished:
            raise FencedOut("The run was stopped just after this step was claimed.")
        if run.working_calls or run.waiting_calls:
            return self._watch_deadline()
        if self._asker is None or not self._planner_exists():
            gone = "The asker, or what was answering them, is no longer in the configuration."
            return self._stop(Stop(StopReason.DEPENDENCY_UNAVAILABLE, gone))
        if stop := self._reason_to_stop():
            return self._stop(stop)
        if (self._paused and self._waits_for_resume()) or (self._needs_room and self._waits_for_room()):
            return None
        if self._hooked and not run.steps and remarks.ON_QUESTION not in self._history.stored:
            return self._screen_question(self._asker)
        if unchecked := [tool for tool in self._tools if self._needs_describing(tool)]:
            return self._await_contracts(unchecked)
        contracts = {
            tool: pin.contract for tool, pin in self._pins.items() if pin.contract and not pin.offered
        }
        snapshot = Snapshot(self._config, self._runtime.keys, run, self._asker, contracts, self._remarks())
        planner = planner_for(self._config, run.tenant, run.planner_kind, run.planner)
        try:
            proposal = planner.propose(self._situation(snapshot), self._meter)
        except DailySpendReached as limit:
            proposal = Stop(StopReason.COST_EXCEEDED, str(limit))
        return self._act_on(snapshot, proposal)

    @property
    def _question(self) -> str:
        return str(self._history.stored[contents.QUESTION]["text"])

    def _remarks(self) -> list[Remark]:
        stored = (self._history.stored.get(name) for name in (remarks.ON_QUESTION, remarks.ON_THREAD))
        return [*(remark for each in stored for remark in remarks.parse(each)), *self._earlier.remarks]

    def _screen_question(self, asker: Actor) -> None:
        """In a commit of its own, so that it is done once, however often the first step is tried."""
        said = screen_question(self._config, self._run, asker, self._question)
        with self._committing() as change:
            change.end_step(self._lease)
            remarks.keep(change, remarks.ON_QUESTION, said)
            if denial := remarks.first(said, "deny"):
                stop_early(change, self._config, StopReason.TOO_MANY_DENIALS, denial.reason)

    def _waits_for_resume(self) -> bool:
        with self._holding() as change:
            if paused := pauses.is_paused(change.tx, locking=True):
                change.park_step(self._lease, pauses.RECHECK_SECONDS, pauses.RESUMED)
        return paused

    def _waits_for_room(self) -> bool:
        with self._holding() as change:
            if full := runs.count_at_work(change.tx) >= (self._quotas.concurrent_runs or 0):
                change.park_step(self._lease, _ROOM_RECHECK_SECONDS, ROOM_FOR_A_RUN)
            else:
                change.run.start_clock(self._lease.claimed_at)
        return full

    def _needs_describing(self, tool: str) -> bool:
        pin = self._pins.get(tool)
        if pin is None or pin.contract is None or pin.checked_at is None:
            return True
        # The source may have gone back to the pinned contract.
        return pin.offered is not None and pin.checked_at < self._run.created_at

    def _planner_exists(self) -> bool:
        site = self._config.tenants[self._run.tenant]
        if self._run.planner_kind == "workflow":
            return self._run.planner in site.workflows
        agent = site.agents.get(self._run.planner)
        return agent is not None and bool(agent.script) == (self._run.planner_kind == "scripted")

    def _reason_to_stop(self) -> Stop | None:
        if self._lease.losses >= _MOST_LOSSES:
            return Stop(StopReason.DEPENDENCY_UNAVAILABLE, "Workers kept failing on this step.")
        if any(call.status is CallStatus.EXPIRED for call in self._history.calls):
            return Stop(StopReason.APPROVAL_EXPIRED)
        if self._history.has_overturned_call:
            surprise = "A write that an operator had ruled out turned out to have taken effect."
            return Stop(StopReason.HUMAN_DECISION_REQUIRED, surprise)
        if self._seconds_left <= 0:
            return Stop(StopReason.DEADLINE_EXCEEDED)
        if self._history.is_looping:
            return Stop(StopReason.LOOP_DETECTED)
        if self._run.steps >= self._run.max_steps:
            return Stop(StopReason.MAX_STEPS_EXCEEDED)
        return None

    def _situation(self, snapshot: Snapshot) -> Situation:
        question = self._history.stored[contents.QUESTION]
        return Situation(
            question=question["text"],
            arguments=question["arguments"],
            person=self._run.person,
            started_at=moment(self._run.created_at),
            tools={
                tool: offered(contract, snapshot.tenant.tools[tool])
                for tool, contract in snapshot.contracts.items()
            },
            seconds_left=self._seconds_left,
            turns=self._history.turns,
            earlier=self._earlier.exchanges,
            attempt=self._lease.retries + 1,
        )

    def _act_on(self, snapshot: Snapshot, proposal: Proposal) -> None:
        if isinstance(proposal, Stop):
            self._stop(proposal)
        elif isinstance(proposal, TryLater):
            with self._committing() as change:
                work.retry(change.tx, self._lease, min(proposal.seconds, self._seconds_left))
        elif isinstance(proposal, Answer):
            said = screen_answer(self._config, self._run, snapshot.asker, self._question, proposal.text)
            with self._taking_turn() as change:
                conclude(change, self._config, self._history.calls, proposal.text, said)
        elif isinstance(proposal, Malformed):
            self._refuse(proposal)
        elif len(proposal.calls) > (most := self._config.limits.calls_per_step):
            feedback = f"At most {most} calls may be made in one step (limits.calls_per_step). None was made."
            self._refuse(Malformed(feedback, proposal.memo))
        else:
            self._propose_calls(snapshot, proposal)

    def _propose_calls(self, snapshot: Snapshot, proposal: Calls) -> None:
        admitted = admit_all(snapshot, self._question, proposal.calls)
        with self._taking_turn() as change:
            change.keep(contents.turn(change.run.steps), {"memo": proposal.memo})
            if change.now >= change.run.start_clock(change.now):
                stop_early(change, self._config, StopReason.DEADLINE_EXCEEDED)
            elif reason := store_calls(change, snapshot, self._history, admitted):
                stop_early(change, self._config, reason)
            else:
                inline = [call for call in change.queued if snapshot.tenant.tools[call.tool].inline]
                self.inline_calls = [work.take_in_place(change.tx, Task.CALL, call.id) for call in inline]

    def _refuse(self, proposal: Malformed) -> None:
        with self._taking_turn() as change:
            turn = {"memo": proposal.memo, "feedback": proposal.feedback}
            digest = change.keep(contents.turn(change.run.steps), turn)
            change.record(EventType.PROPOSAL_REFUSED, step=change.run.steps, cause_digest=digest)
            if self._history.malformed_in_a_row + 1 >= MALFORMED_IN_A_ROW:
                stop_early(change, self._config, StopReason.SCHEMA_INVALID)

    def _await_contracts(self, tools: Sequence[str]) -> None:
        for tool in tools:
            if (pin := self._pins.get(tool)) and (pin.checked_at or 0) >= self._run.created_at:
                return self._stop(Stop(StopReason.DEPENDENCY_UNAVAILABLE, f"{tool}: {pin.problem}"))
        sources = sorted({self._config.tenants[self._run.tenant].tools[tool].source for tool in tools})
        with self._committing() as change:
            work.defer(change.tx, self._lease, min(1, self._seconds_left), awaits=pins.awaited(sources[0]))
            for source in sources:
                work.schedule(change.tx, Task.DESCRIBE_SOURCE, source)
        return None

    def _watch_deadline(self) -> None:
        """While calls are open, the step comes due only as the deadline's timer."""
        with self._holding() as change:
            change.end_step(self._lease)
            if (deadline_at := change.run.deadline_at) is not None and change.now >= deadline_at:
                stop_early(change, self._config, StopReason.DEADLINE_EXCEEDED)

    def _stop(self, stop: Stop) -> None:
        config, findings, said = self._config, "", None
        # A hook may be what keeps killing this step's workers.
        screens = hooks.configured(config, self._run.tenant, "answer") and self._lease.losses < _MOST_LOSSES
        if screens and self._history.calls and self._asker:
            findings = explain_stop(config, self._history, stop.reason, stop.detail)
            said = screen_answer(config, self._run, self._asker, self._question, findings)
        with self._committing() as change:
            change.end_step(self._lease)
            # A late result may have changed the findings since the hooks saw them.
            current = said is not None and change.run.last_seq == self._run.last_seq
            cleared = current and heed(change, config, findings, said or ()) is None
            stop_early(change, config, stop.reason, stop.detail, cleared=cleared)

    @contextmanager
    def _holding(self) -> Iterator[RunChange]:
        with self._runtime.ledger.write(self._run.tenant) as tx, changing_run(tx, self._run.id) as change:
            work.hold(tx, self._lease)
            yield change

    @contextmanager
    def _taking_turn(self) -> Iterator[RunChange]:
        with self._committing() as change:
            change.end_step(self._lease)
            change.run.steps += 1
            change.run.config_version = self._config.fingerprint
            if change.run.steps == 1:
                change.record(
                    EventType.CONTEXT_COMPOSED,
                    tools=[tool for tool, pin in self._pins.items() if not pin.offered],
                    withheld=[tool for tool, pin in self._pins.items() if pin.offered] or None,
                    earlier=len(self._earlier.exchanges),
                )
                if self._earlier.private:
                    change.make_private()
                if self._earlier.remarks:
                    remarks.keep(change, remarks.ON_THREAD, self._earlier.remarks, earlier=True)
            yield change

    @contextmanager
    def _committing(self) -> Iterator[RunChange]:
        with self._runtime.ledger.write(self._run.tenant) as tx, changing_run(tx, self._run.id) as change:
            if change.run.finished or change.run.steps != self._run.steps:
                raise FencedOut("The run moved on while this step was being planned.")
            change.run.start_clock(self._lease.claimed_at)
            change.run.status = RunStatus.RUNNING
            self._meter.apply(change)
            yield change
