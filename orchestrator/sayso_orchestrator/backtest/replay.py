"""Replays past calls through the gate, under any configuration. It only reads, and runs no tool or hook."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum, auto
from functools import cache, partial

import sqlalchemy as sa

from sayso.config.model import Config
from sayso.config.values import milliseconds
from sayso.db import Transaction, contents, runs, scope, tables
from sayso.db.totals import amounts
from sayso.jsondata import JsonObject
from sayso.models import HOST_STEP, Call, CallStatus, EventType, HookResult, Link, content_keys, first_with
from sayso.models.content_keys import superseded
from sayso.people import find_actor
from sayso.policy import gate
from sayso.policy.explain import HypotheticalCall, hypothetical_context
from sayso.policy.rules import Request, tallies_for
from sayso.policy.totals import EXACT, ZERO, Amount, Tally
from sayso.provenance.tracing import Doubt, Trace
from sayso_approvals import store
from sayso_approvals.models import Approval

_BATCH = 200
_ON_QUESTION = (content_keys.HOOKS_ON_QUESTION, content_keys.HOOKS_ON_THREAD)


@dataclass(frozen=True)
class PolicyOutcome:
    verdict: str
    approvers: str | None = None
    rule: str | None = None

    def differs_from(self, other: "PolicyOutcome") -> bool:
        return (self.verdict, self.approvers) != (other.verdict, other.approvers)


@dataclass(frozen=True, kw_only=True)
class PastCall:
    call: Call
    person: str
    planner: str
    may_have_intent: bool
    """A model planned it, or its run is a fallback, which inherits one."""
    recorded: PolicyOutcome | None
    """What policy decided about the call as proposed. None if it never reached the rules."""
    arguments: JsonObject | None
    """As proposed, with the defaults of that day. None once erased."""
    edits: Sequence[tuple[int, JsonObject | None]]
    """When approvers changed the arguments, and to what."""
    amounts: dict[str, str | None]
    """What it added to running sums, by path. This outlasts erasure."""
    hook_results: Sequence[HookResult]
    question_hook_results: Sequence[HookResult]
    approval: Approval | None

    @property
    def shown_approval(self) -> Approval | None:
        """The approval, if approvers saw it. One that closed during its precheck was never shown."""
        return self.approval if self.approval and self.approval.asked_at is not None else None


def past_calls(tx: Transaction, since: int, until: int, lookback: int) -> Iterator[PastCall]:
    """Yield a period's calls in the order proposed, and earlier ones that a `lookback` window counts."""
    row, run = tables.calls.c, tables.runs.c
    query = (
        scope.select_real(tables.calls)
        .add_columns(run.person, run.planner, run.planner_kind, run.link)
        .join(tables.runs, (run.tenant == row.tenant) & (run.id == row.run_id))
        .where(row.created_at <= until, row.closed_at.is_(None) | (row.closed_at >= since - lookback))
        .order_by(row.created_at, row.run_id, row.step, row.position)
        .execution_options(yield_per=_BATCH)
    )
    with tx.run(query) as rows:
        for batch in rows.mappings().partitions(_BATCH):
            yield from _completed(tx, batch)


def _completed(tx: Transaction, batch: Sequence[sa.RowMapping]) -> Iterator[PastCall]:
    ids, run_ids = [row["id"] for row in batch], {row["run_id"] for row in batch}
    approval_rows = tx.run(scope.select(store.approvals).where(store.approvals.c.call_id.in_(ids)))
    approvals = {row.call_id: Approval(**row._mapping) for row in approval_rows}
    edits = {call_id: approval.edits for call_id, approval in approvals.items()}
    votes = store.votes_of(tx, [approval.id for approval in approvals.values() if approval.edits])
    versions = {call_id: _argument_versions(call_id, edits.get(call_id, 0)) for call_id in ids}
    names = [name for pairs in versions.values() for pair in pairs for name in pair]
    stored = contents.named(tx, run_ids, names)
    hook_results = contents.hook_results_of(tx, run_ids)
    added: dict[str, dict[str, str | None]] = defaultdict(dict)
    for amount in tx.run(scope.select(amounts).where(amounts.c.call_id.in_(ids))):
        added[amount.call_id][amount.path] = amount.amount
    for row in batch:
        call = Call(**{name: row[name] for name in tables.calls.columns.keys()})  # noqa: SIM118
        approval, of_run = approvals.get(call.id), hook_results[call.run_id]
        on_call = content_keys.hooks_on_call(call.id)
        proposed, *edited = (
            stored.get((call.run_id, judged), stored.get((call.run_id, sent)))
            for judged, sent in versions[call.id]
        )
        times = [vote.created_at for vote in votes[approval.id] if vote.verdict == "edit"] if approval else []
        yield PastCall(
            call=call,
            person=row["person"],
            planner=row["planner"],
            may_have_intent=row["planner_kind"] == "agent" or row["link"] == Link.FALLBACK,
            recorded=_recorded(tx, call, was_edited=bool(edited)),
            arguments=proposed if isinstance(proposed, dict) else None,
            edits=list(zip(times, edited, strict=False)),
            amounts=added[call.id],
            hook_results=of_run.get(superseded(on_call, 0) if edited else on_call, ()),
            question_hook_results=[result for key in _ON_QUESTION for result in of_run.get(key, ())],
            approval=approval,
        )


def _argument_versions(call_id: str, edits: int) -> list[tuple[str, str]]:
    """List the keys under which each version of a call's arguments is stored, with defaults and without."""
    judged, sent = content_keys.with_defaults(call_id), content_keys.arguments(call_id)
    earlier = [(superseded(judged, revision), superseded(sent, revision)) for revision in range(edits)]
    return [*earlier, (judged, sent)]


def _recorded(tx: Transaction, call: Call, *, was_edited: bool) -> PolicyOutcome | None:
    if call.verdict is None:
        return None
    if call.grant_id:  # the rules asked, and a replay knows of no grants
        return PolicyOutcome("ask", call.approvers, call.rule)
    # An edit overwrites the call's rule and group. The trail keeps the first ones.
    for event in runs.events_of(tx, call.run_id) if was_edited else ():
        if event.type == EventType.APPROVAL_REQUESTED and event.data["call"] == call.id:
            return PolicyOutcome(call.verdict, event.data["approvers"], event.data.get("rule"))
    return PolicyOutcome(call.verdict, call.approvers, call.rule)


class _Timeline:
    """One running total over time. It has to be read in time order."""

    def __init__(self) -> None:
        self._sum = ZERO
        self._unreadable = 0
        self._coming: list[tuple[int, Decimal, int]] = []

    def hold(self, amount: Amount, start: int, end: int | None) -> None:
        number, unreadable = (ZERO, 1) if amount is None else (amount, 0)
        heapq.heappush(self._coming, (start, number, unreadable))
        if end is not None:
            heapq.heappush(self._coming, (max(start, end), EXACT.minus(number), -unreadable))

    def at(self, now: int) -> Amount:
        while self._coming and self._coming[0][0] <= now:
            _, number, unreadable = heapq.heappop(self._coming)
            self._sum = EXACT.add(self._sum, number)
            self._unreadable += unreadable
        return None if self._unreadable else self._sum


def _taken(tally: Tally, past: PastCall, arguments: JsonObject | None) -> Amount:
    if arguments is not None or tally.measure is None:
        return tally.taken_by(arguments or {})
    kept = past.amounts.get(tally.measure)
    return None if kept is None else Decimal(kept)


class Skipped(StrEnum):
    ERASED = auto()
    NEVER_REACHED_RULES = auto()
    ASKER_GONE = auto()


@dataclass(frozen=True)
class Judged:
    outcome: PolicyOutcome
    reason: str
    request: Request | None = None
    """What the rules read, if the call reached them."""
    beyond_rules: bool = False
    """Provenance, a hook or an unknown outcome asks about it, whatever the rules allow."""
    intent_unchecked: bool = False
    """It is now allowed, but was never held to its intent, which might have asked about it."""


@dataclass(frozen=True)
class ReplayPeriod:
    since: int
    until: int


def replay(
    tx: Transaction, period: ReplayPeriod, *configs: Config
) -> Iterator[tuple[PastCall, list[Judged | Skipped]]]:
    """Yield each call of the period, with each configuration's decision on it."""
    judges = [_Judge(tx, config) for config in configs]
    rules = [rule for config in configs for rule in (*config.rules, *config.tenants[tx.tenant_id].rules)]
    lookback = max((milliseconds(total.window) for rule in rules for total in rule.totals), default=0)
    for past in past_calls(tx, period.since, period.until, lookback):
        if past.call.created_at >= period.since:
            yield past, [judge.take(past) for judge in judges]
        else:
            for judge in judges:
                judge.count(past, None)


class _Judge:
    def __init__(self, tx: Transaction, config: Config) -> None:
        self._tx = tx
        self._config = config
        self._tenant = config.tenants[tx.tenant_id]
        self._hooks = {hook.name for hook in (*config.hooks, *self._tenant.hooks)}
        self._asker = cache(partial(find_actor, tx, self._tenant))
        self._timelines: dict[tuple[Tally, str | None], _Timeline] = defaultdict(_Timeline)

    def take(self, past: PastCall) -> Judged | Skipped:
        judged = self._judge(past)
        self.count(past, judged.outcome.verdict if isinstance(judged, Judged) else None)
        return judged

    def count(self, past: PastCall, verdict: str | None) -> None:
        """Add a call to the running totals. `verdict` is the replay's, if it judged the call."""
        if past.recorded is None or past.call.tool not in self._tenant.tools:
            return
        call, old, now = past.call, past.recorded.verdict, verdict or past.recorded.verdict
        if now not in ("allow", "ask"):
            return
        for tally, timeline in self._timelines_of(past).items():
            last: int | None
            if old == "deny" or (old, now) == ("ask", "allow"):
                # It counts as if it had succeeded at once, as proposed.
                versions, last = [(call.created_at, past.arguments)], call.created_at + tally.window
            else:
                # It counts while it was open, following its edits, and for a window more if it succeeded.
                stays = tally.window if call.status is CallStatus.SUCCEEDED else 0
                versions = [(call.created_at, past.arguments), *past.edits]
                last = None if call.closed_at is None else call.closed_at + stays
            ends = [*(start for start, _ in versions[1:]), last]
            for (start, arguments), end in zip(versions, ends, strict=True):
                timeline.hold(_taken(tally, past, arguments), start, end)

    def _timelines_of(self, past: PastCall) -> dict[Tally, _Timeline]:
        return {
            tally: self._timelines[tally, past.person if tally.by == "person" else None]
            for tally in tallies_for(self._config, self._tx.tenant_id, past.call.tool)
        }

    def _judge(self, past: PastCall) -> Judged | Skipped:
        if past.recorded is None:
            return Skipped.NEVER_REACHED_RULES
        if past.arguments is None:
            return Skipped.ERASED
        if (asker := self._asker(past.person)) is None:
            return Skipped.ASKER_GONE
        tool, settings = past.call.tool, self._tenant.tools.get(past.call.tool)
        fixed = settings.fixed if settings else ()
        chosen = {name: value for name, value in past.arguments.items() if name not in fixed}
        # No contract: the arguments fitted the schema of their day, and hold its defaults.
        trial = HypotheticalCall(
            asker=asker, planner=past.planner, tool=tool, arguments=chosen, contract=None, totals={}
        )
        question_results = self._of_current_hooks(past.question_hook_results)
        context = replace(hypothetical_context(self._config, trial), hook_results=question_results)
        candidate = gate.admit(context, tool, chosen)
        if not isinstance(candidate, gate.Candidate):
            return Judged(PolicyOutcome(str(candidate.stop or candidate.status)), candidate.message)
        cause = past.call.doubt
        doubt = Doubt(cause, f"provenance doubted it at the time: {cause}") if cause else None
        candidate = replace(
            candidate, hook_results=self._of_current_hooks(past.hook_results), trace=Trace(doubt=doubt)
        )
        ask_cause = past.approval.cause if past.approval else None
        repeat = None
        if ask_cause in ("unknown_outcome", "repeat", "fallback"):
            repeat = Doubt(ask_cause, f"it may have repeated an earlier write: {ask_cause}")
        totals = {tally: line.at(past.call.created_at) for tally, line in self._timelines_of(past).items()}
        verdict = gate.judge(context, candidate, gate.Precedents(doubt=repeat, totals=totals))
        if (ruling := verdict.ruling) is None:
            return Judged(PolicyOutcome(str(verdict.stop or verdict.status)), verdict.message)
        if past.call.step == HOST_STEP and ruling.decision == "ask":
            return Judged(PolicyOutcome("deny"), "Nobody is asked about a read that the host makes.")
        # Only a write that the rules allow is held to the intent.
        is_unchecked = (
            ruling.decision == "allow"
            and past.recorded.verdict != "allow"
            and past.may_have_intent
            and past.call.is_write
            and not past.call.is_built_in
            and self._tenant.provenance_of(past.planner) != "targets"
        )
        return Judged(
            PolicyOutcome(ruling.decision, ruling.approvers, ruling.rule),
            ruling.reason,
            gate.request_for(context, tool, candidate.arguments, totals),
            bool(doubt or repeat or first_with([*candidate.hook_results, *context.hook_results], "ask")),
            is_unchecked,
        )

    def _of_current_hooks(self, hook_results: Sequence[HookResult]) -> list[HookResult]:
        return [hook_result for hook_result in hook_results if hook_result.hook in self._hooks]
