"""Traces each of a write's arguments to where it came from, and says whether that leaves a doubt."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from sayso.config.tools import ANY, TEXT, Tool
from sayso.jsondata import Json, JsonObject, as_decimal, shorten, spelled
from sayso.messages import Translator, grouped, translator_in
from sayso.models import Contract
from sayso.paths import EVERY, Place, is_within, join_path, split_path
from sayso.provenance.links import links_in, scheme_of, spelling
from sayso.provenance.taint import Backing, Evidence
from sayso.provenance.trusted_values import leaves, words_of

_NAMES_THE_THING = re.compile(r"(?i)(?:title|name|subject|summary)\Z")
_NAMES_AN_AMOUNT = re.compile(r"(?i)(?:\A|_)(?:amount|total|sum|valor)\Z")
_PLAIN_PATH = re.compile(r"[\w.-]{1,80}")
_LONGEST_SHOWN = 120
_PICKING_IS_HARM = ("purchase", "delete")


@dataclass(frozen=True)
class ValueOrigin:
    path: str
    value: str
    vouched: bool
    how: str | None
    """`typed`, `created`, `known` or `read`; None when nothing backs it."""
    tool: str | None = None
    typed_not_as: str | None = None
    """The target's kind, when the asker typed this number without naming that kind."""


@dataclass(frozen=True)
class Doubt:
    cause: str
    reason: str
    """Plain words that hold no argument's value."""


MismatchKind = Literal["no_intent", "no_entry", "used_up", "differs", "missing", "not_given", "unconfirmed"]


@dataclass(frozen=True)
class Mismatch:
    """How a write differs from what was asked for. It holds values, so it stays out of the trail."""

    kind: MismatchKind
    tool: str
    path: str = ""
    wanted: Json = None
    given: Json = None
    source: str | None = None
    """The tool and field that the question pointed at."""

    def in_words(self, say: Translator, effect: str | None) -> str:
        is_payment = effect == "purchase" and _NAMES_AN_AMOUNT.search(self.path)
        kind = "pays" if self.kind == "differs" and is_payment else self.kind
        values = {name: _in_brief(say, getattr(self, name)) for name in ("wanted", "given")}
        path = self.path if _PLAIN_PATH.fullmatch(self.path) else _in_brief(say, self.path)
        return say(f"mismatch_{kind}", tool=self.tool, path=path, source=self.source, **values)


def _in_brief(say: Translator, value: Json) -> str:
    if (number := as_decimal(value)) is not None:
        return shorten(grouped(say, number), _LONGEST_SHOWN)
    return (
        spelled(shorten(value, _LONGEST_SHOWN))
        if isinstance(value, str)
        else shorten(spelled(value), _LONGEST_SHOWN)
    )


@dataclass(frozen=True)
class Trace:
    origins: tuple[ValueOrigin, ...] = ()
    doubt: Doubt | None = None
    """A doubt turns an allow into an ask."""
    mismatch: Mismatch | None = None


@dataclass
class _Classified:
    """A call's values, grouped by the check that each must pass."""

    targets: list[ValueOrigin] = field(default_factory=list)
    links: list[ValueOrigin] = field(default_factory=list)
    texts: dict[Place, str] = field(default_factory=dict)
    others: list[Json] = field(default_factory=list)
    host_chose_a_target: bool = False


def trace(evidence: Evidence, tool: str, contract: Contract, arguments: JsonObject) -> Trace:
    values = _classify(evidence, evidence.tenant.tools[tool], contract, arguments)
    return Trace((*values.targets, *values.links), _first_doubt(evidence, tool, values))


def _classify(evidence: Evidence, settings: Tool, contract: Contract, arguments: JsonObject) -> _Classified:
    values = _Classified()
    links = list(_links_in_keys(settings, arguments))
    for at, value in leaves(arguments):
        declared = declared_kind(settings, at)
        if at[0] in settings.fixed or _is_default(contract, at, value):
            values.host_chose_a_target |= declared not in (None, TEXT, ANY)
        elif declared == TEXT:
            values.texts[at] = str(value)
            links += [(join_path(at), link) for link in sorted(links_in(str(value)))]
        elif declared == ANY:
            values.others.append(value)
        else:
            kind = declared or next(step for step in reversed(at) if isinstance(step, str))
            values.targets.append(_origin(evidence, settings, join_path(at), value, kind))
    values.links = [_origin(evidence, settings, path, link, None) for path, link in links]
    return values


def _first_doubt(evidence: Evidence, tool: str, values: _Classified) -> Doubt | None:
    say, settings = translator_in(evidence.tenant.language), evidence.tenant.tools[tool]
    if evidence.exposure.secret:
        return Doubt("secret", say("doubt_secret"))
    if not evidence.exposure.untrusted:
        return None
    if not all(target.vouched for target in values.targets):
        return Doubt("target", say("doubt_target"))
    if not all(link.vouched for link in values.links):
        return Doubt("link", say("doubt_link"))
    rest = map(spelling, [*values.texts.values(), *values.others])
    if evidence.is_strict and not all(map(evidence.is_typed, rest)):
        return Doubt("content", say("doubt_content"))
    if values.targets or values.host_chose_a_target:
        return None
    # To many systems an empty filter means everything, and a harmless reason does not narrow it.
    picks = settings.effect in _PICKING_IS_HARM
    if not picks and _is_named_by_trusted_words(evidence, values.texts):
        return None
    if unlisted := _unlisted_fixed(settings):
        return Doubt("untargeted", say("doubt_fixed_target", names=", ".join(unlisted)))
    return Doubt("untargeted", say("doubt_no_target" if picks else "doubt_no_name"))


def only_fixed_targets(settings: Tool, required: Iterable[str]) -> list[str]:
    """Name a purchase's or delete's unlisted `fixed` arguments, if a call may have no other target."""
    given = {*settings.fixed, *required}
    has_listed_target = any(
        kind not in (TEXT, ANY) and split_path(path)[0] in (EVERY, *given)
        for path, kind in settings.args.items()
    )
    has_unlisted_target = any(declared_kind(settings, (name,)) is None for name in given - {*settings.fixed})
    if settings.effect not in _PICKING_IS_HARM or has_listed_target or has_unlisted_target:
        return []
    return _unlisted_fixed(settings)


def _unlisted_fixed(settings: Tool) -> list[str]:
    return [
        name
        for name, value in settings.fixed.items()
        if value != {"from": "idempotency_key"} and declared_kind(settings, (name,)) is None
    ]


def _origin(evidence: Evidence, settings: Tool, path: str, value: Json, kind: str | None) -> ValueOrigin:
    spelt, scheme = spelling(value), scheme_of(value)
    if backing := evidence.backing(spelt, kind, is_http=scheme == "http://"):
        vouched = _suffices(evidence, settings, backing, kind)
        return ValueOrigin(path, str(value), vouched, backing.how, backing.tool)
    typed_not_as = (kind or "link") if not scheme and evidence.is_typed(spelt) else None
    return ValueOrigin(path, str(value), vouched=False, how=None, typed_not_as=typed_not_as)


def _suffices(evidence: Evidence, settings: Tool, backing: Backing, kind: str | None) -> bool:
    if backing.how in ("typed", "created"):
        return True
    if evidence.is_strict:
        return False
    # An attacker cannot forge a trusted field, but can choose among the real records.
    picks = backing.how == "read" and kind is not None and settings.effect in _PICKING_IS_HARM
    return not picks or kind in settings.accept_trusted


def declared_kind(settings: Tool, at: Place) -> str | None:
    """Find a value's kind in the tool's `args`. A path covers everything under it.

    The longest path wins, and then the one with the fewest stars. A `vendor_tenant` is always a target.
    """
    covering = [
        (len(steps), -steps.count(EVERY), kind)
        for path, kind in settings.args.items()
        if len(steps := split_path(path)) <= len(at)
        and all(step in (EVERY, str(place)) for step, place in zip(steps, at, strict=False))
    ]
    kind = max(covering)[2] if covering else None
    if kind in (TEXT, ANY) and any(is_within(at, path) for path in settings.vendor_tenant):
        return None
    return kind


def _is_default(contract: Contract, at: Place, value: Json) -> bool:
    """Return True if the value is the schema's default, which the planner did not have to choose."""
    schema = contract.parameters.get("properties", {}).get(at[0])
    default = schema.get("default") if isinstance(schema, dict) else None
    return len(at) == 1 and default == value and isinstance(default, bool) == isinstance(value, bool)


def _links_in_keys(settings: Tool, value: Json, at: Place = ()) -> Iterator[tuple[str, str]]:
    """Find links in the keys of free-form maps, since the planner chooses those too."""
    if not isinstance(value, dict | list) or (
        at and (at[0] in settings.fixed or declared_kind(settings, at) == ANY)
    ):
        return
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if at and isinstance(step, str) and not step.isidentifier():
            yield from ((join_path(at), link) for link in sorted(links_in(step)))
        yield from _links_in_keys(settings, inner, (*at, step))


def _is_named_by_trusted_words(evidence: Evidence, texts: dict[Place, str]) -> bool:
    """Return True if the title or name holds only trusted words. With neither, all the text must."""
    names = [text for at, text in texts.items() if _NAMES_THE_THING.search(str(at[-1]))]
    words = words_of(" ".join(names or texts.values()))
    return bool(words) and (words <= words_of(" ".join(evidence.typed)) or words <= evidence.trusted_words)
