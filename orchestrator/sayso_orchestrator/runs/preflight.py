"""What comes before a planner is asked: reasons to stop, reasons to wait, and hooks on the question."""

from collections.abc import Sequence

from sayso.config import live
from sayso.db import contents, events, hook_results, jobs, pauses, pins, runs
from sayso.db.change import ROOM_FOR_A_RUN
from sayso.errors import FencedOut
from sayso.messages import translator_for
from sayso.models import content_keys
from sayso.models.actor import Actor
from sayso.models.event import EventType
from sayso.models.hook_result import first_with
from sayso.models.job import Task
from sayso.models.states import CallStatus, StopReason
from sayso.policy.screening import screen_answer, screen_question
from sayso.times import moment
from sayso_approvals.fatigue.requester_throttle import slowed_until
from sayso_orchestrator.planners.base import Stop
from sayso_orchestrator.runs import briefs
from sayso_orchestrator.runs.acting import stop
from sayso_orchestrator.runs.finish import finish, heed, stop_early, withhold
from sayso_orchestrator.runs.memory.learning import learn, unlearned
from sayso_orchestrator.runs.memory.recalling import RECALLED, recall_into_context
from sayso_orchestrator.runs.step import Step

# A run that ends wakes the next in line. This covers a raised quota, and a next that was cancelled.
_ROOM_RECHECK_SECONDS = 10
# The tenant may relax its `fatigue` settings meanwhile.
_FLOOD_RECHECK_SECONDS = 30
_WORKERS_FAIL = "Workers kept failing on this step."


def ready_asker(step: Step) -> Actor | None:
    """The asker, if the planner may be asked now. Otherwise this has dealt with the lease."""
    run = step.run
    if run.finished:
        raise FencedOut("The run was stopped just after this step was claimed.")
    if step.history.has_overturned_call:
        surprise = "A write that an operator had ruled out turned out to have taken effect."
        stop(step, Stop(StopReason.HUMAN_DECISION_REQUIRED, surprise))
    elif run.working_calls or run.waiting_calls:
        _watch_deadline(step)
    elif _needs_a_whole_file(step):
        with step.holding() as change:
            # It lasts seconds and needs nobody, so the run is not shown as waiting.
            change.run.stop_clock(change.now)
            jobs.defer(change.tx, step.lease, live.RECHECK_SECONDS)
    elif step.asker is None or not _planner_exists(step):
        gone = "The asker, or what was answering them, is no longer in the configuration."
        stop(step, Stop(StopReason.DEPENDENCY_UNAVAILABLE, gone))
    elif content_keys.HANDOFF_TO_A_PERSON in step.history.stored:
        _leave_to_a_person(step, step.asker)
    elif reason := _reason_to_stop(step):
        stop(step, reason)
    elif not _waits(step) and _is_prepared(step, step.asker):
        return step.asker
    return None


def _is_prepared(step: Step, asker: Actor) -> bool:
    """If not, this has done the next thing that the planner needs."""
    is_unscreened = not step.run.steps and content_keys.HOOKS_ON_QUESTION not in step.history.stored
    if is_unscreened and (step.hooked or step.run.parent_id):
        _screen_question(step, asker)
    elif unchecked := [tool for tool in step.tools if _needs_describing(step, tool)]:
        _await_contracts(step, unchecked)
    else:
        return not (step.tenant.memory.sources and (_recalls_first(step, asker) or _learns_first(step)))
    return False


def _watch_deadline(step: Step) -> None:
    """While calls are open, the step comes due only as the deadline's timer."""
    with step.holding() as change:
        change.end_step(step.lease)
        if (deadline_at := change.run.deadline_at) is not None and change.now >= deadline_at:
            stop_early(change, step.config, StopReason.DEADLINE_EXCEEDED)


def _needs_a_whole_file(step: Step) -> bool:
    """Return whether to wait, as half a file may lack the run's planner, or a hook on one of its writes."""
    if not step.runtime.live_config.may_be_half(step.config):
        return False
    if step.asker is None or not _planner_exists(step):
        return True
    return any(step.tenant.tools[tool].effect != "read" for tool in step.tools)


def _planner_exists(step: Step) -> bool:
    if step.run.planner_kind == "workflow":
        return step.run.planner in step.tenant.workflows
    agent = step.tenant.agents.get(step.run.planner)
    return agent is not None and bool(agent.script) == (step.run.planner_kind == "scripted")


def _reason_to_stop(step: Step) -> Stop | None:
    if step.keeps_losing_workers:
        return Stop(StopReason.DEPENDENCY_UNAVAILABLE, _WORKERS_FAIL)
    if any(call.status is CallStatus.EXPIRED for call in step.history.calls):
        return Stop(StopReason.APPROVAL_EXPIRED)
    if step.seconds_left <= 0:
        return Stop(StopReason.DEADLINE_EXCEEDED)
    if step.history.is_looping:
        return Stop(StopReason.LOOP_DETECTED)
    if step.run.steps_left <= 0:
        return Stop(StopReason.MAX_STEPS_EXCEEDED)
    if not briefs.is_intact(step.runtime.keys, step.history):
        return Stop(StopReason.INVALID_HANDOFF, "What was handed over does not match its checksum.")
    return None


def _leave_to_a_person(step: Step, asker: Actor) -> None:
    config, made, brief = (
        step.config,
        step.history.calls,
        step.history.stored[content_keys.HANDOFF_TO_A_PERSON],
    )
    text = briefs.for_person(
        translator_for(config, step.run.tenant), brief, named=brief["to"] in step.tenant.people
    )
    if step.keeps_losing_workers:
        return stop(step, Stop(StopReason.DEPENDENCY_UNAVAILABLE, _WORKERS_FAIL))
    said = screen_answer(config, step.run, asker, step.question, text)
    with step.committing() as change:
        change.end_step(step.lease)
        if objection := heed(change, config, text, said):
            contents.remove(change.tx, step.run.id, content_keys.HANDOFF_TO_A_PERSON)
            return withhold(change, config, made, objection)
        return finish(change, config, StopReason.HUMAN_DECISION_REQUIRED, made, text)


def _waits(step: Step) -> bool:
    return (
        (step.paused and _waits_for_resume(step))
        or (step.slowed and _waits_out_flood(step))
        or (step.needs_room and _waits_for_room(step))
    )


def _waits_out_flood(step: Step) -> bool:
    with step.holding() as change:
        if until := slowed_until(change.tx, step.tenant, step.run.person):
            change.park_step(step.lease, min((until - change.now) / 1000, _FLOOD_RECHECK_SECONDS), None)
            when = moment(until).isoformat(timespec="seconds")
            latest = events.of_run(change.tx, step.run.id, after=change.run.last_seq - 1)
            if not any(
                each.type == EventType.REQUESTER_SLOWED and each.data["until"] == when for each in latest
            ):
                change.record(EventType.REQUESTER_SLOWED, until=when)
    return until is not None


def _waits_for_resume(step: Step) -> bool:
    with step.holding() as change:
        if paused := pauses.is_paused(change.tx, locking=True):
            change.park_step(step.lease, pauses.RECHECK_SECONDS, pauses.RESUMED)
    return paused


def _waits_for_room(step: Step) -> bool:
    with step.holding() as change:
        if full := runs.count_at_work(change.tx) >= (step.quotas.concurrent_runs or 0):
            change.park_step(step.lease, _ROOM_RECHECK_SECONDS, ROOM_FOR_A_RUN)
        else:
            change.run.start_clock(step.lease.claimed_at)
    return full


def _screen_question(step: Step, asker: Actor) -> None:
    """Put the question to the hooks, under the name of this run's own planner.

    A run that another started also keeps what hooks said to that one. This has a commit of its own, so that
    it is done once, however often the first step is tried.
    """
    said = screen_question(step.config, step.run, asker, step.question)
    with step.committing() as change:
        change.end_step(step.lease)
        if parent_id := step.run.parent_id:
            theirs = hook_results.of_runs(change.tx, [parent_id])[parent_id]
            carried = [
                *theirs.get(content_keys.HOOKS_ON_QUESTION, ()),
                *theirs.get(content_keys.HOOKS_ON_THREAD, ()),
            ]
            said = list(dict.fromkeys([*said, *carried]))
        hook_results.keep(change, content_keys.HOOKS_ON_QUESTION, said)
        if denial := first_with(said, "deny"):
            stop_early(change, step.config, StopReason.TOO_MANY_DENIALS, denial.reason)


def _recalls_first(step: Step, asker: Actor) -> bool:
    """In a commit of its own, since the facts' use must be on record before a model can see them."""
    if step.run.steps or step.run.planner_kind == "workflow" or RECALLED in step.history.stored:
        return False
    with step.committing() as change:
        change.end_step(step.lease)
        recall_into_context(change, step.config, asker, step.question)
    return True


def _learns_first(step: Step) -> bool:
    if not (succeeded := unlearned(step.history)):
        return False
    with step.committing() as change:
        if learned := learn(change, step.config, succeeded):
            change.end_step(step.lease)
    return learned


def _needs_describing(step: Step, tool: str) -> bool:
    pin = step.pins.get(tool)
    if pin is None or pin.contract is None or pin.checked_at is None:
        return True
    # The source may have gone back to the pinned contract.
    return pin.offered is not None and pin.checked_at < step.run.created_at


def _await_contracts(step: Step, tools: Sequence[str]) -> None:
    for tool in tools:
        if (pin := step.pins.get(tool)) and (pin.checked_at or 0) >= step.run.created_at:
            return stop(step, Stop(StopReason.DEPENDENCY_UNAVAILABLE, f"{tool}: {pin.problem}"))
    sources = sorted({step.tenant.tools[tool].source for tool in tools})
    with step.committing() as change:
        jobs.defer(change.tx, step.lease, min(1, step.seconds_left), awaits=pins.awaited(sources[0]))
        for source in sources:
            jobs.schedule(change.tx, Task.DESCRIBE_SOURCE, source)
    return None
