"""Tools from an MCP server that runs as a child process, and is started again when it has died."""

import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from sayso import jsondata
from sayso.config.model import Limits
from sayso.config.sources import McpServer
from sayso.config.values import Effect
from sayso.contracts import Contract
from sayso.errors import LimitExceeded
from sayso.threads import finishes_within, on_own_thread
from workers.sources.base import Failed, Invocation, Offer, Outcome, SourceUnavailable
from workers.sources.outcomes import bounded
from workers.sources.process import ServerProcess

if TYPE_CHECKING:
    from mcp_types import Tool

    from workers.sources.mcp_connection import McpConnection

START_SECONDS = 30.0


class McpSource:
    def __init__(self, server: McpServer, *, folder: Path, limits: Limits) -> None:
        self._server = server
        self._folder = folder
        self._limits = limits
        self._lock = threading.Lock()
        self._launch: _Launch | None = None
        self._stopping: list[Future[None]] = []
        self._closed = False

    def describe(self, names: Collection[str]) -> Mapping[str, Contract | str]:
        _, tools = self._connect(monotonic() + 2 * START_SECONDS)
        return {name: self._contract(tools[name]) if name in tools else _not_offered(name) for name in names}

    def discover(self) -> Sequence[Offer]:
        _, tools = self._connect(monotonic() + 2 * START_SECONDS)
        return [
            Offer(jsondata.clean_text(name), self._contract(tool), *_hints(tool))
            for name, tool in tools.items()
        ]

    def call(self, invocation: Invocation) -> Outcome:
        deadline = monotonic() + invocation.timeout
        try:
            connection, tools = self._connect(deadline)
        except SourceUnavailable as error:
            return Failed(str(error), transient=True)
        if invocation.name not in tools:
            return Failed(_not_offered(invocation.name))
        if monotonic() >= deadline:
            return Failed("No time was left to call the tool.", transient=True)
        return connection.call(tools[invocation.name], invocation, deadline)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._retire_launch()
        for stopping in self._stopping:
            stopping.result()

    def _connect(self, deadline: float) -> tuple["McpConnection", Mapping[str, "Tool"]]:
        with self._lock:
            if self._closed:
                raise SourceUnavailable("The source has been closed.")
            if self._launch is None or self._launch.is_over:
                self._retire_launch()
                self._launch = _Launch(ServerProcess(self._server, self._folder), self._limits)
            opening = self._launch.connection
        if not finishes_within(opening, deadline - monotonic()):
            raise SourceUnavailable("The MCP server is still starting.")
        connection = opening.result()
        return connection, connection.tools(deadline - monotonic())

    def _retire_launch(self) -> None:
        if self._launch is not None:
            self._stopping = [each for each in self._stopping if not each.done()]
            self._stopping.append(on_own_thread(self._launch.process.stop, "mcp-stop"))
            self._launch = None

    def _contract(self, tool: "Tool") -> Contract | str:
        try:
            schema = jsondata.clean(tool.input_schema, self._limits.json_depth)
        except LimitExceeded as error:
            return bounded(f"The schema of {tool.name} cannot be used. {error}")
        return Contract(jsondata.clean_text(tool.description or ""), schema)


class _Launch:
    """One life of the server. The connection ends when the process does."""

    def __init__(self, process: ServerProcess, limits: Limits) -> None:
        self.process = process
        self.connection = on_own_thread(lambda: self._open(limits), "mcp-start")

    @property
    def is_over(self) -> bool:
        if not self.connection.done():
            return False
        failed = self.connection.exception() is not None
        return failed or not self.process.is_running or self.connection.result().is_broken

    def _open(self, limits: Limits) -> "McpConnection":
        # The SDK takes over a second to import. Here that overlaps with the server's own start.
        from workers.sources.mcp_connection import McpConnection
        from workers.sources.mcp_stdio import StdioTransport

        transport = StdioTransport(self.process, limits)
        connection = McpConnection(transport.streams(), limits)
        transport.ended.add_done_callback(lambda _: connection.close())
        answered = finishes_within(connection.opened, START_SECONDS)
        if answered and connection.opened.result():
            return connection
        self.process.stop()
        problem = "failed to start" if answered else f"did not start within {START_SECONDS:g}s"
        raise SourceUnavailable(
            bounded(f"The MCP server {self.process.name} {problem}. {self.process.last_words()}")
        )


def _hints(tool: "Tool") -> tuple[Effect | None, bool]:
    """MCP's "destructive" covers any overwrite, so it does not mean `delete`."""
    if (hints := tool.annotations) is None:
        return None, False
    if hints.read_only_hint:
        return "read", False
    says_it_writes = hints.read_only_hint is False or hints.destructive_hint is not None
    return "write" if says_it_writes else None, bool(hints.idempotent_hint)


def _not_offered(name: str) -> str:
    return bounded(f"The MCP server offers no tool named {name}.")
