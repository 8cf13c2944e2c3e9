"""Applies the rules to one call: any deny wins, else any ask, else any allow, else the default.

Whatever does not depend on the call is computed once for each tool: which rules cover it, in what
order they win, and each one's reason. Ruling on a call is then a search for the first match, and after
an ask, for the asks that go to other groups. A reason quotes only the configuration, never an argument,
so it may enter the audit trail.
"""

import re
import weakref
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

from sayso.authoring import HookPoint
from sayso.config.model import DEFAULT_GROUP, Config, Tenant
from sayso.config.rules import Decision, Hook, Rule
from sayso.jsondata import JsonObject
from sayso.messages import translator_in
from sayso.models import READ_RESULT, HookResult, first_with
from sayso.policy.conditions import Check, Readings, Truth, compile_condition
from sayso.policy.reasons import ask_by_default, ask_by_rule, describe, joined
from sayso.policy.stages import combined, groups_in, in_turn
from sayso.policy.totals import Tally, Totals, add

_STRICTEST_FIRST = ("deny", "ask", "allow")
_ASSUMED = " (assumed: a value was missing, negative, of another type, or a look-alike)"
# How an OpenAPI source renames an argument whose name is taken.
_RENAMED = re.compile(r"(?:path|query|header|body)_(.+)")
# Renamed arguments multiply. Past this, each is still read, but not with every mix of the others.
_MOST_READINGS = 32


@dataclass(frozen=True)
class Request:
    tool: str
    arguments: JsonObject
    person: str
    roles: frozenset[str]
    planner: str
    """The name of the agent or workflow that proposed the call."""
    earlier: Totals = field(default_factory=dict)
    """The running totals without this call. One that is left out is an evaluation error."""


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    rule: str | None
    """None when a hook or the default decided."""
    approvers: str | None
    """For an ask, every group that must approve, such as `purchasing then finance`. The tenant has each."""
    reason: str
    """Plain words that hold no argument's value."""
    hook: str | None = None
    doubt: str | None = None
    """The kind of doubt that turned an allow into this."""

    @property
    def groups(self) -> list[str]:
        return groups_in(self.approvers)

    @property
    def cause(self) -> str:
        return "rule" if self.rule else "hook" if self.hook else self.doubt or "default"


@dataclass(frozen=True, slots=True)
class _Candidate:
    rule: Rule
    check: Check
    if_true: Ruling
    if_error: Ruling | None


class _Table(NamedTuple):
    candidates: list[_Candidate]
    default: Ruling
    tallies: tuple[Tally, ...]


# By the configuration's identity, since it cannot be hashed. An entry goes when its configuration does.
_tables: dict[int, dict[tuple[str, str], _Table]] = {}


def rule_on(config: Config, tenant_id: str, request: Request) -> Ruling:
    """Apply the rules to a call of one of the tenant's tools, with its final arguments."""
    candidates, default, tallies = _table(config, tenant_id, request.tool)
    readings = _readings(config.tenants[tenant_id], request, tallies)
    # Most calls have one reading, which spares a call to `_truth` for every rule.
    only = readings[0] if len(readings) == 1 else None
    asked: Ruling | None = None
    for candidate in candidates:
        if asked and candidate.if_true.decision != "ask":
            break
        truth = _truth(candidate, readings) if only is None else candidate.check(only)
        if ruling := candidate.if_error if truth is None else candidate.if_true if truth else None:
            if ruling.decision != "ask":
                return ruling
            asked = _joined(asked, ruling) if asked else ruling
    return asked or default


def strictest(rulings: Sequence[Ruling], tenant: Tenant) -> Ruling:
    """Pick the strictest ruling, and among equals the first. An ask goes to the groups of all the asks."""

    def rank(ruling: Ruling) -> tuple[int, int]:
        return _STRICTEST_FIRST.index(ruling.decision), -_largest_quorum(ruling, tenant)

    winner, *others = sorted(rulings, key=rank)
    return reduce(_joined, others, winner) if winner.decision == "ask" else winner


def _largest_quorum(ruling: Ruling, tenant: Tenant) -> int:
    return max((tenant.approvers[group].quorum for group in ruling.groups), default=0)


def _joined(ask: Ruling, other: Ruling) -> Ruling:
    """Add to an ask the groups and the order that only `other` asks for, with its reason."""
    if (approvers := combined(ask.approvers, other.approvers)) == ask.approvers:
        return ask
    return replace(ask, approvers=approvers, reason=joined(ask.reason, other.reason))


def tighten(
    ruling: Ruling,
    hook_results: Sequence[HookResult],
    tenant: Tenant,
    tool: str,
    operators: Collection[Hook] = (),
) -> Ruling:
    """Make a ruling stricter by the hooks' results. If the rules already ask, their groups decide.

    An ask by one of the `operators` hooks adds the default group, so that no tenant's rule can divert it.
    """
    if ruling.decision == "deny":
        return ruling
    if denial := first_with(hook_results, "deny"):
        verb = "failed" if denial.failed else "denies it"
        return Ruling("deny", None, None, f"the hook {denial.hook} {verb}", denial.hook)
    if ruling.decision == "ask":
        names = {hook.name for hook in operators}
        hook_results = [hook_result for hook_result in hook_results if hook_result.hook in names]
    if ask := first_with(hook_results, "ask"):
        reason = translator_in(tenant.language)(f"asked_by_hook_on_{ask.on}", hook=ask.hook)
        asked = addressed(Ruling("ask", None, None, reason, ask.hook), None, tenant, tool)
        return asked if ruling.decision == "allow" else _joined(ruling, asked)
    return ruling


def tallies_for(config: Config, tenant_id: str, tool: str) -> tuple[Tally, ...]:
    """Return the running totals that a call to the tool is judged by, and adds to."""
    return _table(config, tenant_id, tool).tallies


def tools_covered(rule: Rule, tenant: Tenant) -> list[str]:
    return [name for name in tenant.tools if is_covered(name, rule, tenant)]


def is_covered(tool: str, rule: Rule, tenant: Tenant) -> bool:
    """Return True if the rule applies to the tool.

    Only a rule that names `read_result` covers that tool: the others have judged the original call.
    """
    settings = tenant.tools[tool]
    if tool == READ_RESULT and settings.is_built_in and not rule.tool:
        return False
    return rule.covers(tool, settings.effect)


def each_rule(config: Config, tenant_id: str, request: Request) -> list[tuple[Rule, Truth]]:
    """List the rules that cover the tool, in the order in which they win, with each condition's value."""
    candidates, _, tallies = _table(config, tenant_id, request.tool)
    readings = _readings(config.tenants[tenant_id], request, tallies)
    return [(candidate.rule, _truth(candidate, readings)) for candidate in candidates]


def _truth(candidate: _Candidate, readings: Sequence[Readings]) -> Truth:
    """Check an allow against the call itself, and a deny or an ask against every reading of it."""
    if candidate.rule.decision == "allow":
        return candidate.check(readings[0])
    truths = set(map(candidate.check, readings))
    return True if True in truths else None if None in truths else False


def _readings(tenant: Tenant, request: Request, tallies: Sequence[Tally]) -> list[Readings]:
    """Read the call as it is, and then with `body_id` in place of `id`, since a server may obey either."""
    arguments, source = request.arguments, tenant.sources.get(tenant.tools[request.tool].source)
    variants = [arguments]
    if source and source.openapi:
        for name, value in arguments.items():
            if value is not None and (renamed := _RENAMED.fullmatch(name)):
                variants += [variant | {renamed[1]: value} for variant in variants[:_MOST_READINGS]]
    totals = {tally: add(request.earlier.get(tally), tally.claimed_by(arguments)) for tally in tallies}
    return [Readings(variant, request.roles, request.planner, totals) for variant in variants]


def _table(config: Config, tenant_id: str, tool: str) -> _Table:
    if (tables := _tables.get(id(config))) is None:
        tables = _tables[id(config)] = {}
        weakref.finalize(config, _tables.pop, id(config), None)
    if (table := tables.get((tenant_id, tool))) is None:
        table = tables[tenant_id, tool] = _compile(config.rules, config.tenants[tenant_id], tool)
    return table


def _compile(operator_rules: tuple[Rule, ...], tenant: Tenant, tool: str) -> _Table:
    ranked = []
    for from_tenant, rules in enumerate((operator_rules, tenant.rules)):
        for rule in rules:
            if is_covered(tool, rule, tenant):
                candidate = _candidate(rule, tenant, tool)
                ruling = candidate.if_true
                quorum = _largest_quorum(ruling, tenant)
                rank = (_STRICTEST_FIRST.index(ruling.decision), from_tenant, -quorum, rule.when is None)
                ranked.append((rank, candidate))
    ranked.sort(key=lambda pair: pair[0])  # stable, so the file's order breaks ties
    candidates = [candidate for _, candidate in ranked]
    tallies = [
        Tally.of(total, tools_covered(candidate.rule, tenant))
        for candidate in candidates
        for total in candidate.rule.totals
    ]
    return _Table(candidates, _default(tenant, tool), tuple(dict.fromkeys(tallies)))


def _candidate(rule: Rule, tenant: Tenant, tool: str) -> _Candidate:
    allows = rule.decision == "allow"
    tools = tools_covered(rule, tenant)
    check = compile_condition(rule.when, tools, needs_all=allows) if rule.when else lambda _: True
    if_true = Ruling(rule.decision, rule.name, None, describe(rule, tool, tenant.tools[tool].effect))
    if allows:
        return _Candidate(rule, check, if_true, None)
    if_error = replace(if_true, reason=if_true.reason + _ASSUMED)
    if rule.decision == "ask":
        say = translator_in(tenant.language)
        ask = replace(if_true, reason=ask_by_rule(say, rule, tenant.tools[tool]))
        assumed = replace(ask, reason=joined(ask.reason, say("asked_assumed")))
        if_true, if_error = (addressed(ruling, rule.approvers, tenant, tool) for ruling in (ask, assumed))
    return _Candidate(rule, check, if_true, if_error)


def _default(tenant: Tenant, tool: str) -> Ruling:
    effect = tenant.tools[tool].effect
    if effect == "read":
        return Ruling("allow", None, None, "a read is allowed by default")
    if tenant.tools[tool].is_built_in:
        return Ruling("allow", None, None, "a built-in tool is allowed by default")
    reason = ask_by_default(translator_in(tenant.language), effect)
    return addressed(Ruling("ask", None, None, reason), None, tenant, tool)


def addressed(ask: Ruling, named: Sequence[str] | None, tenant: Tenant, tool: str) -> Ruling:
    """Choose the approver groups for an ask. If the tenant lacks one of them, deny the call."""
    groups = named or tenant.tools[tool].approvers or [DEFAULT_GROUP]
    if (group := next((name for name in groups if name not in tenant.approvers), None)) is None:
        return replace(ask, approvers=in_turn(groups))
    reason = f"this call needs approval, and there is no approver group {group} to ask: {ask.reason}"
    return replace(ask, decision="deny", reason=reason)


def hooks_for(config: Config, tenant_id: str, on: HookPoint, tool: str | None = None) -> list[Hook]:
    """List the hooks that apply at this point, the operator's before the tenant's."""
    tenant = config.tenants.get(tenant_id)
    found = [hook for hook in (*config.hooks, *(tenant.hooks if tenant else ())) if hook.on == on]
    if tenant and tool:
        return [hook for hook in found if hook.covers(tool, tenant.tools[tool].effect)]
    return found
