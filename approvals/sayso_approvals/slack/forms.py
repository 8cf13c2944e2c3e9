"""Draws an edit's fields as the inputs of a Slack modal, and reads them back."""

import html
from collections.abc import Sequence

from sayso.errors import Conflict
from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.slack import blocks
from sayso_approvals.edit_fields import Field, at_most

_ACTION = "value"
_MOST_INPUTS = 50
_LONGEST_INPUT = 3000
_LONGEST_LABEL = 400


def that_fit(fields: Sequence[Field]) -> list[Field]:
    """Return the fields that a modal can hold."""
    small = [
        field
        for field in fields
        if len(field.full_label) <= _LONGEST_LABEL
        and len(field.initial.encode("utf-16-le")) // 2 <= _LONGEST_INPUT
    ]
    return at_most(_MOST_INPUTS, small)


def input_block(say: Translator, field: Field) -> JsonObject:
    label = field.group if field.kind == "removal" else field.full_label
    return {
        "type": "input",
        "block_id": field.id,
        "label": blocks.plain_text(label, _LONGEST_LABEL),
        "optional": field.may_be_empty,
        "element": {"action_id": _ACTION, **_element(say, field)},
        **({"hint": blocks.plain_text(field.hint, _LONGEST_LABEL)} if field.hint else {}),
    }


def typed_in(say: Translator, modal: JsonObject, fields: Sequence[Field]) -> dict[str, str]:
    """Return what a modal's inputs hold, by block id.

    A modal may be older than the settings or the release: a price that it took in cents may now be typed in
    whole units. Such an input is left out if it is untouched, and otherwise raises `Conflict`.
    """
    drawn = {block["block_id"]: block["element"] for block in modal["blocks"] if block["type"] == "input"}
    present, typed = {field.id: _start_of(_element(say, field)) for field in fields}, {}
    for key, block in ((modal.get("state") or {}).get("values") or {}).items():
        if block.get(_ACTION) is None:
            continue
        text, (kind, initial) = _text_of(block[_ACTION]), _start_of(drawn[key])
        if (kind, initial) == present.get(key):
            typed[key] = text
        elif html.unescape(text) != initial:
            raise Conflict(say("edit_form_outdated"))
    return typed


def _start_of(element: JsonObject) -> tuple[str, str]:
    """Return an input's kind and first value, whether or not Slack has escaped that."""
    initial = (element.get("initial_option") or {}).get("value") or element.get("initial_value") or ""
    return element["type"], html.unescape(initial)


def _text_of(entry: JsonObject) -> str:
    chosen = entry.get("selected_option") or next(iter(entry.get("selected_options") or ()), entry)
    return chosen.get("value") or ""


def _element(say: Translator, field: Field) -> JsonObject:
    if field.options:
        options = {text: blocks.option(label, text) for text, label in field.option_labels(say).items()}
        chosen = {"initial_option": options[field.initial]} if field.initial else {}
        kind = "checkboxes" if field.kind == "removal" else "static_select"
        return {"type": kind, "options": list(options.values()), **chosen}
    initial = {"initial_value": field.initial} if field.initial else {}
    # Money is typed as text, since its marks follow the tenant's language.
    if field.kind in ("integer", "number"):
        return {"type": "number_input", "is_decimal_allowed": field.kind == "number", **initial}
    return {"type": "plain_text_input", "multiline": field.is_multiline, **initial}
