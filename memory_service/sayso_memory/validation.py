"""Checks whether a claim may become a fact. No refusal quotes the claim, which may hold a secret.

Credentials are recognised by their formats and labels, never by randomness: serial numbers look random too.
"""

import re

import regex

from sayso import redaction
from sayso.config.values import NAME_PATTERN
from sayso.jsondata import is_clean
from sayso_memory.models import Claim, Kind, Origin, Rules
from sayso_memory.words import attribute_key

LONGEST = {"subject": 200, "attribute": 100, "value": 2000, "record": 500, "purpose": 500}
"""In characters."""
_REQUIRED = ("subject", "attribute", "value")
_MOST_ROLES = 64
_ROLE = regex.compile(NAME_PATTERN)  # like the configuration, and unlike `re`, it takes combining marks
# Another system's clock may run a little ahead of the database's.
_CLOCK_SKEW_MS = 120_000
_FIRST_TIME, _LAST_TIME = -30_610_224_000_000, 253_402_300_799_999  # the years 1000 and 9999

_FORMATS = re.compile(
    r"""-----BEGIN\ [A-Z\ ]*PRIVATE\ KEY
    | (?<![\w-]) (?:
        (?:AKIA|ASIA)[A-Z2-7]{16}\b
      | gh[pousr]_[A-Za-z0-9]{30} | github_pat_\w{30} | glpat-[\w-]{20}
      | xox[abeprs]-\d[A-Za-z0-9-]{9} | xapp-\d-[A-Za-z0-9-]{10}
      | sk-(?:ant|proj)-[\w-]{16} | sk-[A-Za-z0-9]{24} | [sr]k_(?:live|test)_[A-Za-z0-9]{16}
      | AIza[\w-]{35} | (?:hf|npm)_[A-Za-z0-9]{30} | sayso_[\w-]{40}
      | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.
      | [Bb]earer\ (?=[\w.~+/-]*\d)[\w.~+/-]{20}
      | (?i:authorization):\ ?(?:Basic|Bearer)\ \S{8}
    )
    | ://[^/@:\s]*:[^/@\s]+@
    | hooks\.slack\.com/services/\w+/\w+/\w
    """,
    re.VERBOSE,
)
_LABEL = (
    r"(?:pass(?:word|wd|phrase)|pwd|senha|(?:api|access|private|secret)[ _-]?key|client[ _-]?secret"
    r"|(?:api|access|auth|bot|refresh)[ _-]?token|chave[ _-](?:de[ _-])?api)"
)
# After a label, a plain word is prose, as in "password: expired".
_LABELLED = re.compile(
    rf"(?:{_LABEL}|secret|token)[\"']? ?=\s?\S{{6}}"
    rf"|{_LABEL}[\"']?(?: ?:| is| é)\s?(?=\S{{0,64}}[\d!@#$%^&*])\S{{6}}",
    re.IGNORECASE,
)
# Every label holds one of these. Looking for them first is ten times as quick.
_PART_OF_A_LABEL = re.compile("pass|pwd|senha|key|secret|token|chave")
_SECRET_ATTRIBUTE = re.compile(rf"(?:.* )?{_LABEL}|secret|token|senha (?:d[aeo] )?(?:wifi|admin|acesso)")
_SHORTEST_SECRET = 6


def objection(rules: Rules, claim: Claim, now: int) -> str | None:
    """Return why a claim is refused, or None. Call `redaction.learn` first."""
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


def holds_credential(text: str) -> bool:
    return bool(
        _FORMATS.search(text) or (_PART_OF_A_LABEL.search(text.casefold()) and _LABELLED.search(text))
    )


def is_credential(attribute: str, value: str) -> bool:
    """Return whether this is one word under a name such as `admin_password`, unlike `kept in the safe`."""
    is_one_word = len(value) >= _SHORTEST_SECRET and " " not in value
    return is_one_word and _SECRET_ATTRIBUTE.fullmatch(attribute_key(attribute.rstrip(":= "))) is not None
