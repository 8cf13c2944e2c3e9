"""Puts rules into words: for their author by path, and for an approver as sentences that say what to check.

These words quote only the configuration, never an argument, so they may enter the audit trail.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from sayso.config.rules import ORDERINGS, Condition, Rule, Total
from sayso.config.tools import CardTotal, Shown, Tool
from sayso.config.values import format_duration
from sayso.jsondata import spelled
from sayso.messages import Translator, grouped, money, translator_in
from sayso.paths import EVERY, position, split_path
from sayso.policy.totals import in_units

_MOST_LISTED = 8
_OUTCOMES = {"allow": "is allowed", "ask": "needs approval", "deny": "is denied"}
_SAME_AS = {"in": "eq", "not_in": "ne"}
_OPPOSITES = {
    "eq": "ne",
    "ne": "eq",
    "gt": "lte",
    "gte": "lt",
    "lt": "gte",
    "lte": "gt",
    "matches": "not_matches",
}
_BETWEEN_WORDS = re.compile(r"[_-]+|(?<=[a-z0-9])(?=[A-Z])")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?]) ")
_RECIPIENTS = ("to", "cc", "bcc", "recipient", "recipients")


def describe(rule: Rule, tool: str, effect: str) -> str:
    """Describe a rule to its author."""
    if rule.description:
        return rule.description
    if rule.when:
        return _Words(translator_in("en"), "every" if rule.decision == "allow" else "some").of(rule.when)
    covered = f"call to {tool}" if rule.tool else effect if rule.effect else "call"
    return f"every {covered} {_OUTCOMES[rule.decision]}"


def describe_total(total: Total) -> str:
    return _Words(translator_in("en")).running_total(total)


def ask_by_rule(say: Translator, rule: Rule, tool: Tool) -> str:
    """Tell an approver what to check in a call that the rule asks about."""
    if rule.description:
        return rule.description
    if rule.when is None:
        return f"{say(f'check_{tool.effect}')} {say('asked_always')}"
    words = _PlainWords(say, tool=tool)
    fields = list(dict.fromkeys(filter(None, map(words.to_check, rule.when.walk()))))
    check = say("check_fields", fields=listed(say, fields, "and")) if fields else say(f"check_{tool.effect}")
    return f"{check} {say('asked_when', condition=words.of(rule.when))}"


def ask_by_default(say: Translator, effect: str) -> str:
    return f"{say(f'check_{effect}')} {say('asked_by_default')}"


def joined(*reasons: str) -> str:
    """Join reasons into one text, in which each sentence stands once."""
    ended = (reason if reason.endswith((".", "!", "?")) else f"{reason}." for reason in reasons)
    return " ".join(dict.fromkeys(part for reason in ended for part in _BETWEEN_SENTENCES.split(reason)))


def field_name(say: Translator, tool: Tool | None, path: str) -> str:
    """Name an argument in a sentence: by its label, or else as "the unit cost" for `items.*.unitCost`."""
    steps = tuple(path.split("."))
    name = next((step for step in reversed(steps) if step != EVERY and position(step) is None), "")
    if label := tool and tool.shown_at(steps)[1].label:
        return say("field_named", name=label.lower() if label[1:].islower() else label)
    if name.lower() in _RECIPIENTS:
        return say("field_recipient")
    if not (words := _BETWEEN_WORDS.sub(" ", name).lower().strip()):
        return say("field_any")
    return say("field_named", name=words)


def listed(say: Translator, words: Sequence[str], joint: str) -> str:
    """List words as in "a, b or c". `joint` is "and" or "or"."""
    if len(words) > _MOST_LISTED:
        words = [*words[: _MOST_LISTED - 1], say(f"others_{joint}", count=len(words) - _MOST_LISTED + 1)]
    return f"{', '.join(words[:-1])} {say(f'joint_{joint}')} {words[-1]}" if len(words) > 1 else words[0]


@dataclass(frozen=True)
class _Words:
    """A condition in words, with its paths and numbers as they were written."""

    say: Translator
    quantifier: str = "some"

    def of(self, condition: Condition, *, negated: bool = False, nested: bool = False) -> str:
        say = self.say
        if condition.not_:
            return self.of(condition.not_, negated=not negated, nested=nested)
        if inner := condition.all or condition.any:
            joint = say("joint_or" if bool(condition.any) != negated else "joint_and")
            text = f" {joint} ".join(self.of(part, negated=negated, nested=True) for part in inner)
            return f"({text})" if nested and len(inner) > 1 else text
        if names := condition.role or condition.agent:
            return say(f"when_{'not_' if negated else ''}{condition.subject}", names=listed(say, names, "or"))
        subject = self.subject(condition)
        if condition.exists is not None:
            return say("when_given" if condition.exists != negated else "when_not_given", subject=subject)
        operator = _SAME_AS.get(condition.operator, condition.operator)
        operands = [
            self.number(condition, value) if isinstance(value, Decimal) else spelled(value)
            for value in condition.operands
        ]
        key = f"when_{_OPPOSITES[operator] if negated else operator}"
        return say(key, subject=subject, values=listed(say, operands, "or"))

    def subject(self, condition: Condition) -> str:
        if condition.total:
            return self.running_total(condition.total)
        if condition.sum:
            return self.say("measure_sum", what=self.summed(condition.sum, condition.times))
        if condition.count:
            return self.say("measure_count", what=self.name(condition.count))
        return self.value(condition.path)

    def running_total(self, total: Total) -> str:
        key, window = f"measure_{total.by}_{'sum' if total.sum else 'calls'}", format_duration(total.window)
        return self.say(key, what=total.sum and self.summed(total.sum, total.times), window=window)

    def summed(self, path: str, times: str | None) -> str:
        what = self.name(path)
        return self.say("measure_times", what=what, times=self.name(times)) if times else what

    def value(self, path: str) -> str:
        return f"{self.quantifier} {path}" if EVERY in split_path(path) else path

    def name(self, path: str) -> str:
        return path

    def number(self, condition: Condition, value: Decimal) -> str:
        return f"{value:f}"


@dataclass(frozen=True, kw_only=True)
class _PlainWords(_Words):
    """A condition in an approver's words, with the labels and currencies that the tool's cards use."""

    tool: Tool

    def to_check(self, condition: Condition) -> str | None:
        if condition.total:
            return self.say("field_recent_total" if condition.total.sum else "field_recent_calls")
        if condition.sum:
            return self.say("field_total")
        return self.name(path) if (path := condition.arg or condition.count) else None

    def subject(self, condition: Condition) -> str:
        if condition.count:
            return self.say("measure_entries", what=self.name(condition.count))
        return super().subject(condition)

    def value(self, path: str) -> str:
        return self.name(path)

    def name(self, path: str) -> str:
        return field_name(self.say, self.tool, path)

    def number(self, condition: Condition, value: Decimal) -> str:
        if style := self._money_style(condition):
            return money(self.say, in_units(value, style), style.money)
        # A number that is compared for equality is often an id, which has no groups of digits.
        return grouped(self.say, value) if condition.operator in ORDERINGS else f"{value:f}"

    def _money_style(self, condition: Condition) -> Shown | CardTotal | None:
        summed, total = condition.total or condition, self.tool.total
        if total and total.money and {total.sum, total.times} == {summed.sum, summed.times}:
            return total
        paths = filter(None, (condition.arg, summed.sum, summed.times))
        return next((style for path in paths if (style := self.tool.style_at(split_path(path))).money), None)
