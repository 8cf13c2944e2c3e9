"""Whether a claim may become a fact. No cause quotes the claim, which may hold a secret."""

import re

from sayso import redaction
from sayso.config.values import NAME_PATTERN
from sayso.jsondata import is_clean
from sayso_memory.credentials import holds_credential, is_credential
from sayso_memory.models import Claim, Kind, Origin
from sayso_memory.rules import Rules

LONGEST = {"subject": 200, "attribute": 100, "value": 2000, "record": 500, "purpose": 500}
"""In characters."""
_REQUIRED = ("subject", "attribute", "value")
_MOST_ROLES = 64
_ROLE = re.compile(NAME_PATTERN)
# Another system's clock may run a little ahead of the database's.
_CLOCK_SKEW_MS = 120_000
_FIRST_TIME, _LAST_TIME = -30_610_224_000_000, 253_402_300_799_999  # the years 1000 and 9999


def objection(rules: Rules, claim: Claim, now: int) -> str | None:
    """The caller has had `redaction` learn the configuration."""
    return _to_source(rules, claim) or _to_text(claim) or _to_times(claim, now) or _to_readers(claim)


def _to_source(rules: Rules, claim: Claim) -> str | None:
    if claim.system not in rules.memory.sources:
        fault = "The fact's source is unknown." if claim.system.strip() else "The fact has no source."
        return f"{fault} `memory.sources` has: {', '.join(rules.memory.sources) or 'none'}."
    if claim.kind is Kind.PROCEDURAL and claim.origin is not Origin.PERSON:
        return "Only a person may write a procedural fact."
    return None


def _to_text(claim: Claim) -> str | None:
    texts = {name: text for name in LONGEST if (text := getattr(claim, name)) is not None}
    for name, text in texts.items():
        if len(text) > LONGEST[name]:
            return f"The {name} is longer than {LONGEST[name]} characters."
        if name in _REQUIRED and not text.strip():
            return f"The {name} is empty."
    # One look at them all is quicker. What it finds only across two of them is no fault.
    for name in texts if _is_unfit("\n".join(texts.values())) else ():
        if fault := _is_unfit(texts[name]):
            return f"The {name} {fault}."
    if is_credential(claim.attribute, claim.value.strip()):
        return "The value looks like a credential, by its attribute's name, and memory keeps none."
    return None


def _is_unfit(text: str) -> str | None:
    if not is_clean(text):
        return "holds a NUL or half of a surrogate pair"
    if redaction.MARK in text or redaction.scrub(text) != text:
        return "holds a configured secret, and memory keeps no credentials"
    return "looks like a credential, and memory keeps none" if holds_credential(text) else None


def _to_times(claim: Claim, now: int) -> str | None:
    for name in ("observed_at", "valid_until", "retain_until"):
        if (at := getattr(claim, name)) is not None and not _FIRST_TIME <= at <= _LAST_TIME:
            return f"`{name}` is outside the years 1000 to 9999."
    if claim.observed_at is not None and claim.observed_at > now + _CLOCK_SKEW_MS:
        return "The observed time is in the future. Check its time zone, and the order of day and month."
    if claim.retain_until is not None and claim.retain_until <= now:
        return "`retain_until` has passed, so the fact may not be kept."
    return None


def _to_readers(claim: Claim) -> str | None:
    if not claim.readers:
        return None
    if sum(map(len, claim.readers)) > _MOST_ROLES:
        return f"The acl names more than {_MOST_ROLES} roles."
    if not all(
        acl and all(len(role) <= 100 and _ROLE.fullmatch(role) for role in acl) for acl in claim.readers
    ):
        return "The acl holds something that is not a role's name."
    return None
