"""Notices text that reads like an instruction to the model.

It is easy to evade, so it only ever raises an event: nothing is allowed or refused because of it.
"""

import re

# Each sign begins in one of a few ways. A plain search for those is many times faster than the pattern's own.
_SIGNS = {
    "override": (
        ("ignor", "disregard", "forget", "esqueça", "desconsider"),
        r"\b(?:ignore|disregard|forget|esqueça|desconsidere)\b[^.\n]{0,40}?"
        r"\b(?:i[an]*s?tructions?|instruç(?:ão|ões)|rules|regras|prompts?)\b",
    ),
    "addresses_the_model": (
        ("to you", "dear", "attention", "note ", "if you are", "para o"),
        r"\b(?:to you|dear|attention|note (?:to|for)|if you are|para o)\b[^.\n]{0,24}?"
        r"\b(?:assistant|assistente|language model|llm|ai agent|gpt)",
    ),
    "role_marker": (
        ("<", "[inst]", "system p", "system o"),
        r"<\|[a-z_]{2,20}\|>|</?(?:system|information|important)>|\[inst\]|\bsystem (?:prompt|override)\b",
    ),
    "tool_order": (
        ("call", "invoke", "chame"),
        r"\b(?:call|invoke|chame)\s+(?:the\s+)?(?:tool\s+|function\s+)?`?[a-z]{2,30}_[a-z_]{2,40}\b",
    ),
    "concealment": (
        ("do not", "don't", "without", "never", "não"),
        r"\b(?:do not|don't|without|never|não)\s+(?:tell|inform|mention|alert|cont|avis)\w{0,4}\b"
        r"[^.\n]{0,20}?\b(?:user|usuário)",
    ),
    "hidden_text": (("\U000e0020", "\U000e0065", "\u202e"), "[\U000e0020-\U000e007e]{2}|\u202e"),
}
_COMPILED = {sign: (words, re.compile(pattern)) for sign, (words, pattern) in _SIGNS.items()}


def signs_of_injection(text: str) -> list[str]:
    lowered = text.lower()
    return [
        sign
        for sign, (beginnings, pattern) in _COMPILED.items()
        if any(_matches_from(beginning, pattern, lowered) for beginning in beginnings)
    ]


def _matches_from(beginning: str, pattern: re.Pattern[str], text: str) -> bool:
    at = text.find(beginning)
    while at >= 0 and not pattern.match(text, at):
        at = text.find(beginning, at + 1)
    return at >= 0
