"""Answers one `read_result` query: a page of a value, or a count and a sum of the items that match.

A reply holds only the value's own data and numbers. It never repeats what a filter asked for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from decimal import MAX_PREC, Decimal, localcontext
from itertools import islice
from math import prod

from sayso.errors import ToolError
from sayso.jsondata import Json, JsonObject, byte_size, canonical, shorten
from sayso.paths import EVERY, Place, join_path
from sayso.results.fields import condition, number_in, values_of
from sayso.results.selection import as_data
from sayso.results.shortening import Cut, count_fitting, fit, text_within

_TOTALS = ("count", "sum", "group_by")
_ENVELOPE_BYTES = 200
_SMALLEST_PAGE_BYTES = 32
_MOST_KEYS_NAMED = 30


def answer_query(result: Json, query: JsonObject, max_bytes: int) -> JsonObject:
    """Return the reply, in about `max_bytes`. Raises `ToolError` for a path or field that is not there."""
    data = as_data(result)
    path = query["path"] if "path" in query else _main_list(data)
    if len(found := values_of(data, path)) != 1 or EVERY in path.split("."):
        raise ToolError(f"`path` must name one list, object or text, without *. {_keys_of([data])}")
    target, room = found[0], max(max_bytes - _ENVELOPE_BYTES - byte_size(path), _SMALLEST_PAGE_BYTES)
    if isinstance(target, str) and not (query.get("where") or wants_totals(query)):
        return {"path": path, **_text_page(target, int(query.get("offset", 0)), room)}
    members = _members(target)
    _check_fields(query, [item for _, item in members])
    tests = [condition(test["field"], test.get("op", "eq"), test["value"]) for test in _conditions(query)]
    matches = [member for member in members if all(test(member[1]) for test in tests)] if tests else members
    reply = {"path": path, "total": len(members), "count": len(matches)}
    if wants_totals(query):
        return reply | _totals([item for _, item in matches], query, room)
    return reply | _page(matches, query, room, (path,) if path else (), keyed=isinstance(target, dict))


def wants_totals(query: JsonObject) -> bool:
    return any(query.get(name) for name in _TOTALS)


def _main_list(data: Json) -> str:
    """Return the path of the longest list that is not inside another, or of the whole if there is none.

    A list of records comes before a list of single values, such as a table's column names.
    """

    def lists(value: Json, place: Place) -> Iterator[tuple[bool, int, Place]]:
        if isinstance(value, list):
            yield bool(value) and isinstance(value[0], dict | list), len(value), place
        elif isinstance(value, dict) and len(value) <= _MOST_KEYS_NAMED:  # more keys are records by id
            for key, member in value.items():
                yield from lists(member, (*place, key))

    return join_path(max(lists(data, ()), key=lambda found: found[:2], default=(False, 0, ()))[2])


def _members(target: Json) -> list[tuple[str | int, Json]]:
    """List the items with their keys or positions. A text's items are its lines."""
    if isinstance(target, dict):
        return list(target.items())
    if isinstance(target, str):
        return list(enumerate(target.splitlines()))
    return list(enumerate(target if isinstance(target, list) else [target] if target is not None else []))


def _conditions(query: JsonObject) -> list[JsonObject]:
    where = query.get("where") or []
    if isinstance(where, dict):
        return [{"field": field, "value": value} for field, value in where.items()]
    return [{"field": ""} | test for test in where]


def _check_fields(query: JsonObject, items: Sequence[Json]) -> None:
    """Refuse a field that no item has: a misspelt one would count nothing, and look like an answer."""
    if query.get("times") and not query.get("sum"):
        raise ToolError("`times` needs `sum`.")
    named = [("where", test["field"]) for test in _conditions(query)]
    named += [("fields", field) for field in query.get("fields", ())]
    named += [(name, query[name]) for name in ("sum", "times", "group_by") if query.get(name)]
    for argument, field in named:
        if items and not any(values_of(item, field) for item in items):
            raise ToolError(f"`{argument}` names a field that no item has. {_keys_of(items)}")


def _keys_of(items: Sequence[Json]) -> str:
    keys = islice(items[0], _MOST_KEYS_NAMED) if isinstance(items[0], dict) else ()
    return f"The keys include: {', '.join(shorten(key, 60) for key in keys) or '(none)'}."


def _text_page(text: str, offset: int, room: int) -> JsonObject:
    encoded = text.encode(errors="replace")
    while offset < len(encoded) and encoded[offset] & 0xC0 == 0x80:  # inside a character
        offset -= 1
    page = text_within(encoded[offset : offset + room].decode(errors="ignore"), room)
    return {**_position(offset, byte_size(page), len(encoded)), "total_bytes": len(encoded), "text": page}


def _position(offset: int, shown: int, total: int) -> JsonObject:
    end = offset + shown
    return {"offset": offset, "shown": shown, "next_offset": end if end < total else None}


def _page(
    members: Sequence[tuple[str | int, Json]], query: JsonObject, room: int, place: Place, *, keyed: bool
) -> JsonObject:
    offset, fields = int(query.get("offset", 0)), query.get("fields")
    # No item takes less than a byte.
    wanted = members[offset : offset + min(int(query.get("limit", room)), room)]
    if fields:
        wanted = [(key, _narrowed(item, fields)) for key, item in wanted]
    page = wanted[: count_fitting(([key, item] if keyed else item for key, item in wanted), room)]
    cuts: list[Cut] = []
    if wanted and not page:
        key, item = wanted[0]
        page = [(key, fit(item, room // 2, (*place, key), cuts))]
    reply = _position(offset, len(page), len(members))
    if cuts:
        reply["cut"] = [asdict(cut) for cut in cuts]
    return reply | {"items": dict(page) if keyed else [item for _, item in page]}


def _narrowed(item: Json, fields: Sequence[str]) -> JsonObject:
    found = {field: values_of(item, field) for field in fields}
    return {field: values if EVERY in field else values[0] for field, values in found.items() if values}


def _totals(items: Sequence[Json], query: JsonObject, room: int) -> JsonObject:
    if not (field := query.get("group_by")):
        return _sum(items, query)
    groups: dict[str, tuple[Json, list[Json]]] = {}
    for item in items:
        values = values_of(item, field) or [None]
        value = values[0] if len(values) == 1 else values
        groups.setdefault(canonical(value), (value, []))[1].append(item)
    rows = [
        {"value": value, "count": len(members), **_sum(members, query)}
        for value, members in sorted(groups.values(), key=lambda group: -len(group[1]))
    ]
    page = _page(list(enumerate(rows)), query | {"fields": None}, room, ("groups",), keyed=False)
    return {**_sum(items, query), "group_count": len(rows), "groups": page.pop("items"), **page}


def _sum(items: Sequence[Json], query: JsonObject) -> JsonObject:
    """Add up in decimals, with no rounding. The sum is a text, because a JSON number may lose digits."""
    if not query.get("sum"):
        return {}
    total, skipped = Decimal(0), 0
    with localcontext(prec=MAX_PREC):
        for item in items:
            columns = [values_of(item, query[name]) for name in ("sum", "times") if query.get(name)]
            if not columns[0] or len(columns[0]) != len(columns[-1]):
                skipped += 1
                continue
            for values in zip(*columns, strict=True):
                numbers = [number for value in values if (number := number_in(value)) is not None]
                if len(numbers) == len(values):
                    total += prod(numbers)
                else:
                    skipped += 1
    return {"sum": f"{total:f}", **({"left_out_as_not_numbers": skipped} if skipped else {})}
