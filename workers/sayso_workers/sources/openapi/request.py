"""Builds the HTTP request for one call: its path, query, headers and body."""

import mimetypes
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote

import httpx2

from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, compact_unicode
from sayso_workers.sources.openapi.media import BYTES, FORM, MULTIPART, is_text
from sayso_workers.sources.openapi.operations import Body, Input, Operation

HEADER_VALUE = re.compile(r"[!-~](?:[ -~\t]*[!-~])?")

_SEPARATORS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
_USUAL_HEADERS = {"accept": "application/json, */*;q=0.5", "accept-encoding": "gzip", "user-agent": "sayso"}
# Frameworks such as Rails and Laravel let these replace the request's method.
_METHOD_OVERRIDES = ("_method", "_httpmethod", "x-http-method-override")


def build_request(
    operation: Operation,
    arguments: JsonObject,
    base: httpx2.URL,
    headers: Mapping[str, str],
    files: Mapping[str, bytes],
) -> httpx2.Request:
    """Build a call's request. No argument replaces one of the host's `headers`. Raises `BadInput`."""
    if unknown := [name for name in arguments if name not in operation.inputs]:
        raise BadInput(f"{unknown[0]} is not an argument of this tool.")
    given = [(field, arguments[name]) for name, field in operation.inputs.items() if name in arguments]
    present = [(field, value) for field, value in given if value is not None]
    in_path = {str(field.name): _joined(field, value) for field, value in present if field.place == "path"}
    target = base.raw_path.decode().rstrip("/") + operation.route.filled(in_path, operation.rivals)
    fixed = [f"{quote(name)}={quote(value)}".removesuffix("=") for name, value in operation.route.fixed_query]
    in_query = _form([pair for pair in present if pair[0].place == "query"], operation)
    if query := "&".join(filter(None, [*fixed, in_query])):
        target += f"?{query}"
    chosen = {
        str(field.name).lower(): _header(field, value) for field, value in present if field.place == "header"
    }
    content = None
    in_body = [pair for pair in given if pair[0].place == "body"]
    if operation.body and (in_body or operation.body.required):
        chosen["content-type"], content = _body(operation.body, in_body, operation, files)
    try:
        url = base.copy_with(raw_path=target.encode())
    except httpx2.InvalidURL:
        raise BadInput("The arguments make the URL too long.") from None
    return httpx2.Request(
        operation.route.method, url, headers={**_USUAL_HEADERS, **chosen, **headers}, content=content
    )


def _body(
    body: Body, given: list[tuple[Input, Json]], operation: Operation, files: Mapping[str, bytes]
) -> tuple[str, bytes]:
    """Return the body's content type and its bytes."""
    if body.media_type == MULTIPART:
        return _multipart(given, files)
    if body.alternatives:
        _, data, media_type = _file(given[0][1] if given else None, files)
        is_accepted = "*" in body.media_type or any(
            fnmatchcase(media_type, kind) for kind in body.alternatives
        )
        return media_type if is_accepted else body.media_type, data
    charset = "; charset=utf-8" if body.media_type.startswith("text/") and is_text(body.media_type) else ""
    return body.media_type + charset, _content(body, given, operation).encode()


def _multipart(given: list[tuple[Input, Json]], files: Mapping[str, bytes]) -> tuple[str, bytes]:
    parts: list[tuple[str, tuple[str | None, bytes, str | None]]] = []
    # Servers that stream an upload, as Box does, need the other fields before it.
    for field, value in sorted(given, key=lambda pair: pair[0].style == "file"):
        for item in value if isinstance(value, list) else [value]:
            if field.style == "file":
                parts.append((str(field.name), _file(item, files)))
            elif item is not None:
                media_type = "application/json" if isinstance(item, dict | list) else None
                parts.append((str(field.name), (None, _text(item).encode(), media_type)))
    if not parts:
        raise BadInput("The body is a multipart form, so it needs at least one field.")
    encoded = httpx2.Request("POST", "", files=parts)
    return encoded.headers["content-type"], encoded.read()


def _file(handle: Json, files: Mapping[str, bytes]) -> tuple[str, bytes, str]:
    """Return a file's name, bytes and media type."""
    if not isinstance(handle, str) or handle not in files:
        raise BadInput("Nothing was sent: only a file that came with this run's question can be uploaded.")
    name = handle.partition("/")[2]
    # With the slash, a name is never read as a `data:` URL, which states its own type.
    media_type, compression = mimetypes.guess_type(f"/{name}")
    return name, files[handle], media_type if media_type and not compression else BYTES


def _content(body: Body, given: list[tuple[Input, Json]], operation: Operation) -> str:
    is_whole = bool(given) and given[0][0].name is None
    value = given[0][1] if is_whole else {field.name: inner for field, inner in given}
    if is_text(body.media_type):
        return _text(value)
    if body.media_type != FORM:
        return compact_unicode(value)
    if not isinstance(value, dict):
        raise BadInput("The body is a form, so it must be an object.")
    return _form([(field, inner) for field, inner in given if inner is not None], operation)


def _form(given: list[tuple[Input, Json]], operation: Operation) -> str:
    pairs = (pair for field, value in given for pair in _pairs(field, value, operation))
    return "&".join(f"{quote(name, safe='')}={encoded}" for name, encoded in pairs)


def _pairs(field: Input, value: Json, operation: Operation) -> Iterator[tuple[str, str]]:
    name = field.name or ""
    if field.style == "deepObject":
        yield from _nested(name, value)
    elif field.explode and isinstance(value, list):
        yield from ((name, _encoded(item)) for item in value if item is not None)
    elif field.explode and isinstance(value, dict):
        # Its keys become parameters, so one could stand in for an argument that policy has judged.
        taken = {_as_read(other.name or "") for other in operation.inputs.values() if other is not field}
        taken |= {_as_read(fixed) for fixed, _ in operation.route.fixed_query}
        for key, inner in value.items():
            if _as_read(key) in taken or _as_read(key) in map(_as_read, _METHOD_OVERRIDES):
                raise BadInput(f"{name or 'The body'} cannot hold {key}, which is another parameter's name.")
            items = inner if isinstance(inner, list) else [inner]
            yield from ((key, _encoded(item)) for item in items if item is not None)
    elif value != []:
        yield name, _joined(field, value)


def _as_read(name: str) -> str:
    """Normalize a parameter's name as servers may: its case, padding, brackets, and `.` against `_`."""
    return re.sub(r"[. ]", "_", name.partition("[")[0].strip().lower())


def _nested(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested(f"{name}[{key}]", inner)
    elif value is not None:
        yield name, _encoded(value)


def _joined(field: Input, value: Json) -> str:
    """Encode a value as one percent-encoded text, in the parameter's style."""
    if field.style == "json":
        return _encoded(compact_unicode(value))
    separator = _SEPARATORS.get(field.style, ",")
    if isinstance(value, dict):
        between = "=" if field.explode else separator
        return separator.join(f"{_encoded(key)}{between}{_encoded(inner)}" for key, inner in value.items())
    return separator.join(map(_encoded, value if isinstance(value, list) else [value]))


def _header(field: Input, value: Json) -> str:
    if not HEADER_VALUE.fullmatch(text := unquote(_joined(field, value))):
        raise BadInput(f"{field.name} goes in a header, so it must be one line of ASCII, with no padding.")
    return text


def _encoded(value: Json) -> str:
    return quote(_text(value), safe="")


def _text(value: Json) -> str:
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")  # few servers read 1e-07
    return value if isinstance(value, str) else compact_unicode(value)
