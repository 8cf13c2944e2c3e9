"""Finds what the ledger already knows about a step's calls, or an edit, and hands out their write keys."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import dropwhile

from sayso.config.tools import Tool
from sayso.config.values import milliseconds
from sayso.db import calls, gate_locks, runs
from sayso.db.totals import StepTotals
from sayso.db.transaction import Transaction
from sayso.messages import Translator, translator_in
from sayso.models import Call, CallStatus, Link, RunState
from sayso.policy.gate import Candidate, PolicyContext, Precedents, Verdict
from sayso.policy.rules import tallies_for
from sayso.policy.totals import Tally
from sayso.provenance.tracing import Doubt


class PrecedentFinder:
    def __init__(
        self,
        tx: Transaction,
        state: RunState,
        context: PolicyContext,
        own_calls: Sequence[Call],
        step: Sequence[Candidate | Verdict],
        *,
        replacing: Call | None = None,
    ) -> None:
        """The call that an edit is `replacing` is no precedent for it."""
        self._replacing = replacing
        self._replaced_id = replacing.id if replacing else None
        self._tx, self._state = tx, state
        self._context = context
        self._key_id = context.keys.digest("key id")[:16]
        self._kin = [run.id for run in runs.kin(tx, state.run)]
        self._taken: dict[str | None, Call] = {}
        self._in_doubt: set[str] = set()
        candidates = [call for call in step if isinstance(call, Candidate)]
        writes = [call for call in candidates if call.write_key]
        gate_locks.for_judging(
            tx,
            state,
            [call.write_key for call in candidates if call.write_key],
            {tally for call in candidates for tally in self._tallies_for(call)},
        )
        if writes:
            # A step cannot meet its own run's unknown calls, and an edit is put to approvers anyway.
            if state.run.thread is not None:
                self._in_doubt = calls.tools_in_doubt(tx, state.run.thread)
            elif state.run.is_external and not replacing:
                self._in_doubt = {call.tool for call in own_calls if call.status is CallStatus.UNKNOWN}
        theirs = calls.of_runs(tx, self._kin) if self._kin else []
        theirs.sort(key=lambda call: self._kin.index(call.run_id))
        self._earlier = [call for call in (*theirs, *own_calls) if call.id != self._replaced_id]
        self._refused = _refused(self._earlier)
        self._possibly_done = {write.write_key: self._unsettled(write) for write in writes}
        # A write and its repeat are one amount. Beside other writes, the repeat's refusal would hide both.
        twins = [
            call
            for write in writes
            for call in self._possibly_done[write.write_key]
            if len(writes) == 1 and call.proposal_key == write.proposal_key
        ]
        self.totals = StepTotals(tx, state, without=replacing or next(iter(twins), None))
        # A workflow takes up a reply only in place of an agent that is switched off.
        is_fallback = state.run.planner_kind == "workflow" and state.run.link in (Link.FALLBACK, Link.REPLY)
        written = (
            call for call in theirs if _may_have_written(call) or (call.write_key and call.status.has_result)
        )
        self._written = {call.tool for call in written} if is_fallback else set()

    def bearing_on(self, candidate: Candidate) -> Precedents:
        key = candidate.write_key
        holder = (self._taken.get(key) or self._stored_holder(key)) if key else None
        unsettled = self._possibly_done.get(key, [])
        if unsettled and self._replacing and self._replacing.write_key != key:
            # An edit counts as a vote, and its author has not been warned of that call.
            holder = holder or unsettled[0]
        if holder:
            return Precedents(holder, self._refused)
        tool = self._context.tenant.tools[candidate.tool]
        doubt = self._doubt_about(candidate) if key else None
        looks_up = bool(tool.lookup and tool.settle_after) and all(call.ended_at for call in unsettled)
        return Precedents(
            refused=self._refused,
            doubt=_doubt_from(self._say, unsettled) or doubt,
            possibly_done=bool(unsettled),
            needs_person=doubt is not None or not looks_up,
            totals=self.totals.now(self._tallies_for(candidate)),
        )

    def take_key(self, call: Call) -> Call:
        """Trying a write again keeps its idempotency key. Doing it anew, as its tool permits, does not."""
        occasion = calls.times_done(self._tx, call.write_key or "")
        if self._context.tenant.tools[call.tool].idempotent:
            occasion += sum(twin.possibly_done for twin in self._undone_twins(call.write_key))
        key = self._context.keys.digest("idempotency key", call.write_key, call.proposal_key, occasion)
        self._taken[call.write_key] = keyed = replace(call, idempotency_key=key, key_id=self._key_id)
        return keyed

    def _tallies_for(self, candidate: Candidate) -> Sequence[Tally]:
        return tallies_for(self._context.config, self._state.run.tenant, candidate.tool)

    def _stored_holder(self, key: str) -> Call | None:
        holder = calls.holder_of(self._tx, key)
        if holder is None or holder.id == self._replaced_id:
            return None
        if self._has_lapsed(holder):
            calls.release_key(self._tx, holder)
            return None
        return holder

    def _unsettled(self, candidate: Candidate) -> list[Call]:
        """Return the failed calls that the candidate could duplicate."""
        # Sayso sends no call of a client's tool, so it repeats none. A command may well be run twice.
        if self._context.tenant.runs_in_client(candidate.tool):
            return []
        found = calls.possibly_done(self._tx, candidate.write_key or "")
        tool, state = self._context.tenant.tools[candidate.tool], self._state
        return still_binding(found, tool, candidate.proposal_key, [state.run.id, *self._kin], state.now)

    @property
    def _say(self) -> Translator:
        return translator_in(self._context.tenant.language)

    def _doubt_about(self, candidate: Candidate) -> Doubt | None:
        tool, say = candidate.tool, self._say
        if tool in self._in_doubt:
            return Doubt("unknown_outcome", say("repeat_unknown", tool=tool))
        if tool in self._written:
            return Doubt("fallback", say("repeat_after_agent", tool=tool))
        done = [call for call in self._earlier if call.tool == tool and _may_have_written(call)]
        if self._context.tenant.tools[tool].idempotent and self._undone_twins(candidate.write_key):
            return Doubt("repeat", say("repeat_undone", tool=tool))
        key_ids = {call.key_id for call in done}
        if (key_ttl := self._context.tenant.tools[tool].key_ttl) is not None:
            key_ids.add(calls.oldest_key_id(self._tx, tool, self._state.now - milliseconds(key_ttl)))
        if key_ids - {None, self._key_id}:
            return Doubt("repeat", say("repeat_new_key", tool=tool))
        return None

    def _has_lapsed(self, holder: Call) -> bool:
        if holder.status is not CallStatus.SUCCEEDED:
            return False
        tool = self._context.tenant.tools[holder.tool]
        if tool.key_ttl is not None:
            return _has_expired(holder, tool, [self._state.run.id, *self._kin], self._state.now)
        if self._state.run.is_external:
            tenant, since_then = self._context.tenant, self._state.now - (holder.closed_at or 0)
            is_joined = since_then < tenant.period_ms(self._state.run.planner)
            return tenant.runs_in_client(holder.tool) or not is_joined
        return tool.idempotent and self._may_be_undone(holder)

    def _undone_twins(self, write_key: str | None) -> list[Call]:
        """Return the earlier tries of a write that may have happened, and that another write has followed."""
        twins = (call for call in self._earlier if call.write_key == write_key and _may_have_written(call))
        return [twin for twin in twins if self._may_be_undone(twin)]

    def _may_be_undone(self, holder: Call) -> bool:
        # The calls of one step run in any order.
        since = dropwhile(
            lambda call: (call.run_id, call.step) != (holder.run_id, holder.step), self._earlier
        )
        return any(
            call.source == holder.source and call.write_key != holder.write_key and _may_have_written(call)
            for call in (*since, *self._taken.values())
        )


def still_binding(
    possibly_done: Sequence[Call], tool: Tool, proposal_key: str | None, run_ids: Collection[str], now: int
) -> list[Call]:
    """Keep the calls that a new one could duplicate. An idempotent twin is sent under the same key."""
    return [
        call
        for call in possibly_done
        if not (tool.idempotent and call.proposal_key == proposal_key)
        and not _has_expired(call, tool, run_ids, now)
    ]


def _has_expired(call: Call, tool: Tool, run_ids: Collection[str], now: int) -> bool:
    """Within linked runs a write is never done twice, however long they have waited."""
    if tool.key_ttl is None or call.closed_at is None or call.run_id in run_ids:
        return False
    return now >= call.closed_at + milliseconds(tool.key_ttl)


def _may_have_written(call: Call) -> bool:
    return call.write_key is not None and (
        call.status is CallStatus.SUCCEEDED or call.status.is_open or call.possibly_done
    )


def _doubt_from(say: Translator, unsettled: Sequence[Call]) -> Doubt | None:
    if not unsettled:
        return None
    key = "repeat_after_error" if all(call.ended_at for call in unsettled) else "repeat_never_ended"
    return Doubt("unknown_outcome", say(key, tool=unsettled[0].tool))


def _refused(earlier: Sequence[Call]) -> set[str]:
    """The proposals that approvers rejected, or edited into something else."""
    rejected = (call.proposal_key for call in earlier if call.status is CallStatus.REJECTED)
    edited_away = (call.original_key for call in earlier if call.original_key != call.proposal_key)
    return {key for key in (*rejected, *edited_away) if key}
