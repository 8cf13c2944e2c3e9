"""The inputs for editing a call: one for each editable value, however deep, chosen from the tool's schema.

Slack, the console and the terminal all draw these. An input is used only if it shows the present value
exactly. Text that it would hide something of is edited as JSON, where that is spelled out.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Literal

import regex

from sayso import jsondata
from sayso.config.tools import Shown, Tool
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, as_decimal, canonical, readable, shorten, spelled
from sayso.messages import Translator, grouped
from sayso.models import Contract
from sayso.paths import MISSING, Place, join_path
from sayso.policy.arguments import reading_schema, schema_of
from sayso.policy.json_schema import Form, ValueShape, type_name
from sayso.policy.totals import EXACT
from sayso.slack.blocks import visible
from sayso_approvals import layout
from sayso_approvals.quoting import one_line, quoted
from sayso_approvals.typed_numbers import as_json_number, read_number

_LONGEST_OPTION = 75
_MOST_OPTIONS = 100
_LONGEST_HINT = 200
_LONGEST_ID = 200
_SHORT_TEXT = 60
_SHORT_NAME = 30
_CENT_PLACES = 2
_PLAIN_KEY = re.compile(r"[A-Za-z0-9_-]+")
_DECIMAL = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]+)?")
_NOT_PLAIN_ASCII = regex.compile(r"[^\x20-\x7e]")
_CURRENCY_MARK = regex.compile(r"[A-Za-z]{0,2}\p{Sc}|(?<![A-Za-z])[A-Za-z]{3}(?![A-Za-z])")
_SYMBOLS = {"EUR": ["€"], "BRL": ["R$"], "USD": ["$", "US$"], "GBP": ["£"], "JPY": ["¥"], "INR": ["₹"]}

Kind = Literal["text", "integer", "number", "money", "choice", "json", "removal"]


@dataclass(frozen=True)
class Field:
    place: Place
    label: str
    group: str
    """The item or object that holds the value, such as `Items 2 ("P-17")`. Empty at the top."""
    kind: Kind
    initial: str = ""
    """The present value, as its input spells it. Empty if there is none."""
    required: bool = False
    nullable: bool = False
    options: Mapping[str, Json] = field(default_factory=dict)
    hint: str = ""
    is_looked_up: bool = False
    """The card has a name beside this id, which its input cannot show."""
    currency: str | None = None
    cents: bool = False
    """The value is in hundredths, and is typed in whole units."""
    places: int | None = None
    """How many decimals a number may be typed with. None is any."""
    minimum: Decimal | None = None
    maximum: Decimal | None = None

    @property
    def id(self) -> str:
        """Its path, such as `items.0.quantity`, or a digest if that could name another place too."""
        path = join_path(self.place)
        if len(path) > _LONGEST_ID or not all(_PLAIN_KEY.fullmatch(str(key)) for key in self.place):
            path = f"#{hashlib.sha256(canonical(self.place).encode()).hexdigest()[:32]}"
        return f"{path}:remove" if self.kind == "removal" else path

    @property
    def full_label(self) -> str:
        return layout.nested(self.group, self.label)

    @property
    def may_be_empty(self) -> bool:
        return self.nullable or not self.required or not self.initial

    @property
    def is_multiline(self) -> bool:
        return self.kind == "json" or "\n" in self.initial or len(self.initial) > _SHORT_TEXT

    def option_labels(self, say: Translator) -> dict[str, str]:
        if self.kind == "removal":
            return dict.fromkeys(self.options, self.label)
        return {
            text: say("edit_yes" if value else "edit_no") if isinstance(value, bool) else text
            for text, value in self.options.items()
        }

    def read(self, say: Translator, typed: str, max_depth: int) -> Json:
        """Return the value that was typed, or `MISSING` to leave it out. Raises `BadInput`."""
        if not (typed if self.kind == "text" else typed.strip()):
            if not self.may_be_empty:
                raise BadInput(say("edit_required"))
            return None if self.required and self.nullable else MISSING
        if self.kind == "text":
            return typed
        if self.options:
            labels = self.option_labels(say)
            if (text := {label: text for text, label in labels.items()}.get(typed, typed)) in self.options:
                return self.options[text]
            raise BadInput(say("edit_not_a_choice", options=", ".join(labels.values())))
        if self.kind != "json":
            return self._number(say, typed)
        try:
            return jsondata.parse(typed, max_depth)
        except BadInput as fault:
            raise BadInput(say("modal_not_json", fault=fault)) from None

    def _number(self, say: Translator, typed: str) -> Json:
        if (currency := self.currency) and (mark := _CURRENCY_MARK.search(typed)):
            if mark[0].upper() not in (currency, *_SYMBOLS.get(currency, ())):
                example = grouped(say, Decimal("189.5"), _CENT_PLACES)
                raise BadInput(say("edit_other_currency", currency=currency, example=example))
            before, after = typed[: mark.start()].strip(), typed[mark.end() :].strip()
            # A mark between digits is left in, so that the text is refused.
            typed = before + after if before in ("", "-") or not after else typed
        number = read_number(say, typed, self.places, is_money=self.kind == "money")
        if self.minimum is not None and number < self.minimum:
            raise BadInput(say("edit_below_minimum", limit=grouped(say, self.minimum)))
        if self.maximum is not None and number > self.maximum:
            raise BadInput(say("edit_above_maximum", limit=grouped(say, self.maximum)))
        return as_json_number(say, EXACT.scaleb(number, _CENT_PLACES) if self.cents else number)


def fields_of(say: Translator, settings: Tool, contract: Contract, arguments: JsonObject) -> list[Field]:
    """Return a field for each editable value. A broken schema raises `BadInput`."""
    with reading_schema():
        schema = schema_of(contract.for_people)
        finder = _FieldFinder(say, settings)
        return list(finder.in_object((), "", schema.root.form_of(arguments), arguments, schema.names))


def at_most(count: int, fields: Sequence[Field]) -> list[Field]:
    """Keep `count` fields, in their order. Those that hold a value are kept before the empty ones."""
    kept = {each.id for each in sorted(fields, key=lambda each: not each.initial)[:count]}
    return [each for each in fields if each.id in kept]


@dataclass(frozen=True)
class _FieldFinder:
    """Walks a call's arguments beside their schema."""

    say: Translator
    settings: Tool

    def in_object(
        self, place: Place, group: str, form: Form | None, given: Json, declared: Sequence[str]
    ) -> Iterator[Field]:
        required = form.required if form else []
        members = given if isinstance(given, dict) else {}
        labels = layout.labels_in(self.settings, form, place, list(dict.fromkeys([*members, *declared])))
        for name, label in labels.items():
            inner, shape = (*place, name), form.member(name) if form else None
            value = members.get(name, MISSING)
            # A schema may refer to itself, so what is left out is opened up by one level only.
            if value is MISSING and not isinstance(given, dict):
                yield self._input(inner, label, group, shape, value, required=False)
            else:
                yield from self._at(inner, label, group, shape, value, required=name in required)

    def _at(
        self, place: Place, label: str, group: str, shape: ValueShape | None, value: Json, *, required: bool
    ) -> Iterator[Field]:
        is_editable, is_absent = self.settings.may_edit(place), value is MISSING or value is None
        if place[0] in self.settings.fixed or not (is_editable or isinstance(value, dict | list)):
            return
        forms = [form for form in (shape.forms if shape else ()) if form.types - {"null"}]
        form = (forms[0] if len(forms) == 1 else None) if is_absent or not shape else shape.form_of(value)
        caption = layout.nested(group, label)
        declared = list(form.properties) if form else []
        is_empty_list = (value == [] or (is_absent and isinstance(place[-1], str))) and _declares_items(form)
        if is_empty_list or (value and isinstance(value, list)):
            yield from self._in_list(place, label, group, form, [] if is_absent else value)
        elif (isinstance(value, dict) and (value or declared)) or (is_absent and declared):
            if isinstance(place[-1], int):
                caption += _short_name(value)
            yield from self.in_object(place, caption, form, value, declared)
            if is_editable and not is_absent and not required:
                yield Field(place, self.say("edit_removal"), caption, "removal", options={"yes": MISSING})
        elif is_editable:
            yield self._input(place, label, group, shape, value, required=required)

    def _in_list(
        self, place: Place, label: str, group: str, form: Form | None, items: list[Json]
    ) -> Iterator[Field]:
        # Removing an item moves the later ones, so they must be editable too.
        is_open = all(self.settings.may_edit((*place, index)) for index in range(len(items) + 1))
        for index, item in enumerate([*items, *([MISSING] if is_open else [])]):
            name = f"{label} ({self.say('edit_new_item')})" if item is MISSING else f"{label} {index + 1}"
            shape = form.item(index) if form else None
            yield from self._at((*place, index), name, group, shape, item, required=not is_open)

    def _input(
        self, place: Place, label: str, group: str, shape: ValueShape | None, value: Json, *, required: bool
    ) -> Field:
        forms, style = shape.forms if shape else [], self.settings.style_at(place)
        valued = [form for form in forms if form.types - {"null"}]
        parts = [part for form in valued for part in form.parts]
        present = None if value is MISSING else value
        types = {kind for form in valued for kind in form.types} - {"null"}
        if present is not None and (not shape or type_name(present) in types):
            types = {type_name(present)}  # where the schema allows several, it keeps the one that it has
        options = _options(valued[0].parts if len(valued) == 1 else [], types)
        kind = _kind(types, parts, options, present, is_money=bool(style.money))
        initial = "" if present is None else _as_json(present) if kind == "json" else readable(present)
        about = next((part["description"] for part in parts if isinstance(part.get("description"), str)), "")
        hint = one_line(about[:_LONGEST_HINT])
        found = Field(
            place,
            label,
            group,
            kind,
            initial,
            required,
            nullable=any("null" in form.types for form in forms),
            options=options if kind == "choice" else {},
            hint=f"{hint} {self.say('modal_json_hint')}".strip() if kind == "json" else hint,
            is_looked_up=isinstance(style, Shown) and style.lookup is not None,
            currency=style.money if kind == "money" else None,
            cents=style.cents and kind == "money",
        )
        is_number = kind in ("integer", "number", "money")
        return self._as_number(found, parts if len(valued) == 1 else []) if is_number else found

    def _as_number(self, found: Field, parts: Sequence[JsonObject]) -> Field:
        shift = _CENT_PLACES if found.cents else 0

        def limit(keyword: str) -> Decimal | None:
            stated = next((as_decimal(part[keyword]) for part in parts if keyword in part), None)
            return None if stated is None else EXACT.scaleb(stated, -shift)

        places = shift if _is_whole(parts) else None
        found = replace(found, places=places, minimum=limit("minimum"), maximum=limit("maximum"))
        if found.kind != "money":
            return found
        initial = found.initial and grouped(
            self.say, EXACT.scaleb(Decimal(found.initial), -shift), _CENT_PLACES if places != 0 else None
        )
        # The schema's own description may ask for cents, which is not how this input is typed.
        hint = self.say("edit_money_hint", currency=found.currency)
        return replace(found, initial=initial, hint=hint if shift else f"{found.hint} {hint}".strip())


def _declares_items(form: Form | None) -> bool:
    return form is not None and any(isinstance(part.get("items"), dict) for part in form.parts)


def _short_name(item: Json) -> str:
    """Return an item's first value in brackets, to tell it from the other items."""
    members = item.values() if isinstance(item, dict) else ()
    first = next((value for value in members if isinstance(value, str | int)), None)
    return "" if first is None else f" ({shorten(quoted(first), _SHORT_NAME)})"


def _options(parts: Sequence[JsonObject], types: set[str]) -> dict[str, Json]:
    listed = next((part["enum"] for part in parts if "enum" in part), None)
    if listed is None:
        listed = [True, False] if types == {"boolean"} else []
    values = [value for value in listed if value is not None]
    options = {readable(value): value for value in values}
    fits = all(
        _shows_exactly(text) and "\n" not in text and 0 < len(text) <= _LONGEST_OPTION for text in options
    )
    return options if fits and len(options) == len(values) <= _MOST_OPTIONS else {}


def _kind(
    types: set[str], parts: Sequence[JsonObject], options: Mapping[str, Json], value: Json, *, is_money: bool
) -> Kind:
    if options and (value is None or canonical(value) in map(canonical, options.values())):
        return "choice"
    if value is not None and {type_name(value)} != types:
        return "json"
    if types == {"string"} and (value is None or _shows_exactly(value)):
        return "text"
    if types == {"number"} and (value is None or _DECIMAL.fullmatch(spelled(value))):
        return "money" if is_money else "integer" if _is_whole(parts) else "number"
    return "json"


def _is_whole(parts: Sequence[JsonObject]) -> bool:
    stated = [part["type"] if isinstance(part.get("type"), list) else [part.get("type")] for part in parts]
    return any("integer" in names for names in stated) and not any("number" in names for names in stated)


def _shows_exactly(text: str) -> bool:
    return text == text.strip() and text == visible(text) and "\n\n\n" not in text


def _as_json(value: Json) -> str:
    def escaped(found: regex.Match[str]) -> str:
        return found[0] if visible(found[0]) == found[0] else canonical(found[0])[1:-1]

    return _NOT_PLAIN_ASCII.sub(escaped, spelled(value))
