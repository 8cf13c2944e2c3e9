"""A worker's open sources: one for each tenant, source and sign-in, until its configuration changes."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic

from sayso import redaction
from sayso.config.model import Config, Limits, Tenant
from sayso.config.tools import SourceConfig
from sayso.models import Contract
from sayso.redaction import scrub, scrub_json
from sayso.runtime import Runtime
from sayso.times import on_own_thread
from sayso_workers.sources import base
from sayso_workers.sources.mcp.accounts import Authorizer, authorizer, choose_account
from sayso_workers.sources.mcp.source import START_SECONDS, McpSource
from sayso_workers.sources.openapi.source import OpenApiSource
from sayso_workers.sources.python import PythonSource

_PERSONAL_IDLE_SECONDS = 600


class SourcePool:
    def __init__(self, runtime: Runtime | None = None) -> None:
        """Without a `runtime`, which holds the tokens, a source that needs a sign-in is unavailable."""
        self._runtime = runtime
        self._lock = threading.Lock()
        self._current: dict[tuple[str, str, str | None], _PooledSource] = {}
        self._retiring: dict[_PooledSource, Future[None]] = {}
        self._closed = False

    def get(self, config: Config, tenant_id: str, source: str, person: str | None = None) -> base.Source:
        """Return the tenant's own source of that name. Nothing is started until it is used.

        Where each person signs in for themselves, each has a connection of their own.
        """
        redaction.learn(config)
        tenant = config.tenants[tenant_id]
        start_seconds = max(START_SECONDS, longest_timeout(tenant, source))
        inputs = tenant.sources[source], config.folder, config.limits, start_seconds
        account = choose_account(self._runtime, tenant_id, tenant, source, person)
        with self._lock:
            pooled = self._current.get((tenant_id, source, account))
            if pooled is None or pooled.inputs != inputs:
                if pooled is not None:
                    self._retire(pooled)
                signed = None if account is None else authorizer(self._runtime, tenant_id, source, account)
                pooled = _PooledSource(inputs, _build(tenant_id, signed, *inputs))
                self._current[tenant_id, source, account] = pooled
                if self._closed:
                    pooled.close()
            pooled.wanted_at = monotonic()
            return pooled

    def prune(self, config: Config) -> None:
        """Close, in the background, sources that the configuration has lost, and people's idle ones."""
        redaction.learn(config)
        with self._lock:
            for (tenant_id, source, account), pooled in list(self._current.items()):
                declared = (
                    config.tenants[tenant_id].sources.get(source) if tenant_id in config.tenants else None
                )
                is_idle = account and monotonic() - pooled.wanted_at > _PERSONAL_IDLE_SECONDS
                if declared is None or declared.account_of(account or "") != account or is_idle:
                    self._retire(self._current.pop((tenant_id, source, account)))

    def close(self) -> None:
        """Stop every server now, even in the middle of a call, and wait until they have gone."""
        with self._lock:
            self._closed = True
            everything = [*self._current.values(), *self._retiring]
        wait([on_own_thread(pooled.close, "source-close") for pooled in everything])

    def _retire(self, pooled: "_PooledSource") -> None:
        self._retiring = {old: closing for old, closing in self._retiring.items() if not closing.done()}
        self._retiring[pooled] = on_own_thread(lambda: pooled.close(when_idle=True), "source-retire")


def longest_timeout(tenant: Tenant, source: str) -> float:
    """Return the longest `timeout` among an MCP server's tools, which the server may also take to start."""
    tools = tenant.tools.values() if tenant.sources[source].mcp else ()
    return max((tool.timeout.total_seconds() for tool in tools if tool.source == source), default=0)


def _build(
    tenant_id: str,
    signed: Authorizer | None,
    declared: SourceConfig,
    folder: Path,
    limits: Limits,
    start_seconds: float,
) -> base.Source:
    if declared.mcp is not None:
        return McpSource(
            declared.mcp,
            folder=folder,
            limits=limits,
            sandbox=declared.sandbox,
            start_seconds=start_seconds,
            authorizer=signed,
        )
    if (reference := declared.python) is not None:
        return PythonSource(reference, declared.settings, tenant_id=tenant_id, folder=folder, limits=limits)
    if declared.openapi is not None:
        return OpenApiSource(declared, folder=folder, limits=limits)
    raise base.SourceUnavailable("The source has none of `python`, `mcp` and `openapi`.")


class _PooledSource:
    """Wraps a source: counts its users, and removes secrets from all that it returns.

    The count lets a new configuration wait for calls to end, instead of cutting them short.
    """

    def __init__(self, inputs: tuple[SourceConfig, Path, Limits, float], source: base.Source) -> None:
        self.inputs = inputs
        self.wanted_at = monotonic()
        self._source = source
        self._changed = threading.Condition()
        self._users = 0
        self._closed = False

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        with self._in_use():
            contracts = self._source.describe(names)
        return {name: _scrubbed_contract(contract) for name, contract in contracts.items()}

    def discover(self) -> Sequence[base.Offer]:
        with self._in_use():
            offers = self._source.discover()
        return [
            replace(offer, name=scrub(offer.name), contract=_scrubbed_contract(offer.contract))
            for offer in offers
        ]

    def call(self, invocation: base.Invocation) -> base.Outcome:
        if (report := invocation.on_late_outcome) is not None:
            invocation = replace(invocation, on_late_outcome=lambda late: report(_scrubbed_outcome(late)))
        try:
            with self._in_use():
                return _scrubbed_outcome(self._source.call(invocation))
        except base.SourceUnavailable as error:
            return base.Failed(str(error), transient=True)

    def close(self, *, when_idle: bool = False) -> None:
        with self._changed:
            if when_idle:
                self._changed.wait_for(lambda: self._users == 0)
            self._closed = True
        self._source.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._changed:
            if self._closed:
                raise base.SourceUnavailable("The source was closed, by a new configuration or a shutdown.")
            self._users += 1
        try:
            yield
        except base.SourceUnavailable as error:
            raise base.SourceUnavailable(scrub(str(error))) from None
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()


def _scrubbed_outcome(outcome: base.Outcome) -> base.Outcome:
    if isinstance(outcome, base.Succeeded):
        return replace(
            outcome, result=scrub_json(outcome.result), unusable=outcome.unusable and scrub(outcome.unusable)
        )
    return replace(outcome, message=scrub(outcome.message))


def _scrubbed_contract(contract: Contract | str) -> Contract | str:
    if isinstance(contract, str):
        return scrub(contract)
    description, parameters = scrub_json([contract.description, contract.parameters])
    scrubbed = replace(contract, description=description, parameters=parameters)
    return contract if scrubbed == contract else scrubbed  # the original has its digest worked out
