"""JSON that is safe to store, hash and send on, whoever wrote it."""

import json
import math
import re
from decimal import Decimal
from typing import Any, TypeAlias

from sayso.errors import BadInput, LimitExceeded

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

# PostgreSQL refuses NUL, and UTF-8 cannot encode a lone surrogate.
_UNSAFE_CHARACTER = re.compile("[\x00\ud800-\udfff]")
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)
_COMPACT = json.JSONEncoder(separators=(",", ":"))
_COMPACT_UNICODE = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)
_SPELLED = json.JSONEncoder(ensure_ascii=False)


def compact(value: Json) -> str:
    """Encode a value as JSON with no spaces, keeping the order of its keys."""
    return _COMPACT.encode(value)


def compact_unicode(value: Json) -> str:
    """Encode a value like `compact`, with letters of any script left as they are."""
    return _COMPACT_UNICODE.encode(value)


def clean_text(text: str) -> str:
    return _UNSAFE_CHARACTER.sub("\ufffd", text)


def is_clean(text: str) -> bool:
    return _UNSAFE_CHARACTER.search(text) is None


def byte_size(text: str) -> int:
    return len(text.encode(errors="replace"))


def shorten(text: str, length: int = 160, *, mark: str = "…", keep: int | None = None) -> str:
    """Shorten a text for display, if it is over `length` characters, and end it with `mark`.

    The mark fits within the length, unless `keep` says how many characters stay.
    """
    if len(text) <= length:
        return text
    return text[: length - len(mark) if keep is None else keep] + mark


def cut(text: str, max_bytes: int) -> str:
    """Enforce a limit in bytes, with no mark and without splitting a character."""
    return text.encode(errors="replace")[:max_bytes].decode(errors="ignore")


def clean(value: Json, max_depth: int, depth: int = 1) -> Json:
    """Repair a value that is only read, such as a result. Arguments are refused instead: see `check`."""
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if not isinstance(value, (dict, list, tuple)):
        return value
    _check_depth(depth, max_depth)
    if isinstance(value, dict):
        return {clean_text(str(key)): clean(inner, max_depth, depth + 1) for key, inner in value.items()}
    return [clean(inner, max_depth, depth + 1) for inner in value]


def check(value: Json, max_depth: int) -> None:
    """Refuse a value that could not be stored and sent on exactly as it is."""
    pending = [(value, 1)]
    while pending:
        item, depth = pending.pop()
        if isinstance(item, dict | list):
            _check_depth(depth, max_depth)
            inner = [*item, *item.values()] if isinstance(item, dict) else item
            pending.extend((member, depth + 1) for member in inner)
        elif isinstance(item, str):
            if not is_clean(item):
                raise BadInput("Text may not hold a NUL or a lone surrogate.")
        elif isinstance(item, float):
            if not math.isfinite(item):
                raise BadInput("NaN and infinity are not JSON numbers.")
        elif item is not None and not isinstance(item, int):
            raise BadInput(f"A {type(item).__name__} is not a JSON value.")


def parse(text: str | bytes, max_depth: int) -> Json:
    """Parse strictly: what two parsers could read differently is refused."""
    try:
        value = json.loads(text, object_pairs_hook=without_duplicates)
    except RecursionError:
        raise _too_deep(max_depth) from None
    except ValueError as error:
        raise BadInput(f"Not valid JSON: {error}.") from None
    check(value, max_depth)
    return value


def canonical(value: Json) -> str:
    """Serialise a value as ASCII JSON with sorted keys, for digests and keys."""
    return _CANONICAL.encode(value)


def spelled(value: Json) -> str:
    """Serialise a value as JSON on one line, with letters of any script left as they are."""
    return _SPELLED.encode(value)


def readable(value: Json) -> str:
    """Return a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else spelled(value)


def without_duplicates(pairs: list[tuple[str, Json]]) -> JsonObject:
    """Build an object, and refuse a repeated key: another reader might use the copy that was not checked."""
    value: JsonObject = {}
    for key, item in pairs:
        if key in value:
            raise BadInput(f"The key {key[:64]!a} appears twice in one object.")
        value[key] = item
    return value


def _check_depth(depth: int, max_depth: int) -> None:
    if depth > max_depth:
        raise _too_deep(max_depth)


def _too_deep(max_depth: int) -> LimitExceeded:
    return LimitExceeded(f"JSON is nested more than {max_depth} levels deep (limits.json_depth).")


def as_decimal(value: object) -> Decimal | None:
    """Return a finite number as it was written, so that 0.1 is a tenth. Return None for anything else."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(repr(float(value))) if isinstance(value, float) else Decimal(value)
    return number if number.is_finite() else None
