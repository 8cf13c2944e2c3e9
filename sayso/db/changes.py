"""Tells whoever watches a run that a commit has changed it.

A signal carries no data: the watcher reads the run again, so a needless signal is harmless. This process's
own commits signal at once, and a relay brings those of other processes. In case one is lost, one thread
compares the versions of all watched runs, with one query for each tenant. It ends when nobody watches.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import structlog

from sayso.models import Run
from sayso.redaction import fault

log = structlog.get_logger()

Signal = Callable[[], None]
"""Is called on a thread that has just committed, so it must neither block nor raise."""
ReadVersions = Callable[[str, Collection[str]], Mapping[str, int]]
"""Given a tenant and the ids of some of its runs, returns their versions."""

_POLL_SECONDS = 0.1
_POLL_SECONDS_WITH_RELAY = 1.0


def end_of(run_id: str) -> str:
    """Return the name that is announced, beside the run's id, when the run has finished."""
    return f"{run_id}/end"


def names_of(run: Run) -> list[str]:
    """Return what a commit to this run announces."""
    return [run.id, end_of(run.id)] if run.finished else [run.id]


class Relay(Protocol):
    """Carries signals between processes. Neither method blocks."""

    def send(self, names: Collection[str]) -> None: ...

    def keep_listening(self) -> None: ...


@dataclass(eq=False)
class _Watch:
    tenant_id: str
    run_id: str
    signal: Signal
    version: int | None = None
    """As of the last poll."""


class Changes:
    def __init__(self, read_versions: ReadVersions) -> None:
        self.relay: Relay | None = None
        """Unset in a process with no Redis."""
        self.is_closing = False
        """Whether the process is about to end, so that nobody should go on waiting."""
        self._read_versions = read_versions
        self._watches: dict[str, set[_Watch]] = {}
        self._is_polling = False
        self._lock = threading.Lock()

    @contextmanager
    def watching(
        self, tenant_id: str, run_id: str, signal: Signal, *, only_end: bool = False
    ) -> Iterator[None]:
        """Call `signal` after each commit to a run. Read the run inside the block, or one may be missed.

        With `only_end`, the commits before the run's end are signalled only by the poll.
        """
        watch, name = _Watch(tenant_id, run_id, signal), end_of(run_id) if only_end else run_id
        with self._lock:
            self._watches.setdefault(name, set()).add(watch)
            if not self._is_polling:
                threading.Thread(target=self._poll, name="watched runs", daemon=True).start()
                self._is_polling = True
        try:
            if self.relay:
                self.relay.keep_listening()
            yield
        finally:
            with self._lock:
                self._watches[name].remove(watch)
                if not self._watches[name]:
                    del self._watches[name]

    def announce(self, names: Collection[str]) -> None:
        """Tell the watchers in every process of a commit. Each name is a run's id, or `end_of` one."""
        self.signal(names)
        if self.relay and names:
            self.relay.send(names)

    def signal(self, names: Collection[str] | None = None) -> None:
        """Call this process's watchers of these names, or else all of them."""
        with self._lock:
            for name in self._watches if names is None else names:
                for watch in self._watches.get(name, ()):
                    watch.signal()

    def close(self) -> None:
        self.is_closing = True
        self.signal()

    def _poll(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS_WITH_RELAY if self.relay else _POLL_SECONDS)
            by_tenant: dict[str, list[_Watch]] = defaultdict(list)
            with self._lock:
                if not self._watches:
                    self._is_polling = False
                    return
                for watch in chain.from_iterable(self._watches.values()):
                    by_tenant[watch.tenant_id].append(watch)
            if self.relay:
                self.relay.keep_listening()
            for tenant_id, watches in by_tenant.items():
                self._compare_versions(tenant_id, watches)

    def _compare_versions(self, tenant_id: str, watches: Collection[_Watch]) -> None:
        try:
            versions = self._read_versions(tenant_id, {watch.run_id for watch in watches})
        except Exception as error:  # noqa: BLE001 - the next round must still come
            log.debug("watched runs cannot be read", fault=fault(error))
            return
        # A watcher's first poll always signals, since the version that it has read is not known.
        for watch in watches:
            if (version := versions.get(watch.run_id)) != watch.version:
                watch.version = version
                watch.signal()
