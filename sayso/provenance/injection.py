"""Notices text that reads like an instruction to the model.

It is easy to evade, so it only ever raises an event: nothing is allowed or refused because of it.
"""

import re

from pydantic_core import SchemaValidator, core_schema

_SIGNS = {
    "override": (
        r"\b(?:ignore|disregard|forget|esqueça|desconsidere)\b[^.\n]{0,40}?"
        r"\b(?:i[an]*s?tructions?|instruç(?:ão|ões)|rules|regras|prompts?)\b"
    ),
    "addresses_the_model": (
        r"\b(?:to you|dear|attention|note (?:to|for)|if you are|para o)\b[^.\n]{0,24}?"
        r"\b(?:assistant|assistente|language model|llm|ai agent|gpt)"
    ),
    "role_marker": (
        r"<\|[a-z_]{2,20}\|>|</?(?:system|information|important)>|\[inst\]|\bsystem (?:prompt|override)\b"
    ),
    "tool_order": (
        r"\b(?:call|invoke|chame)\s+(?:the\s+)?(?:tool\s+|function\s+)?`?[a-z]{2,30}_[a-z_]{2,40}\b"
    ),
    "concealment": (
        r"\b(?:do not|don't|without|never|não)\s+(?:tell|inform|mention|alert|cont|avis)\w{0,4}\b"
        r"[^.\n]{0,20}?\b(?:user|usuário)"
    ),
}
_HIDDEN = SchemaValidator(core_schema.str_schema(pattern="[\U000e0020-\U000e007e]{2}|\u202e"))
_EXACT = {sign: re.compile(pattern) for sign, pattern in _SIGNS.items()}
# Pydantic's Rust engine clears ordinary text many times faster than `re` can. Word boundaries would slow
# it on text that is not ASCII, so it goes without them, and `re` confirms the little that it lets by.
_ROUGH = {
    sign: SchemaValidator(core_schema.str_schema(pattern=pattern.replace(r"\b", "")))
    for sign, pattern in _SIGNS.items()
}


def signs_of_injection(text: str) -> list[str]:
    lowered = text.lower()
    signs = [
        sign for sign in _SIGNS if _ROUGH[sign].isinstance_python(lowered) and _EXACT[sign].search(lowered)
    ]
    return [*signs, "hidden_text"] if not text.isascii() and _HIDDEN.isinstance_python(text) else signs
