"""What a run has done so far, and the patterns in it that end a run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from sayso.db import calls, contents, hook_results, runs
from sayso.db.scope import Transaction
from sayso.jsondata import Json, canonical
from sayso.models import content_keys
from sayso.models.call import Call
from sayso.models.hook_result import HookResult, first_with
from sayso.models.run import Run
from sayso.models.states import CallStatus, Link, StopReason
from sayso.models.turn import Observation, Turn
from sayso.provenance.taint import Exposure
from sayso.times import moment
from sayso_orchestrator.planners.base import Exchange
from sayso_orchestrator.planners.untrusted import label

_MOST_EARLIER_EXCHANGES = 40
_ANSWERED_PRIVATELY = "[The reply went to that person alone, and is not shown here.]"


@dataclass(frozen=True)
class History:
    run: Run
    calls: Sequence[Call]
    stored: dict[str, Json]

    @classmethod
    def load(cls, tx: Transaction, run: Run) -> "History":
        made, stored = calls.of_run_later(tx, run.id), contents.of_run_later(tx, run.id)
        return cls(run, made(), stored())

    def arguments(self, call: Call) -> Json:
        return self.stored.get(content_keys.arguments(call.id))

    def result(self, call: Call) -> Json:
        return self.stored[content_keys.outcome(call.id)]["result"]

    @cached_property
    def turns(self) -> list[Turn]:
        """Only once every call has closed."""
        observed: dict[int, list[Observation]] = {step: [] for step in range(1, self.run.steps + 1)}
        for call in self.calls:
            outcome, at = (
                self.stored[content_keys.outcome(call.id)],
                moment(call.closed_at or call.created_at),
            )
            note = "\n".join(
                filter(None, [outcome["note"], self.stored.get(content_keys.edit_note(call.id))])
            )
            observed[call.step].append(
                Observation(
                    call.id,
                    call.tool,
                    call.source,
                    call.status,
                    outcome["result"],
                    at,
                    note or None,
                    self.arguments(call),
                )
            )
        return [
            Turn(observations=seen, **self.stored[content_keys.turn(step)]) for step, seen in observed.items()
        ]

    @property
    def malformed_in_a_row(self) -> int:
        def malformed(turn: Turn) -> bool:
            if turn.refused_answer is not None:
                return False
            return bool(turn.feedback) or any(seen.status is CallStatus.INVALID for seen in turn.observations)

        return len(list(takewhile(malformed, reversed(self.turns))))

    @property
    def refused_answers(self) -> int:
        return sum(turn.refused_answer is not None for turn in self.turns)

    def as_told(self, tx: Transaction) -> "History":
        """For the asker. It adds the calls of the runs that handed over to it or worked for it. No turns."""
        before = [History.load(tx, each) for each in _handed_over_by(tx, self.run)]
        after = [History.load(tx, each) for each in delegates_of(tx, self.run, self.calls)]
        kept = [each for each in (*before, self, *after) if each.run.erased_at is None]
        return History(
            self.run,
            [call for each in kept for call in each.calls if not call.delegates],
            {name: body for each in (*kept, self) for name, body in each.stored.items()},
        )

    @property
    def has_overturned_call(self) -> bool:
        return any(content_keys.overturned(call.id) in self.stored for call in self.calls)

    @property
    def is_looping(self) -> bool:
        """One call has given one result in `max_repeats` steps, with nothing else changed in between."""
        proposed = Counter(call.proposal_key for call in self.calls if call.proposal_key)
        steps_by_repeat: dict[tuple[str, str], set[int]] = {}
        for call in self.calls:
            if call.is_write and call.status is CallStatus.SUCCEEDED:
                # After a change, reading again is checking, not repeating.
                steps_by_repeat = {key: steps for key, steps in steps_by_repeat.items() if key[0] != "read"}
            if proposed[call.proposal_key or ""] >= self.run.max_repeats:
                repeat = (
                    "write" if call.is_write else "read",
                    canonical([call.proposal_key, self.result(call)]),
                )
                steps_by_repeat.setdefault(repeat, set()).add(call.step)
        return any(len(steps) >= self.run.max_repeats for steps in steps_by_repeat.values())


def _handed_over_by(tx: Transaction, run: Run) -> list[Run]:
    """First to last."""
    if run.link is not Link.HANDOFF or run.parent_id is None:
        return []
    parent = runs.get(tx, run.parent_id)
    return [*_handed_over_by(tx, parent), parent]


def delegates_of(tx: Transaction, run: Run, made: Sequence[Call]) -> list[Run]:
    """`made` is the run's own calls."""
    return runs.delegates(run, runs.linked_to(tx, [run.root])) if any(call.delegates for call in made) else []


@dataclass(frozen=True)
class Earlier:
    """What a run sees of its thread, and what carries over with it."""

    exchanges: Sequence[Exchange] = ()
    remarks: Sequence[HookResult] = ()
    """What hooks said of those questions."""
    private: bool = False
    exposure: Exposure = field(default_factory=Exposure)


def earlier_in_thread(tx: Transaction, run: Run, *, hooked: bool) -> Earlier:
    """`hooked` says that there is a hook on questions now."""
    earlier = runs.earlier_in_thread(tx, run, _MOST_EARLIER_EXCHANGES, with_delegates=False)
    said = hook_results.of_runs(tx, [each.id for each in earlier])
    earlier = [
        each
        for each in earlier
        if _was_let_in(each, said[each.id].get(content_keys.HOOKS_ON_QUESTION), hooked)
    ]
    carried = [remark for each in earlier for remark in said[each.id].get(content_keys.HOOKS_ON_QUESTION, ())]
    stored = contents.named(tx, [each.id for each in earlier], [content_keys.QUESTION, content_keys.ANSWER])
    exchanges = [
        Exchange(
            each.person, question["text"], _as_recalled(each, run, stored.get((each.id, content_keys.ANSWER)))
        )
        for each in earlier
        if (question := stored.get((each.id, content_keys.QUESTION)))
    ]
    private = any(each.private and each.finished and each.person == run.person for each in earlier)
    # Someone else's question is other people's text, like any other.
    untrusted = any(each.person != run.person or (each.untrusted and each.finished) for each in earlier)
    secret = any(each.secret and each.finished and each.person == run.person for each in earlier)
    return Earlier(exchanges, list(dict.fromkeys(carried)), private, Exposure(untrusted, secret))


def _was_let_in(run: Run, said: Sequence[HookResult] | None, hooked: bool) -> bool:
    """A question that the hooks have yet to see must not reach a model by way of a later one."""
    if said is None:
        return run.steps > 0 or not hooked
    return first_with(said, "deny") is None


def _as_recalled(run: Run, reader: Run, answer: str | None) -> str | None:
    # An answer that came after the run's row was read may be private, and that row would not show it.
    if not run.finished:
        return None
    if run.private and run.person != reader.person:
        return _ANSWERED_PRIVATELY
    # A workflow or an early stop may quote tools, which must not pass for the model's own words.
    if answer is None or (run.planner_kind == "agent" and run.stop_reason is StopReason.ACCEPTED):
        return answer
    return label(answer, "earlier-answer", moment(run.finished_at or run.created_at))
