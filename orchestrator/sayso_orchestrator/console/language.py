"""Chooses the language of a page, and gives templates what writes in it."""

import re
from functools import partial

from fastapi import Request

from sayso.messages import Translator, catalogue, translator_in
from sayso_orchestrator import formats


def language_of(request: Request) -> str:
    """Return the visitor's tenant's language. Before sign-in, the browser chooses among the tenants'."""
    if visit := getattr(request.state, "visit", None):
        return str(visit.tenant.language)
    tenants = request.app.state.runtime.config.tenants.values()
    spoken = {tenant.language[:2]: str(tenant.language) for tenant in tenants}
    wanted = re.findall(r"(?:^|,) *([a-z]{2})\b", request.headers.get("accept-language", "").lower())
    return next((spoken[code] for code in (*wanted, "en", *spoken) if code in spoken), "en")


def translator_of(request: Request) -> Translator:
    return translator_in(language_of(request))


def term(say: Translator, name: str) -> str:
    """Name a state or a kind, such as `loop_detected`. One that only operators see has no translation."""
    return say(f"term_{name}") if f"term_{name}" in catalogue() else formats.words(name)


def for_templates(language: str) -> dict[str, object]:
    say = translator_in(language)
    marks = str.maketrans({",": say("group_mark"), ".": say("decimal_mark")})
    return {
        "language": language,
        "say": say,
        "term": partial(term, say),
        "relative": partial(formats.relative, say),
        "figure": lambda text: text.translate(marks),
    }
