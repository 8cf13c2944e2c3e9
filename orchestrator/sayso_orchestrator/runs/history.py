"""What a run sees beyond itself: its thread's earlier questions, and the runs that are linked to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sayso.db import Transaction, contents, run_store, runs
from sayso.jsondata import JsonObject
from sayso.models import Call, HookResult, Link, Run, RunState, StopReason, content_keys, first_with
from sayso.policy.rules import hooks_for
from sayso.provenance.taint import Exposure
from sayso.queue.run_job import RunJob
from sayso.times import moment
from sayso_memory.models import Readers, readers_of
from sayso_orchestrator.planners.base import Exchange
from sayso_orchestrator.planners.untrusted import label
from sayso_orchestrator.runs.mentions import NAMED_QUESTION
from sayso_orchestrator.runs.readers import READERS, parse_readers

MOST_EARLIER_EXCHANGES = 40
_ANSWERED_PRIVATELY = "[The reply went to that person alone, and is not shown here.]"


def with_linked_runs(tx: Transaction, state: RunState) -> RunState:
    """Add the calls of the runs that handed over to this one or worked for it, for the asker."""
    before = [run_store.load(tx, run.id) for run in _handed_over_by(tx, state.run)]
    after = [run_store.load(tx, run.id) for run in delegates_of(tx, state.run, state.calls)]
    kept = [member for member in (*before, state, *after) if member.run.has_content]
    return RunState(
        state.run,
        state.now,
        [call for member in kept for call in member.calls if not call.delegates],
        {name: content for member in (*kept, state) for name, content in member.contents.items()},
    )


def _handed_over_by(tx: Transaction, run: Run) -> list[Run]:
    """Return the runs that handed this work on, first to last."""
    if run.link is not Link.HANDOFF or run.parent_id is None:
        return []
    parent = runs.get(tx, run.parent_id)
    return [*_handed_over_by(tx, parent), parent]


def delegates_of(tx: Transaction, run: Run, own_calls: Sequence[Call]) -> list[Run]:
    """Return the runs that worked for this one. The ledger is read only if one of its calls delegates."""
    has_delegated = any(call.delegates for call in own_calls)
    return runs.delegates(run, runs.linked_to(tx, [run.root])) if has_delegated else []


@dataclass(frozen=True)
class ThreadHistory:
    """What a run sees of its thread, and what carries over with it."""

    exchanges: Sequence[Exchange] = ()
    hook_results: Sequence[HookResult] = ()
    """What hooks said of those questions."""
    private: bool = False
    readers: Readers | None = ()
    """Who may read its private answers. None if no roles would be safe."""
    exposure: Exposure = field(default_factory=Exposure)
    shortened: Sequence[JsonObject] = ()
    """The `kind`, `name`, `file` and `cuts` of each attachment of which only the start is shown."""


def thread_history(job: RunJob) -> ThreadHistory:
    """Return what an agent's first step is shown of its thread. Workflows and delegates see none of it."""
    run = job.run
    if run.thread is None or run.planner_kind == "workflow" or run.mandate:
        return ThreadHistory()
    with job.runtime.ledger.snapshot(run.tenant) as tx:
        return _earlier_in_thread(tx, run, hooked=bool(hooks_for(job.config, run.tenant, "question")))


def _earlier_in_thread(tx: Transaction, run: Run, *, hooked: bool) -> ThreadHistory:
    """Read the thread's earlier questions and answers.

    `hooked` says that the tenant has a hook on questions now.
    """
    earlier = runs.earlier_in_thread(tx, run, MOST_EARLIER_EXCHANGES, with_delegates=False)
    from_hooks = _hooks_on_questions(tx, earlier)
    earlier = [past for past in earlier if _was_let_in(past, from_hooks[past.id], hooked)]
    carried = [result for past in earlier for result in from_hooks[past.id] or ()]
    names: list[str] = [content_keys.QUESTION, content_keys.ANSWER, content_keys.ATTACHMENTS_SHOWN]
    names += [content_keys.ATTACHMENT_CUTS, content_keys.ATTACHMENT_NAMES]
    stored = contents.named(tx, [past.id for past in earlier], [*names, NAMED_QUESTION, READERS])
    attached = {
        past.id: shown
        for past in earlier
        if (shown := stored.get((past.id, content_keys.ATTACHMENTS_SHOWN))) and shares_attachments(past, run)
    }
    answers = {past.id: stored.get((past.id, content_keys.ANSWER)) for past in earlier}
    exchanges = [
        Exchange(
            past.person,
            stored.get((past.id, NAMED_QUESTION)) or question["text"],
            _as_recalled(past, run, answers[past.id]),
            attached.get(past.id, ""),
            past.id in attached and (past.id, content_keys.ATTACHMENT_CUTS) in stored,
        )
        for past in earlier
        if (question := stored.get((past.id, content_keys.QUESTION)))
    ]
    private = [past for past in earlier if past.private and past.finished and past.person == run.person]
    each = [parse_readers(stored.get((past.id, READERS))) for past in private if past.has_content]
    readers = None if None in each else readers_of(*(acl for acls in each for acl in acls or ()))
    # Someone else's question is other people's text, like any other.
    untrusted = any(past.person != run.person or (past.untrusted and past.finished) for past in earlier)
    untrusted |= bool(attached)
    # A run that is still open may have been given its names since its row was read.
    untrusted |= any((past.id, NAMED_QUESTION) in stored and not past.finished for past in earlier)
    secret = any(past.secret and past.finished and past.person == run.person for past in earlier)
    shortened = [
        stored[run_id, content_keys.ATTACHMENT_NAMES][int(number) - 1] | {"cuts": cuts}
        for run_id in attached
        for number, cuts in stored.get((run_id, content_keys.ATTACHMENT_CUTS), {}).items()
    ]
    return ThreadHistory(
        exchanges,
        list(dict.fromkeys(carried)),
        bool(private),
        readers,
        Exposure(untrusted, secret),
        shortened,
    )


def shares_attachments(past: Run, reader: Run) -> bool:
    """Whether a later run in the thread is shown what came with this one's question."""
    return past.person == reader.person or not past.private


def typed_earlier(tx: Transaction, run: Run, *, hooked: bool) -> list[tuple[Run, str]]:
    """Return the asker's own earlier questions in the thread, without those that were cancelled."""
    own = [
        past
        for past in runs.earlier_in_thread(tx, run, MOST_EARLIER_EXCHANGES, with_delegates=False)
        # A fallback repeats a question, and so does a delegate.
        if past.person == run.person and past.link in (None, Link.REPLY) and past.id != run.front_id
    ]
    from_hooks = _hooks_on_questions(tx, own)
    stored = contents.named(tx, [past.id for past in own], [content_keys.QUESTION])
    return [
        (past, question["text"])
        for past in own
        if past.stop_reason is not StopReason.CANCELLED
        and _was_let_in(past, from_hooks[past.id], hooked)
        and (question := stored.get((past.id, content_keys.QUESTION)))
    ]


def _hooks_on_questions(tx: Transaction, asked: Sequence[Run]) -> dict[str, list[HookResult] | None]:
    by_run = contents.hook_results_of(tx, [run.id for run in asked])
    return {run.id: by_run[run.id].get(content_keys.HOOKS_ON_QUESTION) for run in asked}


def _was_let_in(run: Run, from_hooks: Sequence[HookResult] | None, hooked: bool) -> bool:
    """Return True if an earlier question got past the hooks, so that a model may be shown it."""
    if from_hooks is None:
        return run.steps > 0 or not hooked
    return first_with(from_hooks, "deny") is None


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
