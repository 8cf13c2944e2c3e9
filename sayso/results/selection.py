"""Finds the data in a result, and keeps the fields that a tool's `select` lists."""

import json
import re
from collections.abc import Sequence

from sayso.errors import BadInput
from sayso.jsondata import Json, clean
from sayso.paths import EVERY, MISSING, split_path

_MAX_DEPTH = 64
_DATA_START = re.compile(r'^(?:\{\s*["}]|\[\s*(?:[\[\]{"]|-?[\d.]+\s*,))', re.MULTILINE)
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def as_data(result: Json) -> Json:
    """Return the JSON that a text holds, or else the result as it is.

    MCP servers often send JSON as text: in one block, in one block for each item, or with a sentence
    beside it. Several values become a list. With a sentence, the value is `{"text": …, "data": …}`.
    """
    prose, data = _split(result)
    return {"text": prose, "data": data} if prose else data


def selected(result: Json, paths: Sequence[str]) -> Json:
    """Keep only the values at these paths, in the result's own shape. With no paths, keep everything.

    A result that has no fields, such as plain text, gives None: it might hold what `select` should hide.
    """
    if not paths:
        return result
    kept = _keep(_split(result)[1], [split_path(path) for path in paths])
    return None if kept is MISSING else kept


def _split(result: Json) -> tuple[str, Json]:
    """Split a text into its prose and its JSON. Anything else has no prose."""
    if not isinstance(result, str) or not (start := _DATA_START.search(text := result.strip())):
        return "", result
    values, end = [], start.start()
    try:
        while text.startswith(("{", "["), end):
            value, end = _DECODER.raw_decode(text, end)
            values.append(value)
            end = space.end() if (space := _SPACE.match(text, end)) else end
        data = clean(values[0] if len(values) == 1 else values, _MAX_DEPTH)
    except (ValueError, RecursionError, BadInput):
        return "", result
    prose = f"{text[: start.start()]}{text[end:]}".strip()
    # A document that merely quotes some JSON stays a text.
    return (prose, data) if len(prose) <= len(text) // 2 else ("", result)


def _keep(value: Json, paths: Sequence[tuple[str, ...]]) -> Json:
    if value is None or () in paths:
        return value
    if not isinstance(value, dict | list):
        return MISSING
    for_all = [path[1:] for path in paths if path[0] == EVERY]
    by_name: dict[str, list[tuple[str, ...]]] = {}
    for path in paths:
        by_name.setdefault(path[0], list(for_all)).append(path[1:])
    kept = {
        key: inner
        for key, member in (value.items() if isinstance(value, dict) else enumerate(value))
        if (rest := by_name.get(str(key), for_all)) and (inner := _keep(member, rest)) is not MISSING
    }
    if isinstance(value, dict):
        return kept
    if for_all:  # every item keeps its place, so that a count stays right
        return [kept.get(index) for index in range(len(value))]
    # An empty list would say that there are no items.
    return list(kept.values()) if kept or not value else MISSING
