"""What comes before a planner is asked: reasons to stop, reasons to wait, and what a first step sets up."""

from functools import partial

from sayso.config import live
from sayso.db import Transaction, contents, pauses, pins, runs, sign_ins
from sayso.db.run_store import ROOM_FOR_A_RUN
from sayso.hooks import screen_question
from sayso.messages import translator_for
from sayso.models import (
    Actor,
    CallStatus,
    Done,
    EventType,
    JobResult,
    RunState,
    RunStatus,
    StopReason,
    Task,
    WaitFor,
    content_keys,
    first_with,
)
from sayso.policy.gate import permitted_tools
from sayso.policy.rules import hooks_for
from sayso.queue.run_job import RunJob
from sayso.sign_in_waits import wait_for_sign_in
from sayso.times import moment
from sayso_approvals.fatigue.stats import slowed_until
from sayso_orchestrator.runs import briefs, finish
from sayso_orchestrator.runs.learning import learn, unlearned
from sayso_orchestrator.runs.memory import recall_into_context
from sayso_orchestrator.runs.mentions import name_mentions
from sayso_orchestrator.runs.slack_material import fetch_material

# A run that ends wakes the next in line. This covers a raised quota, and a next that was cancelled.
_ROOM_RECHECK_SECONDS = 10
# The tenant may relax its `fatigue` settings meanwhile.
_FLOOD_RECHECK_SECONDS = 30
_IS_HELD = content_keys.Key[bool]("held")


def run(job: RunJob) -> Actor | JobResult:
    """Return the asker if the planner may be asked now, and otherwise what has become of the job."""
    state, asker = job.state, job.asker
    if job.run.finished:
        return Done()
    if state.has_overturned_call:
        surprise = "A write that an operator had ruled out turned out to have taken effect."
        return finish.stop(job, StopReason.HUMAN_DECISION_REQUIRED, surprise)
    if job.run.working_calls or job.run.waiting_calls:
        return job.end(partial(_watch_deadline, job))
    if _needs_a_whole_file(job):
        return job.end(_wait_for_whole_file)
    if asker is None or not _planner_exists(job):
        gone = "The asker, or what was answering them, is no longer in the configuration."
        return finish.stop(job, StopReason.DEPENDENCY_UNAVAILABLE, gone)
    if job.lease.keeps_being_lost:
        return finish.stop(job, StopReason.DEPENDENCY_UNAVAILABLE, "Workers kept failing on this step.")
    if content_keys.HANDOFF_TO_A_PERSON in state:
        return finish.leave_to_a_person(job, asker)
    if reason := reason_to_stop(state, job.seconds_left):
        return finish.stop(job, reason)
    if not briefs.is_intact(job.runtime.keys, state):
        return finish.stop(
            job, StopReason.INVALID_HANDOFF, "What was handed over does not match its checksum."
        )
    return (
        _wait(job)
        or _screen_question(job, asker)
        or fetch_material(job, asker)
        or _await_contracts(job, asker)
        or _release(job)
        or _prepare_context(job, asker)
    )


def reason_to_stop(state: RunState, seconds_left: float) -> StopReason | None:
    """Return the limit that the run has reached, if any. Every call must have closed."""
    if any(call.status is CallStatus.EXPIRED for call in state.latest_calls):
        return StopReason.APPROVAL_EXPIRED
    if seconds_left <= 0:
        return StopReason.DEADLINE_EXCEEDED
    if state.is_looping:
        return StopReason.LOOP_DETECTED
    return StopReason.MAX_STEPS_EXCEEDED if state.run.steps_left <= 0 else None


def _watch_deadline(job: RunJob, tx: Transaction, state: RunState) -> JobResult:
    """Stop the run if its deadline has passed.

    While calls are open, the step comes due only as the deadline's timer.
    """
    if (deadline_at := state.run.deadline_at) is not None and state.now >= deadline_at:
        finish.stop_early(tx, state, job.config, StopReason.DEADLINE_EXCEEDED)
    return Done()


def _planner_exists(job: RunJob) -> bool:
    if job.run.planner_kind == "workflow":
        return job.run.planner in job.tenant.workflows
    agent = job.tenant.agents.get(job.run.planner)
    return agent is not None and bool(agent.script) == (job.run.planner_kind == "scripted")


def _needs_a_whole_file(job: RunJob) -> bool:
    """Return whether to wait, as half a file may lack the run's planner, or a hook on one of its writes."""
    if not job.runtime.live_config.may_be_half(job.config):
        return False
    if job.asker is None or not _planner_exists(job):
        return True
    tools = permitted_tools(job.tenant, job.run, job.asker)
    return any(job.tenant.tools[tool].effect != "read" for tool in tools)


def _wait_for_whole_file(_tx: Transaction, state: RunState) -> JobResult:
    # It lasts seconds and needs nobody, so the run is not shown as waiting.
    state.run.stop_clock(state.now)
    return WaitFor(live.RECHECK_SECONDS)


def _wait(job: RunJob) -> JobResult | None:
    """Park the run during a pause, while its asker floods approvers, or until its tenant has room for it."""
    with job.runtime.ledger.read(job.run.tenant) as tx:
        is_slowed = slowed_until(tx, job.tenant, job.run.person) is not None
    most_at_work = job.tenant.quotas.concurrent_runs if job.run.deadline_at is None else None

    def transition(tx: Transaction, state: RunState) -> JobResult | None:
        if job.is_paused() and pauses.is_paused(tx, locking=True):
            wait = WaitFor(pauses.RECHECK_SECONDS, pauses.RESUMED)
        elif is_slowed and (until := slowed_until(tx, job.tenant, job.run.person)):
            wait = WaitFor(min((until - state.now) / 1000, _FLOOD_RECHECK_SECONDS))
            _hold(state)  # first, so that the slowing stays the latest event
            _record_slowing(tx, state, moment(until).isoformat(timespec="seconds"))
        elif most_at_work is not None and runs.count_at_work(tx) >= most_at_work:
            wait = WaitFor(_ROOM_RECHECK_SECONDS, ROOM_FOR_A_RUN)
        else:
            state.run.start_clock(job.lease.claimed_at)
            return None
        _hold(state)
        return wait

    return job.commit(transition) if job.is_paused() or is_slowed or most_at_work is not None else None


def _hold(state: RunState) -> None:
    """Park the run, and note in its trail when the wait began."""
    if _IS_HELD not in state:
        state.keep(_IS_HELD, True)
        state.record(EventType.HELD)
    state.park()


def _release(job: RunJob) -> JobResult | None:
    """Note in the trail that the run's wait is over, if it was held."""

    def transition(_tx: Transaction, state: RunState) -> None:
        state.resume(job.lease.claimed_at)
        state.remove(_IS_HELD)
        state.record(EventType.RELEASED)

    return job.commit(transition) if _IS_HELD in job.state else None


def _record_slowing(tx: Transaction, state: RunState, until: str) -> None:
    latest = runs.events_of(tx, state.run.id, after=state.run.last_seq - 1)
    if not any(event.type == EventType.REQUESTER_SLOWED and event.data["until"] == until for event in latest):
        state.record(EventType.REQUESTER_SLOWED, until=until)


def _screen_question(job: RunJob, asker: Actor) -> JobResult | None:
    """Put the question to the hooks, under the name of this run's own planner.

    A run that another started also keeps what hooks said to that one. This has a commit of its own, so that
    it is done once, however often the first step is tried.
    """
    parent_id, key = job.run.parent_id, content_keys.HOOKS_ON_QUESTION
    needs_screening = parent_id or hooks_for(job.config, job.run.tenant, "question")
    if job.run.steps or key in job.state or not needs_screening:
        return None
    results = screen_question(job.config, job.run, asker, job.state.question)
    if parent_id:
        with job.runtime.ledger.read(job.run.tenant) as tx:
            theirs = contents.hook_results_of(tx, [parent_id])[parent_id]
        results = list(
            dict.fromkeys([*results, *theirs.get(key, ()), *theirs.get(content_keys.HOOKS_ON_THREAD, ())])
        )

    def transition(tx: Transaction, state: RunState) -> JobResult | None:
        state.resume(job.lease.claimed_at)
        state.keep_hook_results(key, results)
        if (denial := first_with(results, "deny")) is None:
            return None
        finish.stop_early(tx, state, job.config, StopReason.TOO_MANY_DENIALS, denial.reason)
        return Done()

    return job.commit(transition)


def _await_contracts(job: RunJob, asker: Actor) -> JobResult | None:
    """Wait until a tool worker has described the tools that the planner may use."""
    tools = permitted_tools(job.tenant, job.run, asker)
    pinned, created_at = job.pins(tools), job.run.created_at
    if not (unchecked := [tool for tool in tools if _needs_describing(pinned.get(tool), created_at)]):
        return None
    unknown = {job.tenant.tools[tool].source for tool in unchecked if not _has_contract(pinned.get(tool))}
    if wait := _await_first_sign_in(job, sorted(unknown & job.tenant.accounts_of(asker.person).keys())):
        return wait
    for tool in unchecked:
        if (pin := pinned.get(tool)) and (pin.checked_at or 0) >= created_at:
            return finish.stop(job, StopReason.DEPENDENCY_UNAVAILABLE, f"{tool}: {pin.problem}")
    sources = sorted({job.tenant.tools[tool].source for tool in unchecked})

    def transition(_tx: Transaction, state: RunState) -> JobResult:
        state.resume(job.lease.claimed_at)
        for source in sources:
            state.schedule(Task.DESCRIBE_SOURCE, source)
        return WaitFor(max(min(1, job.seconds_left), 0), pins.awaited(sources[0]))

    return job.end(transition)


def _await_first_sign_in(job: RunJob, sources: list[str]) -> JobResult | None:
    """Park the run while nobody has signed in to a source, which until then will not list its tools."""
    say = translator_for(job.config, job.run.tenant)

    def transition(tx: Transaction, state: RunState) -> JobResult | None:
        since, is_new = state.run.created_at, state.run.status is not RunStatus.WAITING
        waits = [
            wait_for_sign_in(job, tx, state, source, say, since=since, is_new=is_new)
            for source in sources
            if not (job.tenant.sources[source].is_personal and sign_ins.in_force(tx, source))
        ]
        if wait := next(filter(None, waits), None):
            _hold(state)
        return wait

    return job.commit(transition) if sources else None


def _has_contract(pin: pins.Pin | None) -> bool:
    return pin is not None and pin.contract is not None


def _needs_describing(pin: pins.Pin | None, since: int) -> bool:
    if pin is None or pin.contract is None or pin.checked_at is None:
        return True
    # The source may have gone back to the pinned contract.
    return pin.offered is not None and pin.checked_at < since


def _prepare_context(job: RunJob, asker: Actor) -> Actor:
    name_mentions(job)
    return _use_memory(job, asker)


def _use_memory(job: RunJob, asker: Actor) -> Actor:
    """Recall facts for an agent's first step, and store those that the run's latest reads have found."""
    if not job.tenant.memory.sources:
        return asker

    def recall(tx: Transaction, state: RunState) -> None:
        state.resume(job.lease.claimed_at)
        # A reply such as "the first" says nothing by itself.
        replied_to = (state.get(content_keys.HANDOFF_TAKEN) or {}).get("question", "")
        question = f"{replied_to}\n{state.question}"
        recall_into_context(tx, state, job.config, asker, question)

    def store_facts(tx: Transaction, state: RunState) -> None:
        learn(tx, state, job.config)

    # In a commit of its own, since the facts' use must be on record before a model can see them.
    if not job.run.steps and job.run.planner_kind != "workflow" and content_keys.RECALLED not in job.state:
        job.commit(recall)
    if unlearned(job.state):
        job.commit(store_facts)
    return asker
