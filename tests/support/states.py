"""Builds runs in memory, one step at a time."""

from sayso.models import Call, CallStatus, EventType, Run, RunState, content_keys

DEADLINE_MS = 60_000


def new_state(now=1000, **fields):
    names = dict.fromkeys(["person", "request_digest", "planner_kind", "planner", "config_version"], "x")
    unset = dict.fromkeys(["thread", "reply_to", "request_key"])
    budget = {"max_steps": 20, "max_repeats": 3, "max_cost": 100, "time_left": DEADLINE_MS}
    run = Run(**{"tenant": "site", "id": "run_1", "created_at": now, **names, **unset, **budget, **fields})
    state = RunState(run, now)
    question = content_keys.QuestionContent(text="Why?", arguments={})
    state.record(EventType.RUN_STARTED, question_digest=state.keep_for_trail(content_keys.QUESTION, question))
    return state


def propose(state, *statuses, key="read 1", effect="read", **turn):
    """Take a step whose calls begin in these states, and return them."""
    state.run.steps += 1
    step = state.run.steps
    state.keep(content_keys.turn(step), {"memo": None, **turn})
    for position, status in enumerate(statuses):
        call = Call(
            tenant="site",
            id=f"call_{step}_{position}",
            run_id=state.run.id,
            step=step,
            position=position,
            tool="tool",
            status=status,
            created_at=state.now,
            effect=effect,
            verdict="ask" if status is CallStatus.PENDING else "allow",
            proposal_key=key,
            write_key=None if effect == "read" else key,
        )
        state.add_call(call)
        if not status.is_open:
            state.keep_outcome(call, "Refused.")
    state.end_step()
    return state.latest_calls
