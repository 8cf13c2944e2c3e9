"""The loop's rules, on a run's state alone."""

import pytest

from sayso.models import CallStatus, EventType, RunStatus, StopReason, Task, content_keys
from sayso_orchestrator.runs.preflight import reason_to_stop
from sayso_orchestrator.runs.proposals import too_many_refusals
from tests.support.chains import first_break
from tests.support.states import DEADLINE_MS, new_state, propose

QUEUED, PENDING, SUCCEEDED, DENIED = (
    CallStatus[name] for name in ("QUEUED", "PENDING", "SUCCEEDED", "DENIED")
)
STEP = Task.STEP, "run_1"


@pytest.fixture
def state():
    return new_state().copy(1000)


def after_commit(state, elapsed=0):
    state.settle()
    return state.copy(state.now + elapsed)


def take_step(state, result="same", **call):
    (made,) = propose(state, QUEUED, **call)
    state.close_call(made, SUCCEEDED, result)


def test_the_step_is_the_deadlines_timer_while_workers_are_busy_and_due_when_the_last_call_closes(state):
    first, second = propose(state, QUEUED, QUEUED)
    state.settle()
    assert state.pending.jobs == {
        (Task.CALL, first.id): 1000,
        (Task.CALL, second.id): 1000,
        STEP: 1000 + DEADLINE_MS,
    }
    for call, due_at in ((first, 1000 + DEADLINE_MS), (second, 1010)):
        state = state.copy(state.now + 5)
        state.close_call(call, SUCCEEDED, "ok")
        state.settle()
        assert state.pending.jobs == {STEP: due_at}


def test_the_deadline_stands_still_while_only_people_are_awaited(state):
    read, purchase = propose(state, QUEUED, PENDING)
    state = after_commit(state, elapsed=10_000)
    state.close_call(read, SUCCEEDED, "ok")
    state.settle()
    assert (state.run.status, state.pending.jobs[STEP]) == (RunStatus.WAITING, None)
    state = state.copy(1_000_000)
    state.move_call(purchase, QUEUED)
    state.settle()
    assert (state.run.status, state.run.deadline_at) == (RunStatus.RUNNING, 1_000_000 + DEADLINE_MS - 10_000)
    assert (Task.CALL, purchase.id) in state.pending.scheduled


def test_a_finished_run_loses_its_step_and_a_late_result_does_not_bring_it_back(state):
    (write,) = propose(state, QUEUED, effect="write")
    state.finish(StopReason.CANCELLED)
    state.settle()
    assert state.pending.ends_run
    state = state.copy(2000)
    state.close_call(write, SUCCEEDED, "done")
    state.settle()
    assert (state.pending.jobs, state.pending.closed_writes) == ({}, [write.id])


def test_an_overturned_call_makes_the_step_due_even_while_others_are_open(state):
    (write,) = propose(state, QUEUED, effect="write")
    state.close_call(write, CallStatus.FAILED, "Ruled out.")
    propose(state, PENDING)
    state = after_commit(state, elapsed=5)
    state.overturn(write, "done", holds_key=True)
    state.settle()
    assert (state.has_overturned_call, state.result(write), state.pending.jobs[STEP]) == (True, "done", 1005)


@pytest.mark.parametrize(
    ("steps", "is_looping"),
    [
        ([{}, {}], False),
        ([{}, {}, {}], True),
        ([{}, {"key": "read 2"}, {}, {"key": "read 2"}, {}], True),
        ([{}, {"result": "changed"}, {}], False),
        ([{}, {}, {"key": "write", "effect": "write"}, {}], False),
    ],
)
def test_one_call_with_one_result_in_three_steps_is_a_loop_unless_a_write_came_between(
    state, steps, is_looping
):
    for step in steps:
        take_step(state, **step)
    assert reason_to_stop(state, seconds_left=1) == (StopReason.LOOP_DETECTED if is_looping else None)


def test_the_limits_that_stop_a_run_before_its_next_step(state):
    assert reason_to_stop(state, seconds_left=0) is StopReason.DEADLINE_EXCEEDED
    state.run.lent_steps = state.run.max_steps
    assert reason_to_stop(state, seconds_left=1) is StopReason.MAX_STEPS_EXCEEDED
    (call,) = propose(state, PENDING)
    state.close_call(call, CallStatus.EXPIRED, "Nobody decided.")
    assert reason_to_stop(state, seconds_left=1) is StopReason.APPROVAL_EXPIRED


def test_the_third_unusable_turn_or_denial_in_a_row_is_one_too_many(state):
    propose(state, feedback="Empty.")
    assert too_many_refusals(state, [CallStatus.INVALID]) is None
    propose(state, CallStatus.INVALID)
    assert too_many_refusals(state, [CallStatus.INVALID]) is StopReason.SCHEMA_INVALID
    propose(state, DENIED)
    assert too_many_refusals(state, [CallStatus.INVALID]) is None
    assert too_many_refusals(state, [DENIED, QUEUED, DENIED]) is None
    assert too_many_refusals(state, [DENIED, DENIED]) is StopReason.TOO_MANY_DENIALS


def test_a_copy_can_be_thrown_away_and_shares_the_turns_that_were_built(state):
    take_step(state)
    (turn,) = state.turns
    draft = state.copy(2000)
    take_step(draft, result="other")
    assert (draft.turns[0] is turn, len(draft.turns)) == (True, 2)
    assert (state.run.steps, len(state.calls), state.turns) == (1, 1, (turn,))


def test_erasure_removes_all_content_keeps_none_later_and_leaves_the_chain_whole():
    state = new_state()
    (call,) = propose(state, QUEUED)
    state.finish(StopReason.CANCELLED)
    state.erase("fact")
    state.close_call(call, SUCCEEDED, "a late secret")
    assert (state.contents, state.get(content_keys.QUESTION)) == ({}, None)
    assert not any(state.pending.contents.values())
    assert state.pending.events[1].type == EventType.CONTENT_ERASED
    assert first_break(state.run, state.pending.events) is None
