"""Reads an edit in the terminal: from `--set` and `--arguments`, or by asking for each value."""

import copy
from collections.abc import Sequence
from contextlib import suppress

import typer

from sayso import jsondata
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, clean_text
from sayso.paths import MISSING, Place, position
from sayso_approvals.edit_fields import Field
from sayso_approvals.edit_form import EditForm, put
from sayso_orchestrator.cli.terminal import is_interactive, notify

_EXAMPLE = "Write it like items.0.quantity=2."


def new_arguments(form: EditForm, whole: str | None, changes: Sequence[str]) -> JsonObject:
    if whole is None and not changes:
        if not is_interactive():
            raise BadInput(f"Say what to change, with --set PATH=VALUE or --arguments. {_EXAMPLE}")
        if not form.fields:
            raise BadInput(form.say("refused_edit_none"))
        return form.read({field.id: _ask(form, field) for field in form.fields}).arguments
    arguments = jsondata.parse(whole, form.max_depth) if whole is not None else form.view.arguments or {}
    if not isinstance(arguments, dict):
        raise BadInput("--arguments must be one JSON object.")
    arguments, fields = copy.deepcopy(arguments), {field.id: field for field in form.fields}
    for change in changes:
        path, equals, typed = clean_text(change).partition("=")
        try:
            if not equals:
                raise BadInput(f"It has no value. {_EXAMPLE}")
            field = fields[path] if path in fields and fields[path].kind != "removal" else None
            put(arguments, field.place if field else _place_of(path, arguments), _value(form, field, typed))
        except BadInput as fault:
            raise BadInput(f"--set {path}: {fault}") from None
        except (LookupError, TypeError):
            raise BadInput(f"--set {path}: The arguments have no such place.") from None
    return arguments


def _ask(form: EditForm, field: Field) -> str:
    """Ask for one value until it can be read. Enter keeps it."""
    if field.kind == "removal":
        return "yes" if typer.confirm(f"{field.full_label}?") else ""
    notes = " ".join(filter(None, ["/".join(field.option_labels(form.say).values()), field.hint]))
    question = f"{field.full_label} ({notes.rstrip('.')})" if notes else field.full_label
    while (typed := clean_text(typer.prompt(question, field.initial))) != field.initial:
        try:
            field.read(form.say, typed, form.max_depth)
            break
        except BadInput as fault:
            notify(str(fault))
    return typed


def _value(form: EditForm, field: Field | None, typed: str) -> Json:
    """Read a value as its input would. JSON works too, except for money, where 1.500 would be in doubt."""
    if field is None:
        return jsondata.parse(typed, form.max_depth)
    if field.kind != "money" or typed == "null":
        with suppress(BadInput):
            value = jsondata.parse(typed, form.max_depth)
            if field.kind not in ("text", "integer") or not isinstance(value, int | float):
                return value
    if (value := field.read(form.say, typed, form.max_depth)) is MISSING:
        raise BadInput("It has no value. To leave one out, use --arguments.")
    return value


def _place_of(path: str, arguments: JsonObject) -> Place:
    """Find the place of a path that has no input, such as a whole list."""
    if path in arguments:
        return (path,)
    place: list[str | int] = []
    holder: Json = arguments
    for step in path.split("."):
        if place:
            holder = holder[place[-1]]
        index = position(step) if isinstance(holder, list) else None
        place.append(step if index is None else index)
    return tuple(place)
