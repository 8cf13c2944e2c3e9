"""The hash chain shows where stored events were changed."""

import pytest

from sayso.db import Transaction, run_store, runs
from sayso.models import EventType, Run, RunState
from tests.support.chains import first_break

CHANGES = {
    "nothing": ([], None),
    "data edited": (["""UPDATE events SET data = '{"step":9}' WHERE seq = 2"""], 2),
    "type edited": (["UPDATE events SET type = 'stop' WHERE seq = 3"], 3),
    "time edited": (["UPDATE events SET at = at + 1 WHERE seq = 1"], 1),
    "removed": (["DELETE FROM events WHERE seq = 2"], 2),
    "removed and renumbered": (
        ["DELETE FROM events WHERE seq = 3", "UPDATE events SET seq = 3 WHERE seq = 4"],
        3,
    ),
    "last removed": (["DELETE FROM events WHERE seq = 4"], 4),
    "all removed": (["DELETE FROM events"], 1),
    "reordered": (
        [f"UPDATE events SET seq = {new} WHERE seq = {old}" for old, new in ((2, 9), (3, 2), (9, 3))],
        2,
    ),
}


@pytest.fixture
def run(ledger):
    names = dict.fromkeys(["person", "request_digest", "planner_kind", "planner", "config_version"], "x")
    numbers = dict.fromkeys(["max_steps", "max_repeats", "max_cost", "time_left", "created_at"], 5)
    unset = dict.fromkeys(["thread", "reply_to", "request_key"])
    with ledger.write("a") as tx:
        run_store.insert(tx, RunState(Run(tenant="a", id="run_1", **names, **numbers, **unset), 0))
    for step in range(4):
        with ledger.write("a") as tx, run_store.locked(tx, "run_1") as state:
            state.record(EventType.CALL_PROPOSED, step=step, tool="peça")
    return state.run


def test_the_first_break_is_where_the_trail_was_changed(ledger, run):
    found = {}
    for name, (statements, _) in CHANGES.items():
        with ledger.engine.connect() as connection:  # it rolls back, so each change starts afresh
            for statement in statements:
                connection.exec_driver_sql(statement)
            found[name] = first_break(
                run, runs.events_of(Transaction("a", connection.dialect.name, lambda: connection), run.id)
            )
    assert found == {name: position for name, (_, position) in CHANGES.items()}
