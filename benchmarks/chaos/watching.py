"""Follows the ledger, to know when to ask more, when work has resumed, and when all is over."""

import time
from collections.abc import Callable
from typing import Any

from benchmarks.chaos.people import People
from benchmarks.chaos.world import IDLE_SECONDS, World

_MOST_UNANSWERED = 20
_POLL_SECONDS = 0.1
# Longer than any wait that Sayso makes of its own accord.
_STUCK_SECONDS = 60
_IN_HAND = "SELECT task, subject, holder, due_at FROM work, clock WHERE holder IS NOT NULL OR due_at <= now"
_FINISHED = (
    "SELECT COUNT(*) AS n FROM runs WHERE status = 'finished' AND token_id IS NULL AND person = 'asker'"
)
_TICKS = "SELECT COUNT(*) AS n FROM runs WHERE person = 'robot'"
_UNFINISHED = "SELECT COUNT(*) AS n FROM runs WHERE status <> 'finished'"
# Edits of progress are held to Slack's thirty a minute, and are not waited for.
_OUTSTANDING = f"""
    SELECT ({_UNFINISHED} AND token_id IS NULL)
        + (SELECT COUNT(*) FROM outbox WHERE owed AND (ts IS NULL OR NOT progress))
        + (SELECT COUNT(next_at) FROM automations)
        + (SELECT COUNT(*) FROM calls WHERE status IN ('sending', 'unknown')) AS n
"""


def wait_for_room(world: World, people: People) -> None:
    """Until few questions are unanswered, stored yet or not, or those have stopped moving."""
    patience = _Patience()
    while (left := _unanswered(world, people)) > _MOST_UNANSWERED:
        people.are_busy()
        if not patience.lasts(left):
            return


def wait_until(condition: Callable[[], bool]) -> None:
    """What does not come about is left for the verdict to count."""
    patience = _Patience()
    while not condition() and patience.lasts(None):
        pass


def seconds_to_resume(world: World) -> float:
    """From now, until all the work that is due or held has been taken up, renewed or done."""
    began, patience = time.monotonic(), _Patience()
    stranded = {tuple(row.values()) for row in _rows(world, _IN_HAND)}
    while stranded and patience.lasts(len(stranded)):
        stranded &= {tuple(row.values()) for row in _rows(world, _IN_HAND)}
    return time.monotonic() - began


def wait_for_the_end(world: World, people: People) -> None:
    """Whatever is still stuck after this is for the verdict to count."""
    _wait_for_a_tick(world)
    world.end_schedules()
    patience = _Patience()
    while any(left := (people.are_busy(), _rows(world, _OUTSTANDING)[0]["n"])) and patience.lasts(left):
        pass
    # An outside agent's session ends when it has been idle for a while.
    world.deployment.move_clock(IDLE_SECONDS)
    while (sessions := _rows(world, _UNFINISHED)[0]["n"]) and patience.lasts(sessions):
        pass


def _wait_for_a_tick(world: World) -> None:
    """Wait until a schedule has started a run. A short trial can be over before the minute turns."""
    patience, due_at = _Patience(), (time.time() // 60 + 1) * 60
    while not _rows(world, _TICKS)[0]["n"] and patience.lasts(time.time() > due_at):
        pass


def _unanswered(world: World, people: People) -> int:
    return len(people.asked) - len(people.outsiders.endings) - int(_rows(world, _FINISHED)[0]["n"])


def _rows(world: World, query: str) -> list[Any]:
    """Our own connections break with the database too."""
    patience = _Patience()
    while (rows := world.rows(query)) is None:
        if not patience.lasts(None):
            raise RuntimeError("PostgreSQL has not come back.")
    return rows


class _Patience:
    def __init__(self) -> None:
        self._state: object = None
        self._changed_at = time.monotonic()

    def lasts(self, state: object) -> bool:
        """Pauses, and runs out once the state has stayed the same for too long."""
        if state != self._state:
            self._state, self._changed_at = state, time.monotonic()
        time.sleep(_POLL_SECONDS)
        return time.monotonic() - self._changed_at < _STUCK_SECONDS
