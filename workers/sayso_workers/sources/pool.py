"""A worker's open sources: one for each tenant and source, for as long as its configuration stands."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sayso import redaction
from sayso.config import sources
from sayso.config.model import Config, Limits
from sayso.models.contract import Contract
from sayso.threads import on_own_thread
from sayso_workers.sources import scrubbing
from sayso_workers.sources.base import Failed, Invocation, Offer, Outcome, Source, SourceUnavailable
from sayso_workers.sources.mcp.source import McpSource
from sayso_workers.sources.openapi.source import OpenApiSource
from sayso_workers.sources.python.source import PythonSource


class SourcePool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._current: dict[tuple[str, str], _Pooled] = {}
        self._retiring: dict[_Pooled, Future[None]] = {}
        self._closed = False

    def get(self, config: Config, tenant_id: str, source: str) -> Source:
        """The tenant's own source of that name. Nothing is started until it is used."""
        redaction.learn(config)
        recipe = _Recipe(config.tenants[tenant_id].sources[source], config.folder, config.limits)
        with self._lock:
            pooled = self._current.get((tenant_id, source))
            if pooled is None or pooled.recipe != recipe:
                if pooled is not None:
                    self._retire(pooled)
                pooled = self._current[tenant_id, source] = _Pooled(recipe, recipe.build(tenant_id))
                if self._closed:
                    pooled.close()
            return pooled

    def prune(self, config: Config) -> None:
        """Close, in the background, the sources that this configuration no longer has."""
        redaction.learn(config)
        with self._lock:
            for tenant_id, source in list(self._current):
                if tenant_id not in config.tenants or source not in config.tenants[tenant_id].sources:
                    self._retire(self._current.pop((tenant_id, source)))

    def close(self) -> None:
        """Stop every server now, even in the middle of a call, and wait until they have gone."""
        with self._lock:
            self._closed = True
            everything = [*self._current.values(), *self._retiring]
        wait([on_own_thread(pooled.close, "source-close") for pooled in everything])

    def _retire(self, pooled: "_Pooled") -> None:
        self._retiring = {each: closing for each, closing in self._retiring.items() if not closing.done()}
        self._retiring[pooled] = on_own_thread(pooled.close_when_idle, "source-retire")


@dataclass(frozen=True)
class _Recipe:
    """All that a source is made from."""

    declared: sources.Source
    folder: Path
    limits: Limits

    def build(self, tenant_id: str) -> Source:
        match self.declared:
            case sources.Source(mcp=sources.McpServer() as server):
                return McpSource(
                    server, folder=self.folder, limits=self.limits, sandbox=self.declared.sandbox
                )
            case sources.Source(python=str(reference), settings=settings):
                return PythonSource(
                    reference, settings, tenant_id=tenant_id, folder=self.folder, limits=self.limits
                )
            case sources.Source(openapi=str()):
                return OpenApiSource(self.declared, folder=self.folder, limits=self.limits)
        raise SourceUnavailable("The source has none of `python`, `mcp` and `openapi`.")


class _Pooled:
    """Counts a source's users, so that a new configuration never cuts a call short.

    All that a source says passes through here, and loses its secrets.
    """

    def __init__(self, recipe: _Recipe, source: Source) -> None:
        self.recipe = recipe
        self._source = source
        self._changed = threading.Condition()
        self._users = 0
        self._closed = False

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        with self._in_use():
            return {name: scrubbing.contract(each) for name, each in self._source.describe(names).items()}

    def discover(self) -> Sequence[Offer]:
        with self._in_use():
            return [scrubbing.offer(each) for each in self._source.discover()]

    def call(self, invocation: Invocation) -> Outcome:
        try:
            with self._in_use():
                return scrubbing.outcome(self._source.call(scrubbing.late_outcome(invocation)))
        except SourceUnavailable as error:
            return Failed(str(error), transient=True)

    def close(self) -> None:
        with self._changed:
            self._closed = True
        self._source.close()

    def close_when_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._users == 0)
            self._closed = True
        self._source.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._changed:
            if self._closed:
                raise SourceUnavailable("The source was closed, by a new configuration or a shutdown.")
            self._users += 1
        try:
            yield
        except SourceUnavailable as error:
            raise SourceUnavailable(redaction.scrub(str(error))) from None
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()
