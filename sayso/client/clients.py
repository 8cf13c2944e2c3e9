"""The blocking client and the asynchronous one. Both carry out the same exchanges."""

import math
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar, cast

import anyio
import httpx2

from sayso.client.exchanges import Exchange, Exchanges, Outcome, Request, Trail
from sayso.client.replies import Call, Event, Run

T = TypeVar("T")

_RETRIES = 8


def _options(url: str, token: str) -> dict[str, Any]:
    # Each wait holds a connection, so a limit on them would make new requests queue behind approvals.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
    headers = {"Authorization": f"Bearer {token.strip()}".encode()}
    return {"base_url": url, "headers": headers, "limits": limits}


class Client:
    """A client of Sayso's HTTP API. Threads may share one."""

    def __init__(self, url: str, token: str, *, retries: int = _RETRIES) -> None:
        """`RequestFailed` is raised when a request is refused, or still fails after `retries` more tries."""
        self._http = httpx2.Client(**_options(url, token))
        self._exchanges = Exchanges(retries)

    def ask(
        self,
        text: str,
        *,
        agent: str | None = None,
        workflow: str | None = None,
        thread: str | None = None,
        files: Sequence[str] = (),
        idempotency_key: str | None = None,
        wait: float = math.inf,
    ) -> Run:
        """Ask a question. Return its run, or its fallback's, once finished or after `wait` seconds."""
        return self._perform(self._exchanges.ask(text, agent, workflow, thread, files, idempotency_key, wait))

    def get_run(self, run_id: str, *, wait: float = 0) -> Run:
        """Return a run, once it has finished or after `wait` seconds."""
        return self._perform(self._exchanges.get_run(run_id, wait))

    def stream(self, run_id: str, *, after: int = 0) -> Iterator[Event]:
        """Yield a run's events after the `seq` given, each once, up to `stop`. It reconnects by itself."""
        trail = Trail(run_id, after, self._exchanges.retries)
        while True:
            outcome: Outcome
            try:
                with self._http.stream(**vars(trail.request)) as outcome:
                    if trail.has_events(outcome):
                        for message in httpx2.EventSource(outcome):
                            yield trail.read(message.data)
                    else:
                        outcome.read()
            except httpx2.TransportError as error:
                outcome = error
            if (pause := trail.pause_after(outcome)) is None:
                return
            time.sleep(pause)

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        session: str | None = None,
        idempotency_key: str | None = None,
        wait: float | None = None,
    ) -> Call:
        """Propose a call, with an outside agent's token. A refusal is returned, not raised.

        Return once it is settled, or after `wait` seconds, which by default is the agent's `hold`.
        """
        return self._perform(self._exchanges.call(tool, arguments or {}, session, idempotency_key, wait))

    def get_call(self, call_id: str, *, wait: float = 0) -> Call:
        """Return a call, once it is settled or after `wait` seconds."""
        return self._perform(self._exchanges.get_call(call_id, wait))

    def report(self, call_id: str, result: Any = None, *, failed: bool = False) -> Call:
        """Say what became of a `client: true` call that this program has run."""
        return self._perform(self._exchanges.report(call_id, result, failed))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _perform(self, exchange: Exchange[T]) -> T:
        outcome: Outcome | None = None
        while True:
            try:
                step = exchange.send(outcome)
            except StopIteration as end:
                return cast(T, end.value)
            if not isinstance(step, Request):
                time.sleep(step)
                continue
            try:
                outcome = self._http.request(**vars(step))
            except httpx2.TransportError as error:
                outcome = error


class AsyncClient:
    """The same as `Client`, for asynchronous code."""

    def __init__(self, url: str, token: str, *, retries: int = _RETRIES) -> None:
        """`RequestFailed` is raised when a request is refused, or still fails after `retries` more tries."""
        self._http = httpx2.AsyncClient(**_options(url, token))
        self._exchanges = Exchanges(retries)

    async def ask(
        self,
        text: str,
        *,
        agent: str | None = None,
        workflow: str | None = None,
        thread: str | None = None,
        files: Sequence[str] = (),
        idempotency_key: str | None = None,
        wait: float = math.inf,
    ) -> Run:
        """Ask a question. Return its run, or its fallback's, once finished or after `wait` seconds."""
        return await self._perform(
            self._exchanges.ask(text, agent, workflow, thread, files, idempotency_key, wait)
        )

    async def get_run(self, run_id: str, *, wait: float = 0) -> Run:
        """Return a run, once it has finished or after `wait` seconds."""
        return await self._perform(self._exchanges.get_run(run_id, wait))

    async def stream(self, run_id: str, *, after: int = 0) -> AsyncIterator[Event]:
        """Yield a run's events after the `seq` given, each once, up to `stop`. It reconnects by itself."""
        trail = Trail(run_id, after, self._exchanges.retries)
        while True:
            outcome: Outcome
            try:
                async with self._http.stream(**vars(trail.request)) as outcome:
                    if trail.has_events(outcome):
                        async for message in httpx2.EventSource(outcome):
                            yield trail.read(message.data)
                    else:
                        await outcome.aread()
            except httpx2.TransportError as error:
                outcome = error
            if (pause := trail.pause_after(outcome)) is None:
                return
            await anyio.sleep(pause)

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        session: str | None = None,
        idempotency_key: str | None = None,
        wait: float | None = None,
    ) -> Call:
        """Propose a call, with an outside agent's token. A refusal is returned, not raised.

        Return once it is settled, or after `wait` seconds, which by default is the agent's `hold`.
        """
        return await self._perform(
            self._exchanges.call(tool, arguments or {}, session, idempotency_key, wait)
        )

    async def get_call(self, call_id: str, *, wait: float = 0) -> Call:
        """Return a call, once it is settled or after `wait` seconds."""
        return await self._perform(self._exchanges.get_call(call_id, wait))

    async def report(self, call_id: str, result: Any = None, *, failed: bool = False) -> Call:
        """Say what became of a `client: true` call that this program has run."""
        return await self._perform(self._exchanges.report(call_id, result, failed))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _perform(self, exchange: Exchange[T]) -> T:
        outcome: Outcome | None = None
        while True:
            try:
                step = exchange.send(outcome)
            except StopIteration as end:
                return cast(T, end.value)
            if not isinstance(step, Request):
                await anyio.sleep(step)
                continue
            try:
                outcome = await self._http.request(**vars(step))
            except httpx2.TransportError as error:
                outcome = error
