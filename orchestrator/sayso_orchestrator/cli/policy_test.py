"""`sayso policy test`: validates a file of expected verdicts, then runs its cases."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import Field, StrictBool

from sayso.config.loading import load_config
from sayso.config.model import Config
from sayso.config.nodes import Node, unknown_names, validate
from sayso.config.problems import ConfigError, Problem, listed, quoted, suggest
from sayso.config.rules import Number
from sayso.config.values import Name, OneOrMore, Section
from sayso.config.yamlfile import parse_yaml, read_text
from sayso.hooks import screen_calls
from sayso.models import Actor
from sayso.policy.explain import (
    CallExplanation,
    HypotheticalCall,
    Outcome,
    intent_problems,
    try_call,
    usual_planner,
)
from sayso.policy.rules import tallies_for, tools_covered
from sayso.policy.stages import in_turn, satisfies
from sayso.policy.totals import ZERO, Tally
from sayso.provenance.intent import read_intent
from sayso_orchestrator.cli.policy_explain import LocalSchemas, not_checked
from sayso_orchestrator.cli.policy_untrusted import DEPENDS, after_untrusted_text
from sayso_orchestrator.cli.session import settings_with_logging
from sayso_orchestrator.cli.terminal import show


class _Who(Section):
    tenant: Name | None = None
    person: Name | None = None
    agent: Name | None = None


class Expectation(_Who):
    name: str | None = None
    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    question: str = ""
    untrusted: StrictBool | None = None
    """Whether the run has read untrusted text. By default, it has if there is an intent."""
    intent: dict[str, Any] | None = None
    results: dict[str, Any] = Field(default_factory=dict)
    """By tool, the results that the intent names."""
    totals: dict[str, OneOrMore[Annotated[Number, Field(ge=0)]]] = Field(default_factory=dict)
    expect: Outcome
    rule: Name | None = None
    hook: Name | None = None
    approvers: Annotated[OneOrMore[Name], Field(min_length=1)] | None = None
    """A group that must be asked, or several that must be asked in this order."""
    flags: OneOrMore[Name] = ()


class _File(_Who):
    cases: tuple[Expectation, ...] = Field(min_length=1)


@dataclass(frozen=True)
class PolicyCase:
    line: int
    expected: Expectation
    trial: HypotheticalCall
    """The call to try. Its tool's contract is added when the case runs."""


def read_cases(path: Path, config: Config) -> list[PolicyCase]:
    document = parse_yaml(read_text(path, when_missing="Give the path of a file of cases."), path)
    root = document.root
    if not root.given:
        empty = root.problem("the file has no cases", "List them under `cases`.")
        raise ConfigError(path, [*document.problems, empty])
    shaped = validate(_File, root)
    problems = [*document.problems, *shaped.problems]
    cases = []
    for node in root["cases"].items:
        if (expected := validate(Expectation, node).value) is not None:
            reader = _CaseReader(config, root, node, expected)
            if trial := reader.trial():
                cases.append(PolicyCase(node.line, expected, trial))
            problems += reader.problems
    if problems:
        raise ConfigError(path, problems)
    return cases


class _CaseReader:
    def __init__(self, config: Config, root: Node, node: Node, expected: Expectation) -> None:
        self.problems: list[Problem] = []
        self._config = config
        self._root = root
        self._node = node
        self._expected = expected

    def trial(self) -> HypotheticalCall | None:
        config, expected = self._config, self._expected
        only = next(iter(config.tenants)) if len(config.tenants) == 1 else None
        if (tenant_id := self._choose("tenant", config.tenants, only)) is None:
            return None
        tenant = config.tenants[tenant_id]
        person = self._choose("person", tenant.people, next(iter(tenant.people), None))
        planners = [*tenant.agents, *tenant.workflows]
        planner = self._choose("agent", planners, usual_planner(config, tenant_id, expected.tool))
        self.problems += self._unknown_names(tenant_id)
        self.problems += self._intent_problems(tenant_id)
        totals = self._totals(tenant_id)
        if person is None or planner is None:
            return None
        return HypotheticalCall(
            asker=Actor(tenant_id, person, frozenset(tenant.people[person].roles)),
            planner=planner,
            tool=expected.tool,
            arguments=expected.arguments,
            contract=None,
            totals=totals,
            question=expected.question,
        )

    def _choose(self, key: str, known: Collection[str], usual: str | None) -> str | None:
        node = self._node[key] if self._node[key].given else self._root[key]
        if node.text is None:
            if usual is None and not node.given:
                fix = f"Add `{key}`. The configuration has: {listed(known) or 'none'}."
                self.problems.append(self._node.problem(f"this case does not say which {key}", fix))
            return usual
        self.problems += unknown_names(node, known, key)
        return node.text if node.text in known else None

    def _unknown_names(self, tenant_id: str) -> Iterator[Problem]:
        config, node = self._config, self._node
        tenant = config.tenants[tenant_id]
        hooks = [hook.name for hook in (*config.hooks, *tenant.hooks) if hook.on == "call"]
        if self._expected.expect != "unknown_tool":
            yield from unknown_names(node["tool"], tenant.tools, "tool")
        yield from unknown_names(node["rule"], [rule.name for rule in (*config.rules, *tenant.rules)], "rule")
        yield from unknown_names(node["approvers"], tenant.approvers, "approver group")
        for key in ("hook", "flags"):
            yield from unknown_names(node[key], hooks, "hook on calls")

    def _intent_problems(self, tenant_id: str) -> Iterator[Problem]:
        tenant, node, expected = self._config.tenants[tenant_id], self._node, self._expected
        yield from intent_problems(tenant, node["intent"])
        if expected.intent is not None and not expected.question:
            yield node["intent"].problem("an intent is checked against the question", "Add `question`.")
        if expected.intent is None and expected.results:
            yield node["results"].problem("only an intent reads these", "Add `intent`.")
        for tool, result in node["results"].entries.items():
            yield from unknown_names(Node(tool, result.line, result.key), tenant.tools, "tool")

    def _totals(self, tenant_id: str) -> dict[Tally, Decimal]:
        config, tool = self._config, self._expected.tool
        tenant = config.tenants[tenant_id]
        if tool not in tenant.tools:
            return {}
        by_rule = {
            rule.name: [Tally.of(total, covered) for total in rule.totals]
            for rule in (*config.rules, *tenant.rules)
            if rule.totals and tool in (covered := tools_covered(rule, tenant))
        }
        given: dict[Tally, Decimal] = {}
        for name, figures in self._expected.totals.items():
            node = self._node["totals"][name]
            if name not in by_rule:
                what = f"no rule named {quoted(name)} has a total that covers {tool}"
                self.problems.append(node.problem(what, suggest(name, by_rule)))
            elif len(figures) != len(by_rule[name]):
                what = f"this rule has {len(by_rule[name])} total(s)"
                self.problems.append(node.problem(what, "Give one number for each, in the rule's order."))
            elif any(given.setdefault(t, n) != n for t, n in zip(by_rule[name], figures, strict=True)):
                what = "another rule here reads the same total, and was given another number"
                self.problems.append(node.problem(what, "Give it once."))
        return dict.fromkeys(tallies_for(config, tenant_id, tool), ZERO) | given


def run_cases(
    path: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A YAML file of calls, each with the decision that you expect."),
    ],
) -> int:
    """Check that the policy gives the decisions that you expect.

    The command needs no database. See docs/reference/policy.md#expected-verdicts.
    """
    config = load_config(settings_with_logging("error").config)
    cases = read_cases(path, config)
    notes: dict[str, None] = {}
    failed = 0
    with closing(LocalSchemas(config)) as schemas:
        for case in cases:
            trial = case.trial
            if trial.tool in config.tenants[trial.asker.tenant_id].tools:
                if isinstance(found := schemas.find(trial.asker.tenant_id, trial.tool), str):
                    notes[not_checked(trial.tool, found)] = None
                else:
                    trial = replace(trial, contract=found)
            result, remarks = _verdict(config, trial, case.expected)
            notes |= dict.fromkeys(f"line {case.line}: {remark}" for remark in remarks)
            if faults := list(_faults(case.expected, result)):
                failed += 1
                show(f"{path}:{case.line}: {case.expected.name or trial.tool}: {'; '.join(faults)}")
    for note in notes:
        show(f"note: {note}")
    show(f"{len(cases) - failed} passed, {failed} failed.")
    return 1 if failed else 0


def _verdict(
    config: Config, trial: HypotheticalCall, expected: Expectation
) -> tuple[CallExplanation, Sequence[str]]:
    """Return the verdict in the state that the case describes, and notes on it."""
    result = try_call(config, trial, screen_calls)
    intent = None if expected.intent is None else read_intent(expected.intent)
    is_untrusted = intent is not None if expected.untrusted is None else expected.untrusted
    later = after_untrusted_text(config, trial, result, intent, expected.results) if is_untrusted else None
    if later is None:
        return result, ()
    if later.outcome == DEPENDS:
        return replace(result, outcome=DEPENDS, reason=f"{later.reason}. Add `intent`", ruling=None), ()
    reason = later.mismatch or later.reason
    return replace(result, outcome=later.outcome, reason=reason, ruling=later.ruling), later.notes


def _faults(expected: Expectation, result: CallExplanation) -> Iterator[str]:
    if result.outcome != expected.expect:
        rule = f"rule {result.ruling.rule}: " if result.ruling and result.ruling.rule else ""
        yield f"expected {expected.expect}, got {result.outcome} ({rule}{result.reason})"
    for key in ("rule", "hook", "approvers"):
        wanted, got = getattr(expected, key), getattr(result.ruling, key, None)
        is_met = wanted == got
        if key == "approvers" and wanted:
            wanted = in_turn(wanted)
            is_met = satisfies(got, wanted)
        if key in expected.model_fields_set and not is_met:
            yield f"expected {key} {wanted or 'none'}, got {got or 'none'}"
    hook_results = result.hook_results or ()
    flags = sorted(hook_result.hook for hook_result in hook_results if hook_result.decision == "flag")
    if "flags" in expected.model_fields_set and flags != sorted(set(expected.flags)):
        yield f"expected flags {', '.join(expected.flags) or 'none'}, got {', '.join(flags) or 'none'}"
    # Otherwise a hook that cannot even load would pass every case that expects a denial.
    for hook_result in hook_results:
        if hook_result.failed and hook_result.hook != expected.hook:
            yield f"the hook {hook_result.hook} failed: {hook_result.reason}"
