"""Rules in plain words. Only the configuration is quoted, so the words may enter the audit trail."""

import json
from decimal import Decimal
from typing import Any

from sayso.config.rules import Condition, Rule, Total
from sayso.config.values import format_duration
from sayso.paths import EVERY, split_path

_MOST_LISTED = 8
_OUTCOMES = {"allow": "is allowed", "ask": "needs approval", "deny": "is denied"}
# Each operator's words, and those of its opposite.
_VERBS = {
    "eq": ("is", "is not"),
    "ne": ("is not", "is"),
    "gt": ("is more than", "is at most"),
    "gte": ("is at least", "is less than"),
    "lt": ("is less than", "is at least"),
    "lte": ("is at most", "is more than"),
    "in": ("is", "is not"),
    "not_in": ("is not", "is"),
    "matches": ("matches", "does not match"),
}


def describe(rule: Rule, tool: str, effect: str) -> str:
    if rule.description:
        return rule.description
    if rule.when:
        return _words(rule.when, "every" if rule.decision == "allow" else "some", negated=False, nested=False)
    covered = f"call to {tool}" if rule.tool else effect if rule.effect else "call"
    return f"every {covered} {_OUTCOMES[rule.decision]}"


def describe_total(total: Total) -> str:
    measure = f"total of {total.sum}" if total.sum else "number of calls"
    whose = "the asker's" if total.by == "person" else "the tenant's"
    return f"{whose} {measure} in {format_duration(total.window)}"


def _words(condition: Condition, quantifier: str, *, negated: bool, nested: bool) -> str:
    if condition.not_:
        return _words(condition.not_, quantifier, negated=not negated, nested=nested)
    if inner := condition.all or condition.any:
        joint = " or " if bool(condition.any) != negated else " and "
        text = joint.join(_words(each, quantifier, negated=negated, nested=True) for each in inner)
        return f"({text})" if nested and len(inner) > 1 else text
    if condition.role:
        return f"the asker {'does not have' if negated else 'has'} the role {_either(list(condition.role))}"
    if condition.agent:
        return f"the call {'does not come' if negated else 'comes'} from {_either(list(condition.agent))}"
    subject = _subject(condition, quantifier)
    if condition.exists is not None:
        return f"{subject} is {'given' if condition.exists != negated else 'not given'}"
    operands = _either([_spell(operand) for operand in condition.operands])
    return f"{subject} {_VERBS[condition.operator][negated]} {operands}"


def _subject(condition: Condition, quantifier: str) -> str:
    if condition.total:
        return describe_total(condition.total)
    if condition.sum:
        return f"the sum of {condition.sum}"
    if condition.count:
        return f"the number of {condition.count}"
    return f"{quantifier} {condition.path}" if EVERY in split_path(condition.path) else condition.path


def _either(words: list[str]) -> str:
    if len(words) > _MOST_LISTED:
        words = [*words[: _MOST_LISTED - 1], f"one of {len(words) - _MOST_LISTED + 1} others"]
    return f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else words[0]


def _spell(operand: Any) -> str:
    return f"{operand:f}" if isinstance(operand, Decimal) else json.dumps(operand, ensure_ascii=False)
