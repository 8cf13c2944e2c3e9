"""From a call's arguments to the one request that they stand for."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from urllib.parse import quote, unquote

import httpx2

from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject
from sayso_workers.sources.openapi.inputs import FORM, TEXT, Body, Input
from sayso_workers.sources.openapi.operations import Operation

HEADER_VALUE = re.compile(r"[!-~](?:[ -~\t]*[!-~])?")

_SEPARATORS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
_USUAL_HEADERS = {"accept": "application/json, */*;q=0.5", "accept-encoding": "gzip", "user-agent": "sayso"}
# Frameworks such as Rails and Laravel let these replace the request's method.
_METHOD_OVERRIDES = ("_method", "_httpmethod", "x-http-method-override")


def build_request(
    operation: Operation, arguments: JsonObject, base: httpx2.URL, headers: Mapping[str, str]
) -> httpx2.Request:
    """`headers` are the host's, in lower case, and no argument replaces one. Raises `BadInput`."""
    if unknown := [name for name in arguments if name not in operation.inputs]:
        raise BadInput(f"{unknown[0]} is not an argument of this tool.")
    given = [(each, arguments[name]) for name, each in operation.inputs.items() if name in arguments]
    present = [(each, value) for each, value in given if value is not None]
    in_path = {str(each.name): _joined(each, value) for each, value in present if each.place == "path"}
    target = base.raw_path.decode().rstrip("/") + operation.route.filled(in_path, operation.rivals)
    if query := _form([pair for pair in present if pair[0].place == "query"], operation):
        target += f"?{query}"
    chosen = {
        str(each.name).lower(): _header(each, value) for each, value in present if each.place == "header"
    }
    content = None
    in_body = [pair for pair in given if pair[0].place == "body"]
    if operation.body and (in_body or operation.body.required):
        content = _content(operation.body, in_body, operation).encode()
        chosen["content-type"] = operation.body.media_type + "; charset=utf-8" * (
            operation.body.media_type == TEXT
        )
    try:
        url = base.copy_with(raw_path=target.encode())
    except httpx2.InvalidURL:
        raise BadInput("The arguments make the URL too long.") from None
    return httpx2.Request(
        operation.route.method, url, headers={**_USUAL_HEADERS, **chosen, **headers}, content=content
    )


def _content(body: Body, given: list[tuple[Input, Json]], operation: Operation) -> str:
    is_whole = bool(given) and given[0][0].name is None
    value = given[0][1] if is_whole else {each.name: inner for each, inner in given}
    if body.media_type == TEXT:
        return _text(value)
    if body.media_type != FORM:
        return _as_json(value)
    if not isinstance(value, dict):
        raise BadInput("The body is a form, so it must be an object.")
    return _form([(each, inner) for each, inner in given if inner is not None], operation)


def _form(given: list[tuple[Input, Json]], operation: Operation) -> str:
    pairs = (pair for each, value in given for pair in _pairs(each, value, operation))
    return "&".join(f"{quote(name, safe='')}={encoded}" for name, encoded in pairs)


def _pairs(given: Input, value: Json, operation: Operation) -> Iterator[tuple[str, str]]:
    name = given.name or ""
    if given.style == "deepObject":
        yield from _nested(name, value)
    elif given.explode and isinstance(value, list):
        yield from ((name, _encoded(item)) for item in value if item is not None)
    elif given.explode and isinstance(value, dict):
        # Its keys become parameters, so one could stand in for an argument that policy has judged.
        taken = {_as_read(each.name or "") for each in operation.inputs.values() if each is not given}
        for key, inner in value.items():
            if _as_read(key) in taken or _as_read(key) in map(_as_read, _METHOD_OVERRIDES):
                raise BadInput(f"{name or 'The body'} cannot hold {key}, which is another parameter's name.")
            items = inner if isinstance(inner, list) else [inner]
            yield from ((key, _encoded(item)) for item in items if item is not None)
    elif value != []:
        yield name, _joined(given, value)


def _as_read(name: str) -> str:
    """Servers variously ignore a name's case and padding, what follows a bracket, and `.` against `_`."""
    return re.sub(r"[. ]", "_", name.partition("[")[0].strip().lower())


def _nested(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested(f"{name}[{key}]", inner)
    elif value is not None:
        yield name, _encoded(value)


def _joined(given: Input, value: Json) -> str:
    """One percent-encoded value."""
    if given.style == "json":
        return _encoded(_as_json(value))
    separator = _SEPARATORS.get(given.style, ",")
    if isinstance(value, dict):
        between = "=" if given.explode else separator
        return separator.join(f"{_encoded(key)}{between}{_encoded(inner)}" for key, inner in value.items())
    return separator.join(map(_encoded, value if isinstance(value, list) else [value]))


def _header(given: Input, value: Json) -> str:
    if not HEADER_VALUE.fullmatch(text := unquote(_joined(given, value))):
        raise BadInput(f"{given.name} goes in a header, so it must be one line of ASCII, with no padding.")
    return text


def _encoded(value: Json) -> str:
    return quote(_text(value), safe="")


def _text(value: Json) -> str:
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")  # few servers read 1e-07
    return value if isinstance(value, str) else _as_json(value)


def _as_json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
