"""Proposes a write's `args` from its schema.

A wrong `text` or `any` loosens the guard. So an argument in doubt is left out, which makes it a target.
"""

import re
from collections import defaultdict, deque
from collections.abc import Sequence

from sayso.config.tools import ANY, TEXT
from sayso.paths import EVERY, join_path
from sayso.policy.json_schema import Form, Schema, ValueShape

_MOST_KINDS, _MOST_PLACES, _MOST_FORMS, _DEEPEST = 60, 500, 32, 5
_PLAIN_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]")


def _one_of(words: str) -> re.Pattern[str]:
    return re.compile(f"(?:{'|'.join(words.split())})(?:e?s)?")


_ID = _one_of("id uuid guid key code number no num ref reference sku")
_ADDRESS = _one_of("to cc bcc recipient email mail address phone iban")
_LINK = _one_of("url uri link href webhook")
_PARTY = _one_of(
    "account user owner assignee member group team role permission scope channel vendor supplier customer "
    "payee project repo repository environment host target destination from sender path file folder"
)
_PROSE = _one_of("body note subject title description comment message text content summary reason remark")
_QUANTITY = _one_of(
    "amount quantity qty count total price cost cent fee rate percent percentage discount weight "
    "duration second minute hour day priority rating score"
)
_DATE = _one_of("date datetime time deadline")
_FILTER = _one_of("filter where query match selector")
_REMOVAL = _one_of("delete remove cancel revoke purge drop")


def propose_kinds(schema: Schema, tool: str, effect: str) -> dict[str, str]:
    """Return kinds by path, outermost first. Call it inside `reading_schema`."""
    # A title that says what to delete is a target.
    has_prose = effect != "delete" and not any(map(_REMOVAL.fullmatch, _words(tool)))
    kinds: dict[str, str] = {}
    places = deque(_members((), schema.root.forms))
    for _ in range(_MOST_PLACES):
        if not places or len(kinds) == _MOST_KINDS:
            break
        steps, shapes = places.popleft()
        forms = _forms(shapes)
        items = _forms([item for form in forms if "array" in form.types for item in form.every_item()])
        values = [*(form for form in forms if form.types - {"array", "null"}), *items]
        if not values or len(values) > _MOST_FORMS or _FILTER.fullmatch(_words(steps[-1])[-1]):
            continue
        if not any(form.types & {"object", "array"} for form in values):
            if (kind := _kind(steps, values)) and (kind != TEXT or has_prose):
                kinds[join_path(steps)] = kind
        elif len(steps) < _DEEPEST and all(form.types <= {"object", "null"} for form in values):
            if not items:
                places += _members(steps, values)
            elif len(items) == len(values):
                places += _members((*steps, EVERY), values)
    return kinds


def _forms(shapes: Sequence[ValueShape]) -> list[Form]:
    return [form for shape in dict.fromkeys(shapes) for form in shape.forms if form.types != {"null"}]


def _members(steps: tuple[str, ...], forms: Sequence[Form]) -> list[tuple[tuple[str, ...], list[ValueShape]]]:
    shapes = defaultdict(list)
    for form in forms:
        for name, shape in form.properties.items():
            if _PLAIN_KEY.fullmatch(name):
                shapes[(*steps, name)].append(shape)
    return list(shapes.items())[:_MOST_PLACES]


def _kind(steps: tuple[str, ...], forms: Sequence[Form]) -> str | None:
    words = _words(steps[-1])
    if all(form.types <= {"boolean", "null"} for form in forms):
        return ANY
    formats = {str(part["format"]) for form in forms for part in form.parts if "format" in part}
    if formats & {"uri", "url", "iri"} or _LINK.fullmatch(words[-1]):
        return "link"
    if formats & {"email", "idn-email"} or words[-1] in ("email", "emails", "cc", "bcc"):
        return "email"
    if _ADDRESS.fullmatch(words[-1]):
        return "recipient" if words[-1] in ("to", "recipients") else words[-1]
    if _ID.fullmatch(words[-1]):
        parents = [step for step in steps[:-1] if step != EVERY]
        thing = "_".join(words[:-1] or (_words(parents[-1]) if parents else words))[:64]
        return None if thing in (TEXT, ANY) else thing
    if _PARTY.fullmatch(words[-1]):
        return None
    kinds = {_kind_of_value(words[-1], form) for form in forms}
    return kinds.pop() if len(kinds) == 1 else None


def _kind_of_value(word: str, form: Form) -> str | None:
    keywords = {key: value for part in form.parts for key, value in part.items()}
    if "enum" in keywords or keywords.get("format") in ("date", "date-time", "time", "duration"):
        return ANY
    # Many ids are plain numbers, so only its name shows that a number is none.
    if _QUANTITY.fullmatch(word) or _DATE.fullmatch(word):
        return ANY
    is_free = form.types <= {"string", "null"} and not keywords.keys() & {"format", "pattern"}
    return TEXT if is_free and _PROSE.fullmatch(word) else None


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
