"""Formats numbers, durations and contract changes as text, for the console and the command line."""

import difflib
import io
import json
import re
from collections.abc import Iterator
from datetime import datetime

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from sayso.jsondata import JsonObject
from sayso.messages import Translator
from sayso.models import Contract
from sayso.slack.blocks import visible

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_NAMED_LINE = re.compile(r"([A-Za-z0-9_.*-]+): (.*)", re.DOTALL)
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
_TONES = {
    "good": "accepted done succeeded replayed approved allow approve live",
    "busy": "running open queued sending checking delegated cleared",
    "wait": "waiting pending held following ask edit human_decision_required quarantined disputed",
    "plain": "idle cancelled withdrawn superseded outranked source_removed",
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states.split()}


def tone(state: str) -> str:
    """Return the colour class of a state. A state that is not listed counts as bad."""
    return _TONE_OF.get(state, "bad")


def words(name: str) -> str:
    return name.replace("_", " ").capitalize()


def duration(seconds: float) -> str:
    """Format a duration in at most two units, such as `3 min 20 s`."""
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 10:
        return f"{seconds:.1f} s"
    place = next(place for place, (_, size) in enumerate(_UNITS) if seconds >= size)
    parts, left = [], int(seconds)
    for unit, size in _UNITS[place : place + 2]:
        count, left = divmod(left, size)
        parts += [f"{count} {unit}"] if count else []
    return " ".join(parts)


def relative(say: Translator, at: datetime, now: datetime) -> str:
    seconds = (now - at).total_seconds()
    if abs(seconds) < 5:
        return say("page_just_now")
    unit, size = next(entry for entry in _UNITS if abs(seconds) >= entry[1])
    span = f"{abs(seconds) // size:.0f} {unit}"
    return say("page_ago" if seconds > 0 else "page_from_now", span=span)


def number(value: float) -> str:
    return f"{value:,.0f}"


def usd(value: float) -> str:
    return f"${value:,.2f}" if value >= 1 or round(value, 2) == round(value, 4) else f"${value:.4f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(part: float, whole: float) -> float:
    return round(min(max(100 * part / whole, 0), 100), 3) if whole else 0


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> ScalarNode:
        """Double-quote any text but a plain name, so that YAML also reads the escapes that `show` adds."""
        style = None if _NEEDS_NO_QUOTES.fullmatch(text) else '"'
        node: ScalarNode = self.represent_scalar("tag:yaml.org,2002:str", text, style)
        return node

    def ignore_aliases(self, data: object) -> bool:
        return True


_Representer.add_multi_representer(str, _Representer.represent_text)
_Representer.add_representer(str, _Representer.represent_text)


def as_yaml(file: JsonObject) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, 2**31
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(file, stream)
    return stream.getvalue().rstrip("\n")


def named(line: str) -> tuple[str, str]:
    """Split a card's `name: value` line in two, so that a page can show it in columns."""
    return (match[1], match[2]) if (match := _NAMED_LINE.fullmatch(line)) else ("", line)


def contract_diff(tool: str, pinned: Contract, offered: Contract) -> Iterator[str]:
    labels = f"{tool} (pinned, {pinned.digest[:12]})", f"{tool} (offered, {offered.digest[:12]})"
    diff = difflib.unified_diff(_contract_lines(pinned), _contract_lines(offered), *labels, lineterm="")
    return map(visible, diff)


def _contract_lines(contract: Contract) -> list[str]:
    """Return a contract as lines, indented so that text from a source cannot pass for the diff's markers."""
    description = contract.description.replace("\\", "\\\\").split("\n")
    schema = json.dumps(contract.parameters, indent=2, sort_keys=True, ensure_ascii=False).split("\n")
    return [
        "description:",
        *("  " + re.sub(r" \Z", r"\\x20", line) for line in description),
        "parameters:",
        *(f"  {line}" for line in schema),
    ]
