"""Tools from the operations of an OpenAPI spec."""

import re
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from time import monotonic
from urllib.parse import quote, unquote
from uuid import uuid4

import httpx2

from sayso.config.model import Limits
from sayso.config.tools import SourceConfig
from sayso.config.values import Effect
from sayso.errors import BadInput
from sayso.jsondata import Json, JsonObject, compact_unicode
from sayso.models import Contract
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import Failed, Invocation, Offer, Outcome, SourceUnavailable, read_setting
from sayso_workers.sources.openapi.client import ApiClient, outcome_of
from sayso_workers.sources.openapi.document import BadSpec
from sayso_workers.sources.openapi.operations import FORM, TEXT, Body, Input, Operation, build_operation
from sayso_workers.sources.openapi.spec import Spec, load_spec
from sayso_workers.sources.outcomes import bounded

_EFFECTS: dict[str, Effect] = {"GET": "read", "HEAD": "read", "DELETE": "delete"}


class OpenApiSource:
    def __init__(self, declared: SourceConfig, *, folder: Path, limits: Limits) -> None:
        self._declared = declared
        self._folder = folder
        self._limits = limits
        self._lock = threading.Lock()
        self._operations: dict[str, tuple[Spec, Operation | str]] = {}
        self._client: ApiClient | None = None
        self._closed = False

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        self._base_url()
        self._headers()
        spec = self._spec()
        return {name: self._contract(spec, name) for name in names}

    def operations(self, names: Collection[str]) -> dict[str, Operation | str]:
        """Return each named operation, or why it cannot be used. This needs no credentials."""
        spec = self._spec()
        return {name: self._operation(spec, name) for name in names}

    def discover(self) -> Sequence[Offer]:
        """List every operation. This reads only the spec, so it needs no credentials."""
        spec = self._spec()
        names = {spec.name_of(route): route.method for route in spec.routes}
        offers = [
            Offer(name, self._contract(spec, name), _EFFECTS.get(method), method in ("PUT", "DELETE"))
            for name, method in names.items()
        ]
        broken = spec.broken_paths.items()
        return offers + [Offer(path, self._problem(path, cause), None, False) for path, cause in broken]

    def call(self, invocation: Invocation) -> Outcome:
        deadline, is_write = monotonic() + invocation.timeout, invocation.is_write
        # A server replays its first answer to a key. Under the write's key, a search by POST could be
        # taken for the write, and a lookup could go on finding nothing.
        key = invocation.idempotency_key if is_write else str(uuid4())
        try:
            if isinstance(operation := self._operation(self._spec(), invocation.name), str):
                return Failed(operation)
            client, headers = self._connect(), self._headers()
            if is_write or not operation.route.is_safe:
                headers[self._declared.idempotency_header.lower()] = key
            request = build_request(operation, invocation.arguments, client.base, headers)
        except SourceUnavailable as error:
            return Failed(str(error), transient=True)
        except BadInput as error:
            return Failed(bounded(str(error)))
        except UnicodeError:
            return Failed("A name in the spec is not valid Unicode.")
        if monotonic() >= deadline:
            return Failed("No time was left to call the tool.", transient=True)
        judge = partial(outcome_of, limits=self._limits, key=key, answers_html=operation.answers_html)
        sending = client.send(request, deadline, is_write=is_write)
        return outcomes.outcome_by(deadline, sending, invocation, judge)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._client is not None:
            self._client.close()

    def _connect(self) -> ApiClient:
        with self._lock:
            if self._closed:
                raise SourceUnavailable("The source has been closed.")
            if self._client is None:
                try:
                    self._client = ApiClient(self._base_url(), self._limits.result_bytes)
                except OSError:
                    raise SourceUnavailable("The certificates in SSL_CERT_FILE cannot be loaded.") from None
            return self._client

    def _spec(self) -> Spec:
        try:
            return load_spec(self._folder / read_setting(self._declared.openapi or ""))
        except BadSpec as error:
            raise SourceUnavailable(bounded(f"{self._declared.openapi} cannot be used: {error}.")) from None

    def _contract(self, spec: Spec, name: str) -> Contract | str:
        operation = self._operation(spec, name)
        return operation if isinstance(operation, str) else operation.contract

    def _operation(self, spec: Spec, name: str) -> Operation | str:
        if (known := self._operations.get(name)) is None or known[0] is not spec:
            declared = self._declared
            host_headers = {header.lower() for header in (*declared.headers, declared.idempotency_header)}
            try:
                known = spec, build_operation(spec, spec.find(name), host_headers, self._limits.json_depth)
            except BadSpec as error:
                known = spec, self._problem(name, str(error))
            self._operations[name] = known
        return known[1]

    def _problem(self, name: str, cause: str) -> str:
        return bounded(f"{name} in {self._declared.openapi} cannot be a tool: {cause}.")

    def _base_url(self) -> httpx2.URL:
        with suppress(httpx2.InvalidURL, ValueError):
            url = httpx2.URL(read_setting(self._declared.base_url or "").strip())
            is_plain = not (url.userinfo or url.fragment or b"?" in url.raw_path)
            if url.scheme in ("http", "https") and url.host and is_plain:
                return url
        raise SourceUnavailable("`base_url` must be an http or https URL with no user, query or fragment.")

    def _headers(self) -> dict[str, str]:
        """Return the configured headers. Refuse a bad value here, or the HTTP library would quote it."""
        headers = {}
        for name, written in self._declared.headers.items():
            headers[name.lower()] = value = read_setting(written).strip()
            if value and not HEADER_VALUE.fullmatch(value):
                raise SourceUnavailable(bounded(f"The header {name} must be one line of ASCII."))
        return headers


HEADER_VALUE = re.compile(r"[!-~](?:[ -~\t]*[!-~])?")

_SEPARATORS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
_USUAL_HEADERS = {"accept": "application/json, */*;q=0.5", "accept-encoding": "gzip", "user-agent": "sayso"}
# Frameworks such as Rails and Laravel let these replace the request's method.
_METHOD_OVERRIDES = ("_method", "_httpmethod", "x-http-method-override")


def build_request(
    operation: Operation, arguments: JsonObject, base: httpx2.URL, headers: Mapping[str, str]
) -> httpx2.Request:
    """Build a call's request. No argument replaces one of the host's `headers`. Raises `BadInput`."""
    if unknown := [name for name in arguments if name not in operation.inputs]:
        raise BadInput(f"{unknown[0]} is not an argument of this tool.")
    given = [(field, arguments[name]) for name, field in operation.inputs.items() if name in arguments]
    present = [(field, value) for field, value in given if value is not None]
    in_path = {str(field.name): _joined(field, value) for field, value in present if field.place == "path"}
    target = base.raw_path.decode().rstrip("/") + operation.route.filled(in_path, operation.rivals)
    if query := _form([pair for pair in present if pair[0].place == "query"], operation):
        target += f"?{query}"
    chosen = {
        str(field.name).lower(): _header(field, value) for field, value in present if field.place == "header"
    }
    content = None
    in_body = [pair for pair in given if pair[0].place == "body"]
    if operation.body and (in_body or operation.body.required):
        content = _content(operation.body, in_body, operation).encode()
        media_type = operation.body.media_type
        chosen["content-type"] = f"{TEXT}; charset=utf-8" if media_type == TEXT else media_type
    try:
        url = base.copy_with(raw_path=target.encode())
    except httpx2.InvalidURL:
        raise BadInput("The arguments make the URL too long.") from None
    return httpx2.Request(
        operation.route.method, url, headers={**_USUAL_HEADERS, **chosen, **headers}, content=content
    )


def _content(body: Body, given: list[tuple[Input, Json]], operation: Operation) -> str:
    is_whole = bool(given) and given[0][0].name is None
    value = given[0][1] if is_whole else {field.name: inner for field, inner in given}
    if body.media_type == TEXT:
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
