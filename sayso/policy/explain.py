"""Explains a policy to its author. Nothing is stored or sent.

`try_call` takes a hypothetical call through the real gate, and keeps the reasons. `misfits` finds where
the configuration and a tool's schema disagree.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from sayso.config.model import Config, Tenant
from sayso.config.nodes import Node
from sayso.config.problems import Problem, quoted
from sayso.config.rules import Condition, Rule
from sayso.config.tools import Tool
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso.keys import Keyring
from sayso.models import ANY_ARGUMENTS, Actor, Contract, HookResult, Run
from sayso.paths import EVERY, position, split_path
from sayso.policy import gate
from sayso.policy.arguments import FROM_KEY, FROM_PERSON, fixed_values, reading_schema, schema_of
from sayso.policy.conditions import Truth, measured_path
from sayso.policy.gate import Candidate, PolicyContext, Precedents, Verdict
from sayso.policy.json_schema import Form, Schema, ValueShape, type_name
from sayso.policy.rules import Ruling, each_rule, hooks_for, is_covered
from sayso.policy.totals import Totals
from sayso.provenance.intent import Intent, read_intent

Outcome = Literal[
    "allow", "ask", "deny", "invalid", "unknown_tool", "tool_not_allowlisted", "cross_tenant_denied"
]
_Screen = Callable[[PolicyContext, str, Sequence[Candidate | Verdict]], Sequence[Candidate | Verdict]]
_TYPE_WORDS = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "number": "a number",
    "boolean": "a boolean",
}


@dataclass(frozen=True, kw_only=True)
class HypotheticalCall:
    asker: Actor
    planner: str
    tool: str
    arguments: JsonObject | str
    contract: Contract | None
    """With no contract, any arguments are valid."""
    totals: Totals
    question: str = ""


@dataclass(frozen=True)
class CallExplanation:
    outcome: str
    """One of `Outcome`."""
    reason: str
    ruling: Ruling | None = None
    """None when the call did not get as far as the rules."""
    arguments: JsonObject | None = None
    rules: Sequence[tuple[Rule, Truth]] = ()
    hooks: Sequence[str] = ()
    """The names of the hooks that cover the call."""
    hook_results: Sequence[HookResult] | None = None
    """None when an earlier check refused the call, so that no hook ran."""
    chosen: JsonObject | None = None
    """The arguments without the defaults that were left out."""


def checked_intent(tenant: Tenant, written: Json) -> Intent:
    """Read an intent that a person wrote. Raises `BadInput`, also for a misspelt tool."""
    intent = read_intent(written)
    for entry in intent.writes:
        if entry.tool not in tenant.tools:
            raise BadInput(f"The intent lists {quoted(entry.tool)}, which is not one of the tenant's tools.")
    return intent


def intent_problems(tenant: Tenant, node: Node) -> Iterator[Problem]:
    """Check the `intent` of a case in a file."""
    if isinstance(node.value, dict):
        try:
            checked_intent(tenant, node.plain())
        except BadInput as error:
            yield node.problem("this intent cannot be used", str(error))


def usual_planner(config: Config, tenant_id: str, tool: str) -> str:
    """Pick the first agent, or else workflow, that lists the tool. If none does, pick the first of all."""
    tenant = config.tenants[tenant_id]
    listed = [
        (name, planner.tools) for kind in (tenant.agents, tenant.workflows) for name, planner in kind.items()
    ]
    return next((name for name, tools in listed if tool in tools), listed[0][0] if listed else "")


def try_call(config: Config, trial: HypotheticalCall, screen_calls: _Screen) -> CallExplanation:
    """Take the call through the gate. `screen_calls` runs the hooks, which this package cannot do."""
    context = hypothetical_context(config, trial)
    admitted = gate.admit(context, trial.tool, trial.arguments)
    (candidate,) = screen_calls(context, trial.question, [admitted])
    known = Precedents(totals=trial.totals)
    verdict = gate.judge(context, candidate, known) if isinstance(candidate, Candidate) else candidate
    if not isinstance(candidate, Candidate) or (ruling := verdict.ruling) is None:
        return CallExplanation(str(verdict.stop or verdict.status), verdict.message)
    tenant_id = trial.asker.tenant_id
    request = gate.request_for(context, trial.tool, candidate.arguments, trial.totals)
    return CallExplanation(
        ruling.decision,
        ruling.reason,
        ruling,
        candidate.arguments,
        each_rule(config, tenant_id, request),
        [hook.name for hook in hooks_for(config, tenant_id, "call", trial.tool)],
        None if ruling.decision == "deny" and not ruling.hook else candidate.hook_results,
        candidate.chosen,
    )


def hypothetical_context(config: Config, trial: HypotheticalCall) -> PolicyContext:
    """Build the policy context of a new run. Its keys are never stored, so they need no secret."""
    tenant_id = trial.asker.tenant_id
    run = Run(
        tenant=tenant_id,
        id="run_trial",
        person=trial.asker.person,
        thread=None,
        reply_to=None,
        request_key=None,
        request_digest="",
        planner_kind="agent" if trial.planner in config.tenants[tenant_id].agents else "workflow",
        planner=trial.planner,
        max_steps=1,
        max_repeats=1,
        max_cost=0,
        time_left=0,
        created_at=0,
        config_version=config.fingerprint,
    )
    contracts = {trial.tool: trial.contract or ANY_ARGUMENTS}
    return PolicyContext(config, Keyring(b""), run, trial.asker, contracts)


def misfits(config: Config, tenant_id: str, tool: str, contract: Contract) -> list[str]:
    """List the rules and fixed arguments that cannot work with the tool's schema, one sentence each.

    Whatever the schema leaves open is assumed to fit.
    """
    tenant = config.tenants[tenant_id]
    settings = tenant.tools[tool]
    rules = [rule for rule in (*config.rules, *tenant.rules) if is_covered(tool, rule, tenant)]
    try:
        with reading_schema():
            schema = schema_of(contract)
            found = list(_fixed_misfits(schema, tool, settings, tenant_id))
            found.extend(_path_misfits(schema, tool, settings))
            for rule in rules:
                found.extend(_rule_misfits(rule, schema, tool, settings))
    except BadInput as error:
        cause = str(error.__cause__ or error).partition("\n")[0][:200]
        return [f"The schema of {tool} cannot be used: {cause}"]
    return list(dict.fromkeys(found))


def _fixed_misfits(schema: Schema, tool: str, settings: Tool, tenant_id: str) -> Iterator[str]:
    values = fixed_values(settings, tenant_id=tenant_id, person="")
    for name, source in settings.fixed.items():
        if not schema.declares(name):
            yield f"`fixed` sets {name}, which {tool} does not take.{_hint(name, schema)}"
        elif shapes := [shape for form in schema.root.forms if (shape := form.member(name))]:
            if source in (FROM_PERSON, FROM_KEY):
                fits = any("string" in form.types for shape in shapes for form in shape.forms)
            else:
                fits = any(shape.accepts(values[name]) for shape in shapes)
            if not fits:
                yield f"`fixed` gives {name} a value that the schema of {tool} refuses."


def _path_misfits(schema: Schema, tool: str, settings: Tool) -> Iterator[str]:
    total = settings.total
    paths_by_key = {
        "editable": settings.editable or (),
        "show": tuple(settings.show),
        "total": tuple(filter(None, (total.sum, total.times))) if total else (),
        "may_vary": settings.may_vary,
        "may_lower": settings.may_lower,
    }
    for key, paths in paths_by_key.items():
        for path in paths:
            first = split_path(path)[0]
            if key == "editable" and first in settings.fixed:
                yield f"`editable` lists {path}, but `fixed` sets {first}."
            elif first != EVERY and not schema.declares(first):
                yield f"`{key}` lists {path}, which {tool} does not take.{_hint(first, schema)}"
            elif forms_at(schema, path) == []:
                yield f"`{key}` lists {path}, but the arguments of {tool} have no such path."


def _rule_misfits(rule: Rule, schema: Schema, tool: str, settings: Tool) -> Iterator[str]:
    measures = list(rule.when.measures()) if rule.when else []
    # A rule for many tools may ask first whether this one has the argument.
    guarded = {
        split_path(measure.path)[0] for measure in measures if measure.exists is not None and not rule.tool
    }
    for measure in measures:
        first = split_path(measure.path)[0]
        start = f"Rule {rule.name} reads {measure.path}"
        if settings.fixed.get(first) == FROM_KEY:
            yield f"{start}, which is the idempotency key of {tool} and is set after the rules."
        elif first != EVERY and not schema.declares(first):
            if first not in guarded:
                yield f"{start}, which {tool} does not take.{_hint(first, schema)}"
        elif problem := _problem(measure, schema, tool):
            yield f"{start}{problem}"


def _problem(measure: Condition, schema: Schema, tool: str) -> str | None:
    forms = forms_at(schema, measured_path(measure))
    if forms is None:
        return None
    if not forms:
        if forms_at(schema, measure.path):
            return f" with `{measure.subject}`, which needs a list, but in {tool} it is a single value."
        return f", but the arguments of {tool} have no such path."
    if measure.count or measure.exists is not None:
        return None
    types = {name for form in forms for name in form.types}
    needed = set(map(type_name, measure.operands))
    if needed & types:
        return None
    hint = f" Write {measure.path}.* for its members." if types & {"array", "object"} else ""
    return f" as {_either(needed)}, but in {tool} it is {_either(types)}.{hint}"


def forms_at(schema: Schema, path: str) -> list[Form] | None:
    """Return the forms of the value at a path, or None if the schema does not describe that place."""
    forms = schema.root.forms
    for step in split_path(path):
        shapes: list[ValueShape] = []
        for form in forms:
            if "object" in form.types and form not in schema.root.forms and not form.every_property():
                return None
            shapes.extend(_step_into(form, step))
        forms = [form for shape in dict.fromkeys(shapes) for form in shape.forms]
    return forms


def _step_into(form: Form, step: str) -> Iterator[ValueShape]:
    if "object" in form.types:
        if step == EVERY:
            yield from form.every_property()
        elif member := form.member(step):
            yield member
    if "array" in form.types:
        if step == EVERY:
            yield from form.every_item()
        elif (index := position(step)) is not None:
            yield form.item(index)


def _hint(name: str, schema: Schema) -> str:
    return "".join(f" Did you mean {close}?" for close in get_close_matches(name, schema.names, n=1))


def _either(types: set[str]) -> str:
    return " or ".join(words for name, words in _TYPE_WORDS.items() if name in types) or "null"
