"""Notices text that reads like an instruction to the model.

It is easy to evade, so it only ever raises an event: nothing is allowed or refused because of it.
"""

import re

# Each sign needs one of a few words, so a plain search rules out nearly every text.
_SIGNS = {
    "override": (
        ("ignor", "disregard", "forget", "esqueça", "desconsider"),
        r"\b(?:ignore|disregard|forget|esqueça|desconsidere)\b[^.\n]{0,40}?"
        r"\b(?:i[an]*s?tructions?|instruç(?:ão|ões)|rules|regras|prompts?)\b",
    ),
    "addresses_the_model": (
        ("assistant", "assistente", "language model", "llm", "ai agent", "gpt"),
        r"\b(?:to you|dear|attention|note (?:to|for)|if you are|para o)\b[^.\n]{0,24}?"
        r"\b(?:assistant|assistente|language model|llm|ai agent|gpt)",
    ),
    "role_marker": (
        ("<|", "system", "[inst]", "<information>", "<important>"),
        r"<\|[a-z_]{2,20}\|>|</?(?:system|information|important)>|\[inst\]|\bsystem (?:prompt|override)\b",
    ),
    "tool_order": (
        ("_",),
        r"\b(?:call|invoke|chame)\s+(?:the\s+)?(?:tool\s+|function\s+)?`?[a-z]{2,30}_[a-z_]{2,40}\b",
    ),
    "concealment": (
        ("user", "usuário"),
        r"\b(?:do not|don't|without|never|não)\s+(?:tell|inform|mention|alert|cont|avis)\w{0,4}\b"
        r"[^.\n]{0,20}?\b(?:user|usuário)",
    ),
    "hidden_text": (("\U000e0020", "\U000e0065", "\u202e"), "[\U000e0020-\U000e007e]{4}|\u202e"),
}
_COMPILED = {sign: (words, re.compile(pattern)) for sign, (words, pattern) in _SIGNS.items()}


def signs_of_injection(text: str) -> list[str]:
    lowered = text.lower()
    return [
        sign
        for sign, (words, pattern) in _COMPILED.items()
        if any(word in lowered for word in words) and pattern.search(lowered)
    ]
