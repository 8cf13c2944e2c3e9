"""`sayso policy explain`: shows the verdict on one call, and each check that led to it."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from sayso.config.builtins import BUILT_INS
from sayso.config.loading import load_config
from sayso.config.model import Config, Tenant
from sayso.config.yamlfile import read_text
from sayso.db import pins, totals
from sayso.errors import BadInput
from sayso.hooks import screen_calls
from sayso.jsondata import JsonObject, clean_text, parse
from sayso.messages import translator_in
from sayso.models import Actor, Contract
from sayso.policy.explain import (
    CallExplanation,
    HypotheticalCall,
    checked_intent,
    misfits,
    try_call,
    usual_planner,
)
from sayso.policy.reasons import describe, describe_total
from sayso.policy.rules import tallies_for, tools_covered
from sayso.policy.totals import ZERO, Amount, Tally, Totals, add
from sayso.settings import Settings
from sayso_approvals.views import origins_of
from sayso_orchestrator.cli.options import AsJson, AskerOption, TenantOption
from sayso_orchestrator.cli.policy_untrusted import DEPENDS, UntrustedVerdict, after_untrusted_text
from sayso_orchestrator.cli.session import choose, has_database, reading_ledger, settings_with_logging
from sayso_orchestrator.cli.terminal import show
from sayso_workers.discovery import ask_source
from sayso_workers.sources.pool import SourcePool

# The gate's checks before the rules, each with the outcome that says that it failed.
_CHECKS = {
    "tool": "unknown_tool",
    "permission": "tool_not_allowlisted",
    "tenant": "cross_tenant_denied",
    "arguments": "invalid",
}
_TRUTHS = {True: "true", False: "false", None: "error"}


class LocalSchemas:
    """Finds tools' schemas without starting a server, and without credentials."""

    def __init__(self, config: Config) -> None:
        # A schema needs no credentials, and an unset variable would stop its source.
        blank: dict[str, object] = {"settings": {}, "headers": {}}
        tenants = {}
        for name, tenant in config.tenants.items():
            sources = {key: source.model_copy(update=blank) for key, source in tenant.sources.items()}
            tenants[name] = tenant.model_copy(update={"sources": sources})
        self._config = config.model_copy(update={"tenants": tenants})
        self._pool = SourcePool()
        self._offers = cache(partial(ask_source, self._config, self._pool))

    def close(self) -> None:
        self._pool.close()

    def find(self, tenant_id: str, tool: str) -> Contract | str:
        """Return the contract of one of the tenant's tools, or a sentence on why it is not available."""
        tenant = self._config.tenants[tenant_id]
        if tenant.tools[tool].is_built_in:
            return BUILT_INS[tool].contract
        source = tenant.tools[tool].source
        if tenant.sources[source].mcp:
            return "It comes from an MCP server, which this command does not contact."
        return self._offers(tenant_id, source)[tenant.remote_name(tool)]


def not_checked(tool: str, cause: str) -> str:
    return (
        f"The schema of {tool} was not available, so its arguments were not checked against it "
        f"and no defaults were filled in. {cause}"
    )


def explain(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool to call.")],
    arguments: Annotated[
        str, typer.Argument(metavar="ARGUMENTS_JSON", help="The call's arguments, as JSON.")
    ] = "{}",
    tenant_id: TenantOption = None,
    person: AskerOption = None,
    agent: Annotated[
        str | None,
        typer.Option(help="The agent or workflow that calls. By default, the first that lists the tool."),
    ] = None,
    question: Annotated[str, typer.Option(help="What the asker typed.")] = "",
    intent: Annotated[
        str | None, typer.Option(metavar="JSON_OR_FILE", help="The writes that the question asks for.")
    ] = None,
    results: Annotated[
        str | None,
        typer.Option(metavar="JSON_OR_FILE", help="The results that the intent refers to, by tool."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show whether one call would be allowed, and why.

    Nothing is stored. See docs/reference/policy.md#one-call.
    """
    settings = settings_with_logging("error")
    config = load_config(settings.config)
    tenant_id = choose("tenant", tenant_id, config.tenants)
    tenant, tool = config.tenants[tenant_id], clean_text(tool)
    person = choose("person", person or next(iter(tenant.people), None), tenant.people)
    asker = Actor(tenant_id, person, frozenset(tenant.people[person].roles))
    planner = choose("agent", agent, [*tenant.agents, *tenant.workflows]) if agent else None
    if results is not None and intent is None:
        raise BadInput("--results needs --intent.")
    wanted = None if intent is None else checked_intent(tenant, _json_object("--intent", intent, config))
    read_results = {} if results is None else _json_object("--results", results, config)
    for name in read_results:
        choose("tool", name, tenant.tools)
    contract, earlier, notes = _look_up(settings, config, asker, tool)
    trial = HypotheticalCall(
        asker=asker,
        planner=planner or usual_planner(config, tenant_id, tool),
        tool=tool,
        arguments=arguments,
        contract=contract,
        totals=earlier,
        question=clean_text(question),
    )
    result = try_call(config, trial, screen_calls)
    later = after_untrusted_text(config, trial, result, wanted, read_results)
    report = _report(config, trial, result, later) | {"notes": notes}
    show(json.dumps(report, indent=2) if as_json else "\n".join(_lines(report)))


def _json_object(option: str, given: str, config: Config) -> JsonObject:
    """Read an option that holds a JSON object, or the path of a file with one."""
    is_inline = given.lstrip().startswith(("{", "["))
    text = given if is_inline else read_text(Path(given), f"Give {option} a JSON object, or a file of one.")
    try:
        value = parse(text, config.limits.json_depth)
    except BadInput as error:
        raise BadInput(f"{option}: {error}") from None
    if not isinstance(value, dict):
        raise BadInput(f"{option} must be one JSON object.")
    return value


def _look_up(
    settings: Settings, config: Config, asker: Actor, tool: str
) -> tuple[Contract | None, Totals, list[str]]:
    """Return the tool's contract, the running totals so far, and notes on either for the reader."""
    if tool not in config.tenants[asker.tenant_id].tools:
        return None, {}, []
    tallies = tallies_for(config, asker.tenant_id, tool)
    contract: Contract | None = None
    earlier: Totals = dict.fromkeys(tallies, ZERO)
    notes = []
    if has_database(settings):
        with reading_ledger(settings, asker.tenant_id) as tx:
            pin = pins.of_tools(tx, config.tenants[asker.tenant_id], [tool]).get(tool)
            earlier = {tally: totals.read(tx, tally, asker.person, tx.now()) for tally in tallies}
        contract = pin.contract if pin else None
    elif tallies:
        notes.append("There is no database yet, so the totals start from 0.")
    if contract is None:
        with closing(LocalSchemas(config)) as schemas:
            found = schemas.find(asker.tenant_id, tool)
        if isinstance(found, str):
            return None, earlier, [*notes, not_checked(tool, found)]
        contract = found
    return contract, earlier, notes + misfits(config, asker.tenant_id, tool, contract)


def _report(
    config: Config, trial: HypotheticalCall, result: CallExplanation, later: UntrustedVerdict | None
) -> JsonObject:
    ruling, tenant = result.ruling, config.tenants[trial.asker.tenant_id]
    by_hook = {outcome.hook: asdict(outcome) for outcome in result.hook_results or ()}
    silence = "not consulted" if result.hook_results is None else "no objection"
    return {
        "verdict": result.outcome,
        "reason": result.reason,
        **{name: getattr(ruling, name, None) for name in ("rule", "hook", "approvers")},
        "after_untrusted_text": later and _later_report(tenant, later),
        "tenant": trial.asker.tenant_id,
        "person": trial.asker.person,
        "agent": trial.planner,
        "tool": trial.tool,
        "arguments": result.arguments,
        "schema_checked": trial.contract is not None,
        "checks": [{"check": name, "result": state} for name, state in _checks(trial, result)],
        "rules": [
            {
                "name": rule.name,
                "operator": rule in config.rules,
                "decision": rule.decision,
                "result": _TRUTHS[truth],
                "words": describe(rule, trial.tool, tenant.tools[trial.tool].effect),
            }
            for rule, truth in result.rules
        ],
        "totals": [
            {"rule": rule.name, "total": describe_total(total)}
            | _figures(Tally.of(total, tools_covered(rule, tenant)), trial, result)
            for rule, _ in result.rules
            for total in rule.totals
        ],
        "hooks": [
            {"hook": name, "decision": silence, "reason": None} | by_hook.get(name, {})
            for name in result.hooks
        ],
    }


def _later_report(tenant: Tenant, later: UntrustedVerdict) -> JsonObject:
    traced = later.trace
    origins = origins_of(translator_in("en"), [asdict(origin) | {"seen_in": []} for origin in traced.origins])
    notes = list(later.notes)
    if later.outcome == DEPENDS:
        notes.append("Give one with --intent.")
    if traced.mismatch and traced.mismatch.kind == "unconfirmed":
        notes.append("--results gives what a tool would return. Only a `trusted` field counts.")
    if not all(origin.vouched for origin in origins):
        notes.append("Give the asker's words with --question. In a run, a `trusted` field may vouch too.")
    if not traced.doubt and any(tool.secret for tool in tenant.tools.values()):
        notes.append("The call asks once a `secret` tool has been read.")
    return {
        "verdict": later.outcome,
        "reason": later.reason,
        "approvers": later.ruling.approvers,
        "mismatch": later.mismatch,
        "origins": [origin.model_dump() for origin in origins],
        "notes": notes,
    }


def _checks(trial: HypotheticalCall, result: CallExplanation) -> Iterator[tuple[str, str]]:
    reached = True
    for name, failure in _CHECKS.items():
        passed = "passed, without the schema" if name == "arguments" and not trial.contract else "passed"
        yield name, "not reached" if not reached else "failed" if result.outcome == failure else passed
        reached &= result.outcome != failure
    if (ruling := result.ruling) is None:
        yield from ((name, "not reached") for name in ("repeat", "rules", "hooks"))
        return
    yield "repeat", "not checked: the call is taken to be new"
    yield "rules", "overruled by a hook" if ruling.hook else ruling.decision
    hooks_effect = ruling.decision if ruling.hook else "no change"
    yield "hooks", "not reached" if result.hook_results is None else hooks_effect


def _figures(tally: Tally, trial: HypotheticalCall, result: CallExplanation) -> JsonObject:
    def spell(amount: Amount) -> str:
        return "unreadable" if amount is None else f"{amount:f}"

    before, own = trial.totals[tally], tally.claimed_by(result.arguments or {})
    return {"tools": tally.tools, "before": spell(before), "with_this_call": spell(add(before, own))}


def _headline(verdict: JsonObject) -> str:
    group = f" {verdict['approvers']}" if verdict["approvers"] else ""
    rule = f" (rule {verdict['rule']})" if verdict.get("rule") else ""
    return f"{verdict['verdict']}{group}: {verdict['reason']}{rule}"


def _lines(report: JsonObject) -> Iterator[str]:
    yield _headline(report)
    if later := report["after_untrusted_text"]:
        yield f"Once untrusted text has been read, {_headline(later)}"
        if later["mismatch"]:
            yield f"  {later['mismatch']}"
        for origin in later["origins"]:
            yield f"  {origin['path']}: {json.dumps(origin['value'], ensure_ascii=False)} {origin['words']}"
        yield from (f"  {note}" for note in later["notes"])
    yield f"\n{report['tool']}, asked by {report['person']} of {report['tenant']} through {report['agent']}"
    if report["arguments"] is not None:
        yield f"  {json.dumps(report['arguments'], ensure_ascii=False)}"
    sections = {
        "Checks": [f"{check['check']:<11} {check['result']}" for check in report["checks"]],
        "Rules": [
            f"{rule['result']:<6} {rule['decision']:<6} {rule['name']}"
            f"{' (operator)' if rule['operator'] else ''}: {rule['words']}"
            for rule in report["rules"]
        ],
        "Totals": [
            f"{row['rule']}: {row['total']} is {row['before']}; with this call, {row['with_this_call']}"
            for row in report["totals"]
        ],
        "Hooks": [
            ": ".join(filter(None, (hook["hook"], hook["decision"], hook["reason"])))
            for hook in report["hooks"]
        ],
        "Notes": report["notes"],
    }
    for heading, lines in sections.items():
        if lines:
            yield f"\n{heading}"
            yield from (f"  {line}" for line in lines)
