"""Adds to a configuration's text in place, so that its comments and layout stay as they are.

An alias or a merge key can make an edit mean something else, so the caller loads the result and compares.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, Event, NodeEvent

from sayso.config.problems import KeyPath
from sayso.config.yamlfile import events
from sayso.jsondata import Json, JsonObject


@dataclass
class _Span:
    """Where a YAML value stands in the text. An alias is a value of its own, unlike in ruamel's nodes."""

    start: int
    end: int
    """After its last value, and so before any comments that follow."""
    column: int
    text: str | None = None
    opened: int | None = None
    """Just after the bracket, if it is written in brackets."""
    parts: list["_Span"] = field(default_factory=list)
    """A list's items, or a map's keys and values in turn."""

    def get(self, step: str | int) -> "_Span | None":
        if isinstance(step, int):
            return self.parts[step] if step < len(self.parts) else None
        pairs = zip(self.parts[::2], self.parts[1::2], strict=False)
        return next((value for key, value in pairs if key.text == step), None)


def with_rule(text: str, tenant_id: str, rule: JsonObject) -> str:
    """Add a rule to a tenant. Raises LookupError if its rules are not written out where they are used."""
    tenant = _find(text, ("tenants", tenant_id))
    rules = tenant.get("rules")
    if rules is None and tenant.opened is not None:
        return _first_in_brackets(text, tenant, _flow({"rules": [rule]}, text)[1:-1])
    if rules is None:
        pad = " " * tenant.parts[0].column
        return _after(text, tenant, [f"{pad}rules:", *_block(rule, f"{pad}  ", text)])
    if rules.opened is not None:
        return _first_in_brackets(text, rules, _flow(rule, text))
    dash = text.rfind("-", 0, rules.parts[0].start)
    return _after(text, rules, _block(rule, " " * (dash - text.rfind("\n", 0, dash) - 1), text))


def with_exception(text: str, rule_at: KeyPath, exception: JsonObject) -> str:
    """Keep a rule from matching where `exception` holds. Raises LookupError as `with_rule` does."""
    rule, unless = _find(text, rule_at), {"not": exception}
    if (when := rule.get("when")) is None:
        entry = _flow({"when": unless}, text)[1:-1]
        if rule.opened is not None:
            return f"{text[: rule.parts[-1].end]}, {entry}{text[rule.parts[-1].end :]}"
        return _after(text, rule, [" " * rule.parts[0].column + entry])
    old = text[when.start : when.end]
    if when.parts and when.opened is None:
        item = f"\n{' ' * when.column}  - "
        new = f"all:{item}{_flow(unless, text)}{item}" + old.replace("\n", "\n    ")
    else:
        new = f"{_flow({'all': [unless]}, text)[:-2]}, {old}]}}"
    return text[: when.start] + new + text[when.end :]


def _find(text: str, path: KeyPath) -> _Span:
    stream = events(text)
    span = _read(next(event for event in stream if isinstance(event, NodeEvent)), stream)
    for step in path:
        if (inner := span.get(step)) is None:
            raise LookupError(step)
        span = inner
    return span


def _read(event: Event, stream: Iterator[Event]) -> _Span:
    span = _Span(event.start_mark.index, event.end_mark.index, event.start_mark.column)
    if not isinstance(event, CollectionStartEvent):
        span.text = getattr(event, "value", None)
        return span
    while not isinstance(inner := next(stream), CollectionEndEvent):
        span.parts.append(_read(inner, stream))
    if event.flow_style:
        span.opened, span.end = span.end, inner.end_mark.index
    else:
        span.end = span.parts[-1].end
    return span


def _first_in_brackets(text: str, span: _Span, new: str) -> str:
    return text[: span.opened] + new + (", " if span.parts else "") + text[span.opened :]


def _after(text: str, span: _Span, lines: list[str]) -> str:
    line_end = text.find("\n", span.end - 1)
    at = len(text) if line_end < 0 else line_end
    return "\n".join([text[:at], *lines]) + text[at:]


def _block(rule: JsonObject, pad: str, text: str) -> list[str]:
    first, *rest = [f"{key}: {_flow(value, text)}" for key, value in rule.items() if key != "when"]
    rest += ["when:", "  all:", *(f"    - {_flow(item, text)}" for item in rule["when"]["all"])]
    return [f"{pad}- {first}", *(f"{pad}  {line}" for line in rest)]


def _flow(value: Json, text: str) -> str:
    """Write a value on one line and in ASCII, so that it cannot break out of its quotes. JSON stays JSON."""
    if isinstance(value, list):
        return f"[{', '.join(_flow(item, text) for item in value)}]"
    if isinstance(value, dict) and not text.lstrip().startswith("{"):
        return "{" + ", ".join(f"{key}: {_flow(item, text)}" for key, item in value.items()) + "}"
    return json.dumps(value)
