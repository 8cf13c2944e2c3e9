"""The locks under which a run judges its calls by what other runs have done. Unrelated runs share none.

| Lock | Held by a commit that | So that |
|---|---|---|
| A write key | Proposes, edits, closes or overturns a write | One call holds the key, and followers wake |
| A thread, and a family of runs | Proposes or edits a write | An entry of an intent is used once |
| A running total | Proposes or edits a call that the total covers | The total is exact |

A commit takes a run's locks in one statement, in a fixed order, so two such commits cannot deadlock over
them. One that also stops the run's delegates takes theirs first. If that deadlocks, PostgreSQL undoes one.
"""

import zlib
from collections.abc import Collection, Iterable

from sayso.db.transaction import Transaction
from sayso.models import Call, RunState
from sayso.policy.totals import Tally

GATE_LOCK = "gate"
"""The lock of which the others are parts."""
# A total may cover hundreds of tools, so tools share this many locks.
_TOOL_GROUPS = 32


def for_judging(
    tx: Transaction, state: RunState, write_keys: Collection[str], tallies: Iterable[Tally]
) -> None:
    """Take the locks for judging calls. Call this before touching any grant, work or outbox row."""
    run = state.run
    names = {name for tally in tallies for name in _of_total(tally, run.person)}
    if write_keys:
        names |= {f"family {run.root}", *write_keys, *_keys_of(state.open_calls)}
        if run.thread is not None:
            names.add(f"thread {run.thread}")
    if names:
        tx.lock_parts(GATE_LOCK, names)


def for_closing(tx: Transaction, state: RunState, writes: Collection[Call]) -> None:
    """Lock these writes' keys, and those of the run's open writes, which the commit may close next."""
    if writes:
        tx.lock_parts(GATE_LOCK, _keys_of([*writes, *state.open_calls]))


def _keys_of(calls: Iterable[Call]) -> set[str]:
    return {call.write_key for call in calls if call.write_key}


def _of_total(tally: Tally, person: str) -> set[str]:
    """Name a total by its tools and its asker, so that workers agree while a changed rule reaches them."""
    groups = {zlib.crc32(tool.encode()) % _TOOL_GROUPS for tool in tally.tools}
    owners = [f"of {person}"] if tally.by == "person" else [f"of {person}", "in all"]
    return {f"total {group} {owner}" for group in groups for owner in owners}
