"""Tools from an MCP server, over stdio or HTTP. A connection that has ended is replaced on next use.

The SDK takes over a second to import, so that happens on the thread that opens the connection.
"""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from sayso import jsondata
from sayso.config.model import Limits
from sayso.config.tools import McpServer, Sandbox
from sayso.config.values import Effect
from sayso.errors import LimitExceeded
from sayso.models import Contract
from sayso.times import finishes_within, on_own_thread
from sayso_workers.sources.base import Failed, Invocation, Offer, Outcome, SourceUnavailable, Uncertain
from sayso_workers.sources.mcp.accounts import Authorizer
from sayso_workers.sources.mcp.process import GRACE_SECONDS, ServerProcess
from sayso_workers.sources.outcomes import bounded

if TYPE_CHECKING:
    from mcp_types import Tool

    from sayso_workers.sources.mcp.connection import McpConnection
    from sayso_workers.sources.mcp.http import Endpoint, HttpTransport
    from sayso_workers.sources.mcp.listing import Listing
    from sayso_workers.sources.mcp.stdio import StdioTransport

START_SECONDS = 30.0
"""The least time that a server is given to start, and then to list its tools."""
_MORE_TIME = "A longer `timeout` on one of its tools gives it more time."
# A server held back for this share of a call was flooding: 100 lines or 5 MB a second.
_FLOOD_SHARE = 0.1


class StdioLaunch:
    """A connection to a child process, which ends when the process does."""

    def __init__(
        self, spawn: Callable[[], ServerProcess], limits: Limits, seconds: float, *, probes: bool
    ) -> None:
        self._spawn = spawn
        self._process = spawn()
        self._transport: StdioTransport | None = None
        self._lock = threading.Lock()
        self._is_stopped = False
        self.needs_older_handshake = False
        """It opened without `server/discover`, so the next launch need not try that."""
        self.connection = on_own_thread(lambda: self._open(limits, seconds, probes=probes), "mcp-start")

    @property
    def has_ended(self) -> bool:
        """Whether the server has ended the connection, so that a new one may work."""
        return not self._process.is_running

    @property
    def throttled_seconds(self) -> float:
        """How long the server has been held back, for output that nobody asked for."""
        return self._transport.throttled_seconds if self._transport else 0.0

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
        self._process.stop()

    def _respawn(self) -> bool:
        with self._lock:
            if not self._is_stopped:
                self._process = self._spawn()
            return not self._is_stopped

    def _open(self, limits: Limits, seconds: float, *, probes: bool) -> "McpConnection":
        from sayso_workers.sources.mcp.connection import McpConnection
        from sayso_workers.sources.mcp.stdio import StdioTransport

        self._transport = StdioTransport(self._process, limits)
        connection = McpConnection(self._transport.streams(), limits, probes=probes)
        self._transport.ended.add_done_callback(lambda _: connection.close())
        answered = finishes_within(connection.opened, seconds)
        if answered and connection.opened.result():
            self.needs_older_handshake = not probes
            return connection
        self._process.stop()
        # Some servers exit on a method that they do not know. No tool has been called yet.
        if answered and probes and self._respawn():
            return self._open(limits, seconds, probes=False)
        problem = "failed to start" if answered else f"did not start within {seconds:g}s"
        where = " in its bubblewrap sandbox" if self._process.is_sandboxed else ""
        report = self._process.exit_report() if answered else f"{_MORE_TIME} {self._process.exit_report()}"
        raise SourceUnavailable(bounded(f"The MCP server {self._process.name} {problem}{where}. {report}"))


class HttpLaunch:
    throttled_seconds = 0.0
    """Over HTTP a flood is cut off, and says so itself."""
    needs_older_handshake = False
    """Over HTTP the probe does no harm, so each launch finds out afresh."""

    def __init__(self, endpoint: Callable[[], "Endpoint"], limits: Limits, seconds: float) -> None:
        self._seconds = seconds
        self._transport: HttpTransport | None = None
        self._opening: McpConnection | None = None
        self.connection = on_own_thread(lambda: self._open(endpoint, limits), "mcp-start")

    @property
    def has_ended(self) -> bool:
        return self._transport is not None and self._transport.lost_session

    def stop(self) -> None:
        self.connection.add_done_callback(self._close)
        if self._opening is not None:
            finishes_within(self._opening.closed, GRACE_SECONDS)

    def _close(self, _opened: object) -> None:
        if self._opening is not None:
            self._opening.close()

    def _open(self, endpoint: Callable[[], "Endpoint"], limits: Limits) -> "McpConnection":
        from sayso_workers.sources.mcp.http import HttpTransport
        from sayso_workers.sources.mcp.sse import SseTransport

        streamable = HttpTransport(endpoint(), limits)
        connection = self._shake_hands(streamable, limits, probes=True)
        problem = connection.failure
        if not connection.opened.result() and streamable.may_speak_sse:
            connection = self._shake_hands(SseTransport(endpoint(), limits), limits, probes=False)
            problem = f"{problem} HTTP+SSE was tried too. {connection.failure}"
        if not connection.opened.result():
            raise SourceUnavailable(problem)
        return connection

    def _shake_hands(self, transport: "HttpTransport", limits: Limits, *, probes: bool) -> "McpConnection":
        from sayso_workers.sources.mcp.connection import McpConnection

        self._transport = transport
        self._opening = connection = McpConnection(
            transport.streams(), limits, probes=probes, has_one_stream=transport.has_one_stream
        )
        if not finishes_within(connection.opened, self._seconds):
            connection.close()
            raise SourceUnavailable(f"The MCP server did not answer within {self._seconds:g}s. {_MORE_TIME}")
        return connection


Launch = StdioLaunch | HttpLaunch


class McpSource:
    def __init__(
        self,
        server: McpServer,
        *,
        folder: Path,
        limits: Limits,
        sandbox: Sandbox | None,
        start_seconds: float,
        authorizer: Authorizer | None = None,
    ) -> None:
        self._authorizer = authorizer
        self._start_seconds = start_seconds
        self._server = server
        self._sandbox = sandbox
        self._folder = folder
        self._limits = limits
        self._lock = threading.Lock()
        self._launch: Launch | None = None
        self._stopping: list[Future[None]] = []
        self._closed = False
        self._described: tuple[Listing, dict[str, Contract | str]] = {}, {}

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        # Every call asks for its contract, and working that out takes longer the larger the schema is.
        tools, (known, contracts) = self._listing(), self._described
        if tools is not known:
            self._described = tools, (contracts := {})
        for name in set(names) - contracts.keys():
            contracts[name] = self._contract(tools.get(name, _not_offered(name)))
        return {name: contracts[name] for name in names}

    def discover(self) -> Sequence[Offer]:
        return [
            Offer(jsondata.clean_text(name), self._contract(tool), *_hints(tool))
            for name, tool in self._listing().items()
        ]

    def call(self, invocation: Invocation) -> Outcome:
        deadline = monotonic() + invocation.timeout
        try:
            launch, tools = self._connect(deadline)
        except SourceUnavailable as error:
            return Failed(str(error), transient=True)
        if isinstance(tool := tools.get(invocation.name, _not_offered(invocation.name)), str):
            return Failed(tool)
        if monotonic() >= deadline:
            return Failed("No time was left to call the tool.", transient=True)
        throttled = launch.throttled_seconds
        outcome = launch.connection.result().call(tool, invocation, deadline)
        flooded = launch.throttled_seconds - throttled > _FLOOD_SHARE * invocation.timeout
        if flooded and isinstance(outcome, Uncertain) and not outcome.ended:
            return Uncertain("The MCP server flooded its output, and did not answer in time.", ended=False)
        return outcome

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._retire_launch()
        for stopping in self._stopping:
            stopping.result()

    def _listing(self) -> "Listing":
        return self._connect(monotonic() + self._start_seconds + START_SECONDS)[1]

    def _connect(self, deadline: float) -> tuple[Launch, "Listing"]:
        launch = self._open_launch(deadline)
        try:
            return launch, launch.connection.result().tools(deadline - monotonic())
        except SourceUnavailable:
            if self._server.url is None or not launch.has_ended:
                raise
        # The session had expired. Unlike a call, a listing is safe to ask for again.
        launch = self._open_launch(deadline)
        return launch, launch.connection.result().tools(deadline - monotonic())

    def _open_launch(self, deadline: float) -> Launch:
        with self._lock:
            if self._closed:
                raise SourceUnavailable("The source has been closed.")
            if self._launch is None or _is_over(self._launch):
                probes = self._launch is None or not self._launch.needs_older_handshake
                self._retire_launch()
                if self._server.url is not None:
                    self._launch = HttpLaunch(lambda: self._endpoint, self._limits, self._start_seconds)
                else:
                    spawn = partial(ServerProcess, self._server, self._sandbox, self._folder)
                    self._launch = StdioLaunch(spawn, self._limits, self._start_seconds, probes=probes)
            launch = self._launch
        if not finishes_within(launch.connection, deadline - monotonic()):
            state = "has not answered yet" if self._server.url else "is still starting"
            raise SourceUnavailable(f"The MCP server {state}.")
        return launch

    @cached_property
    def _endpoint(self) -> "Endpoint":
        from sayso_workers.sources.mcp.http import Endpoint

        endpoint = Endpoint(self._server)
        if self._authorizer:
            endpoint.auth = self._authorizer(self._server)
        return endpoint

    def _retire_launch(self) -> None:
        if self._launch is not None:
            self._stopping = [stop for stop in self._stopping if not stop.done()]
            self._stopping.append(on_own_thread(self._launch.stop, "mcp-stop"))
            self._launch = None

    def _contract(self, tool: "Tool | str") -> Contract | str:
        if isinstance(tool, str):
            return tool
        try:
            schema = jsondata.clean(tool.input_schema, self._limits.json_depth)
        except LimitExceeded as error:
            return bounded(f"The schema of {tool.name} cannot be used. {error}")
        return Contract(jsondata.clean_text(tool.description or ""), schema)


def _is_over(launch: Launch) -> bool:
    opening = launch.connection
    return opening.done() and (
        opening.exception() is not None or launch.has_ended or opening.result().is_broken
    )


def _hints(tool: "Tool | str") -> tuple[Effect | None, bool]:
    """Return the effect and idempotence that a tool claims. MCP's "destructive" does not mean `delete`."""
    if isinstance(tool, str) or (hints := tool.annotations) is None:
        return None, False
    if hints.read_only_hint:
        return "read", False
    hints_write = hints.read_only_hint is False or hints.destructive_hint is not None
    return "write" if hints_write else None, bool(hints.idempotent_hint)


def _not_offered(name: str) -> str:
    return bounded(f"The MCP server offers no tool named {name}.")
