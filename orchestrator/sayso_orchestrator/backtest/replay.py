"""Puts past calls to the gate again, under any configuration. It only reads, and runs no tool or hook."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from sayso.config.model import Config
from sayso.config.values import milliseconds
from sayso.db.transaction import Transaction
from sayso.models.event import HookResult, first_with
from sayso.models.run import Actor
from sayso.people import find_actor
from sayso.policy import gate
from sayso.policy.explain import Trial, imagined_context
from sayso.policy.gate import Candidate, Precedents
from sayso.policy.rules import Request, tallies_for
from sayso.policy.totals import Totals
from sayso.provenance.tracing import Doubt, Trace
from sayso_orchestrator.backtest.history import Outcome, PastCall, past_calls
from sayso_orchestrator.backtest.running import RunningTotals


class Skipped(StrEnum):
    ERASED = auto()
    NEVER_REACHED_RULES = auto()
    ASKER_GONE = auto()


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    reason: str
    request: Request | None = None
    """What the rules read, if it got that far."""
    beyond_rules: bool = False
    """Provenance, a hook or an unknown outcome asks about it, whatever the rules allow."""


@dataclass(frozen=True)
class Period:
    since: int
    until: int


def replay(
    tx: Transaction, period: Period, *configs: Config
) -> Iterator[tuple[PastCall, list[Judged | Skipped]]]:
    """Each call of the period, with what each configuration makes of it."""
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
        self._askers: dict[str, Actor | None] = {}
        self._totals = RunningTotals()

    def take(self, past: PastCall) -> Judged | Skipped:
        judged = self._judge(past)
        self.count(past, judged.outcome.verdict if isinstance(judged, Judged) else None)
        return judged

    def count(self, past: PastCall, verdict: str | None) -> None:
        """`verdict` is the new one, if there is one."""
        if past.recorded is None or past.call.tool not in self._tenant.tools:
            return
        tallies = tallies_for(self._config, self._tx.tenant_id, past.call.tool)
        was, now = past.recorded.verdict, verdict or past.recorded.verdict
        if now not in ("allow", "ask"):
            return
        if was == "deny" or (was, now) == ("ask", "allow"):
            self._totals.count_as_done(past, tallies)
        else:
            self._totals.count_as_it_went(past, tallies)

    def _judge(self, past: PastCall) -> Judged | Skipped:
        if past.recorded is None:
            return Skipped.NEVER_REACHED_RULES
        if past.arguments is None:
            return Skipped.ERASED
        if (asker := self._asker(past.person)) is None:
            return Skipped.ASKER_GONE
        tool, settings = past.call.tool, self._tenant.tools.get(past.call.tool)
        chosen = {
            name: each for name, each in past.arguments.items() if not settings or name not in settings.fixed
        }
        # No contract: the arguments fitted the schema of their day, and hold its defaults.
        trial = Trial(
            asker=asker, planner=past.planner, tool=tool, arguments=chosen, contract=None, totals={}
        )
        context = replace(
            imagined_context(self._config, trial), remarks=self._standing(past.question_remarks)
        )
        candidate = gate.admit(context, tool, chosen)
        if not isinstance(candidate, Candidate):
            return Judged(Outcome(str(candidate.stop or candidate.status)), candidate.message)
        cause = past.call.doubt
        doubt = Doubt(cause, f"provenance doubted it at the time: {cause}") if cause else None
        candidate = replace(candidate, remarks=self._standing(past.remarks), trace=Trace(doubt=doubt))
        asked_for = past.approval.cause if past.approval else None
        repeat = None
        if asked_for in ("unknown_outcome", "repeat", "fallback"):
            repeat = Doubt(asked_for, f"it may have repeated an earlier write: {asked_for}")
        totals: Totals = self._totals.before(past, tallies_for(self._config, asker.tenant_id, tool))
        known = Precedents(doubt=repeat, totals=totals)
        verdict = gate.judge(context, candidate, known)
        if (ruling := verdict.ruling) is None:
            return Judged(Outcome(str(verdict.stop or verdict.status)), verdict.message)
        return Judged(
            Outcome(ruling.decision, ruling.approvers, ruling.rule),
            ruling.reason,
            gate.request_for(context, tool, candidate.arguments, totals),
            bool(doubt or repeat or first_with([*candidate.remarks, *context.remarks], "ask")),
        )

    def _asker(self, person: str) -> Actor | None:
        if person not in self._askers:
            self._askers[person] = find_actor(self._tx, self._tenant, person)
        return self._askers[person]

    def _standing(self, remarks: Sequence[HookResult]) -> list[HookResult]:
        return [remark for remark in remarks if remark.hook in self._hooks]
