"""Finds where the configuration and a tool's schema disagree, before a call finds it."""

from collections.abc import Iterator
from difflib import get_close_matches

from sayso.config.model import Config
from sayso.config.rules import Condition, Rule
from sayso.config.tools import Tool
from sayso.errors import BadInput
from sayso.models.contract import Contract
from sayso.paths import EVERY, position, split_path
from sayso.policy.arguments import FROM_KEY, FROM_PERSON, fixed_values, reading_schema, schema_of
from sayso.policy.conditions import measured_path
from sayso.policy.json_schema import Form, Schema, Shape, type_name

_TYPE_WORDS = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "number": "a number",
    "boolean": "a boolean",
}


def misfits(config: Config, tenant_id: str, tool: str, contract: Contract) -> list[str]:
    """One sentence for each thing that cannot work. Whatever the schema leaves open is taken to fit."""
    settings = config.tenants[tenant_id].tools[tool]
    rules = [
        rule
        for rule in (*config.rules, *config.tenants[tenant_id].rules)
        if rule.covers(tool, settings.effect)
    ]
    try:
        with reading_schema():
            schema = schema_of(contract)
            found = list(_fixed_misfits(schema, tool, settings, tenant_id))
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


def _rule_misfits(rule: Rule, schema: Schema, tool: str, settings: Tool) -> Iterator[str]:
    measures = list(rule.when.measures()) if rule.when else []
    # A rule for many tools may ask first whether this one has the argument.
    guarded = {split_path(each.path)[0] for each in measures if each.exists is not None and not rule.tool}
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
    """None once the path enters a map that the schema does not describe."""
    forms = schema.root.forms
    for step in split_path(path):
        shapes: list[Shape] = []
        for form in forms:
            if "object" in form.types and form not in schema.root.forms and not form.every_property():
                return None
            shapes.extend(_step_into(form, step))
        forms = [form for shape in dict.fromkeys(shapes) for form in shape.forms]
    return forms


def _step_into(form: Form, step: str) -> Iterator[Shape]:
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
