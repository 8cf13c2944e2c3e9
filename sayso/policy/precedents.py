"""Finds what the ledger already knows about a step's calls, or an edit, and hands out their write keys."""

from collections.abc import Sequence
from dataclasses import replace

from sayso.config.values import milliseconds
from sayso.ledger import calls, runs
from sayso.ledger.calls import Call
from sayso.ledger.change import GATE_LOCK, RunChange
from sayso.ledger.totals import StepTotals
from sayso.policy.gate import Candidate, Precedents, Snapshot, Verdict
from sayso.policy.rules import tallies_for
from sayso.states import CallStatus, Link


class PrecedentFinder:
    def __init__(
        self,
        change: RunChange,
        snapshot: Snapshot,
        made: Sequence[Call],
        step: Sequence[Candidate | Verdict],
        *,
        replacing: Call | None = None,
    ) -> None:
        """`made` is the run's calls so far. The one that an edit is `replacing` is no precedent for it."""
        self.totals = StepTotals(change, without=replacing)
        self._replaced_id = replacing.id if replacing else None
        self._change = change
        self._snapshot = snapshot
        self._kin = {each.id for each in runs.kin(change.tx, change.run)}
        self._taken: dict[str | None, Call] = {}
        self._in_doubt: set[str] = set()
        if any(isinstance(each, Candidate) and each.write_key for each in step):
            change.tx.lock(GATE_LOCK)
            # A step cannot meet its own run's unknown calls, and an edit is put to approvers anyway.
            if change.run.thread is not None:
                self._in_doubt = calls.tools_in_doubt(change.tx, change.run.thread)
        theirs = calls.of_runs(change.tx, self._kin) if self._kin else []
        self._refused = _refused([call for call in (*theirs, *made) if call.id != self._replaced_id])
        # A workflow takes up a reply only in place of an agent that is switched off.
        self._is_fallback = change.run.planner_kind == "workflow" and change.run.link in (
            Link.FALLBACK,
            Link.REPLY,
        )
        self._written = {
            call.tool
            for call in theirs
            if self._is_fallback and call.write_key and (call.status.has_result or call.status.is_open)
        }

    def bearing_on(self, candidate: Candidate) -> Precedents:
        key = candidate.write_key
        holder = (self._taken.get(key) or self._stored_holder(key)) if key else None
        tallies = (
            () if holder else tallies_for(self._snapshot.config, self._change.run.tenant, candidate.tool)
        )
        return Precedents(holder, self._refused, self._in_doubt, self._written, self.totals.now(tallies))

    def take_key(self, call: Call) -> Call:
        """Trying a write again keeps its idempotency key. Doing it anew, as its tool permits, does not."""
        occasion = calls.times_done(self._change.tx, call.write_key or "")
        key = self._snapshot.keys.digest("idempotency key", call.write_key, call.proposal_key, occasion)
        self._taken[call.write_key] = keyed = replace(call, idempotency_key=key)
        return keyed

    def _stored_holder(self, key: str) -> Call | None:
        holder = calls.holder_of(self._change.tx, key)
        if holder is None or holder.id == self._replaced_id:
            return None
        if self._has_lapsed(holder):
            calls.update(self._change.tx, holder, holds_key=False)
            return None
        return holder

    def _has_lapsed(self, holder: Call) -> bool:
        if holder.status is not CallStatus.SUCCEEDED or holder.closed_at is None:
            return False
        if self._is_fallback and holder.run_id in self._kin:
            return False
        tool = self._snapshot.tenant.tools[holder.tool]
        if tool.key_ttl is None:
            return tool.idempotent
        # Within linked runs a write is never done twice, however long they have waited.
        in_another_run = holder.run_id != self._change.run.id and holder.run_id not in self._kin
        return in_another_run and self._change.now >= holder.closed_at + milliseconds(tool.key_ttl)


def _refused(made: Sequence[Call]) -> set[str]:
    """The proposals that approvers rejected, or edited into something else."""
    rejected = (call.proposal_key for call in made if call.status is CallStatus.REJECTED)
    edited_away = (call.original_key for call in made if call.original_key != call.proposal_key)
    return {key for key in (*rejected, *edited_away) if key}
