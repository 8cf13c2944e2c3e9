"""Tools from the operations of an OpenAPI spec."""

import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from uuid import uuid4

import httpx2

from sayso.config.model import Limits
from sayso.config.tools import SourceConfig
from sayso.config.values import Effect
from sayso.errors import BadInput
from sayso.models import Contract
from sayso_workers.sources import outcomes
from sayso_workers.sources.base import Failed, Invocation, Offer, Outcome, SourceUnavailable, read_setting
from sayso_workers.sources.openapi.client import ApiClient, HttpExchange, outcome_of
from sayso_workers.sources.openapi.document import BadSpec
from sayso_workers.sources.openapi.operations import Operation, build_operation
from sayso_workers.sources.openapi.request import HEADER_VALUE, build_request
from sayso_workers.sources.openapi.spec import Spec, load_spec
from sayso_workers.sources.openapi.tokens import AccessTokens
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
        self._tokens = AccessTokens(declared.oauth) if declared.oauth else None
        self._closed = False

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        self._base_url()
        self._headers()
        if self._tokens:
            self._tokens.request()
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
            request = build_request(operation, invocation.arguments, client.base, headers, invocation.files)
            if token := self._tokens and self._tokens.get(client, deadline):
                request.headers["authorization"] = f"Bearer {token}"
        except SourceUnavailable as error:
            return Failed(str(error), transient=True)
        except BadInput as error:
            return Failed(bounded(str(error)))
        except UnicodeError:
            return Failed("A name in the spec is not valid Unicode.")
        if monotonic() >= deadline:
            return Failed("No time was left to call the tool.", transient=True)

        def judge(exchange: HttpExchange) -> Outcome:
            outcome = outcome_of(exchange, self._limits, key=key, answers_html=operation.answers_html)
            status = exchange.response and exchange.response.status_code
            if self._tokens and token and status == httpx2.codes.UNAUTHORIZED and isinstance(outcome, Failed):
                self._tokens.discard(token)
                # A handler may pass on another service's 401 after its own commit, so only a read is retried.
                return replace(outcome, transient=not is_write)
            return outcome

        sending = client.send(request, deadline, is_write=is_write, most_bytes=self._limits.result_bytes)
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
                    self._client = ApiClient(self._base_url())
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
            host_headers |= {"authorization"} if declared.oauth else set()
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
