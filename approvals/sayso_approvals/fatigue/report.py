"""The escalation report: the tenant's figures for `ops`, and to anyone else only their own."""

from datetime import date

from pydantic import BaseModel, Field

from sayso.config.model import Fatigue
from sayso.config.values import milliseconds
from sayso.db.tables import DAY_MS
from sayso.db.transaction import Transaction
from sayso.models.run import Actor
from sayso.runtime import Runtime
from sayso.times import moment
from sayso_approvals.fatigue import funnel, stats
from sayso_approvals.fatigue.funnel import AsksByCause, Funnel, Period
from sayso_approvals.fatigue.stats import Figures, Sign


class Approver(Figures):
    person: str
    votes: int = Field(description="All of theirs in the period.")
    signs: list[Sign] = Field(description="The thresholds that they pass now, whatever the period.")


class ToolFunnel(Funnel):
    tool: str


class RuleFunnel(Funnel):
    rule: str | None = Field(description="Null for the calls that no rule decided.")


class DayFunnel(Funnel):
    day: date = Field(description="In UTC.")


class Report(BaseModel):
    """Only `ops` gets more than `approvers` and `acting`."""

    funnel: Funnel | None = None
    asks_by_cause: AsksByCause | None = None
    injection_flagged: int | None = Field(None, description="In the period, whatever the tool or rule.")
    by_tool: list[ToolFunnel] | None = None
    by_rule: list[RuleFunnel] | None = None
    by_day: list[DayFunnel] | None = None
    approvers: list[Approver] = Field(description="In the period, whatever the tool or rule.")
    acting: bool = Field(
        description="Whether the tenant has a `fatigue` section, so that signs are acted on."
    )


def report_for(runtime: Runtime, reader: Actor, period: Period, tool: str | None, rule: str | None) -> Report:
    limits = runtime.config.tenants[reader.tenant_id].fatigue
    with runtime.ledger.read(reader.tenant_id) as tx:
        approvers = _approvers(tx, period, limits or Fatigue(), None if reader.is_ops else reader.person)
        if not reader.is_ops:
            return Report(approvers=approvers, acting=limits is not None)
        cells, flagged = funnel.count(tx, period, tool, rule), funnel.injections_flagged(tx, period)
    tools = [
        ToolFunnel(tool=key, **vars(each)) for key, each in funnel.grouped(cells, lambda c: c.tool).items()
    ]
    rules = [
        RuleFunnel(rule=key, **vars(each)) for key, each in funnel.grouped(cells, lambda c: c.rule).items()
    ]
    days = funnel.grouped(cells, lambda cell: cell.day)
    return Report(
        funnel=funnel.total(cells),
        asks_by_cause=funnel.asks_by_cause(cells),
        injection_flagged=flagged,
        by_tool=sorted(tools, key=lambda each: (-each.escalated, each.tool)),
        by_rule=sorted(rules, key=lambda each: (-each.escalated, each.rule or "")),
        by_day=[DayFunnel(day=moment(day * DAY_MS).date(), **vars(days[day])) for day in sorted(days)],
        approvers=approvers,
        acting=limits is not None,
    )


def _approvers(tx: Transaction, period: Period, limits: Fatigue, only: str | None) -> list[Approver]:
    since, approvers = tx.now() - milliseconds(limits.window), []
    covers_the_window = period.until is None and (period.since or 0) <= since
    for person, votes in stats.votes_by_person(tx, period, only).items():
        sample = stats.sample_of(tx, person, period)
        latest = sample if covers_the_window else stats.sample_of(tx, person, Period(since))
        signs = stats.signs_in([each for each in latest if each.at >= since], limits)
        measured = stats.figures_of(sample, limits)
        approvers.append(Approver(person=person, votes=votes, signs=signs, **vars(measured)))
    return approvers
