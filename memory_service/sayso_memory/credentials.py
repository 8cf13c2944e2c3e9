"""Recognises credentials by their issuers' formats and by their labels.

Never by randomness: serial numbers, part ids and checksums look random too.
"""

import re

from sayso_memory.search.words import attribute_key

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


def holds_credential(text: str) -> bool:
    return bool(
        _FORMATS.search(text) or (_PART_OF_A_LABEL.search(text.casefold()) and _LABELLED.search(text))
    )


def is_credential(attribute: str, value: str) -> bool:
    """One word under a name such as `admin_password`. `kept in the safe` is no password."""
    is_one_word = len(value) >= _SHORTEST_SECRET and " " not in value
    return is_one_word and _SECRET_ATTRIBUTE.fullmatch(attribute_key(attribute.rstrip(":= "))) is not None
