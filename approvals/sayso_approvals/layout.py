"""Lays a call out for people: a title, a total, and each argument under its label.

The result is plain data that Slack, the console, the terminal and the API all draw. It holds every value that
will be sent, and each of its texts is already quoted and on one line.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from pydantic import BaseModel, Field

from sayso import name_lookups
from sayso.config.tools import Shown, Tool
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, as_decimal, shorten
from sayso.messages import Translator, money
from sayso.models import Contract
from sayso.models.content_keys import FoundName
from sayso.paths import Place, differences, is_at, join_path, split_path, through_last_star, value_in
from sayso.policy.arguments import reading_schema, schema_of
from sayso.policy.json_schema import Form, ValueShape
from sayso.policy.totals import in_units, sum_of_products
from sayso_approvals.quoting import name_of, one_line, quoted

_LONGEST_TITLE = 60
_MOST_COLUMNS = 8


class CardEntry(BaseModel):
    """One value, or an object or a list with the entries inside it."""

    path: str
    label: str = Field(description="For an item of a list, its number, counted from 1.")
    text: str | None = Field(default=None, description="Null if it has `entries`.")
    note: str | None = Field(default=None, description="Such as who set or changed it.")
    entries: list["CardEntry"] = []
    is_list: bool = False
    subtotal: str | None = Field(default=None, description="What this item adds to the total.")

    @property
    def is_flat(self) -> bool:
        """Whether this is an object that fits one row."""
        is_small = not self.is_list and 0 < len(self.entries) <= _MOST_COLUMNS
        return is_small and not any(entry.entries for entry in self.entries)

    @property
    def columns(self) -> list[str]:
        """The labels in this list's items, if the list can be drawn as a table."""
        if not (self.is_list and all(item.is_flat for item in self.entries)):
            return []
        labels = list(dict.fromkeys(cell.label for item in self.entries for cell in item.entries))
        return labels if len(labels) <= _MOST_COLUMNS else []


class Total(BaseModel):
    amount: Decimal | None = Field(description="In whole units, not cents. Null if it cannot be worked out.")
    currency: str | None
    text: str


class Card(BaseModel):
    title: str
    total: Total | None = Field(default=None, description="Null unless the tool has a `total`.")
    entries: list[CardEntry] = []


def title_of(name: str, tool: Tool | None) -> str:
    return one_line(tool.label) if tool and tool.label else name


def total_of(say: Translator, tool: Tool | None, arguments: JsonObject | None) -> Total | None:
    """Work out a call's total, exactly. Return None if its tool has none, or its arguments are erased."""
    if tool is None or (total := tool.total) is None or arguments is None:
        return None
    if (amount := sum_of_products(arguments, total.sum, total.times)) is None:
        return Total(amount=None, currency=total.money, text=say("card_total_unknown"))
    amount = in_units(amount, total)
    return Total(amount=amount, currency=total.money, text=money(say, amount, total.money))


def nested(outer: str, label: str) -> str:
    """Join a label to that of the list or object around it, if there is one."""
    return f"{outer} \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} {label}" if outer else label


def label_of(tool: Tool | None, contract: Contract | None, arguments: JsonObject, place: Place) -> str:
    """Name one place in the arguments by the labels and item numbers that lead to it."""
    value: Json = arguments
    words, shape = "", _root_of(contract)
    for depth, step in enumerate(place):
        form = shape.form_of(value) if shape else None
        if isinstance(value, list):
            words += f" {int(step) + 1}"
            shape = form.item(int(step)) if form else None
            value = value[int(step)] if int(step) < len(value) else None
        else:
            members = value if isinstance(value, dict) else {}
            label = labels_in(tool, form, place[:depth], [*members, str(step)])[str(step)]
            words = nested(words, label)
            shape, value = form.member(str(step)) if form else None, members.get(str(step))
    return words


def value_text(say: Translator, tool: Tool | None, place: Place, value: Json) -> str:
    """Write the value at one place as money if it is money, and otherwise in quotes."""
    style = tool.style_at(place) if tool else Shown()
    if style.money and (amount := as_decimal(value)) is not None:
        return money(say, in_units(amount, style), style.money)
    return quoted(value)


def lines_of(
    say: Translator, entries: Sequence[CardEntry], depth: int = 0, *, numbered: bool = False
) -> list[str]:
    """Draw entries as text. Bullets mark the depth, since Slack may drop leading spaces."""
    lines = []
    for entry in entries:
        start = "• " * (depth - 1) + f"{entry.label}." if numbered else "• " * depth + f"{entry.label}:"
        is_row = numbered and entry.is_flat
        cells = [f"{cell.label}: {cell.text}" for cell in entry.entries] if is_row else [entry.text]
        subtotal = entry.subtotal and f"{say('card_subtotal')}: {entry.subtotal}"
        lines.append(f"{start} {' · '.join(filter(None, [*cells, subtotal, entry.note]))}".rstrip())
        if not is_row:
            lines += lines_of(say, entry.entries, depth + 1, numbered=entry.is_list)
    return lines


@dataclass(frozen=True)
class Layout:
    """Lays out one call."""

    say: Translator
    tool: Tool | None
    contract: Contract | None
    arguments: JsonObject
    """As they will be sent."""
    judged: JsonObject
    """With the defaults that the tool will apply, which count in the total."""
    found_names: Mapping[str, FoundName]

    def card(self, name: str, proposed: JsonObject | None = None) -> Card:
        """Build the card. `proposed` holds the planner's own arguments, if an approver has edited them."""
        entries, fixed = self._inside((), self.arguments, _root_of(self.contract)), self._fixed
        for entry, (key, value) in zip(entries, self.arguments.items(), strict=True):
            if key in fixed:
                entry.note = self.say("card_fixed")
            elif proposed is not None and (key not in proposed or any(differences(proposed[key], value))):
                entry.note = self.say("card_edited")
        entries += [
            CardEntry(path=key, label=name_of(key), text=self.say("card_idempotency_key"))
            for key in fixed
            if key not in self.arguments
        ]
        total = total_of(self.say, self.tool, self.judged)
        return Card(title=title_of(name, self.tool), total=total, entries=entries)

    @property
    def _fixed(self) -> Mapping[str, Json]:
        return self.tool.fixed if self.tool else {}

    def _inside(self, place: Place, value: Json, shape: ValueShape | None) -> list[CardEntry]:
        form = shape.form_of(value) if shape else None
        if isinstance(value, list):
            return [
                self._entry((*place, index), str(index + 1), item, form.item(index) if form else None)
                for index, item in enumerate(value)
            ]
        labels = labels_in(
            self.tool, form, place, list(value), self.say("card_total"), self.say("card_subtotal")
        )
        return [
            self._entry((*place, key), labels[key], member, form.member(key) if form else None)
            for key, member in value.items()
        ]

    def _entry(self, place: Place, label: str, value: Json, shape: ValueShape | None) -> CardEntry:
        if not (value and isinstance(value, dict | list)):
            return CardEntry(path=join_path(place), label=label, text=self._text(place, value))
        return CardEntry(
            path=join_path(place),
            label=label,
            entries=self._inside(place, value, shape),
            is_list=isinstance(value, list),
            subtotal=self._subtotal(place),
        )

    def _text(self, place: Place, value: Json) -> str:
        text = value_text(self.say, self.tool, place, value)
        path, shown = self.tool.shown_at(place) if self.tool else ("", Shown())
        if shown.lookup is None or not name_lookups.is_id(value):
            return text
        found = self.found_names.get(name_lookups.read_for(path, shown.lookup, place, self.judged).key)
        if found is None or found["name"] is None:
            why = "unread" if found is None else "failed" if found["failed"] else "unknown"
            return f"{text} ({self.say(f'card_name_{why}')})"
        return f"{quoted(found['name'])} ({name_of(value) if isinstance(value, str) else text})"

    def _subtotal(self, place: Place) -> str | None:
        """Work out price times quantity, if this place is an item that the total runs over."""
        if not (self.tool and (total := self.tool.total) and total.times):
            return None
        item = through_last_star(total.sum)
        if not (item and is_at(place, join_path(item))) or through_last_star(total.times) != item:
            return None
        # The item goes under a plain name, since its own place may hold a key with a dot.
        paths = [join_path(("item", *split_path(path)[len(item) :])) for path in (total.sum, total.times)]
        amount = sum_of_products({"item": value_in(self.judged, place)}, paths[0], paths[1])
        return None if amount is None else money(self.say, in_units(amount, total), total.money)


def labels_in(
    tool: Tool | None, form: Form | None, place: Place, keys: Sequence[str], *reserved: str
) -> dict[str, str]:
    """Label an object's members: by `show`, else by the schema's title, else by their own names.

    No member can pass for another, or for a total: where labels would be alike, they carry the key.
    """
    titles = dict(_titles(form)) if form else {}
    chosen = {
        key: (tool.shown_at((*place, key))[1].label if tool else None) or titles.get(key) for key in keys
    }
    labels = {key: one_line(label) if label else name_of(key) for key, label in chosen.items()}
    uses = Counter(map(str.casefold, [*labels.values(), *(reserved if tool and tool.total else ())]))
    for key, label in labels.items():
        if uses[label.casefold()] > 1:
            labels[key] = f"{label} ({name_of(key)})" if chosen[key] else quoted(key)
    return labels


def _titles(form: Form) -> Iterator[tuple[str, str]]:
    """Yield the titles of an object's properties, unless a library has only made them from the names."""
    titles = {
        key: node["title"].strip()
        for part in form.parts
        for key, node in part.get("properties", {}).items()
        if isinstance(node, dict) and isinstance(node.get("title"), str)
    }
    if any(title != key.title().replace("_", " ").strip() for key, title in titles.items()):
        yield from ((key, shorten(title, _LONGEST_TITLE)) for key, title in titles.items())


def _root_of(contract: Contract | None) -> ValueShape | None:
    # A broken schema costs the card its titles, and nothing else.
    with suppress(BadInput), reading_schema():
        return schema_of(contract.for_people).root if contract else None
    return None
