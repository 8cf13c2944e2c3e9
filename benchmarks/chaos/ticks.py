"""Matches the runs that schedules started to the minutes in which one was due."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from benchmarks.chaos.questions import LINES, Kind, Question, order_in, order_of_tick
from benchmarks.chaos.world import Gap

Run = dict[str, Any]


def runs_by_tick(runs: Sequence[Run], gaps: Sequence[Gap]) -> dict[Question, list[Run]]:
    """A tick that should have had a run, and had none, is there with an empty list."""
    found: dict[str, list[Run]] = {}
    for line in LINES:
        own = [run for run in runs if run["input"] == Question(Kind.ROUNDS, line).text]
        own.sort(key=lambda run: _seconds(run["created_at"]))
        for run in own:
            order = order_in(run["answer"] or "") or order_of_tick(line, _seconds(run["created_at"]))
            found.setdefault(order, []).append(run)
        for run, following in pairwise(own):
            for start in _minutes_between(run, following):
                # A tick is rightly skipped while the last run is open, and a restore forgets some.
                if not any(gap.began < start + 60 and start < gap.ended for gap in gaps):
                    found.setdefault(order_of_tick(line, start), [])
    return {Question(Kind.ROUNDS, order): its_runs for order, its_runs in found.items()}


def _minutes_between(run: Run, following: Run) -> range:
    """Return the start of each minute that began after one run ended, and ended before the next began."""
    ended, began = _seconds(run["finished_at"] or following["created_at"]), _seconds(following["created_at"])
    return range((int(ended) // 60 + 1) * 60, int(began) // 60 * 60, 60)


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()
