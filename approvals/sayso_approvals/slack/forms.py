"""The inputs of the edit modal: one for each argument, chosen from the tool's schema, and read back.

An input is used only if it shows the present value exactly. Text that it would hide something of is
edited as JSON, where that is spelled out, and a value that no input holds is not edited here at all.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import regex

from sayso import jsondata
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, canonical, readable, spelled
from sayso.messages import Translator
from sayso.models import Contract
from sayso.policy.arguments import reading_schema, schema_of
from sayso.policy.json_schema import ValueShape, type_name
from sayso.slack import blocks
from sayso_approvals import wording
from sayso_approvals.views import ApprovalView

_ACTION = "value"
_LONGEST_INPUT = 3000
_LONGEST_OPTION = 75
_MOST_OPTIONS = 100
_LONGEST_LABEL = 200
_SHORT_TEXT = 60
_USABLE_AS_ID = re.compile(r"[A-Za-z0-9_.-]{1,200}")
_DECIMAL = re.compile(r"-?\d{1,15}(?:\.\d+)?")
_NOT_PLAIN_ASCII = regex.compile(r"[^\x20-\x7e]")

Kind = Literal["text", "integer", "number", "choice", "json"]


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    initial: str
    """The present value, as its input spells it. Empty if there is none."""
    required: bool
    nullable: bool
    options: Mapping[str, Json]
    hint: str

    @property
    def block_id(self) -> str:
        if _USABLE_AS_ID.fullmatch(self.name):
            return self.name
        return f"#{hashlib.sha256(self.name.encode()).hexdigest()[:32]}"

    def block(self, say: Translator) -> JsonObject:
        hint = " ".join(filter(None, [self.hint, say("modal_json_hint") if self.kind == "json" else ""]))
        return {
            "type": "input",
            "block_id": self.block_id,
            "label": blocks.plain_text(wording.name_of(self.name), _LONGEST_LABEL),
            "optional": self.nullable or not self.required,
            "element": {"action_id": _ACTION, **self._element()},
            **({"hint": blocks.plain_text(hint, _LONGEST_LABEL * 2)} if hint else {}),
        }

    def _element(self) -> JsonObject:
        if self.kind == "choice":
            options = {
                text: {"text": blocks.plain_text(text, _LONGEST_OPTION), "value": text}
                for text in self.options
            }
            chosen = {"initial_option": options[self.initial]} if self.initial else {}
            return {"type": "static_select", "options": list(options.values()), **chosen}
        initial = {"initial_value": self.initial} if self.initial else {}
        if self.kind in ("integer", "number"):
            return {"type": "number_input", "is_decimal_allowed": self.kind == "number", **initial}
        multiline = self.kind == "json" or "\n" in self.initial or len(self.initial) > _SHORT_TEXT
        return {"type": "plain_text_input", "multiline": multiline, **initial}

    def value_of(self, typed: str, max_depth: int) -> Json:
        """Raises `BadInput`."""
        if self.kind == "text":
            return typed
        if self.kind == "choice":
            return self.options.get(typed, typed)
        return jsondata.parse(typed, max_depth)


def fields_for(view: ApprovalView, contract: Contract) -> list[Field]:
    """Return the fields that fit in a modal."""
    return [
        field
        for field in every_field(view, contract)
        if len(wording.name_of(field.name)) <= _LONGEST_LABEL
        and len(field.initial.encode("utf-16-le")) // 2 <= _LONGEST_INPUT
    ]


def every_field(view: ApprovalView, contract: Contract) -> list[Field]:
    """Return a field for each editable argument, given ones first. A broken schema raises `BadInput`."""
    given = view.arguments or {}
    with reading_schema():
        schema = schema_of(contract)
        form = schema.root.form_of(given)
        required = {name for part in (form.parts if form else ()) for name in part.get("required") or ()}
        return [
            _field(name, form.member(name) if form else None, given, required=name in required)
            for name in dict.fromkeys([*given, *schema.names])
            if name not in view.fixed
        ]


def typed_in(state: JsonObject) -> dict[str, str]:
    """Return what a submitted modal's inputs hold, by block id."""
    entries = {key: block[_ACTION] for key, block in state.items() if block.get(_ACTION) is not None}
    return {key: (entry.get("selected_option") or entry).get("value") or "" for key, entry in entries.items()}


def read_typed(
    fields: Sequence[Field], given: JsonObject, by_block_id: Mapping[str, str], max_depth: int
) -> tuple[JsonObject, dict[str, str]]:
    """Return the new arguments, and the faults by name. An untouched argument stays exactly as it was."""
    arguments, faults = dict(given), {}
    for field in fields:
        typed = by_block_id.get(field.block_id, field.initial)
        if typed == field.initial:
            continue
        if not typed and field.required and field.nullable:
            arguments[field.name] = None
        elif not typed:
            del arguments[field.name]
        else:
            try:
                arguments[field.name] = field.value_of(typed, max_depth)
            except BadInput as fault:
                faults[field.name] = str(fault)
    return arguments, faults


def _field(name: str, shape: ValueShape | None, given: JsonObject, *, required: bool) -> Field:
    forms = shape.forms if shape else []
    types = {kind for form in forms for kind in form.types}
    valued = [form for form in forms if form.types - {"null"}]
    parts = [part for form in valued for part in form.parts]
    options = _options(valued[0].parts, types) if len(valued) == 1 else {}
    value = given.get(name)
    kind = _kind(types - {"null"}, parts, options, value)
    initial = "" if value is None else _as_json(value) if kind == "json" else readable(value)
    if value is None and name in given and not required:
        # An empty input would read as "left out", which may mean something else to the tool.
        kind, initial = "json", "null"
    hint = next((part["description"] for part in parts if isinstance(part.get("description"), str)), "")
    return Field(
        name, kind, initial, required, "null" in types, options, wording.one_line(hint[:_LONGEST_LABEL])
    )


def _options(parts: Sequence[JsonObject], types: set[str]) -> dict[str, Json]:
    listed = next((part["enum"] for part in parts if "enum" in part), None)
    if listed is None:
        listed = [True, False] if types - {"null"} == {"boolean"} else []
    values = [value for value in listed if value is not None]
    options = {readable(value): value for value in values}
    fits = all(_shows_exactly(text) and "\n" not in text and len(text) <= _LONGEST_OPTION for text in options)
    return options if fits and len(options) == len(values) <= _MOST_OPTIONS else {}


def _kind(types: set[str], parts: Sequence[JsonObject], options: Mapping[str, Json], value: Json) -> Kind:
    if options and (value is None or canonical(value) in map(canonical, options.values())):
        return "choice"
    if value is not None and {type_name(value)} != types:
        return "json"
    if types == {"string"} and (value is None or _shows_exactly(value)):
        return "text"
    if types == {"number"} and (value is None or _DECIMAL.fullmatch(spelled(value))):
        is_whole = any(part.get("type") in ("integer", ["integer", "null"]) for part in parts)
        return "integer" if is_whole else "number"
    return "json"


def _shows_exactly(text: str) -> bool:
    return bool(text) and text == text.strip() and text == blocks.visible(text) and "\n\n\n" not in text


def _as_json(value: Json) -> str:
    def escaped(found: regex.Match[str]) -> str:
        return found[0] if blocks.visible(found[0]) == found[0] else canonical(found[0])[1:-1]

    return _NOT_PLAIN_ASCII.sub(escaped, spelled(value))
