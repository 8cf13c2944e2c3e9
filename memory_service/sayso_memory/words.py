"""Normalises text, in English and Portuguese: into search words, topics, and values to compare."""

import hashlib
import re
import unicodedata
from collections.abc import Container, Iterator
from functools import lru_cache

_ACCENTS = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")  # and what cannot be seen
_PIECE = re.compile(r"[^\W_]+")
_CHUNK = re.compile(r"[^\W_]+(?:(?:[-_/\u2010-\u2013]|(?<=\d)[.,](?=\d))[^\W_]+)*")
_LETTERS_AND_DIGITS = re.compile(r"([^\W\d]+)(\d+)|(\d+)([^\W\d]+)")
_DIGIT = re.compile(r"\d")
_NUMBER_SIGN = re.compile(r"\b(?:n[o\u00ba]?|nr|number|numero)\b\W{0,3}(?=\d)")  # as in "pump no. 2"
_LONGEST_WORD = 64
_SHORTEST_LONE_NUMBER, _SHORTEST_SERIAL = 3, 6
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about all also am an and any anyone are as at be been but by can could did do does for from had
        has have hello hi how i if in into is it its just know me my no not of on or our please s should so t
        tell than thanks that the their them then there these they this those to us was we were what when
        where which who whom whose why will with would you your
        ao aos com como da das de diga dos e ela ele eles em essa esse esta estao este eu favor foi ha isso
        isto ja la mais mas meu minha na nao nas nos o obrigado oi ola onde os ou para pela pelo por porque
        pra quais qual quando quanto que quem sao se sem ser seu sobre sua tem um uma voce""",
    )
)
# Plurals only. Both sides get the same treatment, so a stem need not be a word.
_PLURALS = (("oes", "ao"), ("ies", "y"), ("ais", "al"), ("eis", "el"), ("ns", "m"), ("ss", "ss"), ("s", ""))

_MINUS = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"))
_SPACED_THOUSANDS = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(?: \d{3})+(?!\d)")
_NUMBER = re.compile(r"(?:(?<![\w.,])[.,])?\d+(?:[.,]\d+)*")
_IDLE_SPACE = re.compile(r" (?!\d)|(?<![\d.,]) ")
_CURRENCY = re.compile(r"\b(?:usd|eur|brl|gbp|jpy|cny|chf|cad|aud|inr|mxn|ars|clp|cop)(?=\d)")
_TIMES = re.compile(r"\d ?x$")
_LEADING_PLUS = re.compile(r"^\+(?=\d)")
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}


def fold(text: str) -> str:
    """Remove case and accents."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text.casefold()))


@lru_cache(maxsize=64)
def tenant_mark(tenant_id: str) -> str:
    """Return the prefix of a tenant's indexed words, which keeps its lookups off other tenants' facts."""
    return hashlib.sha256(tenant_id.encode()).hexdigest()[:5]


@lru_cache(maxsize=64)  # facts about one subject come together
def subject_key(tenant_id: str, subject: str) -> str:
    """Return the prefix that all topics of this subject share."""
    return _digest(f"{tenant_id} {' '.join(fold(subject).split())}", 24)


def attribute_key(attribute: str) -> str:
    return " ".join(fold(attribute).replace("_", " ").replace("-", " ").split())


def topic_of(tenant_id: str, subject: str, attribute: str) -> str:
    return subject_key(tenant_id, subject) + _attribute_digest(attribute)


def indexed_words(text: str) -> set[str]:
    """Return the words under which a text is indexed.

    `EQ-19` gives `eq`, `19` and `eq19`, so that any way of writing it finds it.
    """
    found: set[str] = set()
    for whole, pieces, joined in _chunks(text):
        found.update(map(_stem, pieces), joined)
        if len(pieces) > 1 and is_identifier(whole):
            found.add(whole)
    return {word[:_LONGEST_WORD] for word in found} - {""}


def asked_words(text: str) -> set[str]:
    """Return the words to search for.

    `EQ-19` gives only `eq19`: its parts would find all equipment, and whatever else is 19.
    """
    found = _identifiers(text) | _identifiers(_NUMBER_SIGN.sub("", fold(text)))
    for whole, pieces, _ in _chunks(text):
        if not is_identifier(whole):
            found.update(map(_stem, pieces))
        elif whole.isdigit() and len(whole) >= _SHORTEST_LONE_NUMBER:
            found.add(whole)
        else:
            found.update(_stem(piece) for piece in pieces[:-2] if piece.isalpha() and len(piece) > 3)
    return {word[:_LONGEST_WORD] for word in found} - {""}


def matchable_identifiers(subject: str, attribute: str, value: str, asked: Container[str]) -> set[str]:
    """Return those of a fact's indexed words with a digit that a question may match.

    The index also holds the `2` of `B2`, which means nothing alone. A lone number counts only as the whole
    subject or value, and only if the question names the attribute too, as in "serial 48213".
    """
    found = _identifiers(subject) | _identifiers(attribute) | _identifiers(value, is_prose=True)
    if any(word in asked for word in indexed_words(attribute)):
        found.update(text for text in (subject, value) if text.isdigit())
    return {word[:_LONGEST_WORD] for word in found}


def is_lone_number(word: str) -> bool:
    """Return whether this is a short number. A longer one is taken for an id, not a quantity."""
    return word.isdigit() and len(word) < _SHORTEST_SERIAL


def _identifiers(text: str, *, is_prose: bool = False) -> set[str]:
    """Return the ids in a text, and each number joined to the word beside it, as `pump2` or `380v`."""
    found, before = set[str](), list[str]()
    for whole, pieces, joined in _chunks(text):
        if before and before[-1].isdigit() != pieces[0].isdigit():
            word = pieces[0] if before[-1].isdigit() else before[-1]
            follows_an_id = before[-1].isdigit() and not "".join(before).isdigit()
            # "2 for" names nothing, but "OS 123" and "30 A" do.
            is_filler = is_prose and word in _STOP_WORDS and word.upper() not in _PIECE.findall(text)
            if follows_an_id or is_filler:
                del joined[0]
        found.update(joined)
        if is_identifier(whole):
            parts = [piece for piece in pieces if whole.isdigit() or (len(piece) > 2 and not piece.isdigit())]
            found.update(part for part in [whole, *parts] if is_identifier(part) and not is_lone_number(part))
        before = pieces
    return found


def is_identifier(word: str) -> bool:
    return _DIGIT.search(word) is not None


def _chunks(text: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each hyphenated whole, its pieces, and each number joined to the piece before or after it."""
    previous = ""
    for chunk in _CHUNK.findall(fold(text)):
        pieces: list[str] = []
        for piece in [chunk] if chunk.isalnum() else _PIECE.findall(chunk):
            parts = None if piece.isalpha() or piece.isdecimal() else _LETTERS_AND_DIGITS.fullmatch(piece)
            pieces += filter(None, parts.groups()) if parts else [piece]
        joined = []
        for piece in pieces:
            if previous and previous.isdigit() != piece.isdigit():
                joined.append(previous + piece)
            previous = piece
        yield "".join(pieces), pieces, joined


def _stem(word: str) -> str:
    if word in _STOP_WORDS:
        return ""
    if len(word) < 4 or not word.isalpha():
        return word
    if word[-1] == "s":
        word = next(word[: -len(plural)] + one for plural, one in _PLURALS if word.endswith(plural))
    if word[-1] == "n":  # `ns` is the plural of both `n` and `m`
        return word[:-1] + "m"
    return word.removesuffix("e") if len(word) > 3 else word


@lru_cache(maxsize=256)
def _attribute_digest(attribute: str) -> str:
    return _digest(attribute_key(attribute), 16)


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def comparable(value: str, decimal_mark: str) -> str:
    """Normalise a value's case, accents, spacing and number spelling. Signs and punctuation still count.

    In doubt two values differ, since a needless review is the cheaper mistake.
    """
    text = " ".join(fold(value).translate(_MINUS).split())
    text = _CURRENCY.sub(r"\g<0> ", text)  # what follows it is an amount, not the rest of a name
    text = _SPACED_THOUSANDS.sub(lambda match: match[0].replace(" ", ""), text)
    text = _NUMBER.sub(lambda match: _plain_number(match, decimal_mark), text)
    return _LEADING_PLUS.sub("", _IDLE_SPACE.sub("", text))


def _plain_number(match: re.Match[str], decimal_mark: str) -> str:
    number = match[0]
    before = match.string[max(match.start() - 3, 0) : match.start()]
    # After a letter it is a name, and `v1.10` is not `v1.1`. But `3x2,5` is a size.
    if number.isdigit() or (before[-1:].isalpha() and not _TIMES.search(before)):
        return number
    mark = number[max(number.rfind("."), number.rfind(","))]
    # Only `1,200` and `1.200` can be read both ways.
    if _GROUPED[mark].fullmatch(number) and (mark != decimal_mark or number.count(mark) > 1):
        return number.replace(mark, "")
    whole, _, fraction = number.rpartition(mark)
    if _GROUPED[_OTHER[mark]].fullmatch(whole):
        whole = whole.replace(_OTHER[mark], "")
    if whole and not whole.isdigit():
        return number
    return f"{whole or 0}.{fraction.rstrip('0')}".removesuffix(".")
